/*
 * Bytes on their way out, as a chain of heap chunks. The writer appends at the back. The driver
 * reads from the front, and consumes bytes once it will never send them again. Positions count
 * every byte ever appended. A zeroed struct is an empty outbox. One thread at a time.
 *
 * A long outbox that finds no memory is spoiled: what follows is counted, but not kept. Its owner
 * must rewind it to before that, or give it up. No driver is given those bytes.
 */
#pragma once

#include <sys/uio.h>

#include "base/base.h"

/* A blob shorter than this is cheaper to copy than to refer to. */
#define OUTBOX_REFERENCE_MIN_BYTES (4 * KIB)
#define OUTBOX_INSERT_MAX_BYTES 24

struct outbox_chunk {
	struct outbox_chunk *next;
	uint64_t position; /* of data[0] */
	char *data;
	size_t len;	     /* the last chunk's is out of date: it ends at the cursor */
	size_t capacity;     /* of `own` */
	struct blob *blob;   /* holds `data` when it is not `own` */
	uint64_t spoiled_at; /* 0, or where that happened, at or before this chunk */
	char own[];
};

struct outbox {
	char *cursor, *limit; /* the free part of the last chunk */
	struct outbox_chunk *first, *last;
	uint64_t consumed;
	struct outbox_chunk *recent; /* where the last read ended, to spare the next one a walk */
};

/* The position of the next byte to be appended. */
static inline uint64_t outbox_end(const struct outbox *out)
{
	return out->last ? out->last->position + (size_t)(out->cursor - out->last->data)
			 : out->consumed;
}

static inline size_t outbox_len(const struct outbox *out)
{
	return outbox_end(out) - out->consumed;
}

static inline bool outbox_is_spoiled(const struct outbox *out)
{
	return out->last && UNLIKELY(out->last->spoiled_at);
}

void outbox_free(struct outbox *out);
/* Frees the chunk that an empty outbox keeps for reuse. */
void outbox_trim(struct outbox *out);

/* Writing */

void outbox_grow(struct outbox *out, size_t count);
void outbox_append_across(struct outbox *out, struct span bytes);

/* Room for `count` contiguous bytes. The caller writes there, then sets `cursor` to their end. */
static inline char *outbox_reserve(struct outbox *out, size_t count)
{
	if (UNLIKELY((size_t)(out->limit - out->cursor) < count))
		outbox_grow(out, count);
	return out->cursor;
}

static inline void outbox_append(struct outbox *out, struct span bytes)
{
	if (LIKELY((size_t)(out->limit - out->cursor) >= bytes.len))
		out->cursor = span_copy(out->cursor, bytes);
	else
		outbox_append_across(out, bytes);
}

/* Appends `part`, which lies within `blob`. A long part is not copied: the outbox retains it. */
void outbox_append_blob(struct outbox *out, struct blob *blob, struct span part);

/* Moves all the unconsumed bytes of `from` to the back of `out`. */
void outbox_move(struct outbox *out, struct outbox *from);

/* Takes back everything from `position` on. The driver must not have been given those bytes. */
void outbox_rewind(struct outbox *out, uint64_t position);

/*
 * A place for a header that is known only later. Gaps are filled in the reverse of the order in
 * which they were left, with 1 to OUTBOX_INSERT_MAX_BYTES, and before the driver is given them.
 * Until then a gap counts as one byte. Rewinding to before a gap cancels it; to after, is not
 * allowed.
 */
struct outbox_gap {
	struct outbox_chunk *chunk;
	size_t offset;
};

struct outbox_gap outbox_leave_gap(struct outbox *out);
void outbox_fill_gap(struct outbox *out, struct outbox_gap gap, struct span bytes);

/* Reading. The range lies between `consumed` and outbox_end(). */

/* A range that reaches into the spoiled part is copied as question marks. */
void outbox_copy(struct outbox *out, uint64_t position, size_t len, void *to);
/* Points up to `most` vectors at the range, and returns how many it used. */
size_t outbox_gather(struct outbox *out, uint64_t position, size_t len, struct iovec *vectors,
		     size_t most);
/* Drops everything before `position`. */
void outbox_consume(struct outbox *out, uint64_t position);
