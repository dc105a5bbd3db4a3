/* How much memory a result takes that is built from collections. */
#pragma once

#include "dispatch/dispatch.h"

/* What a member of a large result takes besides its name, while the result is built. */
#define ROOM_MEMBER_BYTES 96

/* Enough to build a result from `count` of a collection's `length` members. */
static inline size_t room_for_members(const struct entry *entry, size_t length, size_t count)
{
	if (length == 0)
		return 0;

	size_t bytes = 3 * entry_memory(entry);

	return (count == length ? bytes : bytes / length * count) + count * ROOM_MEMBER_BYTES;
}

enum combination {
	UNION,
	INTERSECTION,
	DIFFERENCE,
};

/* For an operation on sets or sorted sets. The rest starts zeroed. */
struct room_tally {
	enum combination combination;
	size_t input_count;

	size_t counted, first_length, bytes;
};

/* A difference merges its other inputs, but only where each is short beside the first. */
static inline void room_tally_input(struct room_tally *tally, const struct entry *entry,
				    size_t length)
{
	size_t bytes = room_for_members(entry, length, length);

	if (tally->counted++ == 0) {
		tally->first_length = length;
		tally->bytes = bytes;
	} else if (tally->combination == INTERSECTION) {
		tally->bytes = MIN(tally->bytes, bytes);
	} else if (tally->combination == UNION ||
		   4 * length < tally->first_length * tally->input_count) {
		tally->bytes += bytes;
	}
}

/* However often it names a collection, a result has each member once. */
static inline bool room_check_result(struct call *call, size_t bytes)
{
	return LIKELY(bytes <= RESERVE_COVERED_BYTES) ||
	       room_check(call, MIN(bytes, 4 * mem_used()));
}

/* call_keep_alive_at() for a loop that only replies. False once nobody will read the rest. */
static inline bool reply_continues_at(struct call *call, size_t step)
{
	if (LIKELY(step % KEEP_ALIVE_STEPS != KEEP_ALIVE_STEPS - 1))
		return true;
	call_keep_alive(call);
	return !reply_overflowed(call);
}
