/* A session's transaction, as the files of this family share it. */
#pragma once

#include "commands/blocking/registry.h"

/* One allocation, with its arguments and keys. */
struct queued {
	STAILQ_ENTRY(queued) link;
	const struct command *command;
	struct hashed_key *keys;
	size_t size;
	uint32_t argc, key_count;
	uint32_t flags; /* call_command_flags(), as it was queued */
	struct span argv[];
};

struct watch {
	struct interest interest;
	struct watch *next;
	bool stale;	   /* its key has changed; under that key's slot */
	bool existed;	   /* and had not expired, when it was watched */
	int64_t expiry_ms; /* of a key that existed */
};

/* From the first WATCH or MULTI until its end. With watches it may outlive its session. */
struct transaction {
	STAILQ_HEAD(, queued) commands;
	uint32_t command_flags;
	bool refused;	 /* a command could not be queued */
	bool may_spread; /* a command may find that it needs more than its declared keys */
	struct watch *watches;
	struct chore chore;
};

/* A node's state. */
struct transactions {
	const struct command *quit, *reset;
	struct registry registry;
};

/* An lcore's state. */
struct transactions_worker {
	struct counter watching_clients;
};

static inline struct transaction *transaction_of(const struct session *session)
{
	return session->state[FEATURE_TRANSACTION];
}

/* For `admit` hooks: the session's transaction if the request is its EXEC, or else NULL. */
const struct transaction *transaction_about_to_run(const struct call *call);

/* queue.c */

/* The session's, which is new if it had none. */
struct transaction *transaction_open(struct session *session);
void transaction_queue(struct call *call);
/* Ends the session's transaction, if any. With a call, its slots may be used to do so at once. */
void transaction_end(struct session *session, struct call *call);

/* watch.c */

void watch_keys(struct call *call);
/* Takes the watched keys' slots, as call_take() does. */
bool watches_take(struct call *call, const struct transaction *transaction);
/* Under those slots: whether every key is as it was. */
bool watches_hold(const struct call *call, const struct transaction *transaction);
/* Removes the watches whose slots are free or held. Returns whether none is left. */
bool watches_remove(struct call *call, struct transaction *transaction);
void watches_on_change(struct call *call, const struct key *key, enum event_class cause);
void watches_on_replacing(struct call *call, unsigned db, int other);
