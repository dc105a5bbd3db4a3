/* What the lcores share with each other, and with the thread that watches them. */
#pragma once

#include "plan.h"

/* What an lcore found. Other threads read the counters at any time, the rest after it ends. */
struct outcome {
	_Alignas(CACHE_LINE_BYTES) struct results results;
	uint64_t busy_ns, idle_ns; /* while measuring */
	uint64_t unsent;	   /* operations that were due, but found no free connection */
	struct buffer error;
};

struct run {
	const struct plan *plan;
	struct network *network;
	struct outcome *outcomes;
	_Atomic unsigned ready, loaded, ended;	     /* how many lcores have got so far */
	_Atomic uint64_t warm_up_start_ns, start_ns; /* 0 until every lcore is ready for it */
	_Atomic int64_t undelivered;		     /* messages that our subscribers are owed */
	_Atomic bool interrupted;		     /* send no more, but await what was sent */
	_Atomic bool failed;			     /* end at once */
};

/* An lcore's thread. `context` is the run. */
void worker_main(void *context, unsigned index);
