/*
 * Gives background work its share of a thread, in slices between the thread's other turns. Slices
 * are short, unless those turns are so long that short ones would fall behind.
 */
#pragma once

#include "base/clock.h"

/* Starts zeroed. */
struct pace {
	uint64_t least_ns, owed_ns; /* the parts of the current slice */
	uint64_t busy_due_ns;	    /* the thread's busy time by which the next should begin */
	uint64_t percent;	    /* 0 if it has nothing to make up for */
};

/* Begins a slice and returns its length. `busy_ns` counts all of the thread's work, slices too. */
static inline uint64_t pace_begin(struct pace *pace, uint64_t least_ns, uint64_t most_ns,
				  uint64_t busy_ns)
{
	uint64_t late_ns = busy_ns - MIN(pace->busy_due_ns, busy_ns);
	uint64_t owed_ns = late_ns * pace->percent / (100 - pace->percent);

	*pace = (struct pace){ least_ns, MIN(owed_ns, most_ns - least_ns), busy_ns };
	return least_ns + pace->owed_ns;
}

/* After a slice that has left work to do: how long to wait, for a share of 1 to 100 percent. */
static inline uint64_t pace_rest_ns(struct pace *pace, uint64_t spent_ns, uint64_t percent)
{
	uint64_t unpaid_ns = spent_ns - MIN(pace->owed_ns, spent_ns);
	/* Much more than was planned means that the thread lost its CPU. */
	uint64_t rest_ns = MIN(unpaid_ns, 4 * pace->least_ns) * (100 - percent) / percent;

	pace->busy_due_ns += spent_ns + rest_ns;
	pace->percent = percent % 100;
	return rest_ns;
}
