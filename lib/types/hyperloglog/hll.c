#include "types/hyperloglog/dense.h"
#include "types/hyperloglog/estimate.h"
#include "types/hyperloglog/sparse.h"

/* The format fixes the hash: Austin Appleby's MurmurHash64A, with this seed. */
#define HASH_SEED UINT64_C(0xadc83b19)
#define HASH_FACTOR UINT64_C(0xc6a4a7935bd1e995)

static inline uint64_t fold(uint64_t bits)
{
	return bits ^ bits >> 47;
}

static ALWAYS_INLINE uint64_t hash_element(struct span element)
{
	uint64_t hash = HASH_SEED ^ element.len * HASH_FACTOR, tail = 0;
	size_t odd = element.len % 8;

	for (size_t at = 0; at + 8 <= element.len; at += 8)
		hash = (hash ^ fold(load_u64(element.data + at) * HASH_FACTOR) * HASH_FACTOR) *
		       HASH_FACTOR;
	if (odd && element.len > 8)
		tail = load_u64(element.data + element.len - 8) >> (64 - 8 * odd);
	else
		for (size_t at = 0; at < odd; at++)
			tail |= (uint64_t)(uint8_t)element.data[at] << 8 * at;
	return fold(fold(odd ? (hash ^ tail) * HASH_FACTOR : hash) * HASH_FACTOR);
}

/* Fills either of `registers` and `counts` from a sparse value. */
static ALWAYS_INLINE int read_runs(struct span value, struct hll_registers *registers,
				   struct rank_counts *counts)
{
	unsigned index = 0;

	for (size_t at = HLL_HEADER_BYTES; at < value.len;) {
		struct sparse_run run = sparse_run_at(value, at);

		if (index + run.length > HLL_REGISTERS)
			return -EILSEQ;
		if (counts)
			counts->of[run.rank] += run.length;
		for (unsigned i = index; registers && run.rank && i < index + run.length; i++)
			registers->values[i] = MAX(registers->values[i], run.rank);
		index += run.length;
		at += run.bytes;
	}
	return index == HLL_REGISTERS ? 0 : -EILSEQ;
}

int hll_gather(struct span value, const struct hll_options *options,
	       struct hll_registers *registers)
{
	if (!hll_is_dense(value))
		return read_runs(value, registers, NULL);
	dense_gather(value.data, registers, options->simd);
	return 0;
}

int hll_count(struct span value, const struct hll_options *options, uint64_t *count)
{
	if (hll_is_dense(value)) {
		struct hll_registers registers = { 0 };

		dense_gather(value.data, &registers, options->simd);
		*count = hll_count_registers(&registers, options);
		return 0;
	}

	struct rank_counts counts = { 0 };

	if (read_runs(value, NULL, &counts))
		return -EILSEQ;
	*count = estimate_from_counts(&counts);
	return 0;
}

static char *edit(struct key *key)
{
	return key_edit_string(key, entry_value(key->entry).len);
}

void hll_create(struct key *key)
{
	char value[HLL_HEADER_BYTES + 2] = { 'H', 'Y', 'L', 'L', HLL_SPARSE };

	store_u64(value + HLL_CACHE_AT, HLL_CACHE_STALE);
	sparse_write_run(value + HLL_HEADER_BYTES, 0, HLL_REGISTERS);
	key_set_string(key, (struct span){ value, sizeof(value) }, EXPIRY_NONE);
}

void hll_set_cache(struct key *key, uint64_t cache)
{
	store_u64(edit(key) + HLL_CACHE_AT, cache);
}

static void mark_stale(struct key *key)
{
	uint64_t cache = hll_cache(entry_value(key->entry));

	if (!(cache & HLL_CACHE_STALE))
		hll_set_cache(key, cache | HLL_CACHE_STALE);
}

static void write_dense(struct key *key, const struct hll_registers *registers, enum hll_simd simd)
{
	char *value = key_edit_string(key, HLL_DENSE_BYTES);

	value[HLL_ENCODING_AT] = HLL_DENSE;
	dense_pack(value, registers, simd);
}

NOINLINE int hll_make_dense(struct key *key, const struct hll_options *options)
{
	if (hll_is_dense(entry_value(key->entry)))
		return 0;

	struct hll_registers registers = { 0 };

	if (hll_gather(entry_value(key->entry), options, &registers))
		return -EILSEQ;
	write_dense(key, &registers, options->simd);
	return 0;
}

int hll_add(struct key *key, struct span element, const struct hll_options *options)
{
	uint64_t hash = hash_element(element);
	unsigned index = hash % HLL_REGISTERS;
	unsigned rank = __builtin_ctzll(hash >> HLL_INDEX_BITS | UINT64_C(1) << RANK_BITS) + 1;

	if (!hll_is_dense(entry_value(key->entry))) {
		struct sparse_place from = SPARSE_START;
		int result = sparse_raise(key, &from, index, rank, options->sparse_bytes_max);

		if (result > 0)
			mark_stale(key);
		if (result != -E2BIG)
			return result;
		if (hll_make_dense(key, options))
			return -EILSEQ;
	}
	if (dense_get(entry_value(key->entry).data, index) >= rank)
		return 0;
	dense_set(edit(key), index, rank);
	mark_stale(key);
	return 1;
}

/* False if the value outgrows the encoding. The order of the changes decides its bytes. */
static bool assign_sparse(struct key *key, const struct hll_registers *registers, size_t bytes_max)
{
	struct sparse_place from = SPARSE_START;

	for (unsigned first = 0; first < HLL_REGISTERS; first += 8) {
		if (!load_u64(registers->values + first))
			continue;
		for (unsigned i = first; i < first + 8; i++)
			if (registers->values[i] &&
			    sparse_raise(key, &from, i, registers->values[i], bytes_max) < 0)
				return false;
	}
	return true;
}

void hll_assign(struct key *key, const struct hll_registers *registers, bool dense,
		const struct hll_options *options)
{
	if (dense || !assign_sparse(key, registers, options->sparse_bytes_max))
		write_dense(key, registers, options->simd);
	mark_stale(key);
}
