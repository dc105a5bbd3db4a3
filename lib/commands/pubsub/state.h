/* What pub/sub's own files share. */
#pragma once

#include "commands/pubsub/directory.h"
#include "commands/pubsub/inbox.h"

#define CMD_PUBSUB_ROW (CMD_PUBSUB | CMD_LOADING | CMD_STALE)

struct pubsub {
	struct directory directory;
	struct latch congestion_latch; /* keeps the admit hook in step with the count */
	_Atomic unsigned congested_lcores;
	_Atomic size_t subscribed_clients;
	pubsub_relay_fn *relay;
};

struct pubsub_worker {
	struct buffer frame;	/* the message that is being published */
	struct buffer patterns; /* of struct topic *: those of this lcore that match a message */
	bool is_publishing;	/* it holds the latch below */
	struct latch publishing;
	struct inbox inbox;
};

static inline struct pubsub *pubsub_of(const struct node *node)
{
	return node->state[FEATURE_PUBSUB];
}

static inline struct pubsub_worker *pubsub_worker_of(const struct worker *worker)
{
	return worker->state[FEATURE_PUBSUB];
}

extern const struct command publish_commands[];
extern const struct command subscribe_commands[];
extern const struct command pubsub_commands[];

void subscriber_reset(struct session *session, bool closing);

/* A command holds its lcore's `publishing` latch from its first message until it has settled. */
void publisher_enter(struct call *call);
void publisher_settle(struct call *call);
/*
 * For the token's holder: takes the other lcores' latches, or none if one stays busy. It must let
 * them go soon, and wait for no slot meanwhile.
 */
bool publishers_shut_out(const struct worker *worker);
void publishers_let_in(const struct worker *worker);

/* For rows whose channels are not keys to COMMAND or to a cluster, yet whose slots are taken. */
static inline void visit_channels(uint32_t first, uint32_t end, key_visit_fn *visit, void *context)
{
	for (uint32_t i = first; i < end; i++)
		visit(context, i, KEY_NOT_KEY);
}
