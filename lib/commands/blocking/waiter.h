/* A blocked client, as the files of this family share it. */
#pragma once

#include "commands/blocking/blocking.h"
#include "commands/blocking/registry.h"

enum waiter_state {
	WAITER_WAITING,
	WAITER_CLAIMED, /* one lcore is deciding whether the wait ends, and waits for nothing */
	WAITER_ENDED,	/* the lcore that ended it has mailed it home, or is about to */
};

#define WAITER_NO_SLOT SLOT_COUNT

/* Its client's lcore creates it and frees it. Others reach it through a slot that they hold. */
struct waiter {
	_Atomic uint8_t state;

	/* These never change. */
	uint8_t type, protocol;
	bool needs_key, silent;
	bool spreads; /* its keys, with the destination, are in several slots */
	uint32_t db, argc, first_key, key_count, interest_count;
	uint32_t session_flags;	   /* as it blocked */
	uint32_t destination_slot; /* or WAITER_NO_SLOT */
	uint64_t deadline_ns;	   /* monotonic, or 0 */
	const struct command *command;
	const struct span *argv;
	struct worker *home;
	struct tracker *tracker; /* a reference, if the client caches what it reads */

	/* Whoever has claimed it. */
	struct outbox reply;
	bool wrote;		/* the run that gave the reply changed something */
	uint64_t gate_position; /* that the reply waits for */
	struct mail mail;

	/* Its own lcore. */
	struct session *session; /* NULL once the client has gone */
	size_t timer;		 /* its place among the timers, from 1; or 0 */
	struct chore chore;

	struct interest interests[];
};

/* A node's state. */
struct blocking {
	struct registry registry; /* a subject's tally counts its waiters with `needs_key` */
	/* Ends a wait of another kind, WAIT's, as waiter_interrupt() does. Set by its feature. */
	bool (*interrupt_other)(struct session *session, const char *error);
};

/* An lcore's state. Only the sum of a counter over all lcores has meaning. */
struct blocking_worker {
	struct buffer ready;  /* subjects, pinned, that the running command has changed */
	struct buffer timers; /* waiters, as a heap by deadline */
	struct counter blocked, timed, needed_keys;
};

static inline struct registry *blocking_registry(const struct call *call)
{
	return &((struct blocking *)call_state(call, FEATURE_BLOCKING))->registry;
}

static inline struct blocking_worker *blocking_worker(const struct worker *worker)
{
	return worker->state[FEATURE_BLOCKING];
}

/* False if the wait has ended. Otherwise follow with one of the next two, without waiting. */
bool waiter_claim(struct waiter *waiter);
void waiter_release(struct waiter *waiter);
/* Sends `reply` to the client. `worker` is the caller's. The waiter may be freed at once. */
void waiter_end(struct worker *worker, struct waiter *waiter);

/* Ends a wait that is still going on with a null, or with this error. Returns whether it did. */
bool waiter_interrupt(struct worker *worker, struct waiter *waiter, const char *error);

/* The same for whatever a session waits for, with the others frozen. */
bool blocking_interrupt(struct worker *worker, struct session *session, const char *error);

/* The `reset` hook. */
void waiter_abandon(struct session *session, bool closing);

/* Removes its interests in the slots that are free or held. Returns whether none is left. */
bool waiter_unregister(struct call *call, struct waiter *waiter);

/* timers.c */
void timers_add(struct waiter *waiter);
void timers_remove(struct waiter *waiter);
uint64_t timers_run(struct worker *worker);

/* wake.c: the feature's hooks. */
void wake_on_change(struct call *call, const struct key *key, enum event_class cause);
void wake_on_replacing(struct call *call, unsigned db, int other);
void wake_ready(struct call *call);
