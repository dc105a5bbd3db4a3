/* What other features need from pub/sub. */
#pragma once

#include "dispatch/dispatch.h"

enum topic_kind {
	TOPIC_CHANNEL,
	TOPIC_PATTERN,
	TOPIC_SHARD,
	TOPIC_PREFIX, /* of keys, for CLIENT TRACKING's BCAST */
	TOPIC_KIND_COUNT,
};

/*
 * Publishes about a key, from a command, a hook, or between call_begin() and call_end(). It takes
 * no slot and gives no effect. Messages that are published under the same slot, or on the same
 * lcore, keep their order. Among the clients of shard ports, only those of the key's shard hear it.
 */
void pubsub_publish_event(struct call *call, const struct key *key, struct span channel,
			  struct span payload);

/* Between commands, on its lcore: ends a subscription to a shard channel, and tells the client. */
void pubsub_dismiss(struct session *session, struct span shard_channel);

/* At start: PUBLISH and SPUBLISH reach other nodes through `relay`, and not through the log. */
typedef void pubsub_relay_fn(struct node *node, enum topic_kind kind, struct span channel,
			     struct span payload);
void pubsub_set_relay(struct node *node, pubsub_relay_fn *relay);
/* As pubsub_publish_event(), for a message that another node has relayed. */
void pubsub_deliver(struct call *call, enum topic_kind kind, struct span channel,
		    struct span payload);

/* False if nobody can be listening to a channel that begins with two underscores. */
bool pubsub_has_event_listeners(const struct node *node);

/* On the session's lcore, or with that lcore frozen. `visit` must not change the subscriptions. */
void pubsub_visit_subscriptions(const struct session *session, enum topic_kind kind,
				void (*visit)(void *context, struct span name), void *context);
