/* Keyspace notifications. Commands report events with call_changed() and call_notify(). */
#pragma once

#include "dispatch/dispatch.h"

void notify_keep_subkey(struct call *call, struct span subkey);

/* Names a field that the next EVENT_HASH event is about, for the subkey channels. It is copied. */
static inline void notify_subkey(struct call *call, struct span subkey)
{
	if (UNLIKELY(node_listeners(call->node, HOOKS_EVENT)))
		notify_keep_subkey(call, subkey);
}
