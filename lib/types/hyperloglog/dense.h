/* The dense encoding: six bits a register, lowest first, so four in three bytes. */
#pragma once

#include "types/hyperloglog/hll.h"

#define DENSE_MASK ((1U << HLL_REGISTER_BITS) - 1)

/* All here take the whole value: a word that ends with a register may begin in the header. */

static inline size_t dense_word_at(unsigned index)
{
	return HLL_HEADER_BYTES - 1 + index / 4 * 3;
}

static inline unsigned dense_shift(unsigned index)
{
	return 8 + index % 4 * HLL_REGISTER_BITS;
}

static inline unsigned dense_get(const char *value, unsigned index)
{
	return load_u32(value + dense_word_at(index)) >> dense_shift(index) & DENSE_MASK;
}

static inline void dense_set(char *value, unsigned index, unsigned rank)
{
	char *word = value + dense_word_at(index);
	unsigned shift = dense_shift(index);

	store_u32(word, (load_u32(word) & ~(DENSE_MASK << shift)) | rank << shift);
}

void dense_gather(const char *value, struct hll_registers *registers, enum hll_simd simd);
void dense_pack(char *value, const struct hll_registers *registers, enum hll_simd simd);
