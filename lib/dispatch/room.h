/* For commands that may need more memory than the reserve covers. See base/reserve.h. */
#pragma once

#include "base/reserve.h"
#include "dispatch/access.h"

/* A file is obeyed, since a node that cannot hold it must not start. */
bool room_may_refuse(const struct call *call);
/* Replies with the error, and tells the source of a replay. */
void room_refuse(struct call *call);

/* Before a step that may take this much. Replies if it fails, as do the rest. */
static inline bool room_check(struct call *call, size_t bytes)
{
	if (LIKELY(reserve_has_room(bytes)) || !room_may_refuse(call))
		return true;
	room_refuse(call);
	return false;
}

/* Of arguments, which may go into the keyspace, the log and what the log feeds. */
static inline size_t room_copies(const struct call *call)
{
	return call_wants_effects(call) ? 4 : 2;
}

static inline bool room_check_arguments(struct call *call, size_t bytes)
{
	return LIKELY(bytes <= RESERVE_COVERED_BYTES) ||
	       room_check(call, room_copies(call) * bytes);
}

/* For a command that may do fewer things than it was asked to: how many, and at least one. */
static inline size_t room_count(const struct call *call, size_t count, size_t bytes_each)
{
	while (count > 1 && UNLIKELY(!reserve_has_room(count * bytes_each)) &&
	       !(call->flags & CALL_REPLAY))
		count /= 2;
	return count;
}

bool room_remains_while_short(struct call *inner);

/* For a command of a transaction or script, which may itself have used up the memory. */
static inline bool room_remains(struct call *inner)
{
	return LIKELY(!reserve_is_short()) || room_remains_while_short(inner);
}
