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

void chunk_splice(struct chunk *chunk, size_t index, size_t removed, struct pack_item item)
{
	const char *old = chunk_seek(chunk, index);
	size_t offset = old - (chunk->data + chunk->head);
	size_t old_size = removed ? chunk_after(old) - old : 0;
	size_t size = chunk_element_size(pack_item_size(item));

	if (size > old_size)
		reserve_right(chunk, size - old_size);

	char *at = chunk->data + chunk->head + offset;

	if (size != old_size)
		memmove(at + size, at + old_size, chunk_used(chunk) - offset - old_size);
	chunk->tail += size - old_size;
	chunk->count -= removed;
	chunk_count_in(chunk, 1, size);
	chunk_write(at, item);
}

void chunk_append(struct chunk *chunk, const struct chunk *from, size_t index)
{
	if (index == from->count)
		return;

	const char *first = chunk_seek(from, index);
	size_t bytes = from->data + from->tail - first;

	reserve_right(chunk, bytes);
	memcpy(chunk->data + chunk->tail, first, bytes);
	chunk->tail += bytes;
	chunk_count_in(chunk, from->count - index, from->stride);
}

size_t chunk_remove(struct chunk *chunk, size_t index, struct pack_item item, size_t most)
{
	char *to = (char *)chunk_seek(chunk, index);
	const char *kept = to, *end = chunk->data + chunk->tail;
	size_t removed = 0;

	for (const char *at = to, *next; at < end && removed < most; at = next) {
		next = chunk_after(at);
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
