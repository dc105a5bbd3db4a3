/*
 * Brings a batch's keys into the cache before any of it runs: all the shelves, then all the
 * buckets, then all the entries. The misses of one step overlap, where one lookup's cannot.
 */
#include "dispatch/internal.h"

/* A probe's `step` is how many buckets it has yet looked at, until it turns to the value. */
#define STEP_BUCKETS_MAX 3
#define STEP_VALUE 16
#define VALUE_BYTES_MAX 1024
#define ROLLING_DISTANCE 8

/* A line that another lcore has written then arrives ready for the lock's exchange. */
static void prefetch_to_lock(const struct slot *slot)
{
	__asm__ volatile("prefetchw %0" : : "m"(*(const char *)slot));
}

static void hash_argument(void *context, uint32_t argument, UNUSED unsigned flags)
{
	struct request *request = context;

	ASSERT(request->key_count < request->argc);
	request->keys[request->key_count++] =
		(struct hashed_key){ hash_key(request->argv[argument]), argument };
}

void prefetch_hash_keys(struct worker *worker, struct batch *batch, struct request *request,
			unsigned db)
{
	const struct command *command = request->command;

	if (!command || !command_takes(command, request->argc))
		return;
	if (LIKELY(command->one_key))
		hash_argument(request, 1, 0);
	else
		request->keys_unknown = !command_keys(command, request->argv, request->argc,
						      hash_argument, request);

	/* A restricted lcore keeps away from databases, which another may be flushing. */
	const struct database *database =
		worker->restricted ? NULL : keyspace_peek(worker->node->keyspace, db);
	bool needs_slots = worker->node->locking || command->flags & CMD_WRITE;

	for (uint32_t i = 0; database && i < MIN(request->key_count, PREFETCHED_KEYS_MAX); i++) {
		uint64_t hash = request->keys[i].hash;
		const struct shelf *shelf = &database->shelves[hash_slot(hash)];

		/* Asking again for a busy key would only take its slot's line from the holder. */
		if (batch->probe_count && batch->probes[batch->probe_count - 1].hash == hash &&
		    !command->prefetch)
			continue;
		prefetch_line(shelf);
		if (needs_slots)
			prefetch_to_lock(&worker->node->slots[hash_slot(hash)]);
		batch->probes[batch->probe_count++] =
			(struct probe){ shelf, request, hash, .key = i };
	}
}

static bool has_command_step(const struct probe *probe)
{
	return probe->key == 0 && probe->request->command->prefetch;
}

static bool prefetch_value(const struct probe *probe)
{
	const struct request *request = probe->request;
	const struct entry *entry =
		table_find(&probe->shelf->table, probe->hash,
			   request->argv[request->keys[probe->key].argument], entry_key);

	if (!entry)
		return false;
	if (entry->form == FORM_BLOB)
		prefetch_line(entry_blob(entry));
	if (entry->form != FORM_INLINE)
		return has_command_step(probe) &&
		       request->command->prefetch(entry, request->argv, request->argc,
						  probe->step - STEP_VALUE);

	struct span bytes = entry_bytes(entry);

	for (size_t at = 0; at < MIN(bytes.len + CACHE_LINE_BYTES, VALUE_BYTES_MAX);
	     at += CACHE_LINE_BYTES)
		prefetch_line(bytes.data + at);
	return false;
}

/* Takes one step, under the slot's lock. Returns whether another would help. */
static ALWAYS_INLINE bool advance(const struct worker *worker, struct probe *probe)
{
	bool further = true;

	if (probe->step == 0) {
		table_prefetch_bucket(&probe->shelf->table, probe->hash);
	} else if (probe->step >= STEP_VALUE) {
		further = prefetch_value(probe);
	} else if (table_prefetch_item(&probe->shelf->table, probe->hash, probe->step, &further)) {
		probe->step = STEP_VALUE;
		return worker->met_long_string || has_command_step(probe);
	}
	return further && probe->step++ != STEP_BUCKETS_MAX;
}

static ALWAYS_INLINE bool advance_locked(struct worker *worker, struct probe *probe)
{
	struct slot *slot = &worker->node->slots[hash_slot(probe->hash)];

	/* A prefetch cannot fault, so a leaf's bucket needs no lock: a stale address only misses.
	 */
	if (probe->step == 0) {
		struct table table = shelf_glance(probe->shelf);

		if (LIKELY(!table.inner)) {
			table_prefetch_bucket(&table, probe->hash);
			return ++probe->step;
		}
	}
	if (!slot_try_lock(worker, slot))
		return false;

	bool further = advance(worker, probe);

	slot_unlock(slot);
	return further;
}

void prefetch_batch(struct worker *worker, struct batch *batch)
{
	bool locking = worker->node->locking;
	uint16_t pending[COUNT_OF(batch->probes)];

	for (uint32_t i = 0; i < batch->probe_count; i++)
		pending[i] = i;
	/* With one probe there is nothing to overlap. */
	for (uint32_t count = batch->probe_count, left; count > 1; count = left) {
		left = 0;
		for (uint32_t i = 0; i < count; i++) {
			struct probe *probe = &batch->probes[pending[i]];

			pending[left] = pending[i];
			left += locking ? advance_locked(worker, probe) : advance(worker, probe);
		}
	}
	worker->met_long_string = false;
}

/* The call holds all its keys' slots. */
void prefetch_later_keys(const struct call *call, uint32_t index)
{
	const struct database *database = keyspace_database(call->node->keyspace, call->db);

	for (uint32_t stage = 1; stage <= 3; stage++) {
		uint32_t ahead = index + stage * ROLLING_DISTANCE;

		if (ahead >= call->key_count)
			return;

		uint64_t hash = call->keys[ahead].hash;
		const struct table *table = &database->shelves[hash_slot(hash)].table;

		if (stage == 1)
			table_prefetch_item(table, hash, 1, &(bool){ false });
		else if (stage == 2)
			table_prefetch_bucket(table, hash);
		else
			prefetch_line(table);
	}
}
