/*
 * A set value. members.h counts, iterates and removes:
 *
 *	struct members_iterator iterator = members_iterate(members_of(entry));
 *	struct member member;
 *
 *	while (members_next(&iterator, &member))
 *		use(member.name);
 */
#pragma once

#include "types/set/members.h"

/* `entry` may be NULL. */
static inline bool set_contains(const struct entry *entry, struct span name)
{
	struct members members = members_of(entry);

	return members_find(&members, name);
}

/* These create the key if it is absent. The name must not come from the same set. */

/* Before adding `count` members, at least one: spares a large set its conversions and resizing. */
void set_reserve(struct key *key, size_t count, const struct member_limits *limits);
/* The key is absent and the integers ascend. False, with no change, if they cannot stay inline. */
bool set_create_integers(struct key *key, const int64_t *values, size_t count,
			 const struct member_limits *limits);
/* Returns whether it is new. */
bool set_add(struct key *key, struct span name, const struct member_limits *limits);
/* Faster, for a name that is known to be new. */
void set_add_new(struct key *key, struct span name, const struct member_limits *limits);
