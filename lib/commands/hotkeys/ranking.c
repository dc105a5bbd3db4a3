#include <stdlib.h>

#include "commands/hotkeys/ranking.h"

void ranking_add(struct ranking *ranking, struct span key, uint64_t hash, uint64_t weight)
{
	struct ranked *set = ranking->sets[hash % RANKING_SETS], *weakest = set;

	if (key.len > RANKING_KEY_BYTES_MAX)
		return;
	for (struct ranked *way = set; way < set + RANKING_WAYS; way++) {
		if (way->hash == hash && span_equal(buffer_span(&way->key), key)) {
			way->total += weight;
			way->credit += weight;
			return;
		}
		if (way->credit < weakest->credit)
			weakest = way;
	}
	if (weakest->credit >= weight) {
		weakest->credit -= weight;
		return;
	}
	weakest->hash = hash;
	weakest->total = weight;
	weakest->credit = weight - weakest->credit;
	weakest->key.len = 0;
	buffer_append(&weakest->key, key);
}

void ranking_free(struct ranking *ranking)
{
	for (size_t set = 0; set < RANKING_SETS; set++)
		for (size_t way = 0; way < RANKING_WAYS; way++)
			buffer_free(&ranking->sets[set][way].key);
}

void ranking_gather(const struct ranking *ranking, struct buffer *all)
{
	for (size_t set = 0; set < RANKING_SETS; set++)
		for (size_t way = 0; way < RANKING_WAYS; way++)
			if (ranking->sets[set][way].total)
				*(struct ranked *)buffer_extend(all, sizeof(struct ranked)) =
					ranking->sets[set][way];
}

static int by_key(const void *left, const void *right)
{
	const struct ranked *a = left, *b = right;

	return span_compare(buffer_span(&a->key), buffer_span(&b->key));
}

static int heaviest_first(const void *left, const void *right)
{
	const struct ranked *a = left, *b = right;

	return a->total == b->total ? by_key(a, b) : a->total < b->total ? 1 : -1;
}

size_t ranking_sort(struct buffer *all)
{
	struct ranked *keys = (struct ranked *)all->data;
	size_t count = all->len / sizeof(*keys), last = 0;

	if (!count)
		return 0;
	qsort(keys, count, sizeof(*keys), by_key);
	for (size_t i = 1; i < count; i++) {
		if (by_key(&keys[last], &keys[i]) == 0)
			keys[last].total += keys[i].total;
		else
			keys[++last] = keys[i];
	}
	qsort(keys, last + 1, sizeof(*keys), heaviest_first);
	return last + 1;
}
