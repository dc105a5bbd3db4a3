/* A list value: a pack in its entry while it is short, and a chain of chunks after that. */
#pragma once

#include "types/list/chain.h"

/* A pack is read forwards and moves when it changes, so beyond these a chunk is faster. */
#define LIST_INLINE_COUNT_MAX 64
#define LIST_INLINE_BYTES_MAX 1024
/* A chunk has 32-bit offsets. */
#define LIST_ELEMENT_BYTES_MAX (3 * GIB)

/* For a value of list-max-listpack-size: a count, or -1 to -5 for 4 to 64 KiB. */
struct list_limit list_limit_for(int64_t setting);

/* 0 for NULL. */
static inline size_t list_length(const struct entry *entry)
{
	if (!entry)
		return 0;
	return entry->form == FORM_INLINE ? pack_of(entry).count : chain_of(entry)->length;
}

/* As OBJECT ENCODING answers. */
const char *list_encoding(const struct entry *entry);

/* Reading. Elements are pack items, valid until the list changes. */

const char *list_at(const struct entry *entry, size_t index);

static inline const char *list_at_end(const struct entry *entry, enum list_end end)
{
	if (entry->form == FORM_INLINE) {
		struct pack pack = pack_of(entry);

		return pack_seek(pack.first, end == LIST_LEFT ? 0 : pack.count - 1);
	}

	const struct chunk *chunk = chain_end(chain_of(entry), end);

	return end == LIST_LEFT ? chunk->data + chunk->head
				: chunk_before(chunk->stride, chunk->data + chunk->tail);
}

struct list_iterator {
	const char *at, *edge;
	const struct chunk *chunk; /* NULL in a pack */
	uint32_t stride;	   /* the chunk's */
	uint32_t left;		   /* offsets not yet used */
	uint16_t offsets[LIST_INLINE_COUNT_MAX];
};

/* Starts a walk away from the end `from`, passing over `skipped` elements: fewer than all. */
void list_iterate(struct list_iterator *iterator, const struct entry *entry, enum list_end from,
		  size_t skipped);

/* `from` is the walk's own. The caller counts, and stops at the other end. */
static ALWAYS_INLINE const char *list_next(struct list_iterator *iterator, enum list_end from)
{
	const char *item = iterator->at;

	if (!iterator->chunk) {
		if (from == LIST_RIGHT)
			return item + iterator->offsets[--iterator->left];
		iterator->at = pack_skip(item);
		return item;
	}
	if (UNLIKELY(item == iterator->edge)) {
		const struct chunk *chunk =
			from == LIST_LEFT ? ++iterator->chunk : --iterator->chunk;

		item = chunk->data + (from == LIST_LEFT ? chunk->head : chunk->tail);
		iterator->edge = chunk->data + (from == LIST_LEFT ? chunk->tail : chunk->head);
		iterator->stride = chunk->stride;
	}
	iterator->at = from == LIST_LEFT ? chunk_after(iterator->stride, item)
					 : chunk_before(iterator->stride, item);
	return from == LIST_LEFT ? item : iterator->at;
}

/* Walks past the next equal element among `most`. Returns how many came before it, or `most`. */
size_t list_search(struct list_iterator *iterator, enum list_end from, struct pack_item item,
		   size_t most);

/* Changing. New text must not come from the same list. */

/* Creates the key if it is absent. */
void list_push(struct key *key, enum list_end end, struct span text, struct list_limit limit);
/* Each in turn. Spares a new long list its many steps of growth. */
void list_push_all(struct key *key, enum list_end end, const struct span *texts, size_t count,
		   struct list_limit limit);
/* Puts it before the element at `index`, which may be the length. */
void list_insert(struct key *key, size_t index, struct span text, struct list_limit limit);
void list_set(struct key *key, size_t index, struct span text, struct list_limit limit);

/* The caller deletes a key that these two would empty: they leave such a list as it is. */

/* Returns whether any element remains. */
bool list_trim(struct key *key, enum list_end end, size_t count, struct list_limit limit);
/* Removes up to `most` equal elements, those nearest to the end `from`. Returns how many. */
size_t list_remove(struct key *key, enum list_end from, struct span text, size_t most,
		   struct list_limit limit);
