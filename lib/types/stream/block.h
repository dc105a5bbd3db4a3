/*
 * A run of a stream's entries, in one allocation:
 *
 *   header | the first entry's field names | entries -> ... free ... <- a mark for each entry
 *
 * An entry is its id, as two varints relative to the block's base, and then its values as pack
 * items. One with other field names has a count, and names and values in turn. A mark holds the
 * entry's offset and flags, so a block is searched by halves and read in either direction.
 */
#pragma once

#include "base/cell.h"
#include "types/pack/pack.h"
#include "types/stream/id.h"

#define XSTREAM_MARK_DELETED (UINT32_C(1) << 31)
#define XSTREAM_MARK_OWN_NAMES (UINT32_C(1) << 30)
/* The most text in one entry, and the most that a block grows to. */
#define XSTREAM_BYTES_MAX GIB

struct xstream_block {
	struct xstream_block *previous, *next;
	struct xstream_id base, last; /* the first and last that were ever added */
	uint32_t capacity;	      /* of `data` */
	uint32_t names_size, name_count;
	uint32_t entries_size;
	uint32_t head, count; /* the first mark that is not deleted, and all the marks */
	uint32_t live;
	/*
	 * Entries ever added, and the bytes that Redis would need for them. Blocks end where its
	 * nodes do, so that trimming by whole blocks removes the same entries.
	 */
	uint32_t added, nominal_size;
	char data[];
};

/* stream-node-max-bytes and stream-node-max-entries; 0 for no limit. */
struct xstream_limits {
	int64_t bytes, entries;
};

/* A view of one entry, valid until the stream changes. */
struct xstream_entry {
	struct xstream_id id;
	uint32_t pairs;
	const char *names; /* NULL if they alternate with the values */
	const char *values;
};

/* Call these in turn, `pairs` times. A number's text is written to `digits`. */
static ALWAYS_INLINE struct span xstream_next_name(struct xstream_entry *entry,
						   char digits[INTEGER_TEXT_MAX])
{
	return pack_next(entry->names ? &entry->names : &entry->values, digits);
}

static ALWAYS_INLINE struct span xstream_next_value(struct xstream_entry *entry,
						    char digits[INTEGER_TEXT_MAX])
{
	return pack_next(&entry->values, digits);
}

static inline uint32_t *xstream_block_mark(const struct xstream_block *block, uint32_t place)
{
	return (uint32_t *)(block->data + block->capacity) - 1 - place;
}

static inline bool xstream_block_is_deleted(const struct xstream_block *block, uint32_t place)
{
	return *xstream_block_mark(block, place) & XSTREAM_MARK_DELETED;
}

static inline const char *xstream_block_bytes(const struct xstream_block *block, uint32_t place)
{
	return block->data + block->names_size +
	       (*xstream_block_mark(block, place) & (XSTREAM_MARK_OWN_NAMES - 1));
}

static ALWAYS_INLINE struct xstream_entry xstream_block_entry(const struct xstream_block *block,
							      uint32_t place)
{
	uint64_t ms, seq, pairs = block->name_count;
	const char *at = varint_get(varint_get(xstream_block_bytes(block, place), &ms), &seq);
	bool own_names = *xstream_block_mark(block, place) & XSTREAM_MARK_OWN_NAMES;

	if (own_names)
		at = varint_get(at, &pairs);
	return (struct xstream_entry){ { block->base.ms + ms, ms ? seq : block->base.seq + seq },
				       pairs,
				       own_names ? NULL : block->data,
				       at };
}

static inline size_t xstream_block_used(const struct xstream_block *block)
{
	return block->names_size + block->entries_size + block->count * sizeof(uint32_t);
}

static inline size_t xstream_block_size(const struct xstream_block *block)
{
	return sizeof(*block) + block->capacity;
}

/* `fields` holds names and values in turn. Those that return a block may have moved it. */

/* An empty block, with these names and room for about `bytes`. */
struct xstream_block *xstream_block_create(struct xstream_id base, const struct span *fields,
					   size_t pairs, size_t bytes);
void xstream_block_free(void *block);
bool xstream_block_is_full(const struct xstream_block *block, const struct span *fields,
			   size_t pairs, struct xstream_limits limits);
struct xstream_block *xstream_block_append(struct xstream_block *block, struct xstream_id id,
					   const struct span *fields, size_t pairs);
/* Gives back the room that a full block does not need. */
struct xstream_block *xstream_block_shrink(struct xstream_block *block);
void xstream_block_delete(struct xstream_block *block, uint32_t place);
/* For when XSETID has moved a stream back, so that its next id is below some deleted ones. */
void xstream_block_drop_deleted_end(struct xstream_block *block);

/* The first place from `head` on whose id is at least `id`, deleted or not; or `count`. */
uint32_t xstream_block_seek(const struct xstream_block *block, struct xstream_id id);
/* Where that would be if the ids were evenly spread. It reads only the header. */
uint32_t xstream_block_guess(const struct xstream_block *block, struct xstream_id id);
