#include "types/stream/block.h"

#define NOMINAL_FRAME_BYTES 9 /* of a node: its header, its end, and the end of its names */
#define NOMINAL_FLAGS_BYTES 2

/* What a number or a string takes in a listpack. */
static size_t nominal_integer(int64_t value)
{
	unsigned bits = 64 - __builtin_clrsbll(value);

	if ((uint64_t)value < 128)
		return 2;
	if (bits <= 13)
		return 3;
	return bits <= 32 ? 2 + (bits + 7) / 8 : 10;
}

static size_t nominal_item(struct pack_item item)
{
	if (pack_item_is_integer(item))
		return nominal_integer(item.integer);
	if (item.len < 64)
		return item.len + 2;

	size_t size = item.len + (item.len < 4096 ? 2 : 5);

	return size + varint_size(size);
}

static ALWAYS_INLINE char *write_text(struct xstream_block *block, char *to, struct span text)
{
	struct pack_item item = pack_item_of(text);

	block->nominal_size += nominal_item(item);
	return pack_write(to, item);
}

/* The most that every `stride`th field takes. No number is longer packed than written. */
static size_t room_for(const struct span *fields, size_t pairs, size_t stride)
{
	size_t bytes = 0;

	for (size_t i = 0; i < 2 * pairs; i += stride)
		bytes += 1 + fields[i].len +
			 (fields[i].len > PACK_SHORT_MAX ? varint_size(fields[i].len) : 0);
	return bytes;
}

static uint32_t capacity_for(size_t bytes)
{
	size_t size = cell_rounded(sizeof(struct xstream_block) +
				   roundup(bytes, _Alignof(struct xstream_block)));

	return size - sizeof(struct xstream_block);
}

struct xstream_block *xstream_block_create(struct xstream_id base, const struct span *fields,
					   size_t pairs, size_t bytes)
{
	size_t least = room_for(fields, pairs, 1) + 2 + sizeof(uint32_t);
	uint32_t capacity = capacity_for(MAX(bytes, least));
	struct xstream_block *block = cell_alloc(sizeof(*block) + capacity);
	char *at = block->data;

	*block = (struct xstream_block){
		.base = base,
		.capacity = capacity,
		.name_count = pairs,
		.nominal_size = NOMINAL_FRAME_BYTES + nominal_integer((int64_t)pairs),
	};
	for (size_t i = 0; i < pairs; i++)
		at = write_text(block, at, fields[2 * i]);
	block->names_size = at - block->data;
	return block;
}

bool xstream_block_is_full(const struct xstream_block *block, const struct span *fields,
			   size_t pairs, struct xstream_limits limits)
{
	size_t most =
		limits.bytes ? MIN((size_t)limits.bytes, XSTREAM_BYTES_MAX) : XSTREAM_BYTES_MAX;
	size_t size = block->nominal_size + nominal_integer(block->live) +
		      nominal_integer(block->added - block->live);

	for (size_t i = 0; i < 2 * pairs; i++)
		size += fields[i].len;
	return size >= most || (limits.entries && block->added >= limits.entries) ||
	       block->entries_size >= XSTREAM_BYTES_MAX;
}

void xstream_block_free(void *block)
{
	cell_free(block, xstream_block_size(block));
}

static size_t deleted_front_size(const struct xstream_block *block)
{
	return block->count ? *xstream_block_mark(block, block->head) & (XSTREAM_MARK_OWN_NAMES - 1)
			    : 0;
}

static size_t needed_size(const struct xstream_block *block)
{
	return xstream_block_used(block) - deleted_front_size(block) -
	       block->head * sizeof(uint32_t);
}

/* Moves the block, leaving behind the deleted entries at its front. */
static struct xstream_block *reshape(struct xstream_block *old, uint32_t capacity)
{
	struct xstream_block *block = cell_alloc(sizeof(*block) + capacity);
	size_t dropped = deleted_front_size(old);

	memcpy(block, old, sizeof(*old) + old->names_size);
	block->capacity = capacity;
	block->entries_size -= dropped;
	block->count -= old->head;
	block->head = 0;
	memcpy(block->data + old->names_size, old->data + old->names_size + dropped,
	       block->entries_size);
	for (uint32_t i = 0; i < block->count; i++)
		*xstream_block_mark(block, i) = *xstream_block_mark(old, old->head + i) - dropped;
	xstream_block_free(old);
	return block;
}

struct xstream_block *xstream_block_shrink(struct xstream_block *block)
{
	uint32_t capacity = capacity_for(needed_size(block));

	return capacity < block->capacity ? reshape(block, capacity) : block;
}

static bool has_names(const struct xstream_block *block, const struct span *fields, size_t pairs)
{
	const char *name = block->data;
	char digits[INTEGER_TEXT_MAX];

	if (pairs != block->name_count)
		return false;
	for (size_t i = 0; i < pairs; i++)
		if (!span_equal(pack_next(&name, digits), fields[2 * i]))
			return false;
	return true;
}

struct xstream_block *xstream_block_append(struct xstream_block *block, struct xstream_id id,
					   const struct span *fields, size_t pairs)
{
	bool shared = has_names(block, fields, pairs);
	uint64_t ms = id.ms - block->base.ms, seq = ms ? id.seq : id.seq - block->base.seq;
	size_t room = sizeof(uint32_t) + varint_size(ms) + varint_size(seq) +
		      (shared ? room_for(fields + 1, pairs, 2)
			      : varint_size(pairs) + room_for(fields, pairs, 1));

	if (UNLIKELY(xstream_block_used(block) + room > block->capacity))
		block = reshape(block, capacity_for(needed_size(block) * 3 / 2 + room));

	char *entries = block->data + block->names_size;
	char *at = varint_put(varint_put(entries + block->entries_size, ms), seq);

	*xstream_block_mark(block, block->count++) =
		block->entries_size | (shared ? 0 : XSTREAM_MARK_OWN_NAMES);
	if (!shared)
		at = varint_put(at, pairs);
	for (size_t i = shared; i < 2 * pairs; i += 1 + shared)
		at = write_text(block, at, fields[i]);
	block->entries_size = at - entries;
	block->nominal_size += NOMINAL_FLAGS_BYTES + nominal_integer((int64_t)ms) +
			       nominal_integer((int64_t)(id.seq - block->base.seq)) +
			       (shared ? nominal_integer((int64_t)pairs + 3)
				       : nominal_integer((int64_t)pairs) +
						 nominal_integer(2 * (int64_t)pairs + 4));
	block->last = id;
	block->live++;
	block->added++;
	return block;
}

void xstream_block_delete(struct xstream_block *block, uint32_t place)
{
	*xstream_block_mark(block, place) |= XSTREAM_MARK_DELETED;
	block->live--;
	while (block->head < block->count && xstream_block_is_deleted(block, block->head))
		block->head++;
}

void xstream_block_drop_deleted_end(struct xstream_block *block)
{
	while (xstream_block_is_deleted(block, block->count - 1))
		block->count--;
	block->last = xstream_block_entry(block, block->count - 1).id;
}

uint32_t xstream_block_guess(const struct xstream_block *block, struct xstream_id id)
{
	bool by_time = block->base.ms != block->last.ms;
	uint64_t whole =
		by_time ? block->last.ms - block->base.ms : block->last.seq - block->base.seq;
	uint64_t rest = by_time ? block->last.ms - id.ms : block->last.seq - id.seq;

	if (!xstream_id_less(id, block->last))
		return block->count - 1;
	if (!xstream_id_less(block->base, id))
		return block->head;

	uint32_t from_end = (uint32_t)((double)rest * (block->added - 1) / (double)whole);

	return block->count - 1 - MIN(from_end, block->count - 1 - block->head);
}

static bool is_before(const struct xstream_block *block, uint32_t place, struct xstream_id id)
{
	return xstream_id_less(xstream_block_entry(block, place).id, id);
}

uint32_t xstream_block_seek(const struct xstream_block *block, struct xstream_id id)
{
	uint32_t low = block->head, high = block->count, guess = xstream_block_guess(block, id);

	if (is_before(block, guess, id))
		low = guess + 1;
	else if (guess == low || is_before(block, guess - 1, id))
		return guess;
	else
		high = guess - 1;
	while (low < high) {
		uint32_t middle = (low + high) / 2;

		if (is_before(block, middle, id))
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}
