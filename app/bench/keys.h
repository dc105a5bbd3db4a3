/* Which key an operation uses. Keys are numbers here; operation.h spells them. */
#pragma once

#include "base/base.h"

enum key_order {
	KEYS_UNIFORM,
	KEYS_ZIPF,
	KEYS_SEQUENTIAL,
};

/* Neighbouring ranks of nearly equal popularity: one column of an alias table. */
struct zipf_band {
	uint64_t first, count;
	double keep;	/* the chance that a draw of this column stays in it */
	uint32_t alias; /* where it goes otherwise */
};

/* Read by every lcore. */
struct keys {
	enum key_order order;
	uint64_t first, count;
	struct zipf_band *bands;
	uint32_t band_count;
};

/* One lcore's place. In sequence, the lcores take turns: each starts at its index. */
struct key_cursor {
	struct random random;
	uint64_t next, step;
};

/* Makes the chance of the nth key proportional to 1 / n^exponent, to within exponent / 256. */
void keys_prepare_zipf(struct keys *keys, double exponent);
void keys_free(struct keys *keys);

static inline uint64_t keys_draw_zipf(const struct keys *keys, struct random *random)
{
	const struct zipf_band *band = &keys->bands[random_below(random, keys->band_count)];

	if ((double)(int64_t)(random_next(random) >> 11) * 0x1p-53 >= band->keep)
		band = &keys->bands[band->alias];
	return band->first + random_below(random, band->count);
}

static inline uint64_t keys_next(const struct keys *keys, struct key_cursor *cursor)
{
	if (keys->order == KEYS_UNIFORM)
		return keys->first + random_below(&cursor->random, keys->count);
	if (keys->order == KEYS_ZIPF)
		return keys->first + keys_draw_zipf(keys, &cursor->random);

	uint64_t index = cursor->next;

	while (index >= keys->count)
		index -= keys->count;
	cursor->next = index + cursor->step;
	return keys->first + index;
}
