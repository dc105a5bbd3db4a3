#include "types/stream/idmap.h"

#define NODE_SLOTS 31

/* An inner node's items are nodes, each under a lower bound of its ids. Its first id is unused. */
struct idmap_node {
	uint16_t count, capacity; /* only a lone leaf has less room than NODE_SLOTS */
	uint16_t height;
	struct idmap_slot slots[];
};

static size_t node_size(unsigned capacity)
{
	return sizeof(struct idmap_node) + capacity * sizeof(struct idmap_slot);
}

static struct idmap_node *node_create(unsigned height, unsigned capacity)
{
	struct idmap_node *node = mem_alloc(node_size(capacity));

	*node = (struct idmap_node){ .capacity = capacity, .height = height };
	return node;
}

/* The last slot whose id is at most `id`, or else the first. */
static inline unsigned place_of(const struct idmap_node *node, struct xstream_id id)
{
	unsigned at = 0, left = node->count - 1U;

	if (!left || !xstream_id_less(id, node->slots[left].id))
		return left;
	if (xstream_id_less(id, node->slots[1].id))
		return 0;
	for (; left > 1; left -= left / 2)
		at += xstream_id_less(id, node->slots[at + left / 2].id) ? 0 : left / 2;
	return at;
}

static void put(struct idmap_node *node, unsigned at, struct idmap_slot slot)
{
	if (at < node->count)
		memmove(node->slots + at + 1, node->slots + at, (node->count - at) * sizeof(slot));
	node->slots[at] = slot;
	node->count++;
}

static void take(struct idmap_node *node, unsigned at)
{
	if (at < --node->count)
		memmove(node->slots + at, node->slots + at + 1,
			(node->count - at) * sizeof(*node->slots));
}

static void move_tail(struct idmap_node *to, struct idmap_node *from, unsigned kept)
{
	memcpy(to->slots + to->count, from->slots + kept,
	       (from->count - kept) * sizeof(*to->slots));
	to->count += from->count - kept;
	from->count = kept;
}

/* Returns the node's new right neighbour if it had to split. */
static struct idmap_node *insert(struct idmap_node *node, struct idmap_slot slot, bool rightmost)
{
	unsigned at = place_of(node, slot.id);

	if (node->height) {
		struct idmap_node *added =
			insert(node->slots[at].item, slot, rightmost && at + 1 == node->count);

		if (!added)
			return NULL;
		slot = (struct idmap_slot){ added->slots[0].id, added };
	}
	at += node->height || xstream_id_less(node->slots[at].id, slot.id);
	if (node->count < NODE_SLOTS) {
		put(node, at, slot);
		return NULL;
	}

	struct idmap_node *right = node_create(node->height, NODE_SLOTS);
	unsigned kept = rightmost && at == NODE_SLOTS ? NODE_SLOTS : NODE_SLOTS / 2;

	move_tail(right, node, kept);
	if (at < kept)
		put(node, at, slot);
	else
		put(right, at - kept, slot);
	return right;
}

void idmap_insert(struct idmap *map, struct xstream_id id, void *item)
{
	struct idmap_slot slot = { id, item };
	struct idmap_node *root = map->root;

	map->count++;
	if (!root) {
		map->root = node_create(0, 1);
		put(map->root, 0, slot);
		return;
	}
	if (root->count == root->capacity && root->capacity < NODE_SLOTS) {
		root->capacity = MIN(4 * root->capacity + 1, NODE_SLOTS);
		map->root = root = mem_realloc(root, node_size(root->capacity));
	}

	struct idmap_node *right = insert(root, slot, true);

	if (right) {
		map->root = node_create(root->height + 1, NODE_SLOTS);
		put(map->root, 0, (struct idmap_slot){ .item = root });
		put(map->root, 1, (struct idmap_slot){ right->slots[0].id, right });
	}
}

/* Joins the children `at` and `at + 1` if they leave room to spare. */
static bool join(struct idmap_node *node, unsigned at)
{
	struct idmap_node *left = node->slots[at].item, *right = node->slots[at + 1].item;

	if (left->count + right->count > NODE_SLOTS * 3 / 4)
		return false;
	if (right->height)
		right->slots[0].id = node->slots[at + 1].id;
	move_tail(left, right, 0);
	mem_free(right);
	take(node, at + 1);
	return true;
}

static void remove_from(struct idmap_node *node, struct xstream_id id)
{
	unsigned at = place_of(node, id);

	if (node->height) {
		struct idmap_node *child = node->slots[at].item;

		remove_from(child, id);
		if (child->count) {
			if (child->count < NODE_SLOTS / 2 && !(at && join(node, at - 1)) &&
			    at + 1 < node->count)
				join(node, at);
			return;
		}
		mem_free(child);
	}
	take(node, at);
}

void idmap_remove(struct idmap *map, struct xstream_id id)
{
	map->count--;
	remove_from(map->root, id);
	while (map->root && map->root->count <= (map->root->height > 0)) {
		struct idmap_node *root = map->root;

		map->root = root->count ? root->slots[0].item : NULL;
		mem_free(root);
	}
}

static struct idmap_slot *nearest_slot(struct idmap_node *node, struct xstream_id id)
{
	while (node->height)
		node = node->slots[place_of(node, id)].item;
	return &node->slots[place_of(node, id)];
}

void idmap_replace(struct idmap *map, struct xstream_id id, void *item)
{
	nearest_slot(map->root, id)->item = item;
}

void *idmap_find(const struct idmap *map, struct xstream_id id)
{
	const struct idmap_slot *slot = map->root ? nearest_slot(map->root, id) : NULL;

	return slot && xstream_id_equal(slot->id, id) ? slot->item : NULL;
}

void *idmap_last(const struct idmap *map)
{
	return map->root ? nearest_slot(map->root, XSTREAM_ID_MAX)->item : NULL;
}

struct idmap_cursor idmap_seek(const struct idmap *map, struct xstream_id id)
{
	const struct idmap_node *next = NULL;

	for (const struct idmap_node *node = map->root; node;) {
		unsigned at = place_of(node, id);

		if (node->height) {
			if (at + 1 < node->count)
				next = node->slots[at + 1].item;
			node = node->slots[at].item;
			continue;
		}
		at += xstream_id_less(node->slots[at].id, id);
		if (at < node->count)
			return (struct idmap_cursor){ map, node->slots + at,
						      node->slots + node->count };
		node = next;
		next = NULL;
	}
	return (struct idmap_cursor){ 0 };
}

void *idmap_from(const struct idmap *map, struct xstream_id id)
{
	struct idmap_cursor cursor = idmap_seek(map, id);

	return idmap_next(&cursor);
}

void *idmap_after(const struct idmap *map, struct xstream_id id)
{
	return xstream_id_increment(&id) ? idmap_from(map, id) : NULL;
}

static void destroy(struct idmap_node *node, void (*release)(void *item))
{
	for (unsigned i = 0; i < node->count; i++) {
		if (node->height)
			destroy(node->slots[i].item, release);
		else if (release)
			release(node->slots[i].item);
	}
	mem_free(node);
}

void idmap_clear(struct idmap *map, void (*release)(void *item))
{
	if (map->root)
		destroy(map->root, release);
	*map = (struct idmap){ 0 };
}

static size_t count_nodes(const struct idmap_node *node)
{
	size_t count = 1;

	for (unsigned i = 0; node->height && i < node->count; i++)
		count += node->height > 1 ? count_nodes(node->slots[i].item) : 1;
	return count;
}

size_t idmap_node_count(const struct idmap *map)
{
	return map->root ? count_nodes(map->root) : 0;
}
