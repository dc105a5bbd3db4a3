#include "dispatch/room.h"

#include "dispatch/internal.h"

bool room_may_refuse(const struct call *call)
{
	return !(call->flags & CALL_REPLAY) || (call->session && call->session->replay->starved);
}

void room_refuse(struct call *call)
{
	if (call->flags & CALL_REPLAY && room_may_refuse(call))
		call->session->replay->starved(call->session, call->outer);
	reply_error(call, ERROR_NO_MEMORY);
}

/* A primary stops writing once it is short. Its replica may need a little more for the same. */
bool room_remains_while_short(struct call *inner)
{
	if (!(inner->command->flags & CMD_DENY_OOM) || !room_may_refuse(inner) ||
	    (inner->flags & CALL_REPLAY && !reserve_is_low()))
		return true;
	room_refuse(inner);
	return false;
}
