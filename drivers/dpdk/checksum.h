/* The Internet checksum (RFC 1071). Sums and results are in the byte order of the wire. */
#pragma once

#include "base/base.h"

#define CHECKSUM_BLOCK_BYTES 64
/* Below this, a call costs more than wider vectors save. */
#define CHECKSUM_LONG_BYTES 256

uint64_t checksum_sum_blocks(const char *bytes, size_t count);

/* Sums add up, provided that each range starts at an even offset in the packet. */
static ALWAYS_INLINE uint64_t checksum_sum(const void *bytes, size_t len)
{
	typedef uint64_t words __attribute__((vector_size(16)));
	const char *at = bytes;
	words wrapped = { 0 }, high = { 0 };
	uint64_t sum = 0;

	if (len >= CHECKSUM_LONG_BYTES) {
		sum = checksum_sum_blocks(at, len / CHECKSUM_BLOCK_BYTES);
		at += len - len % CHECKSUM_BLOCK_BYTES;
		len %= CHECKSUM_BLOCK_BYTES;
	}
	/* Whole words may overflow. Their high halves cannot, and give back what was lost. */
	for (; len >= 2 * sizeof(words); at += 2 * sizeof(words), len -= 2 * sizeof(words)) {
		words first, second;

		memcpy(&first, at, sizeof(first));
		memcpy(&second, at + sizeof(first), sizeof(second));
		wrapped += first + second;
		high += (first >> 32) + (second >> 32);
	}

	words halves = wrapped - (high << 32) + high;

	sum += halves[0] + halves[1];
	for (; len >= 4; at += 4, len -= 4)
		sum += load_u32(at);
	if (len & 2)
		sum += (uint8_t)at[0] | (uint8_t)at[1] << 8;
	if (len & 1)
		sum += (uint8_t)at[len - 1];
	return sum;
}

static inline uint16_t checksum_fold(uint64_t sum)
{
	uint32_t low = (uint32_t)sum, folded = low + (uint32_t)(sum >> 32);

	folded += folded < low;
	return (uint16_t)((folded + (folded << 16 | folded >> 16)) >> 16);
}

/* The value for a checksum field that was summed as zero. Over a sound packet, 0. */
static inline uint16_t checksum_finish(uint64_t sum)
{
	return (uint16_t)~checksum_fold(sum);
}

static ALWAYS_INLINE uint16_t checksum_of(const void *bytes, size_t len)
{
	return checksum_finish(checksum_sum(bytes, len));
}

/* TCP's pseudo-header. */
static inline uint64_t checksum_sum_pseudo(uint32_t source, uint32_t destination, uint8_t protocol,
					   uint16_t len)
{
	return (uint64_t)source + destination + (protocol << 8) + __builtin_bswap16(len);
}
