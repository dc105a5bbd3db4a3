/* The chain of blocks: adding, finding, deleting and trimming entries. */
#include "types/stream/xstream.h"

#define EXPECTED_BYTES_MAX (8 * KIB)
#define COMPACTED_BLOCKS_MAX 16
#define BLOCKS_PER_PROGRESS 16

/* Points the block's neighbours at it. */
static void link_block(struct xstream *stream, struct xstream_block *block)
{
	*(block->previous ? &block->previous->next : &stream->first) = block;
	*(block->next ? &block->next->previous : &stream->last) = block;
	stream->bytes += xstream_block_size(block);
}

static void add_block(struct xstream *stream, struct xstream_block *block)
{
	struct xstream_block *full = stream->last;

	if (full) {
		stream->bytes -= xstream_block_size(full);
		full = xstream_block_shrink(full);
		link_block(stream, full);
		idmap_insert(&stream->sealed, full->last, full);
	}
	block->previous = full;
	block->next = NULL;
	link_block(stream, block);
}

static void remove_block(struct xstream *stream, struct xstream_block *block)
{
	if (block->next || block->previous)
		idmap_remove(&stream->sealed, block->next ? block->last : block->previous->last);
	*(block->previous ? &block->previous->next : &stream->first) = block->next;
	*(block->next ? &block->next->previous : &stream->last) = block->previous;
	stream->length -= block->live;
	stream->bytes -= xstream_block_size(block);
	xstream_block_free(block);
}

static void find_first_id(struct xstream *stream)
{
	const struct xstream_block *first = stream->first;

	stream->first_id = first ? xstream_block_entry(first, first->head).id : XSTREAM_ID_MIN;
}

void xstream_entries_copy(struct xstream *to, const struct xstream *from)
{
	for (const struct xstream_block *block = from->first; block; block = block->next) {
		size_t size = xstream_block_size(block);

		add_block(to, memcpy(cell_alloc(size), block, size));
	}
	to->length = from->length;
	to->first_id = from->first_id;
}

void xstream_entries_free(struct xstream *stream)
{
	idmap_clear(&stream->sealed, xstream_block_free);
	if (stream->last)
		xstream_block_free(stream->last);
}

/* An id does not fit in the cursor, which says only whether to go on from the stream's own. */
uint64_t xstream_entries_compact(struct object *object, uint64_t cursor, uint64_t *moves)
{
	struct xstream *stream = (struct xstream *)object;
	struct xstream_block *block =
		cursor ? (struct xstream_block *)xstream_block_of(stream, stream->compact_from)
		       : stream->first;

	for (int i = 0; block && i < COMPACTED_BLOCKS_MAX; i++) {
		struct xstream_block *moved = cell_compact(block, xstream_block_size(block));

		if (moved != block) {
			stream->bytes -= xstream_block_size(moved);
			link_block(stream, moved);
			if (moved->next)
				idmap_replace(&stream->sealed, moved->last, moved);
			++*moves;
		}
		block = moved->next;
	}
	if (block)
		stream->compact_from = block->last;
	return block != NULL;
}

bool xstream_fits(const struct span *fields, size_t pairs)
{
	size_t bytes = 0;

	for (size_t i = 0; i < 2 * pairs; i++)
		bytes += MAX(fields[i].len, 1);
	return bytes <= XSTREAM_BYTES_MAX;
}

/* The room for a new block. A stream that is long, or is trimmed, will surely fill it. */
static size_t expected_bytes(const struct xstream *stream)
{
	size_t bytes = stream->last ? MIN(xstream_block_used(stream->last), EXPECTED_BYTES_MAX) : 0;

	return stream->entries_added > stream->length ? bytes : MIN(bytes, stream->bytes / 32);
}

void xstream_append(struct xstream *stream, struct xstream_id id, const struct span *fields,
		    size_t pairs, struct xstream_limits limits)
{
	if (UNLIKELY(stream->last && !xstream_id_less(stream->last->last, id)))
		xstream_block_drop_deleted_end(stream->last);

	const struct xstream_block *last = stream->last;

	if (!last || xstream_block_is_full(last, fields, pairs, limits))
		add_block(stream, xstream_block_create(id, fields, pairs, expected_bytes(stream)));

	size_t size = xstream_block_size(stream->last);
	struct xstream_block *block = xstream_block_append(stream->last, id, fields, pairs);

	if (block != stream->last) {
		stream->bytes -= size;
		link_block(stream, block);
	}
	if (!stream->length++)
		stream->first_id = id;
	stream->last_id = id;
	stream->entries_added++;
}

const struct xstream_block *xstream_block_of(const struct xstream *stream, struct xstream_id id)
{
	if (!stream->sealed.count || !xstream_id_less(stream->first_id, id))
		return stream->first;
	if (!xstream_id_less(id, stream->last->base))
		return stream->last;

	const struct xstream_block *block = idmap_from(&stream->sealed, id);

	return block ? block : stream->last;
}

struct xstream_iterator xstream_iterate(const struct xstream *stream, struct xstream_id low,
					struct xstream_id high, bool reverse)
{
	struct xstream_id from = reverse ? high : low;
	const struct xstream_block *block = xstream_block_of(stream, from);
	uint32_t place = 0;

	if (block && !xstream_id_less(stream->first_id, from))
		place = block->head;
	else if (block)
		place = xstream_block_seek(block, from);
	if (block && reverse &&
	    (place == block->count || xstream_id_less(high, xstream_block_entry(block, place).id)))
		place--;
	return (struct xstream_iterator){ block, place, reverse, reverse ? low : high };
}

struct xstream_iterator xstream_iterate_after(const struct xstream *stream, struct xstream_id id)
{
	if (!xstream_id_less(id, stream->last_id))
		return (struct xstream_iterator){ 0 };
	xstream_id_increment(&id);
	return xstream_iterate(stream, id, XSTREAM_ID_MAX, false);
}

size_t xstream_count(struct xstream_iterator iterator, size_t most)
{
	struct xstream_entry entry;
	size_t count = 0;

	while (count < most) {
		const struct xstream_block *block = iterator.block;

		/* The rest of a block with no holes needs no reading. */
		if (block && !iterator.reverse && iterator.place < block->count &&
		    block->live == block->count - block->head &&
		    !xstream_id_less(iterator.stop, block->last)) {
			count += block->count - iterator.place;
			iterator.place = block->count;
		} else if (xstream_next(&iterator, &entry)) {
			count++;
		} else {
			break;
		}
	}
	return MIN(count, most);
}

bool xstream_find(const struct xstream *stream, struct xstream_id id, struct xstream_entry *entry)
{
	struct xstream_iterator iterator = xstream_iterate(stream, id, id, false);

	return xstream_next(&iterator, entry);
}

bool xstream_delete(struct xstream *stream, struct xstream_id id)
{
	struct xstream_iterator iterator = xstream_iterate(stream, id, id, false);
	struct xstream_entry entry;

	if (!xstream_next(&iterator, &entry))
		return false;

	struct xstream_block *block = (struct xstream_block *)iterator.block;

	xstream_block_delete(block, iterator.place - 1);
	stream->length--;
	if (!block->live)
		remove_block(stream, block);
	if (xstream_id_equal(id, stream->first_id))
		find_first_id(stream);
	if (xstream_id_less(stream->max_deleted_id, id))
		stream->max_deleted_id = id;
	return true;
}

static bool is_long_enough(const struct xstream *stream, const struct xstream_trim *trim)
{
	return trim->by_id || stream->length > trim->max_length;
}

static void trim_within(struct xstream *stream, struct xstream_block *block,
			struct xstream_trim *trim)
{
	for (uint32_t at = block->head; at < block->count && is_long_enough(stream, trim); at++) {
		struct xstream_id id = xstream_block_entry(block, at).id;

		if (trim->by_id && !xstream_id_less(id, trim->min_id))
			break;
		if (xstream_block_is_deleted(block, at) ||
		    !xstream_release(stream, id, trim->references))
			continue;
		xstream_block_delete(block, at);
		stream->length--;
		trim->last_removed = id;
	}
	if (!block->live)
		remove_block(stream, block);
}

size_t xstream_trim(struct xstream *stream, struct xstream_trim *trim)
{
	bool keeps = trim->references == XSTREAM_KEEP_REFERENCES;
	size_t before = stream->length, blocks = 0;

	for (struct xstream_block *block = stream->first, *next;
	     block && is_long_enough(stream, trim); block = next) {
		bool whole = trim->by_id ? xstream_id_less(block->last, trim->min_id)
					 : stream->length - block->live >= trim->max_length;

		if (trim->limit && before - stream->length + block->live > trim->limit)
			break;
		next = block->next;
		if (whole && keeps)
			remove_block(stream, block);
		else if (!trim->approximate || !keeps)
			trim_within(stream, block, trim);
		if (!whole)
			break;
		if (trim->progress && ++blocks % BLOCKS_PER_PROGRESS == 0)
			trim->progress(trim->context);
	}
	if (stream->length != before)
		find_first_id(stream);
	return before - stream->length;
}
