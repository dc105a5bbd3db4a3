/* The large form of sets and hashes: a table of records. */
#pragma once

#include "types/set/deadlines.h"

struct records {
	struct object object;
	struct table table;
	struct deadlines deadlines;
	size_t bytes; /* asked of the heap for the records */
};

static inline struct records *records_of(const struct entry *entry)
{
	return CONTAINER_OF(entry_object(entry), struct records, object);
}

/* `hash` is hash_bytes(name). NULL if there is none. */
static ALWAYS_INLINE char *records_find(const struct records *records, uint64_t hash,
					struct span name)
{
	return table_find(&records->table, hash, name, record_name);
}

/* Empty, and sized for `count` records. */
struct records *records_create(size_t count);

/*
 * Adds a record, or replaces `old`, which has the same name and may be where the name and value
 * come from. `value` is NULL in a set.
 */
void records_put(struct records *records, uint64_t hash, char *old, struct span name,
		 const struct span *value, int64_t expiry_ms);
void records_remove(struct records *records, uint64_t hash, char *record);

/* Tells the store when the first record expires. After any change that may concern a timed one. */
static inline void records_publish_due(struct key *key)
{
	const struct records *records = records_of(key->entry);
	const struct deadline *soonest = deadlines_soonest(&records->deadlines);
	int64_t due_ms = soonest ? (int64_t)soonest->expiry_ms : EXPIRY_NONE;

	if (UNLIKELY(due_ms != records->object.members_due_ms))
		key_set_members_due(key, due_ms);
}
