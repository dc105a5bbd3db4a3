#include "types/zset/large.h"

static void destroy(struct object *object)
{
	struct zset_large *large = (struct zset_large *)object;

	table_clear(&large->table, NULL);
	tree_destroy(&large->tree);
	mem_free(large);
}

static struct object *copy(const struct object *object)
{
	const struct zset_large *from = (const struct zset_large *)object;
	struct zset_large *to = zset_large_create(from->table.count);

	for (const struct tree_node *leaf = from->tree.first; leaf; leaf = leaf->next) {
		for (unsigned i = 0; i < leaf->count; i++)
			zset_member_prefetch(leaf->members[i]);
		for (unsigned i = 0; i < leaf->count; i++)
			zset_large_insert(to, zset_member_create(zset_member_name(leaf->members[i]),
								 leaf->scores[i]));
	}
	return &to->object;
}

static size_t memory(const struct object *object)
{
	const struct zset_large *large = (const struct zset_large *)object;

	return sizeof(*large) + table_memory(&large->table) + large->tree.node_bytes +
	       large->member_bytes;
}

static void *compact_member(UNUSED void *context, void *member)
{
	struct zset_member *moved =
		cell_compact(member, zset_member_size(zset_member_name(member).len));

	if (moved != member)
		tree_follow(member, moved);
	return moved;
}

static uint64_t compact(struct object *object, uint64_t cursor, uint64_t *moves)
{
	struct zset_large *large = (struct zset_large *)object;

	return table_relocate(&large->table, cursor, compact_member, NULL, moves);
}

struct zset_large *zset_large_create(size_t expected)
{
	static const struct object_ops ops = { destroy, copy, memory, compact };
	struct zset_large *large = mem_zalloc(sizeof(*large));

	large->object.ops = &ops;
	if (expected)
		table_reserve(&large->table, expected);
	tree_init(&large->tree);
	return large;
}

static size_t bytes_held(const struct zset_member *member)
{
	return cell_rounded(zset_member_size(zset_member_name(member).len));
}

void zset_large_link(struct zset_large *large, struct zset_member *member)
{
	large->member_bytes += bytes_held(member);
	tree_insert(&large->tree, member);
}

void zset_large_insert(struct zset_large *large, struct zset_member *member)
{
	table_insert(&large->table, hash_bytes(zset_member_name(member)), member, false,
		     zset_member_name);
	zset_large_link(large, member);
}

static void release(struct zset_large *large, struct zset_member *member, uint64_t hash)
{
	table_remove(&large->table, hash, member, zset_member_name);
	large->member_bytes -= bytes_held(member);
	zset_member_free(member);
}

bool zset_large_remove(struct zset_large *large, struct span name)
{
	uint64_t hash = hash_bytes(name);
	struct zset_member *member = table_find(&large->table, hash, name, zset_member_name);

	if (!member)
		return false;
	tree_remove(&large->tree, tree_place_of(member), 1);
	release(large, member, hash);
	return true;
}

void zset_large_remove_range(struct zset_large *large, size_t first, size_t count)
{
	while (count) {
		struct tree_place place = tree_at_rank(&large->tree, first);
		struct zset_member **members = place.leaf->members + place.slot;
		unsigned run = MIN(count, place.leaf->count - place.slot);
		uint64_t hashes[TREE_WIDTH];

		for (unsigned i = 0; i < run; i++)
			zset_member_prefetch(members[i]);
		for (unsigned i = 0; i < run; i++) {
			hashes[i] = hash_bytes(zset_member_name(members[i]));
			table_prefetch_bucket(&large->table, hashes[i]);
		}
		for (unsigned i = 0; i < run; i++)
			release(large, members[i], hashes[i]);
		tree_remove(&large->tree, place, run);
		count -= run;
	}
}
