/*
 * A hash value. types/set/members.h counts, finds, iterates and removes fields:
 *
 *	struct members_iterator iterator = members_iterate(members_of(entry));
 *	struct member field;
 *
 *	while (members_next(&iterator, &field))
 *		use(field.name, field.value, field.expiry_ms);
 *
 * A hash in which a field has been given an expiry time is always in LAYOUT_RECORDS.
 */
#pragma once

#include "types/set/members.h"

/* The latest time that a field can be given, as in Redis. */
#define HASH_EXPIRY_MAX_MS ((INT64_C(1) << 46) - 1)

/* Finds a field that has not expired by `now_ms`; with 0, any field. `entry` may be NULL. */
bool hash_get(const struct entry *entry, struct span name, int64_t now_ms, struct member *field);

/* When the first field expires, or EXPIRY_NONE. */
static inline int64_t hash_due_ms(const struct entry *entry)
{
	return entry && entry->timed_members ? entry_object(entry)->members_due_ms : EXPIRY_NONE;
}

static inline bool hash_has_expired_fields(const struct entry *entry, int64_t now_ms)
{
	return UNLIKELY(hash_due_ms(entry) != EXPIRY_NONE) && hash_due_ms(entry) < now_ms;
}

/* The position of the field that expires first. There must be one. */
static inline const char *hash_soonest(const struct entry *entry)
{
	return deadline_record(*deadlines_soonest(&records_of(entry)->deadlines));
}

/* These two create the key if it is absent. New text must not come from the same hash. */

/* Before setting `count` fields, at least one: spares a large hash its conversion and resizing. */
void hash_reserve(struct key *key, size_t count, const struct member_limits *limits);
/* Returns whether the field is new. `expiry_ms` may be EXPIRY_NONE or EXPIRY_KEEP. */
bool hash_set(struct key *key, struct span name, struct span value, int64_t expiry_ms,
	      const struct member_limits *limits);
/* The same, given the field's position from members_find(), or NULL if it is new. */
void hash_set_at(struct key *key, const char *at, struct span name, struct span value,
		 int64_t expiry_ms, const struct member_limits *limits);

/* For a field that is present. */
void hash_set_expiry(struct key *key, struct span name, int64_t expiry_ms);
