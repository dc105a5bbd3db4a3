#pragma once

#include "types/hyperloglog/hll.h"

/* The bits of a hash that are left for its rank, which is from 1 to one more than this. */
#define RANK_BITS (64 - HLL_INDEX_BITS)

/* How many registers hold each value. */
struct rank_counts {
	uint32_t of[1 << HLL_REGISTER_BITS];
};

uint64_t estimate_from_counts(const struct rank_counts *counts);
