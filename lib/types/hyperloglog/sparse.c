#include "types/hyperloglog/sparse.h"

#include <immintrin.h>

#define RANK_MAX 32
#define RANKED_LENGTH_MAX 4
#define SHORT_ZEROES_MAX 64
/* The same elements give the same bytes as in Redis only if joining goes exactly this far. */
#define JOIN_STEPS 5
#define CHUNK_BYTES 16
#define EVEN_BITS 0x55555555U

char *sparse_write_run(char *to, unsigned rank, unsigned length)
{
	if (rank)
		*to++ = (char)(0x80 | (rank - 1) << 2 | (length - 1));
	else if (length > SHORT_ZEROES_MAX)
		*to++ = (char)(0x40 | (length - 1) >> 8);
	if (!rank)
		*to++ = (char)(length - 1);
	return to;
}

/* Of bytes that look like the head of a two-byte run, every other one in a row really is. */
static unsigned find_heads(unsigned candidates)
{
	unsigned even_starts = candidates & ~(candidates << 1) & EVEN_BITS;
	unsigned even_rows = ((candidates + even_starts) ^ candidates) & candidates;

	return candidates & ~(even_rows ^ EVEN_BITS);
}

static __m128i bytes_from_bits(unsigned bits)
{
	const __m128i select = _mm_set1_epi64x((int64_t)0x8040201008040201);
	__m128i spread = _mm_shuffle_epi8(_mm_cvtsi32_si128((int)bits),
					  _mm_set_epi64x(0x0101010101010101, 0));

	return _mm_cmpeq_epi8(spread & select, select);
}

/* The registers in the runs that end in a chunk, given where two-byte runs begin and end. */
static ALWAYS_INLINE unsigned count_chunk(const char *chunk, unsigned head_bits, unsigned tail_bits)
{
	const __m128i zero = _mm_setzero_si128();
	__m128i bytes = _mm_loadu_si128((const __m128i_u *)chunk);
	__m128i before = _mm_loadu_si128((const __m128i_u *)(chunk - 1));
	__m128i tails = bytes_from_bits(tail_bits);
	__m128i ranked = _mm_cmplt_epi8(bytes, zero) & ~tails;
	__m128i low = bytes & ~(ranked & _mm_set1_epi8(~3)) & ~bytes_from_bits(head_bits);
	__m128i high = before & tails & _mm_set1_epi8(0x3f);
	__m128i sums = _mm_sad_epu8(low, zero) + (_mm_sad_epu8(high, zero) << 8);

	return sums[0] + sums[1] + CHUNK_BYTES - __builtin_popcount(head_bits);
}

/* Passes whole chunks of runs that lie before this register. */
static ALWAYS_INLINE struct sparse_place skip_chunks(struct span value, struct sparse_place place,
						     unsigned index)
{
	size_t at = place.at;
	unsigned cut = 0; /* 1 if the last chunk ended in the middle of a run */
	unsigned last_tails = 0;

	for (; at + CHUNK_BYTES <= value.len; at += CHUNK_BYTES) {
		__m128i bytes = _mm_loadu_si128((const __m128i_u *)(value.data + at));
		unsigned candidates = _mm_movemask_epi8(_mm_cmpgt_epi8(bytes, _mm_set1_epi8(0x3f)));
		unsigned heads = find_heads(candidates & ~cut), tails = heads << 1 | cut;
		unsigned end = place.index + count_chunk(value.data + at, heads, tails);

		if (end > index)
			break;
		place.index = end;
		cut = tails >> CHUNK_BYTES;
		last_tails = tails;
	}
	if (at != place.at) {
		place.at = at - cut;
		place.previous_at = place.at - 1 - (last_tails >> (CHUNK_BYTES - 1 - cut) & 1);
	}
	return place;
}

/* Finds the run with this register. `*from` becomes a place that a change there leaves valid. */
static ALWAYS_INLINE bool locate(struct span value, struct sparse_place *from, unsigned index,
				 struct sparse_place *found, struct sparse_run *run)
{
	struct sparse_place place = skip_chunks(value, *from, index);

	for (*from = SPARSE_START; place.at < value.len;) {
		*run = sparse_run_at(value, place.at);
		if (index < place.index + run->length) {
			*found = place;
			return true;
		}
		*from = place;
		place = (struct sparse_place){ place.at + run->bytes, place.at,
					       place.index + run->length };
	}
	return false;
}

static void splice(struct key *key, size_t at, size_t removed, struct span added)
{
	size_t len = entry_value(key->entry).len, new_len = len - removed + added.len;
	char *bytes = key_edit_string(key, MAX(len, new_len));

	memmove(bytes + at + added.len, bytes + at + removed, len - at - removed);
	span_copy(bytes + at, added);
	if (new_len < len)
		key_edit_string(key, new_len);
}

/* Joins neighbouring runs of one rank, from the run at `at` on. */
static void join_runs(struct key *key, size_t at)
{
	for (unsigned step = 0; step < JOIN_STEPS; step++) {
		struct span value = entry_value(key->entry);
		char joined[2];

		if (at + 1 >= value.len)
			return;

		struct sparse_run run = sparse_run_at(value, at),
				  next = sparse_run_at(value, at + 1);

		if (run.rank && run.rank == next.rank &&
		    run.length + next.length <= RANKED_LENGTH_MAX) {
			sparse_write_run(joined, run.rank, run.length + next.length);
			splice(key, at, 2, (struct span){ joined, 1 });
		} else {
			at += run.bytes;
		}
	}
}

int sparse_raise(struct key *key, struct sparse_place *from, unsigned index, unsigned rank,
		 size_t bytes_max)
{
	struct span value = entry_value(key->entry);
	struct sparse_place place;
	struct sparse_run run;

	if (rank > RANK_MAX)
		return -E2BIG;
	if (!locate(value, from, index, &place, &run))
		return -EILSEQ;
	if (run.rank >= rank)
		return 0;

	unsigned before = index - place.index, after = run.length - before - 1;
	char runs[5], *end = before ? sparse_write_run(runs, run.rank, before) : runs;

	end = sparse_write_run(end, rank, 1);
	if (after)
		end = sparse_write_run(end, run.rank, after);

	struct span added = { runs, end - runs };

	if (added.len > run.bytes && value.len + added.len - run.bytes > bytes_max)
		return -E2BIG;
	splice(key, place.at, run.bytes, added);
	join_runs(key, place.previous_at);
	return 1;
}
