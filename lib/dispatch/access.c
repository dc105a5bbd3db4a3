#include <unistd.h>

#include "dispatch/internal.h"

#define FLUSH_POLL_US 50

static ALWAYS_INLINE uint64_t change_listeners(const struct call *call, const struct key *key)
{
	return node_listeners(call->node, HOOKS_CHANGE) |
	       call->node->slots[hash_slot(key->hash)].listening;
}

static ALWAYS_INLINE void announce_changing(struct call *call, const struct key *key)
{
	RUN_HOOKS(call->node, change_listeners(call, key), changing, call, key);
}

static ALWAYS_INLINE void announce_changed(struct call *call, const struct key *key,
					   enum event_class cause)
{
	counter_add(&call->worker->lcore_counters.changes, 1);
	RUN_HOOKS(call->node, change_listeners(call, key), changed, call, key, cause);
}

void call_notify(struct call *call, const struct key *key, enum event_class class,
		 const char *event)
{
	RUN_HOOKS(call->node, node_listeners(call->node, HOOKS_EVENT), event, call, key, class,
		  event);
}

void call_changed(struct call *call, struct key *key, enum event_class class, const char *event)
{
	call->flags |= CALL_CHANGED;
	announce_changed(call, key, class);
	if (UNLIKELY(node_listeners(call->node, HOOKS_EVENT))) {
		if (key->was_absent && key->entry)
			call_notify(call, key, EVENT_NEW, "new");
		if (event)
			call_notify(call, key, class, event);
	}
	key->was_absent = !key->entry;
}

void call_shrunk(struct call *call, struct key *key, enum event_class class, const char *event,
		 bool empty)
{
	if (empty)
		key_delete(key);
	call_changed(call, key, class, event);
	if (empty)
		call_notify(call, key, EVENT_GENERIC, "del");
}

static void announce_effect(struct call *call, unsigned db, const struct span *argv, uint32_t argc)
{
	RUN_HOOKS(call->node, node_listeners(call->node, HOOKS_EFFECT), effect, call, db, argv,
		  argc);
}

void call_effect(struct call *call, const struct span *argv, uint32_t argc)
{
	call->flags |= CALL_OWN_EFFECTS;
	announce_effect(call, call->db, argv, argc);
}

void call_discard(struct call *call, struct key *key, enum event_class cause)
{
	struct worker_counters *counters = &call->worker->counters;
	bool expired = cause == EVENT_EXPIRED;

	announce_changing(call, key);
	key_delete(key);
	counter_add(expired ? &counters->expired_keys : &counters->evicted_keys, 1);
	announce_effect(call, key->db, (struct span[]){ SPAN("DEL"), key->name }, 2);
	announce_changed(call, key, cause);
	call_notify(call, key, cause, expired ? "expired" : "evicted");
}

/* A pause may begin while a write runs. Whoever repeats that write must not find the key either. */
static bool is_logged_write(const struct call *call)
{
	return call->command && call->command->flags & CMD_WRITE && !call->node->is_replica;
}

static NOINLINE void hide_expired(struct call *call, struct key *key, unsigned flags)
{
	if (call->flags & CALL_REPLAY)
		return;
	if (call->node->keep_data && !(flags & OPEN_WRITE) && !is_logged_write(call))
		key->entry = NULL;
	else
		call_discard(call, key, EVENT_EXPIRED);
}

static ALWAYS_INLINE void touch(struct call *call, struct entry *entry, unsigned flags)
{
	if (flags & OPEN_NO_TOUCH ||
	    (call->session && UNLIKELY(call->session->flags & SESSION_NO_TOUCH) &&
	     strcmp(call->command->name, "touch") != 0) ||
	    (UNLIKELY(call->node->access.by_writes_only) && !(flags & OPEN_WRITE)))
		return;

	uint32_t access = recency_now(call, entry);

	/* Most reads then leave the entry's cache line clean. */
	if (entry->access != access)
		entry->access = access;
}

/* Whether prefetching its entry's first two cache lines leaves some of it out. */
static ALWAYS_INLINE bool is_long_string(const struct entry *entry)
{
	return (entry->wide || entry->form == FORM_BLOB || entry->lengths[1] > CACHE_LINE_BYTES) &&
	       entry->type == TYPE_STRING;
}

static ALWAYS_INLINE void open_hashed(struct call *call, struct key *key, unsigned db,
				      struct span name, uint64_t hash, unsigned flags)
{
	struct worker *worker = call->worker;
	bool counted = flags & OPEN_WRITE ? flags & OPEN_COUNTED : !(flags & OPEN_QUIET);

	key_find(key, call->node->keyspace, worker->index, db, name, hash);
	if (key->entry && UNLIKELY(entry_expired(key->entry, call->now_ms)))
		hide_expired(call, key, flags);
	if (key->entry) {
		touch(call, key->entry, flags);
		if (UNLIKELY(is_long_string(key->entry)))
			worker->met_long_string = true;
	}
	if (counted && key->entry) {
		counter_add(&worker->counters.keyspace_hits, 1);
	} else if (counted) {
		counter_add(&worker->counters.keyspace_misses, 1);
		call_notify(call, key, EVENT_MISS, "keymiss");
	}
	if (flags & OPEN_WRITE) {
		key->was_absent = !key->entry;
		key->access = recency_now(call, NULL);
		if (UNLIKELY(call->node->many_numa_nodes))
			mem_place(call->node->slots[hash_slot(hash)].numa_node);
		announce_changing(call, key);
	}
}

/* For a key whose slot the call has, or may wait for. */
static uint64_t hash_and_take(struct call *call, struct span name)
{
	uint64_t hash = hash_key(name);

	if (call->node->locking) {
		ASSERT(call->node->slots[hash_slot(hash)].holder == call->worker->index + 1 ||
		       call_is_open(call));
		call_take(call, hash_slot(hash));
	}
	return hash;
}

void call_open_hashed(struct call *call, struct key *key, unsigned db, struct span name,
		      uint64_t hash, unsigned flags)
{
	open_hashed(call, key, db, name, hash, flags);
}

void call_open_named(struct call *call, struct key *key, unsigned db, struct span name,
		     unsigned flags)
{
	call_open_hashed(call, key, db, name, hash_and_take(call, name), flags);
}

/* Handlers mostly open their keys in order, so the next one is the one to try. */
static ALWAYS_INLINE uint64_t hash_of_argument(struct call *call, uint32_t argument)
{
	uint32_t index = call->next_key;

	if (UNLIKELY(index >= call->key_count || call->keys[index].argument != argument)) {
		index = 0;
		if (call->key_count == 0 || call->keys[0].argument != argument)
			return hash_and_take(call, call->argv[argument]);
	}
	if (UNLIKELY(call->key_count > PREFETCHED_KEYS_MAX))
		prefetch_later_keys(call, index);
	call->next_key = index + 1;
	return call->keys[index].hash;
}

static ALWAYS_INLINE bool open_argument(struct call *call, struct key *key, uint32_t argument,
					enum type type, unsigned flags)
{
	open_hashed(call, key, call->db, call->argv[argument], hash_of_argument(call, argument),
		    flags);
	if (LIKELY(!key->entry || type == TYPE_ANY || key->entry->type == type))
		return true;
	reply_error_span(call, SPAN(ERROR_WRONG_TYPE));
	return false;
}

bool call_open(struct call *call, struct key *key, uint32_t argument, enum type type,
	       unsigned flags)
{
	return open_argument(call, key, argument, type, flags);
}

const struct entry *call_read(struct call *call, uint32_t argument, enum type type)
{
	struct key key;

	return open_argument(call, &key, argument, type, OPEN_READ) ? key.entry : NULL;
}

void call_find_entry(struct call *call, struct key *key, unsigned db, const struct entry *entry)
{
	struct buffer *name = &call->worker->key_name;

	name->len = 0;
	buffer_append(name, entry_key(entry));
	key_find(key, call->node->keyspace, call->worker->index, db, buffer_span(name),
		 hash_key(entry_key(entry)));
}

void call_flush(struct call *call, int db, bool wait)
{
	struct keyspace *keyspace = call->node->keyspace;
	unsigned end = db < 0 ? keyspace->database_count : (unsigned)db + 1;

	for (unsigned each = MAX(db, 0); each < end; each++) {
		counter_add(&call->worker->lcore_counters.changes,
			    keyspace_totals(keyspace, each).keys);
		RUN_HOOKS(call->node, ALL_FEATURES, replacing, call, each, -1);
		keyspace_flush(keyspace, each);
	}
	call->flags |= CALL_CHANGED;
	while (wait && keyspace->reaping_databases) {
		usleep(FLUSH_POLL_US);
		call_keep_alive(call);
	}
}

void call_swap(struct call *call, unsigned db, unsigned other)
{
	RUN_HOOKS(call->node, ALL_FEATURES, replacing, call, db, (int)other);
	keyspace_swap(call->node->keyspace, db, other);
	counter_add(&call->worker->lcore_counters.changes, 1);
	call->flags |= CALL_CHANGED;
}
