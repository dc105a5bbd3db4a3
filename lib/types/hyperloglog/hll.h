/*
 * A HyperLogLog is a string, in Redis's format so that stored values carry over: "HYLL", the
 * encoding, three unused bytes, a cached count, and 16,384 registers, dense or sparse. Clients can
 * write any string, so whatever reads the registers may find them damaged, and gives -EILSEQ.
 */
#pragma once

#include "store/store.h"

#define HLL_INDEX_BITS 14
#define HLL_REGISTERS (1U << HLL_INDEX_BITS)
#define HLL_REGISTER_BITS 6
#define HLL_ENCODING_AT 4
#define HLL_CACHE_AT 8
#define HLL_HEADER_BYTES 16
#define HLL_DENSE_BYTES (HLL_HEADER_BYTES + HLL_REGISTERS * HLL_REGISTER_BITS / 8)
#define HLL_CACHE_STALE (UINT64_C(1) << 63)

enum hll_encoding {
	HLL_DENSE,
	HLL_SPARSE
};

enum hll_simd {
	HLL_SCALAR,
	HLL_AVX2,
	HLL_AVX512
};

/* The widest that this CPU has. */
static inline enum hll_simd hll_best_simd(void)
{
	if (__builtin_cpu_supports("avx512vbmi"))
		return HLL_AVX512;
	return __builtin_cpu_supports("avx2") ? HLL_AVX2 : HLL_SCALAR;
}

struct hll_options {
	int64_t sparse_bytes_max; /* with the header */
	enum hll_simd simd;
};

/* The registers, a byte each. */
struct hll_registers {
	_Alignas(CACHE_LINE_BYTES) uint8_t values[HLL_REGISTERS];
};

/* Checks the header and the length. The rest of this file needs a value that has passed. */
static inline bool hll_is_valid(struct span value)
{
	return value.len >= HLL_HEADER_BYTES && memcmp(value.data, "HYLL", HLL_ENCODING_AT) == 0 &&
	       (value.data[HLL_ENCODING_AT] == HLL_SPARSE ||
		(value.data[HLL_ENCODING_AT] == HLL_DENSE && value.len == HLL_DENSE_BYTES));
}

static inline bool hll_is_dense(struct span value)
{
	return value.data[HLL_ENCODING_AT] == HLL_DENSE;
}

/* The last count, with HLL_CACHE_STALE if there has been a change since. */
static inline uint64_t hll_cache(struct span value)
{
	return load_u64(value.data + HLL_CACHE_AT);
}

int hll_count(struct span value, const struct hll_options *options, uint64_t *count);
uint64_t hll_count_registers(const struct hll_registers *registers,
			     const struct hll_options *options);
/* Raises each of `registers` to the value's. */
int hll_gather(struct span value, const struct hll_options *options,
	       struct hll_registers *registers);

/* Changing. A change to the registers marks the cached count stale. */

void hll_create(struct key *key);
void hll_set_cache(struct key *key, uint64_t cache);
/* Returns 1 if a register rose, and 0 if not. */
int hll_add(struct key *key, struct span element, const struct hll_options *options);
int hll_make_dense(struct key *key, const struct hll_options *options);
/* Takes on `registers`, which include its own. `dense` is true if any of their sources was. */
void hll_assign(struct key *key, const struct hll_registers *registers, bool dense,
		const struct hll_options *options);
