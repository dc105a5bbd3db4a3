#include "types/list/chain.h"

#define COMPACTED_CHUNKS_MAX 16
/* A smaller chunk would move at nearly every push. */
#define EXPECTED_BYTES_MIN 512

static const struct object_ops chain_ops;

static size_t place_count(const struct chain *chain)
{
	return (size_t)chain->free_left + chain->chunk_count + chain->free_right;
}

/* Centres the chunks in a new array that has at least `spare` free places on each side. */
static void resize_array(struct chain *chain, size_t spare)
{
	spare += chain->chunk_count / 4;

	struct chunk *array = mem_alloc((chain->chunk_count + 2 * spare) * sizeof(*array));

	memcpy(array + spare, chain->chunks, chain->chunk_count * sizeof(*array));
	mem_free(chain->chunks - chain->free_left);
	chain->chunks = array + spare;
	chain->free_left = chain->free_right = spare;
}

/* Inserts `count` empty chunks before chunk `at`, by moving the shorter side. */
static void open_places(struct chain *chain, size_t at, size_t count)
{
	size_t after = chain->chunk_count - at;

	if ((at < after ? chain->free_left : chain->free_right) < count)
		resize_array(chain, count);
	if (at < after) {
		chain->chunks -= count;
		chain->free_left -= count;
		memmove(chain->chunks, chain->chunks + count, at * sizeof(struct chunk));
	} else {
		chain->free_right -= count;
		memmove(chain->chunks + at + count, chain->chunks + at,
			after * sizeof(struct chunk));
	}
	memset(chain->chunks + at, 0, count * sizeof(struct chunk));
	chain->chunk_count += count;
}

static void close_places(struct chain *chain, size_t at, size_t count)
{
	size_t after = chain->chunk_count - at - count;

	if (at < after) {
		memmove(chain->chunks + count, chain->chunks, at * sizeof(struct chunk));
		chain->chunks += count;
		chain->free_left += count;
	} else {
		memmove(chain->chunks + at, chain->chunks + at + count,
			after * sizeof(struct chunk));
		chain->free_right += count;
	}
	chain->chunk_count -= count;
	if (place_count(chain) > 4 * (size_t)chain->chunk_count + 4)
		resize_array(chain, 0);
}

/* After the counts of chunks `from` to `to` have changed. Renumbers the shorter side. */
static void renumber(struct chain *chain, size_t from, size_t to)
{
	struct chunk *chunks = chain->chunks;

	if (from < chain->chunk_count - to) {
		for (size_t i = to; i > 0; i--)
			chunks[i - 1].start = chunks[i].start - chunks[i - 1].count;
	} else {
		for (size_t i = MAX(from, 1); i < chain->chunk_count; i++)
			chunks[i].start = chunks[i - 1].start + chunks[i - 1].count;
	}
}

static struct chain *allocate(size_t places)
{
	struct chain *chain = mem_alloc(sizeof(*chain));

	*chain = (struct chain){ .object.ops = &chain_ops,
				 .chunks = mem_alloc(places * sizeof(struct chunk)),
				 .free_right = places };
	return chain;
}

static void destroy(struct object *object)
{
	struct chain *chain = CONTAINER_OF(object, struct chain, object);

	for (size_t i = 0; i < chain->chunk_count; i++)
		chunk_free(&chain->chunks[i]);
	mem_free(chain->chunks - chain->free_left);
	mem_free_sized(chain, sizeof(*chain));
}

static struct object *copy(const struct object *object)
{
	const struct chain *from = CONTAINER_OF(object, struct chain, object);
	struct chain *chain = allocate(from->chunk_count);

	open_places(chain, 0, from->chunk_count);
	for (size_t i = 0; i < from->chunk_count; i++) {
		chunk_append(&chain->chunks[i], &from->chunks[i], 0);
		chain->chunks[i].start = from->chunks[i].start;
		chain->chunk_bytes += chain->chunks[i].capacity;
	}
	chain->length = from->length;
	chain->outgrown = from->outgrown;
	return &chain->object;
}

static size_t memory(const struct object *object)
{
	const struct chain *chain = CONTAINER_OF(object, struct chain, object);

	return sizeof(*chain) + place_count(chain) * sizeof(struct chunk) + chain->chunk_bytes;
}

static uint64_t compact(struct object *object, uint64_t cursor, uint64_t *moves)
{
	struct chain *chain = CONTAINER_OF(object, struct chain, object);
	uint64_t end = MIN(cursor + COMPACTED_CHUNKS_MAX, chain->chunk_count);

	for (; cursor < end; cursor++) {
		struct chunk *chunk = &chain->chunks[cursor];
		char *data = cell_compact(chunk->data, chunk->capacity);

		*moves += data != chunk->data;
		chunk->data = data;
	}
	return end < chain->chunk_count ? end : 0;
}

static size_t blocks(const struct object *object)
{
	return CONTAINER_OF(object, struct chain, object)->chunk_count;
}

static const struct object_ops chain_ops = { destroy, copy, memory, compact, blocks };

struct chain *chain_create(struct pack pack, struct list_limit limit)
{
	struct chain *chain = allocate(1);
	char digits[INTEGER_TEXT_MAX];

	chain->growing_end = LIST_RIGHT;
	if (pack.count)
		chain_expect(chain, LIST_RIGHT, pack_skip(pack.first) - pack.first,
			     pack.end - pack.first, limit);
	for (const char *at = pack.first; at != pack.end;)
		chain_push(chain, LIST_RIGHT, pack_item_of(pack_next(&at, digits)), limit);
	return chain;
}

struct chunk *chain_locate(const struct chain *chain, size_t *index)
{
	int64_t position = chain->chunks[0].start + (int64_t)*index;
	struct chunk *low = chain->chunks, *high = chain_end(chain, LIST_RIGHT);
	struct chunk *chunk = chain_guess(chain, *index);

	/* Gallops away from the guess, which is seldom far off, and then bisects. */
	for (ptrdiff_t step = 1;; step *= 2) {
		if (position < chunk->start) {
			high = chunk - 1;
			chunk = high - MIN(step - 1, (high - low) / 2);
		} else if (position >= chunk->start + chunk->count) {
			low = chunk + 1;
			chunk = low + MIN(step - 1, (high - low) / 2);
		} else {
			*index = position - chunk->start;
			return chunk;
		}
	}
}

void chain_shrink(struct chain *chain, struct chunk *chunk)
{
	chain->chunk_bytes -= chunk->capacity;
	chunk_shrink(chunk);
	chain->chunk_bytes += chunk->capacity;
}

/* Gives the free bytes to this end, or half of them if the other end was the last to need any. */
static void lay_out_for(struct chain *chain, struct chunk *chunk, enum list_end end, size_t size,
			size_t capacity)
{
	size_t room = capacity - CHUNK_MARGIN_BYTES - chunk_used(chunk);
	size_t other = chain->chunk_count == 1 && chain->growing_end != end ? (room - size) / 2 : 0;

	chain->chunk_bytes += capacity - chunk->capacity;
	chain->growing_end = end;
	chunk_lay_out(chunk, capacity, end == LIST_LEFT ? room - other : other);
}

static void restride(struct chain *chain, struct chunk *chunk, size_t stride)
{
	chain->chunk_bytes -= chunk->capacity;
	chunk_restride(chunk, stride);
	chain->chunk_bytes += chunk->capacity;
}

/* Fails where the room gained would not repay the copying. */
static bool stretch(struct chain *chain, struct chunk *chunk, enum list_end end, size_t item_size,
		    struct list_limit limit)
{
	size_t stride = chunk_stride_with(chunk, item_size);
	size_t size = chunk_element_size(stride, item_size);
	size_t needed = chunk_used_under(chunk, stride) + size;

	if (!limit_allows(limit, needed, chunk->count + 1))
		return false;
	restride(chain, chunk, stride);
	if (chunk_room(chunk, end) >= size)
		return true;

	/* A queue needs room to slide in. A list that only grows wastes little of its whole. */
	size_t extra =
		chunk_room(chunk, !end) ? needed / 8 : (chain->chunk_bytes - chunk->capacity) / 32;
	size_t capacity = chunk_capacity_for(MIN(needed + extra, limit_bytes(limit)));

	if (capacity <= chunk->capacity && chunk->capacity - needed < needed / 16)
		return false;
	lay_out_for(chain, chunk, end, size, MAX(capacity, chunk->capacity));
	return true;
}

static struct chunk *add_chunk(struct chain *chain, enum list_end end, size_t item_size,
			       size_t expected, struct list_limit limit)
{
	open_places(chain, end == LIST_LEFT ? 0 : chain->chunk_count, 1);

	struct chunk *chunk = chain_end(chain, end);

	chunk->stride = chunk_stride_with(chunk, item_size);

	size_t size = chunk_element_size(chunk->stride, item_size);

	expected = MIN(expected, limit_bytes(limit));
	lay_out_for(chain, chunk, end, size, chunk_capacity_for(MAX(size, expected)));
	return chunk;
}

void chain_expect(struct chain *chain, enum list_end end, size_t item_size, size_t bytes,
		  struct list_limit limit)
{
	chain->growing_end = end;
	if (limit_allows(limit, item_size, 1))
		add_chunk(chain, end, item_size, bytes, limit);
}

struct chunk *chain_make_room(struct chain *chain, enum list_end end, size_t item_size,
			      struct list_limit limit)
{
	if (!chain->chunk_count)
		return add_chunk(chain, end, item_size, 0, limit);

	struct chunk *full = chain_end(chain, end);

	if (stretch(chain, full, end, item_size, limit))
		return full;
	chain_shrink(chain, full);
	chain->outgrown = true;

	int64_t start = full->start + (end == LIST_LEFT ? 0 : full->count);
	/* A queue, which has room at its other end, will surely fill the new chunk. */
	size_t expected = chain->chunk_bytes / (chunk_room(chain_end(chain, !end), !end) ? 8 : 64);

	expected = MIN(MAX(expected, EXPECTED_BYTES_MIN), chunk_used(full));

	struct chunk *chunk = add_chunk(chain, end, item_size, expected, limit);

	chunk->start = start;
	return chunk;
}

struct chain *chain_cut(struct chain *chain, enum list_end end, size_t count)
{
	const struct chunk *chunk = chain_end(chain, end);
	size_t taken = 0, elements = 0, bytes = 0;
	struct chain *cut = NULL;

	for (; elements + chunk->count <= count; chunk += end == LIST_LEFT ? 1 : -1) {
		elements += chunk->count;
		bytes += chunk->capacity;
		taken++;
	}

	size_t at = end == LIST_LEFT ? 0 : chain->chunk_count - taken;

	if (taken >= OBJECT_REAP_BLOCKS_MIN) {
		cut = allocate(taken);
		open_places(cut, 0, taken);
		memcpy(cut->chunks, chain->chunks + at, taken * sizeof(struct chunk));
		cut->chunk_bytes = bytes;
	} else {
		for (size_t i = 0; i < taken; i++)
			chunk_free(&chain->chunks[at + i]);
	}
	chain->length -= elements;
	chain->chunk_bytes -= bytes;
	close_places(chain, at, taken);
	return cut;
}

static bool can_join(const struct chunk *left, const struct chunk *right, struct list_limit limit)
{
	size_t stride = chunk_joint_stride(left, right);

	return limit_allows(limit, chunk_used_under(left, stride) + chunk_used_under(right, stride),
			    left->count + right->count);
}

/* After edits to chunks `from` to `to`: drops the empty, joins small neighbours, and renumbers. */
static void tidy(struct chain *chain, size_t from, size_t to, struct list_limit limit)
{
	from -= from > 0;
	to += to < chain->chunk_count;

	size_t kept = from;

	for (size_t i = from; i < to; i++) {
		struct chunk *chunk = &chain->chunks[i];
		struct chunk *last = kept > from ? &chain->chunks[kept - 1] : NULL;

		if (last && can_join(last, chunk, limit)) {
			chain->chunk_bytes -= last->capacity;
			chunk_append(last, chunk, 0);
			chain->chunk_bytes += last->capacity;
		} else if (chunk->count) {
			chain->chunks[kept++] = *chunk;
			continue;
		}
		chain->chunk_bytes -= chunk->capacity;
		chunk_free(chunk);
	}
	/* An end chunk's spare room is there for pushes. */
	for (size_t i = MAX(from, 1); i < kept && !(i + 1 == kept && to == chain->chunk_count); i++)
		chain_shrink(chain, &chain->chunks[i]);
	if (kept < to)
		close_places(chain, kept, to - kept);
	renumber(chain, from, kept);
}

/* Makes three chunks of one: the elements before the item, the item, and those after it. */
static void split(struct chain *chain, size_t at, size_t index, size_t removed,
		  struct pack_item item)
{
	open_places(chain, at + 1, 2);

	struct chunk *parts = &chain->chunks[at];
	size_t item_size = pack_item_size(item);

	parts[1].stride = chunk_stride_with(&parts[1], item_size);
	chunk_lay_out(&parts[1], chunk_capacity_for(chunk_element_size(parts[1].stride, item_size)),
		      0);
	chunk_push(&parts[1], LIST_RIGHT, item);
	chunk_append(&parts[2], &parts[0], index + removed);
	chunk_trim(&parts[0], LIST_RIGHT, parts[0].count - index);
	chain->chunk_bytes += (size_t)parts[1].capacity + parts[2].capacity;
	chain->outgrown = true;
}

void chain_splice(struct chain *chain, size_t index, size_t removed, struct pack_item item,
		  struct list_limit limit)
{
	struct chunk *chunk = chain_locate(chain, &index);
	size_t at = chunk - chain->chunks;
	const char *old = removed ? chunk_seek(chunk, index) : NULL;
	size_t old_size = old ? chunk_after(chunk->stride, old) - old : 0;
	size_t stride = chunk_stride_with(chunk, pack_item_size(item));
	size_t size = chunk_element_size(stride, pack_item_size(item));

	if (old && stride == chunk->stride && size == old_size) {
		chunk_write(stride, (char *)old, item);
		return;
	}
	chain->length += 1 - removed;
	if (!limit_allows(limit, chunk_used_under(chunk, stride) + size - old_size,
			  chunk->count + 1 - removed)) {
		split(chain, at, index, removed, item);
		tidy(chain, at, at + 3, limit);
		return;
	}
	chain->chunk_bytes -= chunk->capacity;
	chunk_restride(chunk, stride);
	chunk_splice(chunk, index, removed, item);
	chain->chunk_bytes += chunk->capacity;
	chain_note_growth(chain, chunk, limit);
	if (!removed)
		renumber(chain, at, at + 1);
	else if (chunk_used(chunk) < chunk->capacity / 2)
		chain_shrink(chain, chunk);
}

void chain_remove(struct chain *chain, size_t index, struct pack_item item, size_t count,
		  struct list_limit limit)
{
	size_t from = chain_locate(chain, &index) - chain->chunks, to = from;

	chain->length -= count;
	for (; count; index = 0)
		count -= chunk_remove(&chain->chunks[to++], index, item, count);
	tidy(chain, from, to, limit);
}
