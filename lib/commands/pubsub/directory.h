/*
 * Who subscribes to what, for the whole node. Keyspace events and closing sessions cannot take a
 * channel's slot, so the directory has latches of its own: a reader takes only its lcore's, which
 * stays in that lcore's cache, and a writer takes them all.
 */
#pragma once

#include "commands/pubsub/latch.h"
#include "commands/pubsub/pubsub.h"

struct subscription {
	LIST_ENTRY(subscription) link;
	struct topic *topic;
	struct session *session;
};

/* An lcore may read its own list, and the name while that list is not empty, without a latch. */
struct topic {
	struct span name;
	uint64_t hash;	 /* hash_key(name) */
	uint64_t lcores; /* a bit for each list that is not empty */
	uint64_t subscribers;
	LIST_HEAD(, subscription) by_lcore[];
};

struct directory {
	struct table topics[TOPIC_KIND_COUNT];
	_Atomic size_t event_topics; /* those that a keyspace event might match */
	struct {
		_Alignas(CACHE_LINE_BYTES) struct latch latch;
	} readers[LCORES_MAX];
};

/* A session's state: its subscriptions, by name. */
struct memberships {
	struct table tables[TOPIC_KIND_COUNT];
};

const struct directory *directory_begin_read(const struct worker *worker);
void directory_end_read(const struct worker *worker);
struct directory *directory_begin_write(struct node *node);
void directory_end_write(struct node *node);

/* Under a latch. NULL if it has no subscriber. */
const struct topic *directory_find(const struct directory *directory, enum topic_kind kind,
				   struct span name, uint64_t hash);

/* The rest is for the session's lcore, with no latch held. */

size_t directory_topic_count(const struct worker *worker, enum topic_kind kind);
uint32_t directory_joined_count(const struct session *session, enum topic_kind kind);
/* Joining twice, or leaving what was not joined, changes nothing. */
void directory_join(struct session *session, enum topic_kind kind, struct span name);
void directory_leave(struct session *session, enum topic_kind kind, struct span name);
void directory_leave_all(struct session *session, enum topic_kind kind);

/* Adds a struct span to a buffer; a visitor for pubsub_visit_subscriptions(). */
void directory_collect_name(void *names, struct span name);
