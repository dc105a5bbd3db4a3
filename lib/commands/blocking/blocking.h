/*
 * For commands that wait for a key. A handler tries its keys as usual and, with nothing to answer,
 * calls blocking_wait() instead of replying. When one of the keys changes, the same handler runs
 * again, on the writer's lcore, with CALL_WOKEN and no session. That run either replies, which
 * ends the wait, or calls blocking_wait() again, which keeps the client's place and deadline.
 * Other lcores may be spinning until it returns, so it must not wait.
 */
#pragma once

#include "dispatch/dispatch.h"

#define BLOCKING_FOREVER 0

/* Read a timeout in seconds, with decimals, or in whole milliseconds. Errors are as in argument.h.
 */
bool blocking_timeout_seconds(struct call *call, uint32_t argument, int64_t *timeout_ms);
bool blocking_timeout_ms(struct call *call, uint32_t argument, int64_t *timeout_ms);

/* The monotonic time at which such a timeout ends. */
uint64_t blocking_deadline_ns(int64_t timeout_ms);

struct blocking_request {
	uint32_t first_key, key_count; /* adjacent arguments */
	enum type type;		       /* a change that leaves another type wakes nobody */
	int64_t timeout_ms;
	/* Other arguments for the woken runs, with the keys in the same places. They are copied. */
	const struct span *argv;
	uint32_t argc;
	/* The argument of a further key that a woken run writes, as BLMOVE does; or 0. */
	uint32_t destination;
	/* Also wake it when a key is deleted or takes another type. */
	bool needs_key;
	/* Where it cannot block, reply with a null string, not a null array. */
	bool null_is_string;
};

/* Blocks the client. In a transaction or script, replies with a null instead. */
void blocking_wait(struct call *call, const struct blocking_request *request);

bool blocking_holds_key(const struct call *call, uint32_t argument);

/*
 * A woken run holds only the slots of the writer, and of its `destination`. A handler with several
 * keys must pass over those for which this is false: they have nothing for it.
 */
static inline bool blocking_may_open(const struct call *call, uint32_t argument)
{
	return LIKELY(!(call->flags & CALL_WOKEN)) || blocking_holds_key(call, argument);
}

/* Runs the key's waiters again after something that is no change to it, such as XGROUP DESTROY. */
void blocking_signal(struct call *call, const struct key *key);
