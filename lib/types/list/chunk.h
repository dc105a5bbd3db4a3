/*
 * A run of a long list's elements. Each is a pack item followed by its size, so the run can be read
 * from either end, and there is free room at both ends, so pushing and popping move nothing.
 */
#pragma once

#include "base/cell.h"
#include "types/pack/pack.h"

/* No element begins before this offset, because pack readers look behind an item. */
#define CHUNK_MARGIN_BYTES 8
/* A size of this or more takes four bytes, and then this as a mark. */
#define CHUNK_SIZE_WIDE 0xff

enum list_end {
	LIST_LEFT,
	LIST_RIGHT
};

/* The most that a chunk holds, unless it is a single element. */
struct list_limit {
	uint32_t bytes, count;
};

/* A zeroed struct is an empty chunk. */
struct chunk {
	char *data;
	int64_t start; /* the position of its first element, which the chain keeps */
	uint32_t head, tail, capacity;
	uint16_t count;
	uint16_t stride; /* the bytes of each element if all are alike; otherwise 0 */
};

static inline size_t chunk_used(const struct chunk *chunk)
{
	return chunk->tail - chunk->head;
}

static inline size_t chunk_element_size(size_t item_size)
{
	return item_size + (LIKELY(item_size < CHUNK_SIZE_WIDE) ? 1 : 1 + sizeof(uint32_t));
}

static inline const char *chunk_after(const char *at)
{
	if (UNLIKELY((uint8_t)*at == PACK_TAG_LONG))
		return at + chunk_element_size(pack_skip(at) - at);
	return at + 2 + (*at & PACK_SHORT_MAX);
}

static inline const char *chunk_before(const char *at)
{
	uint8_t size = at[-1];

	if (LIKELY(size < CHUNK_SIZE_WIDE))
		return at - 1 - size;
	at -= 1 + sizeof(uint32_t);
	return at - load_u32(at);
}

static inline bool limit_allows(struct list_limit limit, size_t bytes, size_t count)
{
	return bytes + CHUNK_MARGIN_BYTES <= limit.bytes && count <= limit.count;
}

static inline size_t chunk_room(const struct chunk *chunk, enum list_end end)
{
	return end == LIST_LEFT ? chunk->head - CHUNK_MARGIN_BYTES : chunk->capacity - chunk->tail;
}

/* Counts `count` elements that are about to join it, each of `stride` bytes, or 0 if they differ.
 */
static inline void chunk_count_in(struct chunk *chunk, size_t count, size_t stride)
{
	if (chunk->stride != stride)
		chunk->stride = chunk->count || stride > UINT16_MAX ? 0 : stride;
	chunk->count += count;
}

static ALWAYS_INLINE void chunk_write(char *to, struct pack_item item)
{
	size_t size = pack_item_size(item);

	to = pack_write(to, item);
	if (UNLIKELY(size >= CHUNK_SIZE_WIDE)) {
		store_u32(to, size);
		to += sizeof(uint32_t);
	}
	*to = (char)MIN(size, CHUNK_SIZE_WIDE);
}

/* There must be room at that end. */
static ALWAYS_INLINE void chunk_push(struct chunk *chunk, enum list_end end, struct pack_item item)
{
	size_t size = chunk_element_size(pack_item_size(item));
	char *to = chunk->data + (end == LIST_LEFT ? chunk->head - size : chunk->tail);

	if (end == LIST_LEFT)
		chunk->head -= size;
	else
		chunk->tail += size;
	chunk_count_in(chunk, 1, size);
	chunk_write(to, item);
}

/* The element at `index`, or for `count` the end. */
static inline const char *chunk_seek(const struct chunk *chunk, size_t index)
{
	const char *at = chunk->data + chunk->head;

	if (chunk->stride)
		return at + index * chunk->stride;
	if (index <= chunk->count / 2) {
		for (; index; index--)
			at = chunk_after(at);
		return at;
	}
	for (at = chunk->data + chunk->tail; index < chunk->count; index++)
		at = chunk_before(at);
	return at;
}

static inline void chunk_trim(struct chunk *chunk, enum list_end end, size_t count)
{
	if (end == LIST_LEFT)
		chunk->head = chunk_seek(chunk, count) - chunk->data;
	else
		chunk->tail = chunk_seek(chunk, chunk->count - count) - chunk->data;
	chunk->count -= count;
}

/* The capacity that holds this many bytes of elements, and wastes none of its allocation. */
static inline size_t chunk_capacity_for(size_t bytes)
{
	return cell_rounded(CHUNK_MARGIN_BYTES + bytes);
}

/* Moves the elements to memory of this capacity, with `left_room` free bytes before them. */
void chunk_lay_out(struct chunk *chunk, size_t capacity, size_t left_room);
/* Gives back memory if much of it is unused. */
void chunk_shrink(struct chunk *chunk);
void chunk_free(struct chunk *chunk);

/* Replaces `removed` elements at `index` with the item. */
void chunk_splice(struct chunk *chunk, size_t index, size_t removed, struct pack_item item);
/* Appends copies of the elements of `from`, from `index` on. */
void chunk_append(struct chunk *chunk, const struct chunk *from, size_t index);
/* Removes up to `most` elements equal to the item, from `index` on, and returns how many. */
size_t chunk_remove(struct chunk *chunk, size_t index, struct pack_item item, size_t most);
