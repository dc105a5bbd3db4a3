/*
 * One node's knowledge of the cluster, and its part in gossip and elections, as a state machine.
 * Its host gives it the time and the bytes that arrive. After each round of calls the host saves
 * it if it is `unsaved`, and only then tends the links that topology_next_link() returns.
 */
#pragma once

#include "cluster/topology/wire.h"
#include "stream/outbox.h"

#define TOPOLOGY_TICK_MS 100
#define BUS_PORT_DISTANCE 10000 /* from the client port, by default */

/* The settings that the machine obeys. */
struct topology_options {
	int64_t timeout_ms;
	int64_t ping_period_ms; /* 0 for half the timeout */
	int64_t validity_factor, migration_barrier;
	bool needs_full_coverage, replicas_migrate, never_fails_over;
	bool tls; /* the bus uses it, and so names TLS ports first */
};

/* What the host knows about its own node's data. It keeps this current. */
struct own_data {
	uint64_t offset;	  /* of replication, in Redis's units */
	int64_t primary_heard_ms; /* when a replica's link last worked; 0 for never */
	int64_t ping_period_ms;	  /* of that link */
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
	bool inbound, queued, reads_extensions;
	struct cluster_peer *peer; /* NULL until an inbound link's sender is known */
	int64_t created_ms;
	char local_ip[CLUSTER_IP_BYTES], remote_ip[CLUSTER_IP_BYTES]; /* of an inbound link */
	struct buffer in;
	struct outbox out;   /* for the host to take */
	void *transport;     /* the host's */
	size_t unsent_bytes; /* that the host has taken, for CLUSTER LINKS */
	TAILQ_ENTRY(bus_link) entry, queue_entry;
};

struct cluster_peer {
	struct cluster_node node;
	struct cluster_peer *primary; /* of a replica, if it is known */
	struct bus_link *link, *inbound_link;
	int64_t created_ms, ping_sent_ms, pong_received_ms, heard_ms;
	int64_t failed_ms, voted_ms, orphaned_ms, promoted_ms;
	uint64_t granted_epoch; /* of its last vote for this node */
	bool reads_extensions;
	unsigned scratch;	  /* for one pass over the peers */
	struct buffer suspicions; /* of struct suspicion */
	void *guard_state;
	uint8_t slots[SLOT_MAP_BYTES];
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
	/* Whether this primary gives up a slot to one who claims it with a higher configEpoch. */
	bool (*yields)(void *guard, unsigned slot, struct cluster_peer *claimant);
	/* Whether to become a replica of one who has taken the last slot of this node's shard. */
	bool (*may_follow)(void *guard, struct cluster_peer *claimant);
	/* CLUSTER FAILOVER on this replica. True if the guard carries it out itself. */
	bool (*fail_over)(void *guard, enum failover_mode mode);
	/* Before the peer is freed. */
	void (*forgetting)(void *guard, struct cluster_peer *peer);
};

/* This replica's bid to replace its primary. */
struct candidacy {
	int64_t start_ms;
	uint64_t epoch; /* 0 until it has asked for votes */
	unsigned rank, votes;
};

/* CLUSTER FAILOVER, on the replica and on its primary. */
struct handover {
	int64_t until_ms;		/* 0 while there is none */
	struct cluster_peer *successor; /* on the primary */
	int64_t told_ms;		/* when the primary last told it the final offset */
	bool offset_known, may_stand;	/* on the replica */
	uint64_t offset;
};

struct bus_counters {
	uint64_t sent[BUS_TYPE_COUNT], received[BUS_TYPE_COUNT];
	uint64_t sent_bytes, received_bytes, overflowed_links;
};

TAILQ_HEAD(bus_links, bus_link);

struct topology {
	/* The host sets these. */
	struct topology_options options;
	struct own_data data;
	int64_t now_ms;		/* monotonic, and never 0 */
	int64_t unix_offset_ms; /* Unix time less `now_ms` */
	const struct guard_ops *guard_ops;
	void *guard;
	void (*published)(void *host, bool to_shard, struct span channel, struct span payload);
	void *host;
	bool in_transaction; /* a client's: claims must not come between its DELSLOTS and ADDSLOTS
			      */
	int ignored_type;    /* for tests: a type of message, BUS_EVERY_TYPE or BUS_NO_TYPE */

	struct cluster_peer *myself;
	struct cluster_peer **peers; /* in order of id, with this node */
	unsigned peer_count;
	struct cluster_peer *owners[SLOT_COUNT];
	struct cluster_peer *migrating_to[SLOT_COUNT], *importing_from[SLOT_COUNT];
	uint64_t current_epoch, voted_epoch;
	bool up;

	bool unsaved;	   /* nodes.conf is out of date */
	bool unsynced;	   /* in what a power cut must not undo: the id, an epoch or a vote */
	bool unpublished;  /* the lcores' view is */
	bool holds_writes; /* for a replica's CLUSTER FAILOVER */

	struct random random;
	struct bus_links links, queue;
	struct bus_counters counters;
	struct candidacy candidacy;
	struct handover handover;
	struct cluster_peer *owed_vote;	  /* it is sent once `voted_epoch` is on disk */
	struct buffer bans;		  /* of struct ban */
	uint8_t disowned[SLOT_MAP_BYTES]; /* slots that their owners have stopped claiming */
	bool announces_ip;
	int64_t tick_ms, down_until_ms;
	unsigned ticks;
};

#define BUS_NO_TYPE (-1)
#define BUS_EVERY_TYPE (-2)

/* The body must not add or remove a peer. */
#define FOR_EACH_PEER(peer, topology)                                                         \
	for (struct cluster_peer **peer##_at = (topology)->peers, *(peer);                    \
	     peer##_at < (topology)->peers + (topology)->peer_count && ((peer) = *peer##_at); \
	     peer##_at++)

static inline bool peer_is(const struct cluster_peer *peer, unsigned flags)
{
	return peer->node.flags & flags;
}

/* Primaries that have slots vote, and make up the majority. */
static inline bool peer_votes(const struct cluster_peer *peer)
{
	return peer_is(peer, CLUSTER_PRIMARY) && peer->node.slot_count;
}

static inline size_t link_unsent_bytes(const struct bus_link *link)
{
	return link->unsent_bytes + outbox_len(&link->out);
}

/* For the host */

/* A primary that knows only itself. The seed gives it its id. */
struct topology *topology_create(const struct topology_options *options, struct random seed,
				 int64_t now_ms);
void topology_destroy(struct topology *topology);

/* Replaces a new topology's knowledge with that in a nodes.conf. */
int topology_load(struct topology *topology, struct span text, struct buffer *error);
/* Appends its nodes.conf, and clears `unsaved` and `unsynced`. Returns what topology_saved() is to
 * be given. */
uint64_t topology_write(struct topology *topology, struct buffer *text);
void topology_saved(struct topology *topology, uint64_t written);

/* Sets this node's names and ports. With an empty `ip`, it goes by what its links show. */
void topology_announce(struct topology *topology, const struct cluster_node *announced);

struct bus_link *topology_accept(struct topology *topology, const char *local_ip,
				 const char *remote_ip);
void topology_connected(struct topology *topology, struct bus_link *link);
void topology_receive(struct topology *topology, struct bus_link *link, struct span bytes);
void topology_drop_link(struct topology *topology, struct bus_link *link);
/* A link that is wanted, dropped or has output, since it was last returned. NULL if none is. */
struct bus_link *topology_next_link(struct topology *topology);
void topology_free_link(struct topology *topology, struct bus_link *link);

/* Ends a round. Returns when the next one is due, short of input. */
int64_t topology_step(struct topology *topology);
/* The caller frees it. */
struct cluster_view *topology_view(struct topology *topology);

/* Sends a client's message to every node, or to those of this shard. */
void topology_publish(struct topology *topology, bool to_shard, size_t channel_len,
		      struct blob *channel_and_payload);

/* For commands, which check first that the change makes sense, and for the guard */

/* NULL if no node has this id, or it is still in its handshake. */
struct cluster_peer *topology_find(const struct topology *topology, struct span id);
unsigned topology_voter_count(const struct topology *topology);
/* How many primaries have lately said that the peer is down. */
unsigned topology_suspicion_count(struct topology *topology, struct cluster_peer *peer);

/* `ip` is numeric. */
void topology_meet(struct topology *topology, const char *ip, uint16_t port, uint16_t bus_port);
void topology_forget(struct topology *topology, struct cluster_peer *peer);
bool topology_is_banned(const struct topology *topology, struct span id);
void topology_reset(struct topology *topology, bool hard);

/* `owner` may be NULL. */
void topology_assign(struct topology *topology, unsigned slot, struct cluster_peer *owner);
/* Sets the slot's two migration marks, either of which may be NULL. */
void topology_mark(struct topology *topology, unsigned slot, struct cluster_peer *migrating_to,
		   struct cluster_peer *importing_from);
/* CLUSTER SETSLOT NODE. */
void topology_hand_over_slot(struct topology *topology, unsigned slot, struct cluster_peer *owner);
void topology_set_config_epoch(struct topology *topology, uint64_t epoch);
/* Takes a new configEpoch, unasked, unless this node's is the highest. Returns whether it did. */
bool topology_bump_epoch(struct topology *topology);

/* Has the peer say what it claims. */
void topology_ping(struct topology *topology, struct cluster_peer *peer);
/* Sends a Shrike node a brief MODULE message. It is dropped if there is no link. */
void topology_send_module(struct topology *topology, struct cluster_peer *to, uint64_t module_id,
			  uint8_t type, struct span payload);

/* CLUSTER FAILOVER, on a replica whose primary is known. */
void topology_fail_over(struct topology *topology, enum failover_mode mode);
/* Makes this replica the primary of its primary's slots, with this configEpoch, and says so. */
void topology_take_over(struct topology *topology, uint64_t config_epoch);
/* Makes this node, which has no slot, a replica of that one. */
void topology_follow(struct topology *topology, struct cluster_peer *primary);
