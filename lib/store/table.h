/*
 * A set of items found by their keys: the keyspace's index, and that of large collections.
 *
 * A leaf is an array of cache-line buckets, each with nine one-byte tags and nine 48-bit pointers.
 * A hash picks a bucket in proportion to its value, so leaves come in any size and a scan cursor,
 * which is a hash, survives resizing. A leaf that outgrows TABLE_LEAF_BUCKETS_MAX becomes sixteen
 * tables, so no resize touches more than about a thousand items.
 *
 * Items are the caller's, at even addresses. Every `hash` is hash_bytes() or hash_key() of the
 * item's key. An item may be marked; walks and random picks can be limited to marked items.
 * A zeroed struct is an empty table.
 */
#pragma once

#include <emmintrin.h>

#include "store/hashing.h"

#define TABLE_BUCKET_ITEMS 9
#define TABLE_LEAF_BUCKETS_MAX 128
#define TABLE_FANOUT_BITS 4
#define TABLE_FANOUT (1 << TABLE_FANOUT_BITS)
#define TABLE_DEPTH_MAX 5
#define TABLE_CURSOR_BITS 36

struct table_bucket {
	uint8_t tags[TABLE_BUCKET_ITEMS]; /* 0 is a free place */
	uint8_t overflow; /* items that found this bucket full and went on; sticks at its maximum */
	uint8_t pointers[TABLE_BUCKET_ITEMS][6]; /* the lowest bit is the mark */
};

struct table {
	union {
		struct table_bucket *buckets;
		struct table *children;
	};
	uint32_t count, marked;
	uint32_t bucket_count; /* of a leaf */
	bool inner;
};

typedef struct span table_key_fn(const void *item);
typedef void table_visit_fn(void *context, void *item);

/* No item with that key may be present. */
void table_insert(struct table *table, uint64_t hash, void *item, bool marked,
		  table_key_fn *key_of);
/* `item` must be present. Neither function reads it, so it may already be freed. */
void table_remove(struct table *table, uint64_t hash, const void *item, table_key_fn *key_of);
void table_replace(struct table *table, uint64_t hash, const void *item, void *with, bool marked);

/* Sizes an empty table for this many items, which spares bulk loads their resizing. */
void table_reserve(struct table *table, size_t count);
/* Empties the table, passing each item to `release` unless that is NULL. */
void table_clear(struct table *table, void (*release)(void *item));
/* Bytes of buckets; for a large table, an estimate from one leaf. */
size_t table_memory(const struct table *table);

/* Any item, or any marked one, with equal chances. NULL if there is none. */
void *table_random(const struct table *table, struct random *random, bool marked_only);
/* Prefetches what table_random() will first read, given a generator in this state. */
void table_prefetch_random(const struct table *table, struct random random, bool marked_only);

/*
 * Visits about `wanted` items, or a few more, from `cursor`, which starts at 0. Returns the next
 * cursor, which is 0 at the end. An item present throughout is visited exactly once, however the
 * table changes between calls. `visit` must not change the table.
 */
struct table_scan {
	table_key_fn *key_of;
	table_visit_fn *visit;
	void *context;
	bool marked_only;
	size_t wanted; /* counts down, to 0 at the least */
};

uint64_t table_scan(const struct table *table, uint64_t cursor, struct table_scan *scan);

/*
 * Passes a few dozen items from `cursor` to `move`, which returns where each is now, and adds those
 * that moved to `*moves`. Cursors are as for a scan, but a resize may skip or repeat some items.
 */
uint64_t table_relocate(struct table *table, uint64_t cursor,
			void *(*move)(void *context, void *item), void *context, uint64_t *moves);

/* Walks a table that does not change meanwhile, prefetching the items ahead. */
struct table_iterator {
	const struct table *table;
	uint64_t next_leaf;
	const struct table_bucket *bucket, *end;
	unsigned places;
};

static inline struct table_iterator table_iterate(const struct table *table)
{
	return (struct table_iterator){ .table = table };
}

/* NULL at the end. */
void *table_next(struct table_iterator *iterator);

/* The rest is the lookup, which is inline so that `key_of` is too. */

static inline uint8_t table_tag(uint64_t hash)
{
	return MAX((uint8_t)(hash >> 16), 1);
}

/* The hash bits that place an item, at the top of a word. Each level uses up the highest four. */
static inline uint64_t table_position(uint64_t hash)
{
	return hash & ~(UINT64_MAX >> TABLE_CURSOR_BITS);
}

static inline struct table *table_child(const struct table *table, uint64_t *position)
{
	struct table *child = &table->children[*position >> (64 - TABLE_FANOUT_BITS)];

	*position <<= TABLE_FANOUT_BITS;
	return child;
}

static inline struct table_bucket *table_home(const struct table *leaf, uint64_t position)
{
	return &leaf->buckets[(unsigned __int128)position * leaf->bucket_count >> 64];
}

static inline struct table_bucket *table_after(const struct table *leaf,
					       struct table_bucket *bucket)
{
	return ++bucket == leaf->buckets + leaf->bucket_count ? leaf->buckets : bucket;
}

/* A bit for each place whose tag is `tag`. */
static inline unsigned table_match(const struct table_bucket *bucket, uint8_t tag)
{
	__m128i equal =
		_mm_cmpeq_epi8(_mm_load_si128((const __m128i *)bucket), _mm_set1_epi8((char)tag));

	return _mm_movemask_epi8(equal) & ((1U << TABLE_BUCKET_ITEMS) - 1);
}

/* The pointer and its mark, read together with the two bytes before them. */
static inline uintptr_t table_word(const struct table_bucket *bucket, size_t place)
{
	return load_u64((const char *)bucket + offsetof(struct table_bucket, pointers) +
			place * sizeof(bucket->pointers[0]) - 2) >>
	       16;
}

static inline void table_set_word(struct table_bucket *bucket, size_t place, uintptr_t word)
{
	ASSERT(word >> 48 == 0);
	memcpy(bucket->pointers[place], &word, sizeof(bucket->pointers[place]));
}

static inline void *table_item(const struct table_bucket *bucket, size_t place)
{
	return (void *)(table_word(bucket, place) & ~(uintptr_t)1);
}

/* The leaf for a hash, and in `*home` its bucket there: NULL if the leaf has no buckets. */
static ALWAYS_INLINE const struct table *table_locate(const struct table *table, uint64_t hash,
						      struct table_bucket **home)
{
	uint64_t position = table_position(hash);

	while (UNLIKELY(table->inner))
		table = table_child(table, &position);
	*home = table->buckets ? table_home(table, position) : NULL;
	return table;
}

static ALWAYS_INLINE void *table_find(const struct table *table, uint64_t hash, struct span key,
				      table_key_fn *key_of)
{
	struct table_bucket *bucket;
	const struct table *leaf = table_locate(table, hash, &bucket);

	for (uint32_t left = bucket ? leaf->bucket_count : 0; left; left--) {
		FOR_EACH_BIT(place, table_match(bucket, table_tag(hash))) {
			void *item = table_item(bucket, place);

			if (LIKELY(span_equal(key_of(item), key)))
				return item;
		}
		if (!bucket->overflow)
			break;
		bucket = table_after(leaf, bucket);
	}
	return NULL;
}

/* Two steps that hide the cache misses of many lookups: all the buckets, then all the items. */
static ALWAYS_INLINE void table_prefetch_bucket(const struct table *table, uint64_t hash)
{
	struct table_bucket *bucket;

	table_locate(table, hash, &bucket);
	prefetch_line(bucket);
}

/*
 * Prefetches the likely item among the first `reach` buckets, and returns it. If the search would
 * go on, prefetches the next bucket instead and sets `*further`.
 */
static ALWAYS_INLINE void *table_prefetch_item(const struct table *table, uint64_t hash,
					       unsigned reach, bool *further)
{
	struct table_bucket *bucket;
	const struct table *leaf = table_locate(table, hash, &bucket);

	*further = false;
	if (!bucket)
		return NULL;
	for (; reach; reach--, bucket = table_after(leaf, bucket)) {
		unsigned places = table_match(bucket, table_tag(hash));

		if (LIKELY(places)) {
			char *item = table_item(bucket, __builtin_ctz(places));

			prefetch_line(item);
			prefetch_line(item + CACHE_LINE_BYTES - 1);
			return item;
		}
		if (!bucket->overflow)
			return NULL;
	}
	prefetch_line(bucket);
	*further = true;
	return NULL;
}

/* A bit for each place in use. */
static inline unsigned table_occupied(const struct table_bucket *bucket)
{
	return table_match(bucket, 0) ^ ((1U << TABLE_BUCKET_ITEMS) - 1);
}
