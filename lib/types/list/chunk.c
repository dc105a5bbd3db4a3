#include "types/list/chunk.h"

void chunk_lay_out(struct chunk *chunk, size_t capacity, size_t left_room)
{
	size_t used = chunk_used(chunk), head = CHUNK_MARGIN_BYTES + left_room;
	char *data = capacity == chunk->capacity ? chunk->data : cell_alloc(capacity);

	ASSERT(capacity <= UINT32_MAX);
	if (used)
		memmove(data + head, chunk->data + chunk->head, used);
	if (data != chunk->data)
		chunk_free(chunk);
	chunk->data = data;
	chunk->capacity = capacity;
	chunk->head = head;
	chunk->tail = head + used;
}

void chunk_shrink(struct chunk *chunk)
{
	size_t capacity = chunk_capacity_for(chunk_used(chunk));

	if (capacity < chunk->capacity - chunk->capacity / 32)
		chunk_lay_out(chunk, capacity, 0);
}

void chunk_free(struct chunk *chunk)
{
	if (chunk->data)
		cell_free(chunk->data, chunk->capacity);
}

static void reserve_right(struct chunk *chunk, size_t bytes)
{
	if (chunk_room(chunk, LIST_RIGHT) < bytes)
		chunk_lay_out(chunk, chunk_capacity_for(chunk_used(chunk) + bytes), 0);
}

static bool has_padding(const struct chunk *chunk)
{
	const char *end = chunk->data + chunk->tail;

	for (const char *at = chunk->data + chunk->head; at < end; at += chunk->stride)
		if (pack_skip(at) != at + chunk->stride)
			return true;
	return false;
}

size_t chunk_stride_with(const struct chunk *chunk, size_t item_size)
{
	if (chunk->count && chunk_suits(chunk, item_size))
		return chunk->stride;
	if (item_size > UINT16_MAX ||
	    (chunk->count && (item_size != chunk->stride + 1U || has_padding(chunk))))
		return 0;
	return item_size;
}

size_t chunk_joint_stride(const struct chunk *chunk, const struct chunk *other)
{
	if (!chunk->count)
		return other->stride;
	return !other->count || other->stride == chunk->stride ? chunk->stride : 0;
}

/* Writes `count` elements that lie `old_stride` apart under a new stride, so as to end at `end`. */
static void spread(char *end, size_t stride, const char *first, size_t old_stride, size_t count)
{
	while (count--) {
		const char *item = first + count * old_stride;
		size_t size = pack_skip(item) - item;

		end -= chunk_element_size(stride, size);
		if (end != item)
			memmove(end, item, size);
		if (!stride)
			chunk_write_size(end + size, size);
	}
}

static size_t spread_size(size_t stride, const char *first, size_t old_stride, size_t count)
{
	size_t bytes = 0;

	for (const char *at = first; count; count--, at += old_stride)
		bytes += chunk_element_size(stride, pack_skip(at) - at);
	return bytes;
}

void chunk_restride(struct chunk *chunk, size_t stride)
{
	if (chunk->count && stride != chunk->stride) {
		size_t bytes =
			spread_size(stride, chunk_seek(chunk, 0), chunk->stride, chunk->count);

		if (chunk->head + bytes > chunk->capacity)
			chunk_lay_out(chunk, MAX(chunk_capacity_for(bytes), chunk->capacity), 0);
		chunk->tail = chunk->head + bytes;
		spread(chunk->data + chunk->tail, stride, chunk_seek(chunk, 0), chunk->stride,
		       chunk->count);
	}
	chunk->stride = stride;
}

void chunk_splice(struct chunk *chunk, size_t index, size_t removed, struct pack_item item)
{
	const char *old = chunk_seek(chunk, index);
	size_t offset = old - (chunk->data + chunk->head);
	size_t old_size = removed ? chunk_after(chunk->stride, old) - old : 0;
	size_t size = chunk_element_size(chunk->stride, pack_item_size(item));

	if (size > old_size)
		reserve_right(chunk, size - old_size);

	char *at = chunk->data + chunk->head + offset;

	if (size != old_size)
		memmove(at + size, at + old_size, chunk_used(chunk) - offset - old_size);
	chunk->tail += size - old_size;
	chunk->count += 1 - removed;
	chunk_write(chunk->stride, at, item);
}

void chunk_append(struct chunk *chunk, const struct chunk *from, size_t index)
{
	if (index == from->count)
		return;
	chunk_restride(chunk, chunk_joint_stride(chunk, from));

	const char *first = chunk_seek(from, index);
	bool alike = chunk->stride == from->stride;
	size_t count = from->count - index;
	size_t bytes = alike ? (size_t)(from->data + from->tail - first)
			     : spread_size(0, first, from->stride, count);

	reserve_right(chunk, bytes);
	if (alike)
		memcpy(chunk->data + chunk->tail, first, bytes);
	else
		spread(chunk->data + chunk->tail + bytes, 0, first, from->stride, count);
	chunk->tail += bytes;
	chunk->count += count;
}

size_t chunk_remove(struct chunk *chunk, size_t index, struct pack_item item, size_t most)
{
	char *to = (char *)chunk_seek(chunk, index);
	const char *kept = to, *end = chunk->data + chunk->tail;
	size_t removed = 0;

	for (const char *at = to, *next; at < end && removed < most; at = next) {
		next = chunk_after(chunk->stride, at);
		if (!pack_equals(at, item))
			continue;
		if (to != kept)
			memmove(to, kept, at - kept);
		to += at - kept;
		kept = next;
		removed++;
	}
	if (removed)
		memmove(to, kept, end - kept);
	chunk->tail -= kept - to;
	chunk->count -= removed;
	return removed;
}
