/*
 * The small form of a sorted set: a pack of names and scores by turns, in order. A whole score is
 * an integer item. Any other is four bytes that count thousandths or, failing that, a double.
 */
#pragma once

#include "types/pack/pack.h"

#define PACKED_SCORE_SCALE 1000.0

/* The score item at `at`. */
static ALWAYS_INLINE double packed_score(const char *at)
{
	double score;

	if (pack_is_integer(at))
		return (double)pack_integer(at);
	if (*at == sizeof(int32_t))
		return (int32_t)load_u32(at + 1) / PACKED_SCORE_SCALE;
	memcpy(&score, at + 1, sizeof(score));
	return score;
}

/* From a score item to the next name. */
static inline const char *packed_skip_score(const char *at)
{
	return at + 1 + (*at & PACK_SHORT_MAX);
}

/* The item borrows `bytes`. As in Redis's packed form, a negative zero loses its sign. */
struct pack_item packed_score_item(double score, char bytes[sizeof(double)]);

/* The name's item, or NULL. */
static inline const char *packed_find(struct pack pack, struct span name)
{
	return pack_find(pack.first, pack.end, name, true);
}

/* The same, and its rank. */
const char *packed_rank(struct pack pack, struct span name, size_t *rank);

/* The name is not yet present. A key that is absent is created. */
void packed_insert(struct key *key, struct span name, double score);
/* `at` is the name's item. */
void packed_rescore(struct key *key, const char *at, struct span name, double score);
