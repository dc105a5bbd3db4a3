/* Databases, each with a table for every slot. */
#pragma once

#include "stats/stats.h"
#include "store/table.h"

/* One slot's keys in one database. The slot's lock guards it. */
struct shelf {
	struct table table;
	/* Nothing here expires before this; 0 when nothing will. Readable without the lock. */
	_Atomic int64_t due_ms;
};

/* What one lcore has added to a database, less what it has removed. Only the sum has meaning. */
struct census {
	_Alignas(CACHE_LINE_BYTES) struct counter keys;
	struct counter timed;	     /* keys that expire, or have members that do */
	struct counter expiring;     /* keys that expire */
	struct counter expiry_sum_s; /* of those */
	struct counter timed_hashes; /* with fields that expire */
};

struct database {
	struct shelf shelves[SLOT_COUNT];
	struct census census[LCORES_MAX];
	bool generation;
	bool pinned, flushed;
	unsigned pinned_as; /* its number when it was pinned */
};

struct keyspace {
	unsigned database_count, lcore_count;
	struct database *_Atomic *databases; /* each is NULL until it is first used */
	struct background *reaper;	     /* frees large values */
	_Atomic size_t reaping_bytes;	     /* of single values that it has yet to free */
	_Atomic unsigned reaping_databases;
	unsigned flushed_but_pinned;
};

struct database_totals {
	uint64_t keys, timed, expiring, mean_expiry_ms, timed_hashes;
};

struct keyspace *keyspace_create(unsigned database_count, unsigned lcore_count);
void keyspace_destroy(struct keyspace *keyspace);

struct database *keyspace_first_use(struct keyspace *keyspace, unsigned db);

/* NULL for a database that nothing has used. Valid until the next whole-node command. */
static inline struct database *keyspace_peek(const struct keyspace *keyspace, unsigned db)
{
	return atomic_load_explicit(&keyspace->databases[db], memory_order_acquire);
}

static inline struct database *keyspace_database(struct keyspace *keyspace, unsigned db)
{
	struct database *database = keyspace_peek(keyspace, db);

	return LIKELY(database) ? database : keyspace_first_use(keyspace, db);
}

/* Needs no lock, and so may see other lcores' commands half done. */
struct database_totals keyspace_totals(const struct keyspace *keyspace, unsigned db);

/* These two take constant time, and need the whole node. The reaper frees the flushed keys. */
void keyspace_flush(struct keyspace *keyspace, unsigned db);
void keyspace_swap(struct keyspace *keyspace, unsigned db, unsigned other);

/*
 * For a snapshot, with the whole node. Pinning starts a new generation, and keeps the database
 * through any flush until it is unpinned. Returns NULL for an unused one.
 */
struct database *keyspace_pin(struct keyspace *keyspace, unsigned db);
void keyspace_unpin(struct keyspace *keyspace, struct database *database);

/* Without the slot's lock: a hint, which a writer may be changing. */
__attribute__((no_sanitize("thread"))) static inline struct table
shelf_glance(const struct shelf *shelf)
{
	const volatile struct table *table = &shelf->table;

	return (struct table){ .buckets = table->buckets,
			       .count = table->count,
			       .marked = table->marked,
			       .bucket_count = table->bucket_count,
			       .inner = table->inner };
}

static inline int64_t shelf_due_ms(const struct shelf *shelf)
{
	return atomic_load_explicit(&shelf->due_ms, memory_order_relaxed);
}

/* Tells active expiry that something on the shelf expires at this time. */
static inline void shelf_expect(struct shelf *shelf, int64_t due_ms)
{
	if (!shelf_due_ms(shelf) || due_ms < shelf_due_ms(shelf))
		atomic_store_explicit(&shelf->due_ms, due_ms, memory_order_relaxed);
}
