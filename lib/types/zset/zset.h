/*
 * Sorted sets, in either form. Reading never modifies one, and takes NULL as an empty set. Names
 * passed to a change must lie outside the set. A set that has been emptied is the caller's to
 * delete. To build a set in bulk, see draft.h, or zset_reserve() where names may repeat.
 */
#pragma once

#include "types/zset/large.h"
#include "types/zset/packed.h"

/* A set is packed until it has more members, or a longer name, than these. */
struct zset_limits {
	int64_t members, name_bytes;
};

/* Whatever the limits say, so that an entry's 32-bit lengths hold. */
#define ZSET_PACKED_BYTES_MAX GIB

static inline bool zset_is_packed(const struct entry *entry)
{
	return entry->form == FORM_INLINE;
}

static inline size_t zset_length(const struct entry *entry)
{
	if (!entry)
		return 0;
	return zset_is_packed(entry) ? pack_of(entry).count / 2 : zset_large_of(entry)->table.count;
}

const char *zset_encoding(const struct entry *entry);

/* Each returns whether the name is a member. */
bool zset_score(const struct entry *entry, struct span name, double *score);
bool zset_rank(const struct entry *entry, struct span name, size_t *rank, double *score);

/* How many scores are lower than this or, if `past`, no higher. */
size_t zset_count_scores(const struct entry *entry, double score, bool past);
/* The same for names, in a set whose scores are all equal. */
size_t zset_count_names(const struct entry *entry, struct span name, bool past);

/* Changing */

enum zset_rule {
	ZSET_ONLY_NEW = 1 << 0,
	ZSET_ONLY_PRESENT = 1 << 1,
	ZSET_ONLY_GREATER = 1 << 2,
	ZSET_ONLY_LESS = 1 << 3,
	ZSET_INCREMENT = 1 << 4,
};

enum zset_outcome {
	ZSET_ADDED,
	ZSET_UPDATED,
	ZSET_UNCHANGED,
	ZSET_DECLINED,	   /* by a rule */
	ZSET_NOT_A_NUMBER, /* opposite infinities were added */
};

/* Creates a key that is absent. `*score` is not NaN, and becomes the sum under ZSET_INCREMENT. */
enum zset_outcome zset_add(struct key *key, struct span name, double *score, unsigned rules,
			   struct zset_limits limits);
/* Before adding `count` members: if they are too many to pack, makes the set large and roomy. */
void zset_reserve(struct key *key, size_t count, struct zset_limits limits);
bool zset_remove(struct key *key, struct span name);
/* The ranks exist. */
void zset_remove_range(struct key *key, size_t first, size_t count);

/* Walking in order: `zset_iterate(&it, ...); while (zset_next(&it)) use(zset_name(&it), it.score)`
 */

#define ZSET_WINDOW 128

struct zset_iterator {
	double score; /* the current member's */
	size_t left;
	int step;		      /* 1 or -1 */
	int slot;		      /* the next one, in `leaf` or `window` */
	const struct tree_node *leaf; /* NULL for a packed set */
	const void *current;
	const char *cursor; /* forwards the next name, and backwards the pack's first */
	size_t window_rank;
	char digits[INTEGER_TEXT_MAX];
	const char *window[ZSET_WINDOW]; /* a pack cannot be read backwards, so names are listed */
};

/* Over `count` members that exist, from rank `first` on; if `reverse`, the last of them first. */
void zset_iterate(struct zset_iterator *iterator, const struct entry *entry, size_t first,
		  size_t count, bool reverse);

static inline void zset_iterate_all(struct zset_iterator *iterator, const struct entry *entry)
{
	zset_iterate(iterator, entry, 0, zset_length(entry), false);
}

/* Upwards from the first score that is no lower, in a set that is present. Prefetches no names. */
void zset_iterate_from(struct zset_iterator *iterator, const struct entry *entry, double score);

/* For zset_next(): moves on to the next leaf or window, if there is one. */
bool zset_iterator_refill(struct zset_iterator *iterator);

static ALWAYS_INLINE bool zset_next(struct zset_iterator *iterator)
{
	if (!iterator->left)
		return false;
	if (iterator->leaf) {
		if (UNLIKELY((unsigned)iterator->slot >= iterator->leaf->count) &&
		    !zset_iterator_refill(iterator))
			return false;
		iterator->current = iterator->leaf->members[iterator->slot];
		iterator->score = iterator->leaf->scores[iterator->slot];
		iterator->slot += iterator->step;
	} else if (iterator->step > 0) {
		const char *score_at = pack_skip(iterator->cursor);

		iterator->current = iterator->cursor;
		iterator->score = packed_score(score_at);
		iterator->cursor = packed_skip_score(score_at);
	} else {
		if (iterator->slot < 0)
			zset_iterator_refill(iterator);
		iterator->current = iterator->window[iterator->slot--];
		iterator->score = packed_score(pack_skip(iterator->current));
	}
	iterator->left--;
	return true;
}

/* The current member's name, valid until the next step. */
static ALWAYS_INLINE struct span zset_name(struct zset_iterator *iterator)
{
	return iterator->leaf ? zset_member_name(iterator->current)
			      : pack_text(iterator->current, iterator->digits);
}

/* A member whose name may be wanted later, while the set is unchanged. */
struct zset_mark {
	const void *member;
	bool packed;
};

/* Of the current member, whose name it prefetches. */
static inline struct zset_mark zset_mark(const struct zset_iterator *iterator)
{
	prefetch_line(iterator->current);
	return (struct zset_mark){ iterator->current, !iterator->leaf };
}

static inline struct span zset_mark_name(struct zset_mark mark, char digits[INTEGER_TEXT_MAX])
{
	return mark.packed ? pack_text(mark.member, digits) : zset_member_name(mark.member);
}

/* Ahead of several calls of zset_iterate_from(), so that their cache misses overlap. */
static inline void zset_prefetch_from(const struct entry *entry, double score)
{
	if (!zset_is_packed(entry))
		tree_prefetch_score(&zset_large_of(entry)->tree, score, 0);
}
