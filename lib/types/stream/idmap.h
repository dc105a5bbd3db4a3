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

/* The id must be absent for the first, and present for the others. */
void idmap_insert(struct idmap *map, struct xstream_id id, void *item);
void idmap_replace(struct idmap *map, struct xstream_id id, void *item);
void idmap_remove(struct idmap *map, struct xstream_id id);
/* Empties the map, passing each item to `release` unless that is NULL. */
void idmap_clear(struct idmap *map, void (*release)(void *item));

/* The item with this id, the first at or after it, the first after it, the last; or NULL. */
void *idmap_find(const struct idmap *map, struct xstream_id id);
void *idmap_from(const struct idmap *map, struct xstream_id id);
void *idmap_after(const struct idmap *map, struct xstream_id id);
void *idmap_last(const struct idmap *map);

/* Walks a map that does not change meanwhile, searching only once for each leaf. */
struct idmap_cursor {
	const struct idmap *map;
	const struct idmap_slot *next, *end; /* NULL at the map's end */
};

/* Before the first item at or after this id. */
struct idmap_cursor idmap_seek(const struct idmap *map, struct xstream_id id);

/* NULL at the end. */
static inline void *idmap_next(struct idmap_cursor *cursor)
{
	if (UNLIKELY(cursor->next == cursor->end) && cursor->next) {
		struct xstream_id id = cursor->end[-1].id;

		*cursor = xstream_id_increment(&id) ? idmap_seek(cursor->map, id)
						    : (struct idmap_cursor){ 0 };
	}
	return cursor->next ? cursor->next++->item : NULL;
}

#define IDMAP_FOR_EACH(item, map)                                                 \
	for (struct idmap_cursor item##_cursor = idmap_seek(map, XSTREAM_ID_MIN); \
	     ((item) = idmap_next(&item##_cursor));)

size_t idmap_node_count(const struct idmap *map);
