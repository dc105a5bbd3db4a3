/* The large form of a sorted set: a table finds members by name, and a tree keeps their order. */
#pragma once

#include "store/store.h"
#include "types/zset/tree.h"

struct zset_large {
	struct object object;
	struct table table;
	struct tree tree;
	size_t member_bytes;
};

static inline struct zset_large *zset_large_of(const struct entry *entry)
{
	return (struct zset_large *)entry_object(entry);
}

static inline struct zset_member *zset_large_find(const struct zset_large *large, struct span name)
{
	return table_find(&large->table, hash_bytes(name), name, zset_member_name);
}

struct zset_large *zset_large_create(size_t expected);
/* Takes over a member whose name is not yet present. */
void zset_large_insert(struct zset_large *large, struct zset_member *member);
/* The same for a member that is already in the table. */
void zset_large_link(struct zset_large *large, struct zset_member *member);
bool zset_large_remove(struct zset_large *large, struct span name);
void zset_large_remove_range(struct zset_large *large, size_t first, size_t count);
