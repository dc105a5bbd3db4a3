#include "store/store.h"

struct flushed {
	struct keyspace *keyspace;
	struct database *database;
};

struct keyspace *keyspace_create(unsigned database_count, unsigned lcore_count)
{
	struct keyspace *keyspace = mem_zalloc_aligned(sizeof(*keyspace));

	keyspace->database_count = database_count;
	keyspace->lcore_count = lcore_count;
	keyspace->databases = mem_zalloc(database_count * sizeof(*keyspace->databases));
	keyspace->reaper = background_start("shrike-free");
	return keyspace;
}

void keyspace_destroy(struct keyspace *keyspace)
{
	for (unsigned db = 0; db < keyspace->database_count; db++)
		keyspace_flush(keyspace, db);
	background_stop(keyspace->reaper);
	mem_free((void *)keyspace->databases);
	mem_free(keyspace);
}

struct database *keyspace_first_use(struct keyspace *keyspace, unsigned db)
{
	struct database *fresh = mem_zalloc_aligned(sizeof(*fresh)), *winner = NULL;

	if (atomic_compare_exchange_strong(&keyspace->databases[db], &winner, fresh))
		return fresh;
	mem_free(fresh);
	return winner;
}

struct database_totals keyspace_totals(const struct keyspace *keyspace, unsigned db)
{
	const struct database *database = keyspace_peek(keyspace, db);
	uint64_t keys = 0, timed = 0, expiring = 0, expiry_sum_s = 0, timed_hashes = 0;

	for (unsigned lcore = 0; database && lcore < keyspace->lcore_count; lcore++) {
		keys += counter_read(&database->census[lcore].keys);
		timed += counter_read(&database->census[lcore].timed);
		expiring += counter_read(&database->census[lcore].expiring);
		expiry_sum_s += counter_read(&database->census[lcore].expiry_sum_s);
		timed_hashes += counter_read(&database->census[lcore].timed_hashes);
	}
	/* One lcore's removal may be seen before another's addition. */
	return (struct database_totals){
		.keys = MAX((int64_t)keys, 0),
		.timed = MAX((int64_t)timed, 0),
		.expiring = MAX((int64_t)expiring, 0),
		.timed_hashes = MAX((int64_t)timed_hashes, 0),
		.mean_expiry_ms = (int64_t)expiring > 0 ? expiry_sum_s / expiring * MS_PER_S : 0,
	};
}

static void reap_database(void *argument)
{
	struct flushed *flushed = argument;

	for (unsigned slot = 0; slot < SLOT_COUNT; slot++) {
		if (flushed->database->shelves[slot].table.count == 0)
			continue;
		table_clear(&flushed->database->shelves[slot].table, entry_destroy);
		mem_publish();
	}
	mem_free(flushed->database);
	mem_publish();
	flushed->keyspace->reaping_databases--;
	mem_free(flushed);
}

static void discard(struct keyspace *keyspace, struct database *database)
{
	if (database->pinned) {
		database->flushed = true;
		keyspace->flushed_but_pinned++;
		return;
	}

	struct flushed *flushed = mem_alloc(sizeof(*flushed));

	*flushed = (struct flushed){ keyspace, database };
	keyspace->reaping_databases++;
	background_run(keyspace->reaper, reap_database, flushed);
}

void keyspace_flush(struct keyspace *keyspace, unsigned db)
{
	struct database *database = atomic_exchange(&keyspace->databases[db], NULL);

	if (database)
		discard(keyspace, database);
}

struct database *keyspace_pin(struct keyspace *keyspace, unsigned db)
{
	struct database *database = keyspace_peek(keyspace, db);

	if (database) {
		database->generation = !database->generation;
		database->pinned = true;
		database->pinned_as = db;
	}
	return database;
}

void keyspace_unpin(struct keyspace *keyspace, struct database *database)
{
	database->pinned = false;
	if (database->flushed) {
		keyspace->flushed_but_pinned--;
		discard(keyspace, database);
	}
}

void keyspace_swap(struct keyspace *keyspace, unsigned db, unsigned other)
{
	keyspace->databases[db] =
		atomic_exchange(&keyspace->databases[other], keyspace->databases[db]);
}
