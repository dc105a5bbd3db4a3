/*
 * A long list: an array of chunks with room at both ends. Each chunk knows the position of its
 * first element, so an index is found by searching the array. Positions are relative to the first
 * chunk's, so a change at either end renumbers nothing.
 */
#pragma once

#include "types/list/chunk.h"

struct chain {
	struct object object;
	struct chunk *chunks; /* none is empty */
	size_t length;
	size_t chunk_bytes; /* the sum of their capacities */
	uint32_t chunk_count;
	uint32_t free_left, free_right; /* places in the array */
	uint8_t growing_end;		/* the one that last ran out of room */
	bool outgrown; /* it has passed one chunk's limit, and not shrunk to half */
};

static inline struct chain *chain_of(const struct entry *entry)
{
	return CONTAINER_OF(entry_object(entry), struct chain, object);
}

static inline struct chunk *chain_end(const struct chain *chain, enum list_end end)
{
	return &chain->chunks[end == LIST_LEFT ? 0 : chain->chunk_count - 1];
}

/* Where an index would be if all the chunks were alike. */
static inline struct chunk *chain_guess(const struct chain *chain, size_t index)
{
	return &chain->chunks[index * chain->chunk_count / chain->length];
}

/* Holds the pack's items, which may be none if a push follows. */
struct chain *chain_create(struct pack pack, struct list_limit limit);

/* The chunk with an element; `*index` becomes its index there. */
struct chunk *chain_locate(const struct chain *chain, size_t *index);

/* The chunk at this end, which is new or rearranged so that it can take an item of this size. */
struct chunk *chain_make_room(struct chain *chain, enum list_end end, size_t item_size,
			      struct list_limit limit);

/* Gives an empty chain room for about `bytes` of items. A push of one of `item_size` must follow.
 */
void chain_expect(struct chain *chain, enum list_end end, size_t item_size, size_t bytes,
		  struct list_limit limit);

/* After a chunk has grown. Redis would count a size for each element, whatever the stride. */
static inline void chain_note_growth(struct chain *chain, const struct chunk *chunk,
				     struct list_limit limit)
{
	if (!chain->outgrown && !limit_allows(limit, chunk_used_under(chunk, 0), chunk->count))
		chain->outgrown = true;
}

static ALWAYS_INLINE void chain_push(struct chain *chain, enum list_end end, struct pack_item item,
				     struct list_limit limit)
{
	struct chunk *chunk = chain->chunk_count ? chain_end(chain, end) : NULL;
	size_t item_size = pack_item_size(item);
	size_t size = chunk ? chunk_element_size(chunk->stride, item_size) : 0;

	if (UNLIKELY(!chunk || !chunk_suits(chunk, item_size) || chunk_room(chunk, end) < size ||
		     !limit_allows(limit, chunk_used(chunk) + size, chunk->count + 1)))
		chunk = chain_make_room(chain, end, item_size, limit);
	chunk->start -= end == LIST_LEFT;
	chain->length++;
	chunk_push(chunk, end, item);
	chain_note_growth(chain, chunk, limit);
}

/* The rest must leave at least one element. */

/* Removes whole chunks, holding at most `count` elements. Many are returned, for destroying. */
struct chain *chain_cut(struct chain *chain, enum list_end end, size_t count);

/* `count` is less than the end chunk's. */
static inline void chain_trim(struct chain *chain, enum list_end end, size_t count)
{
	struct chunk *chunk = chain_end(chain, end);

	chunk_trim(chunk, end, count);
	chunk->start += end == LIST_LEFT ? (int64_t)count : 0;
	chain->length -= count;
}

/* Gives back the unused memory of one of its chunks. */
void chain_shrink(struct chain *chain, struct chunk *chunk);

/* Puts the item before the element at `index`, or with `removed` 1 in its place. */
void chain_splice(struct chain *chain, size_t index, size_t removed, struct pack_item item,
		  struct list_limit limit);
/* Removes the first `count` elements from `index` on that equal the item. There are that many. */
void chain_remove(struct chain *chain, size_t index, struct pack_item item, size_t count,
		  struct list_limit limit);
