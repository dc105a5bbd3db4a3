#include "commands/bitmap/bits.h"

#include <immintrin.h>

#define BLOCK_BYTES 64
#define PREFETCH_BYTES (2 * KIB)

__attribute__((target("avx512f,avx512vpopcntdq"))) static uint64_t count_blocks(const char *data,
										size_t blocks)
{
	const __m512i *front = (const __m512i *)data, *back = front + blocks / 2;
	__m512i front_sums = _mm512_setzero_si512(), back_sums = front_sums;

	/* Two streams keep more cache misses in flight than one. */
#pragma GCC unroll 2
	for (size_t i = 0; i < blocks / 2; i++) {
		prefetch_line((const void *)((uintptr_t)&front[i] + PREFETCH_BYTES));
		prefetch_line((const void *)((uintptr_t)&back[i] + PREFETCH_BYTES));
		front_sums += _mm512_popcnt_epi64(front[i]);
		back_sums += _mm512_popcnt_epi64(back[i]);
	}
	if (blocks % 2)
		back_sums += _mm512_popcnt_epi64(front[blocks - 1]);
	return _mm512_reduce_add_epi64(front_sums + back_sums);
}

static uint64_t count_words(const char *data, size_t len)
{
	uint64_t count = 0;
	size_t at = 0;

#pragma GCC unroll 4
	for (size_t words_end = len - len % 8; at < words_end; at += 8)
		count += __builtin_popcountll(load_u64(data + at));
	for (; at < len; at++)
		count += __builtin_popcount((uint8_t)data[at]);
	return count;
}

static uint64_t count_bytes(const char *data, size_t len)
{
	if (len < 4 * BLOCK_BYTES || !__builtin_cpu_supports("avx512vpopcntdq"))
		return count_words(data, len);

	size_t head = -(uintptr_t)data % BLOCK_BYTES, tail = (len - head) % BLOCK_BYTES;

	return count_words(data, head) + count_blocks(data + head, (len - head) / BLOCK_BYTES) +
	       count_words(data + len - tail, tail);
}

/* How many bits of the byte that holds `position` come before it and are set. */
static unsigned count_before(const char *data, uint64_t position)
{
	return position % 8 ? __builtin_popcount((uint8_t)data[position / 8] >> (8 - position % 8))
			    : 0;
}

uint64_t bits_count(struct span bytes, struct bit_range range)
{
	return count_bytes(bytes.data + range.first / 8, range.end / 8 - range.first / 8) +
	       count_before(bytes.data, range.end) - count_before(bytes.data, range.first);
}

static ALWAYS_INLINE __m128i load_lane(const char *block, unsigned lane)
{
	return _mm_loadu_si128((const __m128i *)block + lane);
}

/* The index of the first byte from `at` that is not `filler`, or else `end`. */
static size_t skip_filler(const char *data, size_t at, size_t end, char filler)
{
	const __m128i fillers = _mm_set1_epi8(filler);

	for (; at + BLOCK_BYTES <= end; at += BLOCK_BYTES) {
		const char *block = data + at;
		__m128i others = (load_lane(block, 0) ^ fillers) | (load_lane(block, 1) ^ fillers) |
				 (load_lane(block, 2) ^ fillers) | (load_lane(block, 3) ^ fillers);

		if (!_mm_testz_si128(others, others))
			break;
	}
	while (at < end && data[at] == filler)
		at++;
	return at;
}

uint64_t bits_find(struct span bytes, struct bit_range range, bool bit)
{
	char filler = bit ? 0 : -1;
	size_t at = range.first / 8, end = bits_to_bytes(range.end);
	unsigned matches = (uint8_t)(bytes.data[at] ^ filler) & 0xffu >> range.first % 8;

	if (!matches) {
		at = skip_filler(bytes.data, at + 1, end, filler);
		if (at == end)
			return range.end;
		matches = (uint8_t)(bytes.data[at] ^ filler);
	}
	return MIN(at * 8 + __builtin_clz(matches << 24), range.end);
}

/* A field touches at most nine bytes; these hold them in a number, the last byte lowest. */
typedef unsigned __int128 window;

static window load_window(struct span bytes, size_t first, size_t end)
{
	window bits = 0;

	for (size_t at = first; at < end; at++)
		bits = bits << 8 | (at < bytes.len ? (uint8_t)bytes.data[at] : 0);
	return bits;
}

uint64_t bits_get(struct span bytes, uint64_t offset, unsigned width)
{
	size_t end = bits_to_bytes(offset + width);
	window bits = load_window(bytes, offset / 8, end);

	return (uint64_t)(bits >> (end * 8 - offset - width)) & UINT64_MAX >> (64 - width);
}

void bits_put(char *bytes, uint64_t offset, unsigned width, uint64_t value)
{
	size_t end = bits_to_bytes(offset + width);
	unsigned shift = end * 8 - offset - width;
	window mask = (window)(UINT64_MAX >> (64 - width)) << shift;
	window bits = load_window((struct span){ bytes, end }, offset / 8, end);

	bits = (bits & ~mask) | ((window)value << shift & mask);
	for (size_t at = end; at-- > offset / 8; bits >>= 8)
		bytes[at] = (char)bits;
}
