/*
 * A run of a long list's elements, with free room at both ends, so pushing and popping move
 * nothing. Each is a pack item. If their sizes differ by one byte at most, they lie a stride apart.
 * Otherwise each is followed by its size. Either way the run can be read from both ends.
 */
#pragma once

#include "base/cell.h"
#include "types/pack/pack.h"

/* No element begins before this offset, because pack readers look behind an item. */
#define CHUNK_MARGIN_BYTES 8
/* A size of this or more takes four bytes, and then this as a mark. */
#define CHUNK_SIZE_WIDE 0xff
/* The best sizes of cells are this much short of the powers of two that the limits are. */
#define CHUNK_SHORTFALL_BYTES 8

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
	uint16_t stride; /* 0 if sizes follow the items */
};

static inline size_t chunk_used(const struct chunk *chunk)
{
	return chunk->tail - chunk->head;
}

static inline size_t chunk_element_size(size_t stride, size_t item_size)
{
	return stride
		       ?: item_size +
				  (LIKELY(item_size < CHUNK_SIZE_WIDE) ? 1 : 1 + sizeof(uint32_t));
}

/* The most that its elements would take under a stride, which is its own, the next, or 0. */
static inline size_t chunk_used_under(const struct chunk *chunk, size_t stride)
{
	return stride == chunk->stride ? chunk_used(chunk)
				       : chunk->count * chunk_element_size(stride, chunk->stride);
}

static inline bool chunk_suits(const struct chunk *chunk, size_t item_size)
{
	return !chunk->stride || chunk->stride - item_size <= 1;
}

static inline const char *chunk_after(size_t stride, const char *at)
{
	if (stride)
		return at + stride;
	if (UNLIKELY((uint8_t)*at == PACK_TAG_LONG))
		return at + chunk_element_size(0, pack_skip(at) - at);
	return at + 2 + (*at & PACK_SHORT_MAX);
}

static inline const char *chunk_before(size_t stride, const char *at)
{
	if (stride)
		return at - stride;

	uint8_t size = at[-1];

	if (LIKELY(size < CHUNK_SIZE_WIDE))
		return at - 1 - size;
	at -= 1 + sizeof(uint32_t);
	return at - load_u32(at);
}

/* Of a chunk's elements. */
static inline size_t limit_bytes(struct list_limit limit)
{
	return limit.bytes - CHUNK_MARGIN_BYTES - CHUNK_SHORTFALL_BYTES;
}

static inline bool limit_allows(struct list_limit limit, size_t bytes, size_t count)
{
	return bytes <= limit_bytes(limit) && count <= limit.count;
}

static inline size_t chunk_room(const struct chunk *chunk, enum list_end end)
{
	return end == LIST_LEFT ? chunk->head - CHUNK_MARGIN_BYTES : chunk->capacity - chunk->tail;
}

static ALWAYS_INLINE void chunk_write_size(char *to, size_t size)
{
	if (UNLIKELY(size >= CHUNK_SIZE_WIDE)) {
		store_u32(to, size);
		to += sizeof(uint32_t);
	}
	*to = (char)MIN(size, CHUNK_SIZE_WIDE);
}

static ALWAYS_INLINE void chunk_write(size_t stride, char *to, struct pack_item item)
{
	to = pack_write(to, item);
	if (!stride)
		chunk_write_size(to, pack_item_size(item));
}

/* The item must suit the chunk, and there must be room at that end. */
static ALWAYS_INLINE void chunk_push(struct chunk *chunk, enum list_end end, struct pack_item item)
{
	size_t size = chunk_element_size(chunk->stride, pack_item_size(item));
	char *to = chunk->data + (end == LIST_LEFT ? chunk->head - size : chunk->tail);

	if (end == LIST_LEFT)
		chunk->head -= size;
	else
		chunk->tail += size;
	chunk->count++;
	chunk_write(chunk->stride, to, item);
}

/* The element at `index`, or for `count` the end. */
static inline const char *chunk_seek(const struct chunk *chunk, size_t index)
{
	const char *at = chunk->data + chunk->head;

	if (chunk->stride)
		return at + index * chunk->stride;
	if (index <= chunk->count / 2) {
		for (; index; index--)
			at = chunk_after(0, at);
		return at;
	}
	for (at = chunk->data + chunk->tail; index < chunk->count; index++)
		at = chunk_before(0, at);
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

/* The stride under which it could also hold an item of this size. */
size_t chunk_stride_with(const struct chunk *chunk, size_t item_size);
/* The same for the elements of another. */
size_t chunk_joint_stride(const struct chunk *chunk, const struct chunk *other);
/* Changes to such a stride, and grows if it must. */
void chunk_restride(struct chunk *chunk, size_t stride);

/* Replaces `removed` elements at `index` with the item, which suits the chunk. */
void chunk_splice(struct chunk *chunk, size_t index, size_t removed, struct pack_item item);
/* Appends copies of the elements of `from`, from `index` on. */
void chunk_append(struct chunk *chunk, const struct chunk *from, size_t index);
/* Removes up to `most` elements equal to the item, from `index` on, and returns how many. */
size_t chunk_remove(struct chunk *chunk, size_t index, struct pack_item item, size_t most);
