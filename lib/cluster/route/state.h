/* What this folder's files share. */
#pragma once

#include "cluster/cluster.h"
#include "cluster/route/route.h"

struct routing {
	bool reads_when_down, shard_pubsub_when_down;
	bool shard_ports;
	int64_t first_shard_port; /* 0 to derive it */
};

static inline const struct routing *routing_of(const struct node *node)
{
	return node->state[FEATURE_ROUTE];
}

/* The primary whose slots this node holds: itself, the one that it follows, or CLUSTER_NOBODY. */
static inline uint16_t view_home(const struct cluster_view *view)
{
	const struct view_node *myself = &view->nodes[view->myself];

	return myself->node.flags & CLUSTER_REPLICA ? myself->primary : view->myself;
}

static inline bool view_is_home(const struct cluster_view *view, unsigned slot)
{
	return view->owners[slot] != CLUSTER_NOBODY && view->owners[slot] == view_home(view);
}

extern const struct command route_commands[];

/* redirect.c */

enum ruling {
	RULING_HERE,
	RULING_BY_KEYS, /* the slot is moving: it depends on which of the keys are here */
	RULING_MOVED,
	RULING_ASK,
	RULING_TRY_AGAIN,
	RULING_UNSETTLED,
	RULING_CROSS_SLOT,
	RULING_UNSERVED,
	RULING_DOWN,
	RULING_DOWN_FOR_WRITES,
};

enum verdict route_admit(struct call *call);
bool route_confirm(struct call *call);
/* Appends the error that a client gets for any ruling after the first two. */
void route_describe(const struct session *session, enum ruling ruling, unsigned slot,
		    struct buffer *text);

/* follow.c */

/* At start, or with the others frozen. */
void route_mark_slots(struct node *node);
void route_view_changed(struct call *call, const struct cluster_view *old);

/* shards.c */

/* At start, or with the others frozen: gives each lcore an equal share of the node's slots. */
void shards_balance(struct node *node);
/* The port at which this client is to reach a primary for a slot that it has, or is to have. */
uint16_t shards_port_for(const struct session *session, uint16_t primary, unsigned slot);
struct cluster_view *shards_present(struct call *call, const struct cluster_view *real);
