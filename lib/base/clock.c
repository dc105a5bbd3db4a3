#include <time.h>

#include "base/clock.h"

#define MEASURE_NS (4 * NS_PER_MS)
#define PAIR_ATTEMPTS 8

struct instant {
	uint64_t ticks, ns;
};

static uint64_t read_clock(clockid_t id)
{
	struct timespec now;

	clock_gettime(id, &now);
	return now.tv_sec * NS_PER_S + now.tv_nsec;
}

uint64_t clock_monotonic_ns(void)
{
	return read_clock(CLOCK_MONOTONIC);
}

uint64_t clock_unix_ns(void)
{
	return read_clock(CLOCK_REALTIME);
}

/* Both clocks at one moment: the tightest of several tries, in case one is interrupted. */
static struct instant read_both(void)
{
	struct instant best = { 0 };
	uint64_t tightest = UINT64_MAX;

	for (int i = 0; i < PAIR_ATTEMPTS; i++) {
		struct instant now = { .ticks = clock_ticks() };

		now.ns = clock_monotonic_ns();

		uint64_t gap = clock_ticks() - now.ticks;

		if (gap < tightest) {
			tightest = gap;
			best = now;
		}
	}
	return best;
}

uint64_t clock_measure_tick(void)
{
	struct instant start = read_both();

	nanosleep(&(struct timespec){ .tv_nsec = MEASURE_NS }, NULL);

	struct instant end = read_both();

	return (uint64_t)(((unsigned __int128)(end.ns - start.ns) << 32) /
			  MAX(end.ticks - start.ticks, 1));
}
