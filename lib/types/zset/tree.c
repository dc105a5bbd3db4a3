#include <emmintrin.h>
#include <math.h>

#include "types/zset/tree.h"

#define UNDERFULL (TREE_WIDTH / 3)
/* Short of full, so that a merge is not undone by the next insertion. */
#define MERGED_MAX (TREE_WIDTH - 4)
/* A leaf with no more than this takes members from a full neighbour, which then need not split. */
#define ROOMY_MAX (TREE_WIDTH - 6)

static struct tree_branch *as_branch(const struct tree_node *node)
{
	return (struct tree_branch *)node;
}

static size_t node_bytes(unsigned height)
{
	return height ? sizeof(struct tree_branch) : sizeof(struct tree_node);
}

static struct tree_node *node_create(struct tree *tree, unsigned height)
{
	struct tree_node *node = mem_zalloc(node_bytes(height));

	tree->node_bytes += node_bytes(height);
	node->height = height;
	for (unsigned i = 0; i < TREE_WIDTH; i++)
		node->scores[i] = INFINITY;
	return node;
}

static void node_free(struct tree *tree, struct tree_node *node)
{
	tree->node_bytes -= node_bytes(node->height);
	mem_free(node);
}

void tree_init(struct tree *tree)
{
	tree->node_bytes = 0;
	tree->root = tree->first = tree->last = node_create(tree, 0);
}

void tree_destroy(struct tree *tree)
{
	for (struct tree_node *node = tree->root, *above; node; node = above) {
		while (node->height && node->count)
			node = as_branch(node)->children[--node->count];
		for (unsigned i = 0; i < node->count; i++)
			zset_member_prefetch(node->members[i]);
		for (unsigned i = 0; i < node->count; i++)
			zset_member_free(node->members[i]);
		above = (struct tree_node *)node->parent;
		node_free(tree, node);
	}
}

void tree_follow(const struct zset_member *old, struct zset_member *moved)
{
	struct tree_node *node = zset_member_leaf(moved);
	unsigned slot = 0;

	while (node->members[slot] != old)
		slot++;
	for (;; slot = node->slot, node = &node->parent->node) {
		node->members[slot] = moved;
		if (slot || !node->parent)
			return;
	}
}

/* Searching */

/* With no branch, and with loads that do not wait for each other. */
static ALWAYS_INLINE unsigned count_lower(const struct tree_node *node, double score)
{
	__m128i total = _mm_setzero_si128();

#pragma GCC unroll 16
	for (unsigned i = 0; i < TREE_WIDTH; i += 2)
		total = _mm_sub_epi64(total,
				      _mm_castpd_si128(_mm_cmplt_pd(_mm_load_pd(node->scores + i),
								    _mm_set1_pd(score))));
	return _mm_cvtsi128_si32(_mm_add_epi64(total, _mm_srli_si128(total, 8)));
}

static unsigned search_names(const struct tree_node *node, unsigned low, unsigned high,
			     struct span name, bool past)
{
	while (low < high) {
		unsigned middle = (low + high) / 2;

		zset_member_prefetch(node->members[(low + middle) / 2]);
		zset_member_prefetch(node->members[(middle + high) / 2]);
		if (span_compare(zset_member_name(node->members[middle]), name) < (int)past)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static unsigned count_before(const struct tree_node *node, const struct zset_member *member)
{
	unsigned low = count_lower(node, member->score), high = low;

	while (high < node->count && node->scores[high] == member->score)
		high++;
	return low == high ? low : search_names(node, low, high, zset_member_name(member), false);
}

/* The child to search, when this many children begin with a lower member. */
static struct tree_node *child_after(const struct tree_node *node, unsigned lower)
{
	return as_branch(node)->children[lower - (lower > 0)];
}

static struct tree_node *descend_to_score(const struct tree *tree, double score, unsigned height)
{
	struct tree_node *node = tree->root;

	for (unsigned above = node->height; above > height; above--)
		node = child_after(node, count_lower(node, score));
	return node;
}

static struct tree_node *descend_to_rank(const struct tree *tree, size_t *rank, unsigned height)
{
	struct tree_node *node = tree->root;

	for (unsigned above = node->height; above > height; above--) {
		const struct tree_branch *branch = as_branch(node);
		unsigned slot = 0;

		while (*rank >= branch->sizes[slot])
			*rank -= branch->sizes[slot++];
		node = branch->children[slot];
	}
	return node;
}

struct tree_place tree_at_score(const struct tree *tree, double score)
{
	struct tree_node *leaf = descend_to_score(tree, score, 0);

	return (struct tree_place){ leaf, count_lower(leaf, score) };
}

struct tree_place tree_at_rank(const struct tree *tree, size_t rank)
{
	struct tree_node *leaf = descend_to_rank(tree, &rank, 0);

	return (struct tree_place){ leaf, rank };
}

struct tree_place tree_at_name(const struct tree *tree, struct span name, bool past)
{
	struct tree_node *node = tree->root;

	while (node->height)
		node = child_after(node, search_names(node, 0, node->count, name, past));
	return (struct tree_place){ node, search_names(node, 0, node->count, name, past) };
}

static struct tree_place place_for(const struct tree *tree, const struct zset_member *member)
{
	struct tree_node *node = tree->last;

	if (!node->count || member->score > node->scores[node->count - 1])
		return (struct tree_place){ node, node->count };
	for (node = tree->root; node->height;)
		node = child_after(node, count_before(node, member));
	return (struct tree_place){ node, count_before(node, member) };
}

struct tree_place tree_place_of(const struct zset_member *member)
{
	struct tree_place place = { zset_member_leaf(member), 0 };

	while (place.leaf->members[place.slot] != member)
		place.slot++;
	return place;
}

static size_t sum_sizes(const struct tree_branch *branch, unsigned count)
{
	size_t total = 0;

	for (unsigned i = 0; i < count; i++)
		total += branch->sizes[i];
	return total;
}

size_t tree_rank(struct tree_place place)
{
	size_t rank = place.slot;

	for (const struct tree_node *node = place.leaf; node->parent; node = &node->parent->node)
		rank += sum_sizes(node->parent, node->slot);
	return rank;
}

static ALWAYS_INLINE void prefetch_bytes(const void *start, size_t bytes)
{
	for (size_t at = 0; at < bytes; at += CACHE_LINE_BYTES)
		prefetch_line((const char *)start + at);
}

void tree_prefetch_score(const struct tree *tree, double score, unsigned height)
{
	prefetch_bytes(descend_to_score(tree, score, height), node_bytes(height));
}

void tree_prefetch_rank(const struct tree *tree, size_t rank, unsigned height)
{
	prefetch_bytes(descend_to_rank(tree, &rank, height), node_bytes(height));
}

void tree_prefetch_leaf(const struct tree_node *leaf)
{
	prefetch_bytes(leaf, sizeof(*leaf));
}

void tree_prefetch_parent(const struct tree_node *leaf)
{
	if (leaf->parent) {
		prefetch_line(leaf->parent);
		prefetch_bytes(leaf->parent->sizes, sizeof(leaf->parent->sizes));
	}
}

/* Changing */

static void copy_slots(struct tree_node *to, unsigned at, const struct tree_node *from,
		       unsigned start, unsigned count)
{
	memmove(to->scores + at, from->scores + start, count * sizeof(double));
	memmove(to->members + at, from->members + start, count * sizeof(void *));
	if (to->height) {
		struct tree_branch *branch = as_branch(to);

		memmove(branch->sizes + at, as_branch(from)->sizes + start,
			count * sizeof(uint32_t));
		memmove(branch->children + at, as_branch(from)->children + start,
			count * sizeof(void *));
		for (unsigned i = at; i < at + count; i++) {
			branch->children[i]->parent = branch;
			branch->children[i]->slot = i;
		}
	} else if (to != from) {
		for (unsigned i = at; i < at + count; i++)
			zset_member_set_leaf(to->members[i], to);
	}
}

static void open_gap(struct tree_node *node, unsigned at, unsigned count)
{
	copy_slots(node, at + count, node, at, node->count - at);
	node->count += count;
}

static void close_gap(struct tree_node *node, unsigned at, unsigned count)
{
	copy_slots(node, at, node, at + count, node->count - at - count);
	while (count--)
		node->scores[--node->count] = INFINITY;
}

/* Tells the ancestors that begin with this node what its first member is. */
static void publish_first(const struct tree_node *node)
{
	for (; node->parent; node = &node->parent->node) {
		node->parent->node.scores[node->slot] = node->scores[0];
		node->parent->node.members[node->slot] = node->members[0];
		if (node->slot)
			return;
	}
}

static void publish_growth(const struct tree_node *node, int members)
{
	for (; node->parent; node = &node->parent->node)
		node->parent->sizes[node->slot] += members;
}

static void publish_node(const struct tree_node *node)
{
	node->parent->sizes[node->slot] =
		node->height ? sum_sizes(as_branch(node), node->count) : node->count;
	publish_first(node);
}

/* Moves slots between adjacent children of one parent until the left one has `left_count`. */
static void share(struct tree_node *left, struct tree_node *right, unsigned left_count)
{
	unsigned had = left->count;

	if (left_count > had) {
		copy_slots(left, had, right, 0, left_count - had);
		left->count = left_count;
		close_gap(right, 0, left_count - had);
	} else {
		open_gap(right, 0, had - left_count);
		copy_slots(right, 0, left, left_count, had - left_count);
		close_gap(left, left_count, had - left_count);
	}
	publish_node(left);
	publish_node(right);
}

static void adopt(struct tree_branch *parent, unsigned slot, struct tree_node *child)
{
	open_gap(&parent->node, slot, 1);
	parent->children[slot] = child;
	child->parent = parent;
	child->slot = slot;
}

/* The node's parent, if it has one, has room. */
static void split_one(struct tree *tree, struct tree_node *node, unsigned kept)
{
	struct tree_node *right = node_create(tree, node->height);

	if (!node->parent) {
		tree->root = node_create(tree, node->height + 1);
		adopt(as_branch(tree->root), 0, node);
	}
	adopt(node->parent, node->slot + 1, right);
	if (!node->height) {
		right->previous = node;
		right->next = node->next;
		*(node->next ? &node->next->previous : &tree->last) = right;
		node->next = right;
	}
	share(node, right, kept);
}

static bool parent_is_full(const struct tree_node *node)
{
	return node->parent && node->parent->node.count == TREE_WIDTH;
}

/* Evens a full leaf out with a sibling that has room, if there is one. `*place` follows. */
static bool spill(struct tree_place *place)
{
	struct tree_node *left = place->leaf->previous, *right = place->leaf;

	if (!right->slot || left->count > ROOMY_MAX) {
		left = right;
		right = left->next;
		if (!right || !right->slot || right->count > ROOMY_MAX)
			return false;
	}

	unsigned slot = place->slot + (place->leaf == right ? left->count : 0);

	share(left, right, (left->count + right->count) / 2);
	*place = slot > left->count ? (struct tree_place){ right, slot - left->count }
				    : (struct tree_place){ left, slot };
	return true;
}

/* Splits the place's full leaf, and returns where the place then is. */
static struct tree_place make_room(struct tree *tree, struct tree_place place)
{
	struct tree_node *leaf = place.leaf;
	unsigned kept = TREE_WIDTH / 2;

	while (parent_is_full(leaf)) {
		struct tree_node *highest = &leaf->parent->node;

		while (parent_is_full(highest))
			highest = &highest->parent->node;
		split_one(tree, highest, TREE_WIDTH / 2);
	}
	if (!leaf->next && place.slot == TREE_WIDTH)
		kept = TREE_WIDTH - 1;
	else if (place.slot == 0)
		kept = 1;
	split_one(tree, leaf, kept);
	return place.slot > kept ? (struct tree_place){ leaf->next, place.slot - kept } : place;
}

void tree_insert(struct tree *tree, struct zset_member *member)
{
	struct tree_place place = place_for(tree, member);

	if (UNLIKELY(place.leaf->count == TREE_WIDTH) && !spill(&place))
		place = make_room(tree, place);
	open_gap(place.leaf, place.slot, 1);
	place.leaf->scores[place.slot] = member->score;
	place.leaf->members[place.slot] = member;
	zset_member_set_leaf(member, place.leaf);
	publish_growth(place.leaf, 1);
	if (place.slot == 0)
		publish_first(place.leaf);
}

static void merge(struct tree *tree, struct tree_node *left, struct tree_node *right)
{
	share(left, right, left->count + right->count);
	if (!left->height) {
		left->next = right->next;
		*(right->next ? &right->next->previous : &tree->last) = left;
	}
	close_gap(&left->parent->node, right->slot, 1);
	node_free(tree, right);
}

static void rebalance(struct tree *tree, struct tree_node *node)
{
	while (node->parent && node->count < UNDERFULL) {
		struct tree_branch *parent = node->parent;
		struct tree_node **pair = parent->children + node->slot - (node->slot > 0);
		unsigned total = pair[0]->count + pair[1]->count;

		if (total > MERGED_MAX) {
			share(pair[0], pair[1], total / 2);
			return;
		}
		merge(tree, pair[0], pair[1]);
		node = &parent->node;
	}
	if (node->height && node->count == 1) {
		tree->root = as_branch(node)->children[0];
		tree->root->parent = NULL;
		node_free(tree, node);
	}
}

void tree_remove(struct tree *tree, struct tree_place place, unsigned count)
{
	close_gap(place.leaf, place.slot, count);
	publish_growth(place.leaf, -(int)count);
	if (place.slot == 0)
		publish_first(place.leaf);
	rebalance(tree, place.leaf);
}

void tree_rescore(struct tree *tree, struct zset_member *member, double score)
{
	struct tree_place place = tree_place_of(member);
	double *listed = place.leaf->scores + place.slot;

	member->score = score;
	if (place.slot > 0 && place.slot + 1 < place.leaf->count && listed[-1] < score &&
	    score < listed[1]) {
		*listed = score;
		return;
	}
	tree_remove(tree, place, 1);
	tree_insert(tree, member);
}
