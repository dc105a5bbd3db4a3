/* One member of a large sorted set, in one allocation. Its table and its tree both point here. */
#pragma once

#include "base/base.h"
#include "base/cell.h"

struct tree_node;

/* The usual alignment would cost each member two more bytes on average. */
typedef double zset_member_score __attribute__((aligned(4)));

struct zset_member {
	zset_member_score score;
	uint32_t leaf_low; /* the 48-bit address of the leaf that holds it */
	uint16_t leaf_high;
	char name[]; /* a varint length, then the bytes */
};

/* Also the table_key_fn. */
static inline struct span zset_member_name(const void *member)
{
	uint64_t len;
	const char *text = varint_get(((const struct zset_member *)member)->name, &len);

	return (struct span){ text, len };
}

/* With a short name, which may reach into the next cache line. */
static ALWAYS_INLINE void zset_member_prefetch(const struct zset_member *member)
{
	prefetch_line(member);
	prefetch_line((const char *)member + CACHE_LINE_BYTES / 2 - 1);
}

static inline struct tree_node *zset_member_leaf(const struct zset_member *member)
{
	return (struct tree_node *)((uintptr_t)member->leaf_high << 32 | member->leaf_low);
}

static inline void zset_member_set_leaf(struct zset_member *member, const struct tree_node *leaf)
{
	member->leaf_low = (uintptr_t)leaf;
	member->leaf_high = (uintptr_t)leaf >> 32;
}

static inline size_t zset_member_size(size_t name_len)
{
	return roundup(offsetof(struct zset_member, name) + varint_size(name_len) + name_len,
		       _Alignof(struct zset_member));
}

static inline struct zset_member *zset_member_create(struct span name, double score)
{
	struct zset_member *member = cell_alloc(zset_member_size(name.len));

	member->score = score;
	span_copy(varint_put(member->name, name.len), name);
	return member;
}

static inline void zset_member_free(void *member)
{
	cell_free(member, zset_member_size(zset_member_name(member).len));
}
