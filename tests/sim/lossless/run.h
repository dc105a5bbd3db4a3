/*
 * A cluster with data, on the bus of tests/sim/cluster. The topology, the guard, the ledger and
 * lib/failover make every decision. Replication, routing, MIGRATE, clients and redis-cli are
 * models. A node's content is one entry of a tree of logs.
 */
#pragma once

#include <stdlib.h>

#include "../cluster/world.h"
#include "cluster/lossless/guard.h"

#define NODE_TIMEOUT_MS 1000
#define DATA_SLOTS 2 /* the first ones */
#define KEY_COUNT 10
#define ALL_KEYS ((1U << KEY_COUNT) - 1)
#define HELD_MAX 64
#define WHEEL_MS 4096

struct node;
struct event;
typedef void event_fn(struct node *node, const struct event *event);

struct event {
	STAILQ_ENTRY(event) entry;
	event_fn *run;
	struct node *from, *to; /* either is NULL for a client */
	unsigned life;		/* of `to`: an event for an earlier one is dropped */
	uint64_t link, value;
	unsigned keys, doubts; /* a bit for each */
	uint32_t values[KEY_COUNT];
	size_t len;
	char bytes[];
};

STAILQ_HEAD(events, event);

struct log_entry {
	uint32_t parent, depth;
	uint32_t values[KEY_COUNT]; /* 0 for a key that is absent */
	struct buffer note;
};

/* A reply at the gate. */
struct held {
	uint64_t position;
	event_fn *run;
	struct node *to;
	uint64_t link, value;
	unsigned keys, doubts;
};

struct feed {
	uint64_t link;
	bool is_streaming;
	struct member_ticket ticket;
};

/* A MIGRATE on its source. */
struct move {
	uint64_t order; /* the tool's command, or 0 for none */
	struct node *target;
	uint64_t connection, clearance;
	unsigned slot, keys, doubts;
	bool replaces, is_sent;
	int64_t until_ms;
};

struct node {
	struct run *run;
	struct host *host;
	unsigned life;
	struct member *member;
	struct guard *guard;
	struct buffer votes;
	uint64_t saved_epoch, saved_group, news;
	bool is_summoned, owned[DATA_SLOTS];
	int64_t tick_ms, slow_until_ms, restart_ms;

	uint32_t head;
	struct node *follows;
	uint64_t link;
	int64_t link_heard_ms;
	bool is_linked;
	struct feed feeds[HOSTS_MAX];
	struct held held[HELD_MAX];
	unsigned held_count;
	struct move move;
};

/* Each key has one client, which does one thing at a time. */
struct client {
	uint64_t request; /* 0 between them */
	bool writes;
	uint32_t value;
	int64_t due_ms, read_ms;
	struct node *node;
	struct buffer possible; /* of uint32_t: the values that a read may show */
};

enum verb {
	SET_IMPORTING,
	SET_MIGRATING,
	SET_STABLE,
	SET_NODE,
	DELETE_SLOT,
	CLAIM_SLOT, /* DELSLOTS, ADDSLOTS and BUMPEPOCH */
	MOVE_KEYS,  /* GETKEYSINSLOT and MIGRATE, until there are none */
};

struct step {
	enum verb verb;
	struct node *node, *other;
};

/* redis-cli --cluster */
struct tool {
	struct step steps[4 * HOSTS_MAX];
	unsigned count, next, slot;
	bool is_fixing;
	uint64_t order;
	int64_t due_ms;
};

struct totals {
	uint64_t promotions, reads, moves, fixes, discards;
};

struct run {
	struct world *world;
	struct node nodes[HOSTS_MAX];
	struct buffer log; /* of struct log_entry */
	struct events wheel[WHEEL_MS];
	uint64_t serial;
	struct client clients[KEY_COUNT];
	struct tool tool;
	bool has_clients, has_faults, moves_slots, expects_loss, is_verbose;
	const char *failure;
	struct totals totals;
};

#define FOR_EACH_NODE(each, run)                  \
	for (struct node * (each) = (run)->nodes; \
	     (each) < (run)->nodes + (run)->world->host_count; (each)++)
#define FOR_EACH_KEY(key, keys) FOR_EACH_BIT(key, keys)
#define KEY_NAME(key) ((struct span){ &"0123456789"[key], 1 })
#define KEY_SLOT(key) ((key) % DATA_SLOTS)

/* run.c */

/* A cluster whose shards are whole. */
struct run *run_create(uint64_t seed, unsigned primaries, unsigned replicas_each,
		       int64_t timeout_ms);
void run_destroy(struct run *run);
/* Both return false, with a `failure`, if the cluster goes wrong or does not come to rest. */
bool run_recover(struct run *run);
bool run_faults(struct run *run);
uint64_t run_roll(struct run *run, uint64_t limit);
void run_check(struct run *run, bool holds, const char *failure);
void run_trace(const struct node *node, const char *format, ...) PRINTF_LIKE(2);
/* Perhaps breaks one of the two, now or in a moment. */
void run_tempt_fate(struct node *node, struct node *other);

struct event *event_later(struct run *run, struct node *to, int64_t delay_ms, event_fn *action,
			  struct span bytes);
/* A partition holds it back. */
struct event *event_send(struct node *from, struct node *to, event_fn *action, struct span bytes);

/* nodes.c */

void node_started(struct host *host);
void node_stopping(struct host *host);
void node_tick(struct node *node);
/* Puts the topology in force, if it has changed. */
void node_publish(struct node *node);
/* Does what the member now allows. */
void node_obey(struct node *node);
bool node_may_read(const struct node *node);
bool node_may_write(const struct node *node);
/* By the newest record that it has seen. */
bool node_is_in_set(const struct node *node);
/* Whether another member of its set is sure to outlive it. */
bool node_is_expendable(const struct node *node);
/* Sends the reply once the set has all that the node has logged. */
void node_reply(struct node *node, struct held reply);

static inline struct topology *topology_of(const struct node *node)
{
	return node->host->topology;
}

static inline struct node *node_of(struct run *run, const struct cluster_peer *peer)
{
	FOR_EACH_NODE(node, run)
		if (peer && node->host->index == strtoul(strrchr(peer->node.ip, '.') + 1, NULL, 10))
			return node;
	return NULL;
}

/* replication.c */

struct log_entry *entry_at(const struct run *run, uint32_t index);
/* Appends a copy of the node's last entry. The caller may change it at once. */
struct log_entry *node_append(struct node *node);
/* A bit for each key of the slot that the node has. */
unsigned node_keys(const struct node *node, unsigned slot);
void replication_tend(struct node *node);
void replication_unlink(struct node *node);
void replication_drop_feeds(struct node *node);

/* clients.c, migrate.c, tool.c */

void clients_tick(struct run *run);
bool node_doubts(struct node *node, unsigned key);

void migrate_begin(struct node *source, struct move move);
void migrate_tick(struct node *source);

void tool_tick(struct run *run);
/* `value` is whether the command `link` has succeeded. */
void tool_answered(struct node *node, const struct event *event);
bool tool_is_done(struct run *run);
