/*
 * Lossless failover and migration in a cluster, as a state machine laid over the topology. Each
 * shard with a replica is a group of lib/failover, and its voters are the cluster's primaries. See
 * docs/failover.md for the rules. The caller of any of these holds the topology.
 */
#pragma once

#include "cluster/lossless/ledger.h"
#include "cluster/lossless/seal.h"
#include "cluster/topology/topology.h"
#include "failover/member.h"

/* None of these may call the guard. */
struct guard_host {
	/* Around any call to the node's member. */
	struct member *(*enter)(void *host, uint64_t *now_ms);
	void (*leave)(void *host);
	/* Replace the votes on disk, sync them, and then call guard_stored(). One at a time. */
	void (*store)(void *host, struct span votes);
	/* Call guard_attend() soon. */
	void (*summon)(void *host);

	/* These are called only with the others frozen, or by the ledger. */
	bool (*has_keys)(void *host, unsigned slot);
	uint64_t (*log_end)(void *host);
	/* For the ledger's times. */
	uint64_t (*clock)(void *host);
	ledger_log_fn *log;
};

struct guard;

/* What the member is to be created with. */
uint64_t guard_group(const struct topology *topology);
bool guard_expects_voters(const struct topology *topology);

/* It makes itself the topology's guard. `votes` were last stored; NULL if they are damaged. */
struct guard *guard_create(struct topology *topology, const struct guard_host *ops, void *host,
			   uint64_t seed, struct span votes);
void guard_destroy(struct guard *guard);

struct ledger *guard_ledger(struct guard *guard);
void guard_set_keys(struct guard *guard, const struct seal_keys *keys);
void guard_stored(struct guard *guard);

/* With the other lcores frozen. `context` is for the ledger's log. */

/* At start, when summoned, after any change of the topology, and while a slot is unsettled. */
void guard_attend(struct guard *guard, void *context);
/* The member has been promoted. */
void guard_promoted(struct guard *guard, void *context);
/* For SETSLOT NODE: the operator vouches that every key has moved. */
void guard_slot_assigned(struct guard *guard, void *context, unsigned slot);
