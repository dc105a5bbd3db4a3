#include "types/hyperloglog/dense.h"

#include <immintrin.h>

/* A vector holds 32 registers, which pack into 24 bytes. */
#define VECTOR_REGISTERS 32
#define PACKED_BYTES ((size_t)24)

#define AVX2 __attribute__((target("avx2")))
#define AVX512 __attribute__((target("avx512bw,avx512vbmi")))
#define WIDE_PACKED_MASK ((UINT64_C(1) << 2 * PACKED_BYTES) - 1)

/* Each word gets the six bytes of eight registers, and then each register a byte of it. */
AVX512 static void gather_wide_vectors(const char *packed, struct hll_registers *registers)
{
	const __m512i shifts = _mm512_set1_epi64(0x2a241e18120c0600);
	const __m512i spread =
		_mm512_setr_epi64(0, 6, 12, 18, 24, 30, 36, 42) * 0x0101010101010101 +
		0x0706050403020100;
	__m512i *to = (__m512i *)registers->values;

#pragma GCC unroll 4
	for (size_t i = 0; i < HLL_REGISTERS / sizeof(*to); i++, packed += 2 * PACKED_BYTES) {
		__m512i bytes = _mm512_maskz_loadu_epi8(WIDE_PACKED_MASK, packed);
		__m512i words = _mm512_permutexvar_epi8(spread, bytes);

		to[i] = _mm512_max_epu8(to[i], _mm512_multishift_epi64_epi8(shifts, words) &
						       _mm512_set1_epi8(DENSE_MASK));
	}
}

AVX2 static void gather_vectors(const char *packed, struct hll_registers *registers)
{
	/* Each half is loaded from four bytes early, so that the last ends with the value. */
	const __m256i spread = _mm256_broadcastsi128_si256(
		_mm_setr_epi8(4, 5, 5, 6, 7, 8, 8, 9, 10, 11, 11, 12, 13, 14, 14, 15));

#pragma GCC unroll 4
	for (unsigned i = 0; i < HLL_REGISTERS; i += VECTOR_REGISTERS, packed += PACKED_BYTES) {
		__m256i *to = (__m256i *)(registers->values + i);
		__m256i halves = _mm256_loadu2_m128i((const __m128i_u *)(packed + 8),
						     (const __m128i_u *)(packed - 4));
		/* Sixteen bits to a pair of registers; every other pair is four bits up. */
		__m256i words = _mm256_shuffle_epi8(halves, spread);
		__m256i pairs = _mm256_blend_epi16(words, _mm256_srli_epi16(words, 4), 0xaa);
		__m256i first = pairs & _mm256_set1_epi16(DENSE_MASK);
		__m256i second = _mm256_slli_epi16(pairs, 2) & _mm256_set1_epi16(DENSE_MASK << 8);

		*to = _mm256_max_epu8(*to, first | second);
	}
}

void dense_gather(const char *value, struct hll_registers *registers, enum hll_simd simd)
{
	if (simd) {
		(simd == HLL_AVX512 ? gather_wide_vectors
				    : gather_vectors)(value + HLL_HEADER_BYTES, registers);
		return;
	}
#pragma GCC unroll 4
	for (unsigned i = 0; i < HLL_REGISTERS; i++)
		registers->values[i] = MAX(registers->values[i], dense_get(value, i));
}

AVX2 static void pack_vectors(char *packed, const struct hll_registers *registers)
{
	const __m256i close_up = _mm256_broadcastsi128_si256(
		_mm_setr_epi8(0, 1, 2, 4, 5, 6, 8, 9, 10, 12, 13, 14, -1, -1, -1, -1));
	const __m256i join_halves = _mm256_setr_epi32(0, 1, 2, 4, 5, 6, 7, 7);

#pragma GCC unroll 4
	for (unsigned i = 0; i < HLL_REGISTERS; i += VECTOR_REGISTERS, packed += PACKED_BYTES) {
		__m256i bytes = *(const __m256i *)(registers->values + i);
		__m256i pairs = _mm256_maddubs_epi16(bytes, _mm256_set1_epi16(1 | 1 << (8 + 6)));
		__m256i groups = _mm256_madd_epi16(pairs, _mm256_set1_epi32(1 | 1 << (16 + 12)));
		__m256i tight = _mm256_permutevar8x32_epi32(_mm256_shuffle_epi8(groups, close_up),
							    join_halves);

		_mm_storeu_si128((__m128i_u *)packed, _mm256_castsi256_si128(tight));
		store_u64(packed + sizeof(__m128i), _mm256_extract_epi64(tight, 2));
	}
}

void dense_pack(char *value, const struct hll_registers *registers, enum hll_simd simd)
{
	char *packed = value + HLL_HEADER_BYTES;

	if (simd) {
		pack_vectors(packed, registers);
		return;
	}
	for (unsigned i = 0; i < HLL_REGISTERS; i += 4, packed += 3) {
		const uint8_t *four = registers->values + i;
		uint32_t group = four[0] | four[1] << 6 | four[2] << 12 | four[3] << 18;

		memcpy(packed, &group, 3);
	}
}
