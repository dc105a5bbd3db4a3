/* Reading many items of a table: in turn, from a cursor, or at random. */
#include "store/table.h"

#define CURSOR_END (UINT64_C(1) << TABLE_CURSOR_BITS)
#define CURSOR_SHIFT (64 - TABLE_CURSOR_BITS)
#define PREFETCH_AHEAD_BUCKETS 3
#define RELOCATED_BUCKETS 6
#define PREFETCHED_GUESSES 2
#define RANDOM_GUESSES 16

/* A table, and the `size` cursors from `start` that it covers. */
struct region {
	const struct table *table;
	uint64_t start, size;
};

static uint32_t count_of(const struct table *table, bool marked_only)
{
	return marked_only ? table->marked : table->count;
}

/* The leaf that covers `cursor`, or else the largest table around it with nothing to visit. */
static struct region region_at(const struct table *table, uint64_t cursor, bool marked_only)
{
	uint64_t position = cursor << CURSOR_SHIFT, size = CURSOR_END;

	for (; table->inner && count_of(table, marked_only); size /= TABLE_FANOUT)
		table = table_child(table, &position);
	return (struct region){ table, cursor & ~(size - 1), size };
}

static unsigned places_of(const struct table_bucket *bucket, bool marked_only)
{
	unsigned places = table_occupied(bucket);

	if (marked_only)
		FOR_EACH_BIT(place, places)
			places ^= (~table_word(bucket, place) & 1) << place;
	return places;
}

static void prefetch_items(const struct table_bucket *bucket, bool marked_only)
{
	FOR_EACH_BIT(place, places_of(bucket, marked_only))
		prefetch_line(table_item(bucket, place));
}

static bool enter_next_leaf(struct table_iterator *iterator)
{
	while (iterator->next_leaf < CURSOR_END) {
		struct region leaf = region_at(iterator->table, iterator->next_leaf, false);

		iterator->next_leaf += leaf.size;
		if (leaf.table->count == 0)
			continue;
		iterator->bucket = leaf.table->buckets;
		iterator->end = leaf.table->buckets + leaf.table->bucket_count;
		for (size_t i = 0; i < MIN(leaf.table->bucket_count, PREFETCH_AHEAD_BUCKETS); i++)
			prefetch_items(iterator->bucket + i, false);
		return true;
	}
	return false;
}

void *table_next(struct table_iterator *iterator)
{
	while (!iterator->places) {
		if (iterator->end - iterator->bucket > 1)
			iterator->bucket++;
		else if (!enter_next_leaf(iterator))
			return NULL;
		if (iterator->end - iterator->bucket > PREFETCH_AHEAD_BUCKETS)
			prefetch_items(iterator->bucket + PREFETCH_AHEAD_BUCKETS, false);
		iterator->places = table_occupied(iterator->bucket);
	}

	unsigned place = __builtin_ctz(iterator->places);

	iterator->places &= iterator->places - 1;
	return table_item(iterator->bucket, place);
}

/* Visits the items whose hashes fall from `from` to the end of some bucket, and returns that end.
 */
static uint64_t scan_leaf(struct region leaf, uint64_t from, struct table_scan *scan)
{
	const struct table *table = leaf.table;
	uint64_t buckets = table->bucket_count, count = count_of(table, scan->marked_only);
	uint64_t first = (from - leaf.start) * buckets / leaf.size;
	uint64_t homes = MIN(howmany(MIN(scan->wanted, count) * buckets, count), buckets - first);
	uint64_t until = leaf.start + howmany((first + homes) * leaf.size, buckets);
	bool whole = until - from == leaf.size;
	uint64_t reach = homes;

	/* Items from those buckets may have overflowed into the following ones. */
	while (reach < buckets && table->buckets[(first + reach - 1) % buckets].overflow)
		reach++;
	for (uint64_t i = 0; i < MIN(reach, PREFETCH_AHEAD_BUCKETS); i++)
		prefetch_items(&table->buckets[(first + i) % buckets], scan->marked_only);
	for (uint64_t i = 0; i < reach; i++) {
		const struct table_bucket *bucket = &table->buckets[(first + i) % buckets];
		uint64_t ahead = i + PREFETCH_AHEAD_BUCKETS;

		if (ahead < reach)
			prefetch_items(&table->buckets[(first + ahead) % buckets],
				       scan->marked_only);
		FOR_EACH_BIT(place, places_of(bucket, scan->marked_only)) {
			void *item = table_item(bucket, place);
			uint64_t at = whole ? from : hash_bytes(scan->key_of(item)) >> CURSOR_SHIFT;

			if (at >= from && at < until) {
				scan->visit(scan->context, item);
				scan->wanted -= scan->wanted > 0;
			}
		}
	}
	return until;
}

uint64_t table_scan(const struct table *table, uint64_t cursor, struct table_scan *scan)
{
	cursor %= CURSOR_END;
	scan->wanted = MAX(scan->wanted, 1);
	while (cursor < CURSOR_END && scan->wanted) {
		struct region region = region_at(table, cursor, scan->marked_only);

		if (count_of(region.table, scan->marked_only))
			cursor = scan_leaf(region, cursor, scan);
		else
			cursor = region.start + region.size;
	}
	return cursor % CURSOR_END;
}

uint64_t table_relocate(struct table *table, uint64_t cursor,
			void *(*move)(void *context, void *item), void *context, uint64_t *moves)
{
	struct region leaf = region_at(table, cursor, false);
	uint64_t buckets = leaf.table->bucket_count;

	if (leaf.table->count == 0)
		return (leaf.start + leaf.size) % CURSOR_END;

	uint64_t first = (cursor - leaf.start) * buckets / leaf.size;
	uint64_t end = MIN(first + RELOCATED_BUCKETS, buckets);

	for (uint64_t i = first; i < end; i++)
		prefetch_items(&leaf.table->buckets[i], false);
	for (uint64_t i = first; i < end; i++) {
		struct table_bucket *bucket = &leaf.table->buckets[i];

		FOR_EACH_BIT(place, table_occupied(bucket)) {
			void *item = table_item(bucket, place), *moved = move(context, item);

			if (moved == item)
				continue;
			table_set_word(bucket, place,
				       (uintptr_t)moved | (table_word(bucket, place) & 1));
			++*moves;
		}
	}
	return (leaf.start + howmany(end * leaf.size, buckets)) % CURSOR_END;
}

/* Picks an item, and returns its leaf and its `*rank` there. */
static const struct table *random_leaf(const struct table *table, struct random *random,
				       bool marked_only, uint32_t *rank)
{
	*rank = random_below(random, count_of(table, marked_only));
	while (table->inner)
		for (table = table->children; *rank >= count_of(table, marked_only); table++)
			*rank -= count_of(table, marked_only);
	return table;
}

static uint32_t guess_place(const struct table *leaf, struct random *random)
{
	return random_below(random, leaf->bucket_count * TABLE_BUCKET_ITEMS);
}

void table_prefetch_random(const struct table *table, struct random random, bool marked_only)
{
	if (count_of(table, marked_only) == 0)
		return;
	table = random_leaf(table, &random, marked_only, &(uint32_t){ 0 });
	for (int i = 0; i < PREFETCHED_GUESSES; i++)
		prefetch_line(&table->buckets[guess_place(table, &random) / TABLE_BUCKET_ITEMS]);
}

void *table_random(const struct table *table, struct random *random, bool marked_only)
{
	uint32_t rank;

	if (count_of(table, marked_only) == 0)
		return NULL;
	table = random_leaf(table, random, marked_only, &rank);

	/* Guessing is fair, and quick unless few places qualify; then count through them. */
	for (int i = 0; i < RANDOM_GUESSES; i++) {
		uint32_t guess = guess_place(table, random);
		const struct table_bucket *bucket = &table->buckets[guess / TABLE_BUCKET_ITEMS];
		size_t place = guess % TABLE_BUCKET_ITEMS;

		if (bucket->tags[place] && (!marked_only || table_word(bucket, place) & 1))
			return table_item(bucket, place);
	}
	for (const struct table_bucket *bucket = table->buckets;; bucket++)
		FOR_EACH_BIT(place, places_of(bucket, marked_only))
			if (rank-- == 0)
				return table_item(bucket, place);
}
