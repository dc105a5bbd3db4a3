/*
 * A counted B+tree of members, in order of score and then name. Members know their leaf and nodes
 * their parent, so ranking or removing a member compares nothing, however many scores are equal.
 */
#pragma once

#include "types/zset/member.h"

#define TREE_WIDTH 30 /* a leaf is then eight cache lines */

/* A leaf lists members. A branch lists the first member beneath each of its children. */
struct tree_node {
	struct tree_branch *parent;
	struct tree_node *previous, *next; /* of a leaf */
	uint16_t count;
	uint8_t slot;				/* in the parent */
	uint8_t height;				/* 0 for a leaf */
	_Alignas(16) double scores[TREE_WIDTH]; /* infinite past `count` */
	struct zset_member *members[TREE_WIDTH];
};

struct tree_branch {
	struct tree_node node;
	uint32_t sizes[TREE_WIDTH]; /* members beneath each child */
	struct tree_node *children[TREE_WIDTH];
};

struct tree {
	struct tree_node *root, *first, *last;
	size_t node_bytes;
};

/* A member's place, or the gap before it. `slot` may be the leaf's count: the gap after its last.
 */
struct tree_place {
	struct tree_node *leaf;
	unsigned slot;
};

void tree_init(struct tree *tree);
/* Frees the members too. */
void tree_destroy(struct tree *tree);

/* Fastest, and densest, for a member that belongs at either end. */
void tree_insert(struct tree *tree, struct zset_member *member);
/* Takes out `count` members, all in the place's leaf, and does not read or free them. */
void tree_remove(struct tree *tree, struct tree_place place, unsigned count);
void tree_rescore(struct tree *tree, struct zset_member *member, double score);
/* After a member has been copied to another address. The old one is not read. */
void tree_follow(const struct zset_member *old, struct zset_member *moved);

struct tree_place tree_place_of(const struct zset_member *member);
/* The rank is that of a member. */
struct tree_place tree_at_rank(const struct tree *tree, size_t rank);
/* The gap after every lower score. */
struct tree_place tree_at_score(const struct tree *tree, double score);
/* Where scores are equal: the gap after every lower name and, if `past`, an equal one. */
struct tree_place tree_at_name(const struct tree *tree, struct span name, bool past);
/* How many members come before the place. */
size_t tree_rank(struct tree_place place);

/* Prefetches the node of this height on the way to a score, reading only those above it. */
void tree_prefetch_score(const struct tree *tree, double score, unsigned height);
void tree_prefetch_rank(const struct tree *tree, size_t rank, unsigned height);
void tree_prefetch_leaf(const struct tree_node *leaf);
/* Prefetches what tree_rank() needs of the parent of a leaf that is in the cache. */
void tree_prefetch_parent(const struct tree_node *leaf);
