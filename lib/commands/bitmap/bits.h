/* Bytes as bits. Bit 0 is the most significant of byte 0, and bits past the end read as zero. */
#pragma once

#include "base/span.h"

/* Bits `first` up to, but not including, `end`. */
struct bit_range {
	uint64_t first, end;
};

/* The range is within the bytes, and not empty. */
uint64_t bits_count(struct span bytes, struct bit_range range);
/* The first position in the range that holds `bit`, or else range.end. */
uint64_t bits_find(struct span bytes, struct bit_range range, bool bit);

/* Fields of 1 to 64 bits, most significant first. bits_put() takes the low bits of `value`. */
uint64_t bits_get(struct span bytes, uint64_t offset, unsigned width);
void bits_put(char *bytes, uint64_t offset, unsigned width, uint64_t value);

static inline size_t bits_to_bytes(uint64_t bits)
{
	return (bits + 7) / 8;
}

enum bit_operator {
	BITS_AND,
	BITS_OR,
	BITS_XOR,
	BITS_NOT,
	BITS_DIFF,  /* in the first source and in no other */
	BITS_DIFF1, /* in some other source and not in the first */
	BITS_ANDOR, /* in the first source and in some other */
	BITS_ONE,   /* in exactly one source */
};

/* Writes `len` bytes, the length of the longest source. */
void bits_combine(char *to, size_t len, enum bit_operator operation, const struct span *sources,
		  size_t count);
