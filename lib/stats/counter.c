#include <stdio.h>

#include "stats/stats.h"

void tally_add(struct tally *tally, const char *prefix, const char *name, uint64_t value)
{
	struct tally_row row = { .value = value };

	snprintf(row.name, sizeof(row.name), "%s%s", prefix, name);
	for (size_t i = 0; i < tally->count; i++) {
		if (strcmp(tally->rows[i].name, row.name) == 0) {
			tally->rows[i].value += value;
			return;
		}
	}
	tally->rows = mem_realloc(tally->rows, (tally->count + 1) * sizeof(row));
	tally->rows[tally->count++] = row;
}

void tally_add_counters(struct tally *tally, const char *prefix, const char *const *names,
			const void *counters)
{
	for (const struct counter *counter = counters; *names; names++, counter++)
		tally_add(tally, prefix, *names, counter_read(counter));
}

void tally_free(struct tally *tally)
{
	mem_free(tally->rows);
	*tally = (struct tally){ 0 };
}
