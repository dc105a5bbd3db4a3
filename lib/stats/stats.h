/* Counters and latency histograms that one thread writes and any thread reads. */
#pragma once

#include "base/base.h"

struct counter {
	_Atomic uint64_t value;
};

static inline uint64_t counter_read(const struct counter *counter)
{
	return atomic_load_explicit(&counter->value, memory_order_relaxed);
}

static inline void counter_set(struct counter *counter, uint64_t value)
{
	atomic_store_explicit(&counter->value, value, memory_order_relaxed);
}

/* A plain add, since there is one writer. Adding a negative number works, as sums wrap. */
static inline void counter_add(struct counter *counter, uint64_t amount)
{
	counter_set(counter, counter_read(counter) + amount);
}

/*
 * A list of counters is declared once, and gives both a struct and the names to report:
 *
 *	#define TCP_DROPS(X) X(bad_checksum) X(outside_window)
 *	struct tcp_drops { TCP_DROPS(COUNTER_FIELD) };
 *	static const char *const names[] = { TCP_DROPS(COUNTER_NAME) NULL };
 */
#define COUNTER_FIELD(name) struct counter name;
#define COUNTER_NAME(name) #name,

#define TALLY_NAME_MAX 64

/* Named totals, summed over lcores, in the order of first mention. Starts zeroed. */
struct tally {
	struct tally_row {
		char name[TALLY_NAME_MAX];
		uint64_t value;
	} * rows;
	size_t count;
};

/* Adds to the row called prefix + name. */
void tally_add(struct tally *tally, const char *prefix, const char *name, uint64_t value);
/* Adds each field of a struct of counters to its row. `names` ends with NULL. */
void tally_add_counters(struct tally *tally, const char *prefix, const char *const *names,
			const void *counters);
void tally_free(struct tally *tally);

/* Each power of two has 2^5 buckets, so a value is reported at most 1/32 too high. */
#define HISTOGRAM_PRECISION_BITS 5
#define HISTOGRAM_RANGE_BITS 40 /* 18 minutes of nanoseconds */
#define HISTOGRAM_BUCKETS \
	((HISTOGRAM_RANGE_BITS - HISTOGRAM_PRECISION_BITS + 1) << HISTOGRAM_PRECISION_BITS)

struct histogram {
	struct counter buckets[HISTOGRAM_BUCKETS];
};

static inline void histogram_add(struct histogram *histogram, uint64_t value, uint64_t times)
{
	value = MIN(value, (UINT64_C(1) << HISTOGRAM_RANGE_BITS) - 1);

	unsigned shift = 63 - HISTOGRAM_PRECISION_BITS -
			 __builtin_clzll(value | 1 << HISTOGRAM_PRECISION_BITS);

	counter_add(&histogram->buckets[(shift << HISTOGRAM_PRECISION_BITS) + (value >> shift)],
		    times);
}

void histogram_merge(struct histogram *into, const struct histogram *from);
uint64_t histogram_count_up_to(const struct histogram *histogram, uint64_t value);
/* The value that `percent` of the samples do not exceed; 0 with no samples. */
uint64_t histogram_percentile(const struct histogram *histogram, double percent);
