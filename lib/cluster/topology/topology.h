/*
 * One node's knowledge of the cluster, and its part in gossip and elections, as a state machine.
 * Its host gives it the time and the bytes that arrive. After each round of calls the host saves
 * it if it is `unsaved`, and only then tends the links that topology_next_link() returns.
 */
#pragma once

#include "cluster/view.h"
#include "stream/outbox.h"

#define TOPOLOGY_TICK_MS 100

/* The settings that the machine obeys. */
struct topology_options {
	int64_t timeout_ms;
	int64_t validity_factor, migration_barrier;
	bool needs_full_coverage, replicas_migrate, never_fails_over;
	bool tls; /* the bus uses it, and so names TLS ports first */
};

/* What the host knows about its own node's data. It keeps this current. */
struct own_data {
	uint64_t offset;	  /* of replication, in Redis's units */
	int64_t primary_heard_ms; /* when a replica's link last worked; 0 for never */
	bool paused; /* writes are held, as `holds_writes` asks, so `offset` is final */
};

enum bus_link_state {
	BUS_LINK_WANTED,     /* the host is to dial the peer, and set the next state */
	BUS_LINK_CONNECTING, /* until topology_connected() */
	BUS_LINK_OPEN,
	BUS_LINK_DROPPED, /* the host is to close it, and call topology_free_link() */
};

/* One connection. Each pair of nodes has two, and each node asks on the one that it dialled. */
struct bus_link {
	enum bus_link_state state;
	bool inbound, queued;
	struct cluster_peer *peer; /* NULL until an inbound link's sender is known */
	int64_t created_ms;
	char local_ip[CLUSTER_IP_BYTES], remote_ip[CLUSTER_IP_BYTES]; /* of an inbound link */
	struct buffer in;
	struct outbox out; /* for the host to take */
	void *transport;   /* the host's */
	TAILQ_ENTRY(bus_link) entry, queue_entry;
};

struct cluster_peer {
	struct cluster_node node;
	struct cluster_peer *primary; /* of a replica, if it is known */
	struct bus_link *link, *inbound_link;
	int64_t created_ms, ping_sent_ms, pong_received_ms, heard_ms;
	int64_t failed_ms, voted_ms, orphaned_ms;
	struct buffer suspicions; /* of struct suspicion */
	uint8_t slots[SLOT_COUNT / 8];
};

enum failover_mode {
	FAILOVER_PLANNED,
	FAILOVER_FORCE,
	FAILOVER_TAKEOVER,
};

/* Stricter rules than Redis's, laid over them. Every member is optional. */
struct guard_ops {
	/* A MODULE message from a known node. */
	void (*received)(void *guard, struct cluster_peer *sender, uint64_t module_id, uint8_t type,
			 struct span payload);
	/* After every round of input. Returns when it wants to be called again at the latest. */
	int64_t (*step)(void *guard);
	/* Whether this replica may start Redis's election, and this primary vote in one. */
	bool (*may_stand)(void *guard);
	bool (*may_vote)(void *guard, const struct cluster_peer *candidate);
	/* Whether to believe a node that claims slots, or the primary's role, that it lacked. */
	bool (*believes)(void *guard, const struct cluster_peer *claimant);
	/* CLUSTER FAILOVER on this replica. True if the guard carries it out itself. */
	bool (*fail_over)(void *guard, enum failover_mode mode);
	/* Before the peer is freed. */
	void (*forgetting)(void *guard, const struct cluster_peer *peer);
	/* After CLUSTER RESET. */
	void (*reset)(void *guard, bool hard);
};

struct topology {
	struct topology_options options;
	struct own_data data;
	int64_t now_ms; /* monotonic, and never 0 */
	const struct guard_ops *guard_ops;
	void *guard;

	struct cluster_peer *myself;
	struct cluster_peer **peers; /* in order of id, with this node */
	unsigned peer_count;
	struct cluster_peer *owners[SLOT_COUNT];
	struct cluster_peer *migrating_to[SLOT_COUNT], *importing_from[SLOT_COUNT];
	uint64_t current_epoch;
	bool up;

	bool unsaved;	   /* nodes.conf is out of date */
	bool unpublished;  /* and the lcores' view */
	bool holds_writes; /* for a replica's CLUSTER FAILOVER */
};

/* NULL if no node has this id, or it is still in its handshake. */
struct cluster_peer *topology_find(const struct topology *topology, struct span id);

/* Sends a MODULE message. It is dropped if there is no link. */
void topology_send_module(struct topology *topology, struct cluster_peer *to, uint64_t module_id,
			  uint8_t type, struct span payload);

/* Makes this replica the primary of its primary's slots, with this configEpoch, and says so. */
void topology_take_over(struct topology *topology, uint64_t config_epoch);
/* Makes this node a replica of that one. */
void topology_follow(struct topology *topology, struct cluster_peer *primary);
