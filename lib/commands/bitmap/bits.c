#include "commands/bitmap/bits.h"

#include <immintrin.h>

#define BLOCK_BYTES 64

__attribute__((target("avx512f,avx512vpopcntdq"))) static uint64_t count_blocks(const char *data,
										size_t blocks)
{
	__m512i sums = _mm512_setzero_si512();

	for (size_t i = 0; i < blocks; i++) {
		__m512i block = _mm512_loadu_si512(data + i * BLOCK_BYTES);

		sums = _mm512_add_epi64(sums, _mm512_popcnt_epi64(block));
	}
	return _mm512_reduce_add_epi64(sums);
}

static uint64_t count_bytes(const char *data, size_t len)
{
	uint64_t count = 0;
	size_t at = 0;

	if (len >= BLOCK_BYTES && __builtin_cpu_supports("avx512vpopcntdq")) {
		count = count_blocks(data, len / BLOCK_BYTES);
		at = len - len % BLOCK_BYTES;
	}
#pragma GCC unroll 4
	for (size_t words_end = len - len % 8; at < words_end; at += 8)
		count += __builtin_popcountll(load_u64(data + at));
	for (; at < len; at++)
		count += __builtin_popcount((uint8_t)data[at]);
	return count;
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

#define LANES (BLOCK_BYTES / sizeof(__m128i))

static ALWAYS_INLINE const char *block_at(struct span source, size_t at, char padded[BLOCK_BYTES])
{
	if (LIKELY(at + BLOCK_BYTES <= source.len))
		return source.data + at;
	memset(padded, 0, BLOCK_BYTES);
	if (at < source.len)
		memcpy(padded, source.data + at, source.len - at);
	return padded;
}

/* What is known about one lane of the sources after the first. */
struct tally {
	__m128i all, any, odd, several;
};

static ALWAYS_INLINE __m128i apply(enum bit_operator operation, __m128i first, struct tally others)
{
	switch (operation) {
	case BITS_AND:
		return first & others.all;
	case BITS_OR:
		return first | others.any;
	case BITS_XOR:
		return first ^ others.odd;
	case BITS_NOT:
		return ~first;
	case BITS_DIFF:
		return first & ~others.any;
	case BITS_DIFF1:
		return ~first & others.any;
	case BITS_ANDOR:
		return first & others.any;
	default:
		return (first ^ others.any) & ~others.several;
	}
}

/* Inlined once for each operator, which leaves only the tallies that the operator uses. */
static ALWAYS_INLINE void combine(char *to, size_t len, enum bit_operator operation,
				  const struct span *sources, size_t count)
{
	for (size_t at = 0; at < len; at += BLOCK_BYTES) {
		char padded[BLOCK_BYTES];
		struct tally others[LANES];
		__m128i result[LANES];
		const char *block;

		for (unsigned lane = 0; lane < LANES; lane++)
			others[lane] = (struct tally){ .all = _mm_set1_epi8(-1) };
		for (size_t i = 1; i < count; i++) {
			block = block_at(sources[i], at, padded);
			for (unsigned lane = 0; lane < LANES; lane++) {
				__m128i bits = load_lane(block, lane);

				others[lane].several |= others[lane].any & bits;
				others[lane].all &= bits;
				others[lane].any |= bits;
				others[lane].odd ^= bits;
			}
		}
		block = block_at(sources[0], at, padded);
		for (unsigned lane = 0; lane < LANES; lane++)
			result[lane] = apply(operation, load_lane(block, lane), others[lane]);
		if (LIKELY(len - at >= BLOCK_BYTES))
			memcpy(to + at, result, BLOCK_BYTES);
		else
			memcpy(to + at, result, len - at);
	}
}

void bits_combine(char *to, size_t len, enum bit_operator operation, const struct span *sources,
		  size_t count)
{
#define COMBINE_CASE(constant)                              \
	case constant:                                      \
		combine(to, len, constant, sources, count); \
		break

	switch (operation) {
		COMBINE_CASE(BITS_AND);
		COMBINE_CASE(BITS_OR);
		COMBINE_CASE(BITS_XOR);
		COMBINE_CASE(BITS_NOT);
		COMBINE_CASE(BITS_DIFF);
		COMBINE_CASE(BITS_DIFF1);
		COMBINE_CASE(BITS_ANDOR);
		COMBINE_CASE(BITS_ONE);
	}
}
