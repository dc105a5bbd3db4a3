#include <math.h>

#include "stats/stats.h"

static uint64_t highest_in(unsigned bucket)
{
	unsigned shift = MAX(bucket >> HISTOGRAM_PRECISION_BITS, 1) - 1;

	return ((uint64_t)(bucket - (shift << HISTOGRAM_PRECISION_BITS) + 1) << shift) - 1;
}

void histogram_merge(struct histogram *into, const struct histogram *from)
{
	for (unsigned i = 0; i < HISTOGRAM_BUCKETS; i++)
		counter_add(&into->buckets[i], counter_read(&from->buckets[i]));
}

uint64_t histogram_count_up_to(const struct histogram *histogram, uint64_t value)
{
	uint64_t count = 0;

	for (unsigned i = 0; i < HISTOGRAM_BUCKETS && highest_in(i) <= value; i++)
		count += counter_read(&histogram->buckets[i]);
	return count;
}

uint64_t histogram_percentile(const struct histogram *histogram, double percent)
{
	double total = (double)histogram_count_up_to(histogram, UINT64_MAX);
	uint64_t rank = MAX((uint64_t)ceil(total * percent / 100), 1);
	uint64_t seen = 0;

	for (unsigned i = 0; i < HISTOGRAM_BUCKETS; i++) {
		seen += counter_read(&histogram->buckets[i]);
		if (seen >= rank)
			return highest_in(i);
	}
	return 0;
}
