/* The keys that clients have read, each with its readers, until it changes. */
#include "commands/tracking/tracking.h"

#define SLOTS_PER_UPKEEP 512
#define KEYS_PER_UPKEEP 512
/* Past the limit, each slot in turn gives up this share of its keys. */
#define FORGOTTEN_SHARE 16

struct tracked_key {
	struct tracker **readers; /* in order of address */
	uint32_t count, capacity;
	struct tracker *only_reader; /* `readers`, until there is a second */
	uint64_t hash;
	size_t name_len;
	char name[];
};

static struct span name_of(const void *item)
{
	const struct tracked_key *key = item;

	return (struct span){ key->name, key->name_len };
}

static struct table *table_for(const struct call *call, uint64_t hash)
{
	return &tracking_of(call->node)->keys[hash_slot(hash)];
}

static void count_readers(struct worker *worker, int64_t change)
{
	counter_add(&tracking_worker_of(worker)->readers, change);
}

static void free_key(struct worker *worker, struct tracked_key *key)
{
	for (uint32_t i = 0; i < key->count; i++)
		tracker_release(key->readers[i]);
	count_readers(worker, -(int64_t)key->count);
	if (key->readers != &key->only_reader)
		mem_free(key->readers);
	mem_free(key);
}

static void forget(struct call *call, struct tracked_key *key, uint64_t author_id)
{
	struct table *table = table_for(call, key->hash);
	struct span name = name_of(key);

	for (uint32_t i = 0; i < key->count; i++) {
		const struct tracker *reader = key->readers[i];

		if ((reader->mode & (TRACK_ON | TRACK_BCAST)) == TRACK_ON &&
		    !tracker_ignores(reader, author_id))
			invalidate(call, reader, &name, 1);
	}
	table_remove(table, key->hash, key, name_of);
	slot_listen(&call->node->slots[hash_slot(key->hash)], FEATURE_TRACKING, table->count);
	tracking_of(call->node)->key_count--;
	free_key(call->worker, key);
}

static void forget_any(struct call *call, const struct table *table)
{
	forget(call, table_random(table, &call->worker->random, false), 0);
}

void keys_invalidate(struct call *call, const struct key *key, uint64_t author_id)
{
	struct tracked_key *tracked =
		table_find(table_for(call, key->hash), key->hash, key->name, name_of);

	if (tracked)
		forget(call, tracked, author_id);
}

static int64_t excess(const struct node *node)
{
	const struct tracking *tracking = tracking_of(node);

	return tracking->keys_max ? tracking->key_count - tracking->keys_max : INT64_MIN;
}

static struct tracked_key *add_key(struct call *call, struct span name, uint64_t hash)
{
	struct table *table = table_for(call, hash);
	struct tracked_key *key = mem_alloc(sizeof(*key) + name.len);

	tracking_of(call->node)->key_count++;
	if (excess(call->node) > 0) {
		if (table->count)
			forget_any(call, table);
		else
			worker_schedule(call->worker, FEATURE_TRACKING, 0);
	}
	*key = (struct tracked_key){ &key->only_reader, .capacity = 1, .hash = hash,
				     .name_len = name.len };
	span_copy(key->name, name);
	table_insert(table, hash, key, false, name_of);
	slot_listen(&call->node->slots[hash_slot(hash)], FEATURE_TRACKING, true);
	return key;
}

/* Drops closed readers, or a key that never changes would collect every client there ever was. */
static void make_room(struct worker *worker, struct tracked_key *key)
{
	struct tracker **readers = mem_alloc(2 * (size_t)key->count * sizeof(struct tracker *));
	uint32_t kept = 0;

	for (uint32_t i = 0; i < key->count; i++) {
		if (key->readers[i]->mode & TRACK_CLOSED)
			tracker_release(key->readers[i]);
		else
			readers[kept++] = key->readers[i];
	}
	count_readers(worker, (int64_t)kept - key->count);
	if (key->readers != &key->only_reader)
		mem_free(key->readers);
	key->readers = readers;
	key->count = kept;
	key->capacity = MAX(2 * kept, 2);
}

/* Where the tracker is among the readers, or belongs. */
static uint32_t place_of(const struct tracked_key *key, const struct tracker *tracker)
{
	uint32_t low = 0;

	for (uint32_t high = key->count; low < high;) {
		uint32_t middle = low + (high - low) / 2;

		if ((uintptr_t)key->readers[middle] < (uintptr_t)tracker)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

void keys_remember(struct call *call, struct tracker *tracker, struct span name)
{
	uint64_t hash = hash_key(name);
	struct tracked_key *key = table_find(table_for(call, hash), hash, name, name_of);

	if (!key)
		key = add_key(call, name, hash);

	uint32_t place = place_of(key, tracker);

	if (place < key->count && key->readers[place] == tracker)
		return;
	if (key->count == key->capacity) {
		make_room(call->worker, key);
		place = place_of(key, tracker);
	}
	memmove(key->readers + place + 1, key->readers + place,
		(key->count++ - place) * sizeof(struct tracker *));
	key->readers[place] = tracker;
	tracker->references++;
	count_readers(call->worker, 1);
}

void keys_forget_all(struct worker *worker)
{
	struct tracking *tracking = tracking_of(worker->node);

	for (unsigned slot = 0; slot < SLOT_COUNT && tracking->key_count; slot++) {
		struct table *table = &tracking->keys[slot];
		struct table_iterator iterator = table_iterate(table);

		if (!table->count)
			continue;
		for (struct tracked_key *key; (key = table_next(&iterator));)
			free_key(worker, key);
		tracking->key_count -= table->count;
		table_clear(table, NULL);
		slot_listen(&worker->node->slots[slot], FEATURE_TRACKING, false);
	}
}

/* Returns how many keys it forgot. */
static int64_t trim_slot(struct worker *worker, unsigned slot, int64_t most)
{
	const struct table *table = &tracking_of(worker->node)->keys[slot];
	struct call call = call_begin(worker);
	int64_t count = 0;

	if (call_try_take(&call, slot))
		count = MIN((int64_t)howmany(table->count, FORGOTTEN_SHARE), most);
	for (int64_t i = 0; i < count; i++)
		forget_any(&call, table);
	call_end(&call);
	return count;
}

uint64_t keys_enforce_limit(struct worker *worker)
{
	struct tracking_worker *state = tracking_worker_of(worker);
	int64_t budget = KEYS_PER_UPKEEP;

	for (int visits = 0; visits < SLOTS_PER_UPKEEP && budget; visits++) {
		int64_t over = excess(worker->node);

		if (over <= 0)
			return UINT64_MAX;
		budget -= trim_slot(worker, state->next_slot++ % SLOT_COUNT, MIN(over, budget));
	}
	return worker->now_ns;
}
