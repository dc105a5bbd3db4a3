/* Time. All of it is read from the TSC, directly or through the vDSO, with no system call. */
#pragma once

#include "base/common.h"

#define NS_PER_US UINT64_C(1000)
#define NS_PER_MS UINT64_C(1000000)
#define NS_PER_S UINT64_C(1000000000)
#define MS_PER_S 1000

uint64_t clock_monotonic_ns(void);
uint64_t clock_unix_ns(void);

/* The cheapest clock, for short durations on one CPU. */
static inline uint64_t clock_ticks(void)
{
	return __builtin_ia32_rdtsc();
}

/* Nanoseconds per tick, times 2^32. Takes a few milliseconds to measure. */
uint64_t clock_measure_tick(void);

static inline uint64_t clock_ticks_to_ns(uint64_t ticks, uint64_t tick)
{
	return (uint64_t)((unsigned __int128)ticks * tick >> 32);
}
