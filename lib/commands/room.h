/* For commands whose need for memory is out of proportion to their request. See base/reserve.h. */
#pragma once

#include "base/reserve.h"
#include "dispatch/dispatch.h"

/* Before a step that may take this much. Replies if it fails. A primary or a file is obeyed. */
static inline bool room_check(struct call *call, size_t bytes)
{
	if (call->flags & CALL_REPLAY || reserve_has_room(bytes))
		return true;
	reply_error(call, ERROR_NO_MEMORY);
	return false;
}

/* What a member of a large result takes besides its name, while the result is built. */
#define ROOM_MEMBER_BYTES 96

/* Enough to build a result from `count` of a collection's `length` members. */
static inline size_t room_for_members(const struct entry *entry, size_t length, size_t count)
{
	return length ? count * (3 * entry_memory(entry) / length + ROOM_MEMBER_BYTES) : 0;
}

/* For a sum of those. However often it names a collection, a result has each member once. */
static inline bool room_check_result(struct call *call, size_t bytes)
{
	return LIKELY(bytes <= RESERVE_COVERED_BYTES) ||
	       room_check(call, MIN(bytes, 4 * mem_used()));
}

/* For a command of a transaction or script, which may itself have used up the memory. */
static inline bool room_remains(struct call *inner)
{
	if (LIKELY(!reserve_is_short()) || !(inner->command->flags & CMD_DENY_OOM) ||
	    inner->flags & CALL_REPLAY)
		return true;
	reply_error(inner, ERROR_NO_MEMORY);
	return false;
}

/* call_keep_alive_at() for a loop that only replies. False once nobody will read the rest. */
static inline bool reply_continues_at(struct call *call, size_t step)
{
	if (LIKELY(step % KEEP_ALIVE_STEPS != KEEP_ALIVE_STEPS - 1))
		return true;
	call_keep_alive(call);
	return !reply_overflowed(call);
}
