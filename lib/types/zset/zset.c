#include <math.h>

#include "types/zset/zset.h"

/* As an iterator's `left`: it goes on to the last leaf, for a caller that mostly wants scores. */
#define UNCOUNTED SIZE_MAX

const char *zset_encoding(const struct entry *entry)
{
	return zset_is_packed(entry) ? "listpack" : "skiplist";
}

/* A member's item in a packed set, its struct in a large one, or NULL. Only a pack gives `rank`, if
 * that is not NULL. */
static ALWAYS_INLINE const void *find(const struct entry *entry, struct span name, size_t *rank,
				      double *score)
{
	if (!entry)
		return NULL;
	if (zset_is_packed(entry)) {
		const char *at = rank ? packed_rank(pack_of(entry), name, rank)
				      : packed_find(pack_of(entry), name);

		if (at)
			*score = packed_score(pack_skip(at));
		return at;
	}

	const struct zset_member *member = zset_large_find(zset_large_of(entry), name);

	if (member)
		*score = member->score;
	return member;
}

bool zset_score(const struct entry *entry, struct span name, double *score)
{
	return find(entry, name, NULL, score);
}

bool zset_rank(const struct entry *entry, struct span name, size_t *rank, double *score)
{
	const void *member = find(entry, name, rank, score);

	if (member && !zset_is_packed(entry))
		*rank = tree_rank(tree_place_of(member));
	return member;
}

size_t zset_count_scores(const struct entry *entry, double score, bool past)
{
	struct zset_iterator iterator;
	size_t count = 0;

	if (past && score == INFINITY)
		return zset_length(entry);
	if (past)
		score = nextafter(score, INFINITY);
	if (entry && !zset_is_packed(entry))
		return tree_rank(tree_at_score(&zset_large_of(entry)->tree, score));
	zset_iterate_all(&iterator, entry);
	while (zset_next(&iterator) && iterator.score < score)
		count++;
	return count;
}

size_t zset_count_names(const struct entry *entry, struct span name, bool past)
{
	struct zset_iterator iterator;
	size_t count = 0;

	if (entry && !zset_is_packed(entry))
		return tree_rank(tree_at_name(&zset_large_of(entry)->tree, name, past));
	zset_iterate_all(&iterator, entry);
	while (zset_next(&iterator) && span_compare(zset_name(&iterator), name) < (int)past)
		count++;
	return count;
}

/* Changing */

static void make_large(struct key *key, size_t expected)
{
	struct zset_large *large = zset_large_create(expected);
	struct zset_iterator iterator;

	zset_iterate_all(&iterator, key->entry);
	while (zset_next(&iterator))
		zset_large_insert(large, zset_member_create(zset_name(&iterator), iterator.score));
	key_set_object(key, TYPE_ZSET, &large->object, EXPIRY_KEEP);
}

static bool is_large(const struct key *key)
{
	return key->entry && !zset_is_packed(key->entry);
}

void zset_reserve(struct key *key, size_t count, struct zset_limits limits)
{
	if (count > (size_t)limits.members && !is_large(key))
		make_large(key, count);
}

static void insert(struct key *key, struct span name, double score, struct zset_limits limits)
{
	if (!is_large(key)) {
		size_t length = zset_length(key->entry);
		size_t bytes = name.len + (key->entry ? entry_bytes(key->entry).len : 0);

		if (length < (size_t)limits.members && name.len <= (size_t)limits.name_bytes &&
		    bytes < ZSET_PACKED_BYTES_MAX) {
			packed_insert(key, name, score);
			return;
		}
		make_large(key, length + 1);
	}
	zset_large_insert(zset_large_of(key->entry), zset_member_create(name, score));
}

enum zset_outcome zset_add(struct key *key, struct span name, double *score, unsigned rules,
			   struct zset_limits limits)
{
	double old = 0;
	const void *member = find(key->entry, name, NULL, &old);

	if (rules & (member ? ZSET_ONLY_NEW : ZSET_ONLY_PRESENT))
		return ZSET_DECLINED;
	if (!member) {
		insert(key, name, *score, limits);
		return ZSET_ADDED;
	}
	if (rules & ZSET_INCREMENT)
		*score += old;
	if (isnan(*score))
		return ZSET_NOT_A_NUMBER;
	if ((rules & ZSET_ONLY_GREATER && *score <= old) ||
	    (rules & ZSET_ONLY_LESS && *score >= old))
		return ZSET_DECLINED;
	if (*score == old)
		return ZSET_UNCHANGED;
	if (zset_is_packed(key->entry))
		packed_rescore(key, member, name, *score);
	else
		tree_rescore(&zset_large_of(key->entry)->tree, (struct zset_member *)member,
			     *score);
	return ZSET_UPDATED;
}

bool zset_remove(struct key *key, struct span name)
{
	if (!zset_is_packed(key->entry))
		return zset_large_remove(zset_large_of(key->entry), name);

	const char *at = packed_find(pack_of(key->entry), name);

	if (at)
		pack_splice(key, at, 2, NULL, 0);
	return at;
}

void zset_remove_range(struct key *key, size_t first, size_t count)
{
	if (zset_is_packed(key->entry))
		pack_splice(key, pack_seek(pack_of(key->entry).first, 2 * first), 2 * count, NULL,
			    0);
	else
		zset_large_remove_range(zset_large_of(key->entry), first, count);
}

/* Walking */

static void enter_leaf(struct zset_iterator *iterator, const struct tree_node *leaf, int slot)
{
	bool forwards = iterator->step > 0;
	size_t here = forwards ? leaf->count - slot : slot + 1;
	const struct tree_node *following = forwards ? leaf->next : leaf->previous;

	iterator->leaf = leaf;
	iterator->slot = slot;
	if (iterator->left > UNCOUNTED / 2)
		return;
	for (size_t left = MIN(here, iterator->left); left; left--, slot += iterator->step)
		zset_member_prefetch(leaf->members[slot]);
	if (iterator->left > here)
		tree_prefetch_leaf(following);
}

static void fill_window(struct zset_iterator *iterator)
{
	size_t count = MIN(iterator->left, ZSET_WINDOW);
	const char *at = pack_seek(iterator->cursor, 2 * (iterator->window_rank -= count));

	for (size_t i = 0; i < count; i++, at = packed_skip_score(pack_skip(at)))
		iterator->window[i] = at;
	iterator->slot = (int)count - 1;
}

bool zset_iterator_refill(struct zset_iterator *iterator)
{
	const struct tree_node *leaf = iterator->leaf;

	if (!leaf)
		fill_window(iterator);
	else if (iterator->step < 0)
		enter_leaf(iterator, leaf->previous, leaf->previous->count - 1);
	else if (leaf->next)
		enter_leaf(iterator, leaf->next, 0);
	else
		return false;
	return true;
}

void zset_iterate(struct zset_iterator *iterator, const struct entry *entry, size_t first,
		  size_t count, bool reverse)
{
	iterator->left = count;
	iterator->step = reverse ? -1 : 1;
	iterator->leaf = NULL;
	if (!count)
		return;
	if (zset_is_packed(entry)) {
		iterator->cursor = pack_seek(pack_of(entry).first, reverse ? 0 : 2 * first);
		iterator->window_rank = first + count;
		iterator->slot = -1;
		return;
	}

	struct tree_place place =
		tree_at_rank(&zset_large_of(entry)->tree, reverse ? first + count - 1 : first);

	enter_leaf(iterator, place.leaf, (int)place.slot);
}

void zset_iterate_from(struct zset_iterator *iterator, const struct entry *entry, double score)
{
	if (zset_is_packed(entry)) {
		size_t first = zset_count_scores(entry, score, false);

		zset_iterate(iterator, entry, first, zset_length(entry) - first, false);
		return;
	}

	struct tree_place place = tree_at_score(&zset_large_of(entry)->tree, score);

	iterator->left = UNCOUNTED;
	iterator->step = 1;
	enter_leaf(iterator, place.leaf, (int)place.slot);
}
