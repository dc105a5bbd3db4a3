/* What the hash commands share. */
#pragma once

#include "commands/set/collection.h"
#include "types/hash/hash.h"

/* Each lcore's state. */
struct hash_counters {
	struct counter expired_fields, actively_expired_fields;
};

extern const struct command hash_read_commands[], hash_write_commands[], hash_lifetime_commands[];

#define HASH_ROW(command_flags, key_flags, hook)                                            \
	.flags = (command_flags), .categories = ACL_HASH, .keys = { KEY_AT(1, key_flags) }, \
	.prefetch = (hook)

static inline const struct member_limits *hash_limits(const struct call *call)
{
	return call_state(call, FEATURE_HASH);
}

/* Removing expired fields. Each of these may delete the key. */

void expire_named_fields(struct call *call, struct key *key, struct name_range names);
/* Up to `most`, the soonest first. Returns how many. */
size_t expire_due_fields(struct call *call, struct key *key, size_t most);

/* Whether there are expired fields that the command may remove. Otherwise it must hide them. */
static inline bool may_expire_fields(const struct call *call, const struct key *key)
{
	return hash_has_expired_fields(key->entry, field_clock_ms(call)) &&
	       (call->command->flags & CMD_WRITE || !call->node->keep_data);
}

/* Before a command uses these fields. After it, one that writes finds none of them expired. */
static inline void refresh_fields(struct call *call, struct key *key, struct name_range names)
{
	if (UNLIKELY(may_expire_fields(call, key)))
		expire_named_fields(call, key, names);
}

/* call_open() of argument 1, and refresh_fields(). */
static inline bool open_fields(struct call *call, struct key *key, unsigned flags,
			       struct name_range names)
{
	if (!call_open(call, key, 1, TYPE_HASH, flags))
		return false;
	refresh_fields(call, key, names);
	return true;
}

/* The field in argument 2. */
#define ONE_FIELD ((struct name_range){ 2, 1, 1 })

/* NULL if the field is absent or has expired. */
static ALWAYS_INLINE const char *find_field(const struct call *call, const struct members *fields,
					    struct span name)
{
	const char *at = members_find(fields, name);

	return at && !members_expired(fields, at, field_clock_ms(call)) ? at : NULL;
}

/* Null for NULL. */
static ALWAYS_INLINE void reply_field(struct call *call, const struct members *fields,
				      const char *at)
{
	if (at)
		reply_member(call, fields, at, PART_VALUE);
	else
		reply_null(call);
}

/* The effect that gives the noted fields this time, or none. Frees the notes. */
void effect_expiry(struct call *call, const struct key *key, int64_t expiry_ms,
		   struct texts *names);
/* After HSET's effect, which takes a field's time away, the one that gives it back. */
void effect_keep_expiry(struct call *call, const struct key *key, struct span name);
