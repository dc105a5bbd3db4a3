/* What MIGRATE's files share. */
#pragma once

#include "persist/migrate/migrate.h"
#include "persist/migrate/target.h"

enum cargo_state {
	CARGO_HERE, /* not sent, gone before it could be, or refused */
	CARGO_SENT,
	CARGO_RESTORED,
};

struct cargo {
	struct span name;
	uint16_t slot;
	uint8_t state;		    /* enum cargo_state */
	bool in_doubt, discard_due; /* see struct migrate_witness */
};

/* One MIGRATE. Its spans point into `arguments`. */
struct migration {
	LIST_ENTRY(migration) link;
	struct span *arguments;
	struct destination destination;
	unsigned db;
	int64_t target_db;
	uint64_t timeout_ns;
	bool copy, replace;
	const struct migrate_witness *witness; /* NULL for none */
	uint32_t declared;		       /* a place in `cargo` */
	bool needs_clearance;
	uint64_t clearance; /* the log position that the replicas must have before a key is sent */

	struct target *target; /* NULL once the exchange is over */
	bool may_redial;       /* the connection had been idle, and has not answered since */
	bool greeted;
	unsigned greetings_due;		  /* replies to AUTH and SELECT */
	uint32_t sent, answered, deleted; /* places in `cargo` */
	struct buffer error;		  /* the first, which becomes the reply */

	/* For one that its client alone waits for. */
	const struct command *command;
	uint64_t session_id, upsets, gate_position;
	bool silent, began_on_replica;

	uint32_t count;
	struct cargo cargo[];
};

/* A node's state. A slot is closed only with the whole node held, so no request is past it. */
struct transit {
	const struct migrate_witness *witness;
	struct background *resolver;
	_Atomic unsigned migrations;
	_Atomic uint64_t upsets; /* changes in a closed slot that no wait could prevent */
	_Atomic bool closed[SLOT_COUNT];
};

/* An lcore's state. */
struct transit_worker {
	LIST_HEAD(, migration) migrations;
	struct targets targets;
	struct buffer waiting_ids; /* of sessions whose next request needs a closed slot */
};

static inline struct transit *transit_of(const struct node *node)
{
	return node->state[FEATURE_MIGRATE];
}

static inline struct transit_worker *transit_worker_of(const struct worker *worker)
{
	return worker->state[FEATURE_MIGRATE];
}

extern const struct command migrate_commands[];

/* exchange.c */

enum progress {
	PROGRESS_DONE,
	PROGRESS_BUSY,	  /* it has more to do at once */
	PROGRESS_WAITING, /* for the network */
};

/* A bounded part of the exchange with the target. Each takes what slots it can without waiting. */
enum progress migration_exchange(struct call *call, struct migration *migration);
/* Then a bounded part of the deleting. Returns whether that was all. */
bool migration_delete(struct call *call, struct migration *migration);
void migration_fail(struct migration *migration, const char *error);
void migration_reply(struct call *call, const struct migration *migration);
void migration_free(struct migration *migration);

/* feature.c */

/* With the whole node, in place of a reply: closes its slots, and carries it out in upkeep. */
void transit_begin(struct call *call, struct migration *migration);
