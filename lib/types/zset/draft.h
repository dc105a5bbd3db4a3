/* Members gathered in any order, to be sorted once and then read or made into a sorted set. */
#pragma once

#include "types/zset/zset.h"

struct zset_draft_item {
	double score; /* once sorted */
	struct zset_member *member;
};

/* A zeroed struct is an empty draft. Fill it with only one of _add() and _find_or_add(). */
struct zset_draft {
	struct buffer items;
	struct table table;
	/* If set, it is called every so often while a large draft is sorted, built or freed. */
	void (*pulse)(void *context);
	void *context;
	unsigned steps;
};

static inline size_t zset_draft_length(const struct zset_draft *draft)
{
	return draft->items.len / sizeof(struct zset_draft_item);
}

static inline struct zset_draft_item *zset_draft_items(const struct zset_draft *draft)
{
	return (struct zset_draft_item *)draft->items.data;
}

/* Copies a name that the draft does not yet have. */
void zset_draft_add(struct zset_draft *draft, struct span name, double score);
/* The score of a name that it has, to be changed; or NULL, after adding it. */
zset_member_score *zset_draft_find_or_add(struct zset_draft *draft, struct span name, double score);

void zset_draft_sort(struct zset_draft *draft);
/* Replaces the key's value and expiry time with a draft that has members, and frees the draft. */
void zset_draft_finish(struct zset_draft *draft, struct key *key, struct zset_limits limits);
void zset_draft_free(struct zset_draft *draft);
