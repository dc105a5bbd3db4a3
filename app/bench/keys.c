#include <math.h>

#include "keys.h"

/* A band spans at most this fraction of its first rank, so the hottest keys have one each. */
#define BAND_FRACTION 128

/* Leaves each band's weight in `keep`, and returns their sum. */
static double cut_bands(struct keys *keys, double exponent)
{
	struct buffer bands = { 0 };
	double total = 0;

	for (uint64_t first = 0; first < keys->count; keys->band_count++) {
		struct zipf_band *band = buffer_extend(&bands, sizeof(*band));
		uint64_t count = MIN(MAX(first / BAND_FRACTION, 1), keys->count - first);
		double middle_rank = (double)first + (double)(count + 1) / 2;

		*band = (struct zipf_band){ .first = first,
					    .count = count,
					    .keep = (double)count * pow(middle_rank, -exponent),
					    .alias = keys->band_count };
		total += band->keep;
		first += count;
	}
	keys->bands = (void *)bands.data;
	return total;
}

/* Walker's alias method: every column that is below the mean is topped up from one above it. */
void keys_prepare_zipf(struct keys *keys, double exponent)
{
	ASSERT(keys->count && !keys->band_count);

	double total = cut_bands(keys, exponent);
	struct zipf_band *bands = keys->bands;
	/* Two stacks in one array: light columns from the front, heavy ones from the back. */
	uint32_t *stacks = mem_alloc(keys->band_count * sizeof(*stacks));
	uint32_t light_end = 0, heavy_top = keys->band_count;

	for (uint32_t i = 0; i < keys->band_count; i++) {
		bands[i].keep *= keys->band_count / total;
		stacks[bands[i].keep < 1 ? light_end++ : --heavy_top] = i;
	}
	while (light_end && heavy_top < keys->band_count) {
		struct zipf_band *light = &bands[stacks[--light_end]];

		light->alias = stacks[heavy_top];
		bands[light->alias].keep -= 1 - light->keep;
		if (bands[light->alias].keep < 1)
			stacks[light_end++] = stacks[heavy_top++];
	}
	mem_free(stacks);
}

void keys_free(struct keys *keys)
{
	mem_free(keys->bands);
}
