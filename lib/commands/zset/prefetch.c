/* Each round reads only what the one before it fetched. */
#include "commands/zset/family.h"

#define NAMES_MAX 16
/* A smaller set has so few branches that a round of their own costs more than it saves. */
#define MANY_BRANCHES_MEMBERS 100000

enum round {
	ROUND_HEADER,
	ROUND_BUCKET, /* or, on the way down the tree, the lowest branch */
	ROUND_MEMBER, /* or the leaf */
	ROUND_LEAF,
	ROUND_PARENT,
};

/* NULL if the value is of another type. */
static const struct zset_large *open_large(const struct entry *entry, unsigned round)
{
	if (entry->type != TYPE_ZSET)
		return NULL;
	if (round == ROUND_HEADER) {
		prefetch_line(zset_large_of(entry));
		prefetch_line(&zset_large_of(entry)->tree.last);
	}
	return zset_large_of(entry);
}

static bool follow_name(const struct zset_large *large, struct span name, unsigned round)
{
	bool further = true;

	if (round == ROUND_BUCKET) {
		table_prefetch_bucket(&large->table, hash_bytes(name));
	} else if (round == ROUND_MEMBER) {
		return table_prefetch_item(&large->table, hash_bytes(name), 2, &further) || further;
	} else if (round >= ROUND_LEAF) {
		const struct zset_member *member = zset_large_find(large, name);

		if (member && round == ROUND_LEAF)
			tree_prefetch_leaf(zset_member_leaf(member));
		else if (member)
			tree_prefetch_parent(zset_member_leaf(member));
		return member && round == ROUND_LEAF;
	}
	return true;
}

bool zset_prefetch_descends(const struct entry *entry, unsigned round)
{
	if (entry->type != TYPE_ZSET)
		return false;
	return round == ROUND_MEMBER ||
	       (round == ROUND_BUCKET &&
		zset_large_of(entry)->table.count >= MANY_BRANCHES_MEMBERS);
}

void zset_prefetch_descend(const struct entry *entry, double score, unsigned round)
{
	tree_prefetch_score(&zset_large_of(entry)->tree, score, ROUND_MEMBER - round);
}

static void follow_score(const struct entry *entry, struct span text, unsigned round)
{
	double score;

	if (zset_prefetch_descends(entry, round) &&
	    real_parse(span_skip(text, text.len && text.data[0] == '('), &score))
		zset_prefetch_descend(entry, score, round);
}

static bool follow_rank(const struct zset_large *large, struct span text, bool reverse,
			unsigned round)
{
	int64_t rank, length;

	if (round == ROUND_HEADER)
		return true;
	length = large->table.count;
	if (!integer_parse(text, &rank) || rank >= length || rank < -length)
		return false;
	if (rank < 0)
		rank += length;
	/* The ends are read so often that they are in the cache. */
	if (rank < TREE_WIDTH)
		return false;
	tree_prefetch_rank(&large->tree, reverse ? length - 1 - rank : rank, ROUND_MEMBER - round);
	return round < ROUND_MEMBER;
}

bool zset_prefetch_header(const void *entry, const struct span *argv UNUSED, uint32_t argc UNUSED,
			  unsigned round)
{
	open_large(entry, round);
	return false;
}

bool zset_prefetch_member(const void *entry, const struct span *argv, uint32_t argc, unsigned round)
{
	const struct zset_large *large = open_large(entry, round);

	for (uint32_t i = 2; large && i < MIN(argc, 2 + NAMES_MAX); i++)
		follow_name(large, argv[i], round);
	return large && round < ROUND_MEMBER;
}

bool zset_prefetch_place(const void *entry, const struct span *argv, uint32_t argc UNUSED,
			 unsigned round)
{
	const struct zset_large *large = open_large(entry, round);

	return large && follow_name(large, argv[2], round);
}

bool zset_prefetch_last(const void *entry, const struct span *argv, uint32_t argc, unsigned round)
{
	const struct zset_large *large = open_large(entry, round);

	return large && follow_name(large, argv[argc - 1], round);
}

bool zset_prefetch_addition(const void *entry, const struct span *argv, uint32_t argc,
			    unsigned round)
{
	follow_score(entry, argv[argc - 2], round);
	return zset_prefetch_last(entry, argv, argc, round);
}

bool zset_prefetch_score(const void *entry, const struct span *argv, uint32_t argc UNUSED,
			 unsigned round)
{
	follow_score(entry, argv[2], round);
	return open_large(entry, round) && round < ROUND_MEMBER;
}

bool zset_prefetch_rank(const void *entry, const struct span *argv, uint32_t argc UNUSED,
			unsigned round)
{
	const struct zset_large *large = open_large(entry, round);

	return large && follow_rank(large, argv[2], false, round);
}

bool zset_prefetch_reverse_rank(const void *entry, const struct span *argv, uint32_t argc UNUSED,
				unsigned round)
{
	const struct zset_large *large = open_large(entry, round);

	return large && follow_rank(large, argv[2], true, round);
}
