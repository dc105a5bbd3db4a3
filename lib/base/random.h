#pragma once

#include "base/common.h"

/* A fast generator that repeats from a seed (SplitMix64). Not for secrets. */
struct random {
	uint64_t state;
};

static inline uint64_t random_next(struct random *random)
{
	uint64_t bits = random->state += UINT64_C(0x9e3779b97f4a7c15);

	bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
	bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
	return bits ^ bits >> 31;
}

/* From 0 to limit - 1. */
static inline uint64_t random_below(struct random *random, uint64_t limit)
{
	return (uint64_t)((unsigned __int128)random_next(random) * limit >> 64);
}

/* Unpredictable bytes from the kernel. */
void random_secret(void *bytes, size_t len);
/* `digits` unpredictable hexadecimal digits and a terminator. */
void random_hex(char *text, size_t digits);
