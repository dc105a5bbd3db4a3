/*
 * The heaviest keys of a stream, in bounded memory: Misra and Gries's summary, in sets of a few
 * keys. A key's total counts only what was seen since it last entered, so it is never too high.
 */
#pragma once

#include "base/base.h"

#define RANKING_SETS 256
#define RANKING_WAYS 4
#define RANKING_KEY_BYTES_MAX (4 * KIB) /* longer keys are left out */

struct ranked {
	uint64_t hash, total;
	uint64_t credit; /* the total, less what rivals for its place have worn away */
	struct buffer key;
};

/* Starts zeroed. */
struct ranking {
	struct ranked sets[RANKING_SETS][RANKING_WAYS];
};

void ranking_add(struct ranking *ranking, struct span key, uint64_t hash, uint64_t weight);
void ranking_free(struct ranking *ranking);

/* Appends its keys to an array of struct ranked, which borrows their bytes. */
void ranking_gather(const struct ranking *ranking, struct buffer *all);
/* Adds up equal keys in that array and puts the heaviest first. Returns how many are left. */
size_t ranking_sort(struct buffer *all);
