/*
 * Pointers in the order of their ids: a B+tree that is fastest, and fullest, when ids are added at
 * the end and removed from the front. A zeroed struct is an empty map.
 */
#pragma once

#include "types/stream/id.h"

struct idmap_slot {
	struct xstream_id id;
	void *item;
};

struct idmap {
	struct idmap_node *root;
	size_t count;
};

/* The id must be absent for the first, and present for the second. */
void idmap_insert(struct idmap *map, struct xstream_id id, void *item);
void idmap_remove(struct idmap *map, struct xstream_id id);
/* Empties the map, passing each item to `release` unless that is NULL. */
void idmap_clear(struct idmap *map, void (*release)(void *item));

/* The item with this id, the first at or after it, the first after it, the last; or NULL. */
void *idmap_find(const struct idmap *map, struct xstream_id id);
void *idmap_from(const struct idmap *map, struct xstream_id id);
void *idmap_after(const struct idmap *map, struct xstream_id id);
void *idmap_last(const struct idmap *map);

size_t idmap_node_count(const struct idmap *map);
