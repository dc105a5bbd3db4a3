/*
 * The sparse encoding: runs of equal registers, which together cover them all.
 *
 *   00nnnnnn            n + 1 zeroes
 *   01nnnnnn nnnnnnnn   the same, high byte first
 *   1rrrrrnn            n + 1 registers of rank r + 1
 */
#pragma once

#include "types/hyperloglog/hll.h"

struct sparse_run {
	unsigned rank, length, bytes;
};

/* The run at an offset within the value. A missing second byte reads as zero. */
static ALWAYS_INLINE struct sparse_run sparse_run_at(struct span value, size_t at)
{
	unsigned byte = (uint8_t)value.data[at];

	if (byte >= 0x80)
		return (struct sparse_run){ (byte >> 2 & 0x1f) + 1, (byte & 3) + 1, 1 };
	if (byte < 0x40)
		return (struct sparse_run){ 0, byte + 1, 1 };
	if (UNLIKELY(at + 1 == value.len))
		return (struct sparse_run){ 0, ((byte & 0x3f) << 8) + 1, 1 };
	return (struct sparse_run){ 0, ((byte & 0x3f) << 8 | (uint8_t)value.data[at + 1]) + 1, 2 };
}

/* The start of a run. */
struct sparse_place {
	size_t at, previous_at; /* for the first run, both are its own offset */
	unsigned index;		/* of its first register */
};

#define SPARSE_START ((struct sparse_place){ HLL_HEADER_BYTES, HLL_HEADER_BYTES, 0 })

/* Writes a run of at least one register, and returns its end. */
char *sparse_write_run(char *to, unsigned rank, unsigned length);

/*
 * Raises a register. Returns 1 if it rose, 0 if it was as high, -EILSEQ, or -E2BIG if the value
 * must become dense. The search begins at `*from`, which it moves on for any higher index.
 */
int sparse_raise(struct key *key, struct sparse_place *from, unsigned index, unsigned rank,
		 size_t bytes_max);
