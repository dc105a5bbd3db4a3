/*
 * A stream: entries in the order of their ids, consumer groups, and what it remembers of idempotent
 * producers. It is always an object, and may be empty. Nothing that takes a const stream writes.
 *
 * To build one: xstream_create(), xstream_append() each entry, set the counters, add groups,
 * consumers, pending entries and receipts, then xstream_schedule().
 */
#pragma once

#include "types/stream/block.h"
#include "types/stream/group.h"
#include "types/stream/idempotency.h"

struct xstream {
	struct object object;
	struct xstream_block *first, *last; /* none is without a live entry */
	size_t length;
	struct xstream_id first_id; /* of the first entry, or zero */
	struct idmap sealed;	    /* every block but the last, by its last id */
	size_t bytes;
	struct xstream_id compact_from; /* where defragmentation goes on */

	/* Counters, which are the caller's to set. `last_id` is at least the last entry's. */
	struct xstream_id last_id, max_deleted_id;
	uint64_t entries_added;

	struct table groups;
	struct xstream_window window;
	struct xstream_producers *producers; /* NULL until the first receipt */
	int64_t claim_due_ms; /* when a blocked reader may find an entry idle enough, or 0 */
};

static inline struct xstream *xstream_of(const struct entry *entry)
{
	return entry ? (struct xstream *)entry_object(entry) : NULL;
}

/* Replaces any value and expiry time of the key, which may be a scratch one, with a new stream. */
struct xstream *xstream_create(struct key *key, struct xstream_window window);
void xstream_set_window(struct xstream *stream, struct xstream_window window);
/* Sets the key's members' due time, after a change to receipts or to `claim_due_ms`. */
void xstream_schedule(struct key *key);

/* For type_ops. The walk leaves out times and receipts, which differ between equal copies. */
const char *xstream_encoding(const struct entry *entry);
void xstream_walk(const struct entry *entry,
		  void (*visit)(void *context, const struct span *fields, size_t count),
		  void *context);

/* Entries */

/* Whether one entry can hold these names and values. */
bool xstream_fits(const struct span *fields, size_t pairs);
/* They fit, and `id` is above `last_id`. Advances `last_id` and `entries_added`. */
void xstream_append(struct xstream *stream, struct xstream_id id, const struct span *fields,
		    size_t pairs, struct xstream_limits limits);
/* These return whether the entry was there. Deleting advances `max_deleted_id`. */
bool xstream_find(const struct xstream *stream, struct xstream_id id, struct xstream_entry *entry);
bool xstream_delete(struct xstream *stream, struct xstream_id id);

struct xstream_trim {
	bool by_id, approximate;
	enum xstream_references references;
	uint64_t max_length;
	struct xstream_id min_id;
	uint64_t limit; /* of entries to remove, in whole blocks; 0 for none */
	/* Optional: called every few blocks. */
	void (*progress)(void *context);
	void *context;
	struct xstream_id last_removed; /* a result, with XSTREAM_ONLY_ACKNOWLEDGED */
};

/* Returns how many entries it removed. */
size_t xstream_trim(struct xstream *stream, struct xstream_trim *trim);

/* The block that would hold `id`; NULL in an empty stream. */
const struct xstream_block *xstream_block_of(const struct xstream *stream, struct xstream_id id);

/* Valid until an entry is added or removed. It may be copied. */
struct xstream_iterator {
	const struct xstream_block *block;
	uint32_t place;
	bool reverse;
	struct xstream_id stop;
};

/* Over the entries from `low` to `high`, both included. */
struct xstream_iterator xstream_iterate(const struct xstream *stream, struct xstream_id low,
					struct xstream_id high, bool reverse);
struct xstream_iterator xstream_iterate_after(const struct xstream *stream, struct xstream_id id);
/* How many are left, up to `most`. */
size_t xstream_count(struct xstream_iterator iterator, size_t most);

static ALWAYS_INLINE bool xstream_next(struct xstream_iterator *iterator,
				       struct xstream_entry *entry)
{
	for (const struct xstream_block *block; (block = iterator->block);) {
		uint32_t place = iterator->place;

		if (UNLIKELY(place >= block->count)) {
			block = iterator->block = iterator->reverse ? block->previous : block->next;
			if (block)
				iterator->place =
					iterator->reverse ? block->count - 1 : block->head;
			continue;
		}
		iterator->place += iterator->reverse ? -1 : 1;
		if (xstream_block_is_deleted(block, place))
			continue;
		*entry = xstream_block_entry(block, place);
		return iterator->reverse ? !xstream_id_less(entry->id, iterator->stop)
					 : !xstream_id_less(iterator->stop, entry->id);
	}
	return false;
}

/* For this library: a stream's blocks, copied, freed or moved. */
void xstream_entries_copy(struct xstream *to, const struct xstream *from);
void xstream_entries_free(struct xstream *stream);
uint64_t xstream_entries_compact(struct object *object, uint64_t cursor, uint64_t *moves);
