#include "dpdk/checksum.h"

typedef uint64_t block __attribute__((vector_size(CHECKSUM_BLOCK_BYTES / 2)));

/* The method of checksum_sum(), with wider vectors. */
static ALWAYS_INLINE uint64_t sum_blocks(const char *bytes, size_t count)
{
	block wrapped = { 0 }, high = { 0 };

	for (; count; count--, bytes += CHECKSUM_BLOCK_BYTES) {
		block first, second;

		memcpy(&first, bytes, sizeof(first));
		memcpy(&second, bytes + sizeof(first), sizeof(second));
		wrapped += first + second;
		high += (first >> 32) + (second >> 32);
	}

	block halves = wrapped - (high << 32) + high;

	return halves[0] + halves[1] + halves[2] + halves[3];
}

__attribute__((target("avx2"))) static uint64_t sum_with_avx2(const char *bytes, size_t count)
{
	return sum_blocks(bytes, count);
}

uint64_t checksum_sum_blocks(const char *bytes, size_t count)
{
	return __builtin_cpu_supports("avx2") ? sum_with_avx2(bytes, count)
					      : sum_blocks(bytes, count);
}
