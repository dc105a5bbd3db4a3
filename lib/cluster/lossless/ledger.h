/*
 * What a shard's next primary must know besides the keys: its slots, its open migrations, and the
 * keys that MIGRATE has sent. The primary logs each change, and its replicas repeat it.
 *
 * A key that was sent and is found to be still here is *in doubt*: the target may have a copy,
 * which goes out of date with the next write. Such a key stays this node's, present or not, until
 * a later MIGRATE has had that copy discarded.
 *
 * Any thread may call these. One that names a key holds its slot. Deals are opened and closed, and
 * so their pointers change, only on a replica or while the other lcores are frozen.
 */
#pragma once

#include <pthread.h>
#include <sys/queue.h>

#include "cluster/topology/wire.h"

enum deal_flag {
	DEAL_MIGRATING = 1 << 0,
	DEAL_IMPORTING = 1 << 1,
	DEAL_RETURNING =
		1 << 2, /* the slot's owner is taking its keys back: ASKING no longer counts */
	DEAL_UNSETTLED = 1 << 3, /* the slot is this node's, but the partner may hold keys of it */
};

/* A slot whose keys may be shared with another shard. */
struct deal {
	unsigned slot, flags;
	uint64_t partner;	/* the seat of a node of that shard */
	struct table transfers; /* of the keys that were sent; those in doubt are marked */
	/* The rest is not logged. */
	uint64_t question, since; /* what it waits to have answered, or 0; and from when */
	int64_t kept_until_ms;	  /* even with no mark and no key */
	LIST_ENTRY(deal) link;
};

/* `context` is what the function that made the change was given. */
typedef void ledger_log_fn(void *context, struct span entries);

struct ledger {
	pthread_mutex_t mutex;
	ledger_log_fn *log;
	struct buffer unlogged;
	uint8_t owned[SLOT_MAP_BYTES];
	LIST_HEAD(, deal) deals;
	struct deal *deal_of[SLOT_COUNT];
	/* Connections that were opened before `since`, but for one, bring no more keys. */
	struct {
		uint64_t since, but_for;
	} fences[SLOT_COUNT];
	uint64_t promoted; /* and none that is older than this, since others may have set fences */
};

static inline unsigned ledger_flags(const struct ledger *ledger, unsigned slot)
{
	return ledger->deal_of[slot] ? ledger->deal_of[slot]->flags : 0;
}

/* The ledger is zeroed. */
void ledger_init(struct ledger *ledger, ledger_log_fn *log);
void ledger_free(struct ledger *ledger);

/* Logs all of it, for a replica that has just connected. */
void ledger_brief(struct ledger *ledger, void *context);
/* On a replica. Returns -EPROTO for bad bytes, or else whether they were a briefing. */
int ledger_replay(struct ledger *ledger, struct span entries);

/* With the others frozen. ledger_commit() logs these as one record: half of them would mislead. */
void ledger_clear(struct ledger *ledger);
void ledger_set_owned(struct ledger *ledger, const uint8_t *slots);
void ledger_set_deal(struct ledger *ledger, unsigned slot, unsigned flags, uint64_t partner);
void ledger_close_deal(struct ledger *ledger, unsigned slot);
void ledger_commit(struct ledger *ledger, void *context);

/* Before a command uses the key, and while no MIGRATE has it in flight. */
bool ledger_doubts(struct ledger *ledger, void *context, unsigned slot, struct span key,
		   bool is_present);
/* Before the key is sent. What this logs must be safe first. */
void ledger_sending(struct ledger *ledger, void *context, unsigned slot, struct span key);
/* The target has answered that it now has this node's value, or that it has no copy from here. */
void ledger_resolve(struct ledger *ledger, void *context, unsigned slot, struct span key,
		    bool has_arrived);
/* Whether to take a key that MIGRATE brings. If not, it is the old copy of one that is in doubt. */
bool ledger_takes(struct ledger *ledger, void *context, unsigned slot, struct span key,
		  bool is_present);
/* `visit` may not call the ledger. */
void ledger_visit_doubts(const struct ledger *ledger, unsigned slot,
			 void (*visit)(void *context, struct span key), void *context);

/*
 * A MIGRATE that failed may still be on its way. Times are of any clock that never goes back, and
 * `connection` is 0 for none.
 */
void ledger_fence(struct ledger *ledger, unsigned slot, uint64_t now, uint64_t connection);
bool ledger_is_fenced(const struct ledger *ledger, unsigned slot, uint64_t opened,
		      uint64_t connection);
