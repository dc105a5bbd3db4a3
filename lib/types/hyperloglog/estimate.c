/*
 * The improved raw estimator of Otmar Ertl, "New cardinality estimation algorithms for HyperLogLog
 * sketches" (2017), algorithm 6.
 */
#include "types/hyperloglog/estimate.h"

#include <immintrin.h>
#include <math.h>

#define ALPHA (0.5 / M_LN2)
/* Up to this rank the sum of 2^-rank is exact in a double, so its order does not matter. */
#define EXACT_RANK_MAX 32
#define VECTORS (HLL_REGISTERS / sizeof(__m256i))

/* Corrects for the share of registers that are still zero. */
static double sigma(double share)
{
	double sum = share, weight = 1, before;

	if (share == 1)
		return INFINITY;
	do {
		before = sum;
		share *= share;
		sum += share * weight;
		weight *= 2;
	} while (sum != before);
	return sum;
}

/* Corrects for full registers, given the share that are not. */
static double tau(double share)
{
	double sum = 1 - share, weight = 1, before;

	if (share == 0 || share == 1)
		return 0;
	do {
		before = sum;
		share = sqrt(share);
		weight /= 2;
		sum -= (1 - share) * (1 - share) * weight;
	} while (sum != before);
	return sum / 3;
}

/* `sum` is that of 2^-rank over the registers that are not zero. */
static uint64_t estimate(double sum, uint32_t zeroes)
{
	const double registers = HLL_REGISTERS;
	double count =
		ALPHA * registers * registers / (sum + registers * sigma(zeroes / registers));

	return count < 0x1p63 ? (uint64_t)llround(count) : INT64_MAX;
}

uint64_t estimate_from_counts(const struct rank_counts *counts)
{
	double sum = HLL_REGISTERS * tau(1 - (double)counts->of[RANK_BITS + 1] / HLL_REGISTERS);
	unsigned rank = RANK_BITS;

	while (sum == 0 && rank > 0 && !counts->of[rank])
		rank--;
	for (; rank > 0; rank--)
		sum = (sum + counts->of[rank]) / 2;
	return estimate(sum, counts->of[0]);
}

/*
 * Looks each register up in `weights` by how far it is above `floor`, and adds the results. Ranks
 * more than eight above share one weight.
 */
__attribute__((target("avx2"))) static uint32_t weigh(const struct hll_registers *registers,
						      unsigned floor, __m128i weights)
{
	const __m256i *vectors = (const __m256i *)registers->values;
	__m256i table = _mm256_broadcastsi128_si256(weights), sums = _mm256_setzero_si256();

#pragma GCC unroll 4
	for (size_t i = 0; i < VECTORS; i++) {
		__m256i above = _mm256_subs_epu8(vectors[i], _mm256_set1_epi8((char)floor));
		__m256i weight =
			_mm256_shuffle_epi8(table, _mm256_min_epu8(above, _mm256_set1_epi8(9)));

		sums += _mm256_sad_epu8(weight, _mm256_setzero_si256());
	}
	return sums[0] + sums[1] + sums[2] + sums[3];
}

/* Sums eight ranks to a pass, where a histogram would take a store for each register. */
static uint64_t estimate_by_planes(const struct hll_registers *registers, unsigned highest)
{
	const __m128i halving = _mm_set_epi64x(0x01, 0x0204081020408000);
	double sum = 0;

	for (unsigned floor = roundup(highest, 8); floor > 0; floor -= 8)
		sum = (sum + weigh(registers, floor - 8, halving)) / 256;
	return estimate(sum, weigh(registers, 0, _mm_cvtsi32_si128(1)));
}

__attribute__((target("avx2"))) static unsigned highest_rank(const struct hll_registers *registers)
{
	const __m256i *vectors = (const __m256i *)registers->values;
	__m256i highest = _mm256_setzero_si256();
	uint8_t lanes[sizeof(highest)], rank = 0;

#pragma GCC unroll 4
	for (size_t i = 0; i < VECTORS; i++)
		highest = _mm256_max_epu8(highest, vectors[i]);
	memcpy(lanes, &highest, sizeof(lanes));
	for (size_t i = 0; i < sizeof(lanes); i++)
		rank = MAX(rank, lanes[i]);
	return rank;
}

uint64_t hll_count_registers(const struct hll_registers *registers,
			     const struct hll_options *options)
{
	struct rank_counts counts = { 0 };

	if (options->simd) {
		unsigned highest = highest_rank(registers);

		if (highest <= EXACT_RANK_MAX)
			return estimate_by_planes(registers, highest);
	}
	for (unsigned i = 0; i < HLL_REGISTERS; i++)
		counts.of[registers->values[i]]++;
	return estimate_from_counts(&counts);
}
