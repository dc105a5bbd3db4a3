/* Changing a table: insertion, removal, and the resizing that they cause. */
#include "store/table.h"

_Static_assert(sizeof(struct table_bucket) == CACHE_LINE_BYTES, "a bucket is one cache line");

/* An inner table this empty becomes a leaf again. */
#define MERGE_BELOW_ITEMS (TABLE_LEAF_BUCKETS_MAX * 2)
#define REHASH_BATCH_ITEMS 64

/* 7.75 items a bucket: fuller than that, searches for absent keys grow long. */
static size_t capacity_of(size_t bucket_count)
{
	return bucket_count == 1 ? TABLE_BUCKET_ITEMS : bucket_count * 31 / 4;
}

/* 1, 2, 3, 4, 6, 8, 12 ...: small steps waste little, and each is a size class of the heap. */
static size_t buckets_for(size_t count)
{
	size_t buckets = 1;

	while (capacity_of(buckets) < count)
		buckets += buckets & (buckets - 1) ? buckets / 3 : MAX(buckets / 2, 1);
	return buckets;
}

/* Gives an empty table at `depth` the shape that suits `count` items. */
static void shape(struct table *table, unsigned depth, size_t count)
{
	size_t buckets = buckets_for(count);

	*table = (struct table){ .inner = buckets > TABLE_LEAF_BUCKETS_MAX &&
					  depth < TABLE_DEPTH_MAX };
	if (!table->inner) {
		table->buckets = mem_zalloc_aligned(buckets * sizeof(struct table_bucket));
		table->bucket_count = buckets;
		return;
	}
	table->children = mem_alloc(TABLE_FANOUT * sizeof(struct table));
	/* An eighth more, since the children will not get equal shares. */
	for (int i = 0; i < TABLE_FANOUT; i++)
		shape(&table->children[i], depth + 1, (count + count / 8) / TABLE_FANOUT);
}

static void rebuild(struct table *table, unsigned depth, size_t count, table_key_fn *key_of);

static void insert_at(struct table *table, unsigned depth, uint64_t hash, uintptr_t word,
		      table_key_fn *key_of)
{
	uint64_t position = table_position(hash) << depth * TABLE_FANOUT_BITS;

	for (;; depth++) {
		if (!table->inner && UNLIKELY(table->count == capacity_of(table->bucket_count)))
			rebuild(table, depth, table->count + 1, key_of);
		table->count++;
		table->marked += word & 1;
		if (!table->inner)
			break;
		table = table_child(table, &position);
	}

	struct table_bucket *bucket = table_home(table, position);
	unsigned free_places;

	while (!(free_places = table_match(bucket, 0))) {
		bucket->overflow += bucket->overflow != UINT8_MAX;
		bucket = table_after(table, bucket);
	}
	bucket->tags[__builtin_ctz(free_places)] = table_tag(hash);
	table_set_word(bucket, __builtin_ctz(free_places), word);
}

/* Moves every item of `from`, and frees it. A batch is prefetched before any of it is hashed. */
static void pour(struct table *into, unsigned depth, const struct table *from, table_key_fn *key_of)
{
	for (int i = 0; from->inner && i < TABLE_FANOUT; i++)
		pour(into, depth, &from->children[i], key_of);
	for (uint32_t next = 0; next < from->bucket_count;) {
		uintptr_t words[REHASH_BATCH_ITEMS + TABLE_BUCKET_ITEMS];
		uint64_t hashes[COUNT_OF(words)];
		size_t count = 0;

		for (; next < from->bucket_count && count < REHASH_BATCH_ITEMS; next++) {
			FOR_EACH_BIT(place, table_occupied(&from->buckets[next])) {
				words[count] = table_word(&from->buckets[next], place);
				prefetch_line((const char *)words[count]);
				prefetch_line((const char *)words[count++] + 24);
			}
		}
		for (size_t i = 0; i < count; i++)
			hashes[i] = hash_bytes(key_of((const void *)(words[i] & ~(uintptr_t)1)));
		for (size_t i = 0; i < count; i++)
			insert_at(into, depth, hashes[i], words[i], key_of);
	}
	mem_free(from->buckets);
}

static NOINLINE void rebuild(struct table *table, unsigned depth, size_t count,
			     table_key_fn *key_of)
{
	/* Built aside: SCAN skips a table whose count, read without the lock, is zero. */
	struct table rebuilt;

	shape(&rebuilt, depth, count);
	pour(&rebuilt, depth, table, key_of);
	*table = rebuilt;
}

void table_insert(struct table *table, uint64_t hash, void *item, bool marked, table_key_fn *key_of)
{
	insert_at(table, 0, hash, (uintptr_t)item | marked, key_of);
}

void table_reserve(struct table *table, size_t count)
{
	table_clear(table, NULL);
	if (count)
		shape(table, 0, count);
}

struct spot {
	struct table_bucket *home, *bucket;
	size_t place;
};

static struct spot spot_of(const struct table *table, uint64_t hash, const void *item)
{
	struct table_bucket *home;
	const struct table *leaf = table_locate(table, hash, &home);

	ASSERT(home);
	for (struct table_bucket *bucket = home;; bucket = table_after(leaf, bucket)) {
		FOR_EACH_BIT(place, table_match(bucket, table_tag(hash)))
			if (table_item(bucket, place) == item)
				return (struct spot){ home, bucket, place };
		ASSERT(bucket->overflow);
	}
}

void table_replace(struct table *table, uint64_t hash, const void *item, void *with, bool marked)
{
	struct spot spot = spot_of(table, hash, item);
	int change = (int)marked - (int)(table_word(spot.bucket, spot.place) & 1);
	uint64_t position = table_position(hash);

	table_set_word(spot.bucket, spot.place, (uintptr_t)with | marked);
	if (!change)
		return;
	for (; table->inner; table = table_child(table, &position))
		table->marked += change;
	table->marked += change;
}

static bool is_sparse(const struct table *table)
{
	return table->inner ? table->count < MERGE_BELOW_ITEMS
			    : table->count < capacity_of(table->bucket_count) / 4 &&
				      table->bucket_count > 1;
}

void table_remove(struct table *table, uint64_t hash, const void *item, table_key_fn *key_of)
{
	struct spot spot = spot_of(table, hash, item);
	bool marked = table_word(spot.bucket, spot.place) & 1;
	uint64_t position = table_position(hash);
	struct table *sparse = NULL;
	unsigned sparse_depth = 0;

	for (unsigned depth = 0;; depth++, table = table_child(table, &position)) {
		table->count--;
		table->marked -= marked;
		if (!sparse && (table->count == 0 || is_sparse(table))) {
			sparse = table;
			sparse_depth = depth;
		}
		if (!table->inner)
			break;
	}
	spot.bucket->tags[spot.place] = 0;
	for (struct table_bucket *at = spot.home; at != spot.bucket; at = table_after(table, at))
		at->overflow -= at->overflow != UINT8_MAX;

	if (sparse && sparse->count == 0)
		table_clear(sparse, NULL);
	else if (sparse)
		rebuild(sparse, sparse_depth, sparse->count + sparse->count / 4, key_of);
}

static void free_structure(struct table *table)
{
	for (int i = 0; table->inner && i < TABLE_FANOUT; i++)
		free_structure(&table->children[i]);
	mem_free(table->buckets);
}

void table_clear(struct table *table, void (*release)(void *item))
{
	struct table_iterator iterator = table_iterate(table);

	for (void *item; release && (item = table_next(&iterator));)
		release(item);
	free_structure(table);
	*table = (struct table){ 0 };
}

size_t table_memory(const struct table *table)
{
	if (table->inner)
		return TABLE_FANOUT * (sizeof(*table) + table_memory(&table->children[0]));
	return table->bucket_count * sizeof(struct table_bucket);
}
