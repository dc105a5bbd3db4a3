/* What all the lcores share. */
#pragma once

#include "dispatch/feature.h"

/* Open files that are not clients: listeners, logs, devices, and each lcore's own few. */
#define FILES_RESERVED 128

enum client_class {
	CLIENT_NORMAL,
	CLIENT_REPLICA,
	CLIENT_PUBSUB,
	CLIENT_CLASS_COUNT
};

struct output_limit {
	int64_t hard_bytes, soft_bytes, soft_s; /* 0 for none */
};

/* `*over_soft_ns` remembers when the soft limit was passed, and starts as 0. */
bool output_limit_is_passed(const struct output_limit *limit, size_t len, uint64_t now_ns,
			    uint64_t *over_soft_ns);

/* Settings, here and in features, change only while the other lcores are frozen. */
struct node_settings {
	int64_t databases;
	int64_t max_clients;
	int64_t idle_timeout_s, auth_timeout_s;
	int64_t keepalive_s;
	int64_t bulk_bytes_max;
	int64_t query_bytes_max;
	struct output_limit output_limits[CLIENT_CLASS_COUNT];
	bool latency_tracking;
};

/* What an entry's access bits mean. The eviction feature keeps this current. */
struct access_policy {
	bool by_frequency, by_writes_only;
	int64_t log_factor, decay_minutes;
};

/* One of Redis Cluster's slots, across all databases. Its holder may use all of it. */
struct slot {
	_Alignas(32) _Atomic uint8_t holder; /* the lcore's index plus one, or 0 */
	_Atomic bool wanted;		     /* by the token's holder: nobody else may take it */
	uint8_t owner;			     /* the lcore whose shard it is in */
	uint8_t numa_node;
	uint16_t listening; /* features whose change hooks run for its keys */
	bool unlogged;	    /* its holder's streak has changed it */
	/* While not zero, a write here may spread to other slots, and so runs in open mode. */
	uint32_t spreaders;
	int64_t clock_ms; /* the latest time that a command has seen here */
	uint64_t
		gate_position; /* a reply that used this slot waits until the log is safe to here */
};

/* What an lcore is doing, and the most that the token's holder allows the others to do. */
enum phase {
	PHASE_STILL,
	PHASE_NETWORK,
	PHASE_COMMANDS
};

/* What may hold replies back until their writes are safe. */
enum gate_keeper {
	GATE_DISK,
	GATE_REPLICAS,
	GATE_KEEPER_COUNT
};

/* What the engine tells the node about the process. */
struct node_identity {
	char run_id[41];
	int64_t port, tls_port; /* 0 for none */
	/* Whether links to a primary, and to the cluster, use TLS. Other threads read them too. */
	_Atomic bool tls_replication, tls_cluster;
	uint16_t shard_port; /* the first lcore's; 0 for none */
	uint8_t shard_count;
	const char *unix_socket;
	const char *parser_name;
	uint64_t started_ns; /* monotonic */
	size_t startup_bytes;
};

struct node {
	struct node_settings settings;
	struct access_policy access;
	struct keyspace *keyspace;
	struct command_table commands;
	resp_parser *parse;
	uint64_t tick;	       /* for clock_ticks_to_ns() */
	uint64_t slow_ns;      /* the lowest of `slow_thresholds_ns` */
	bool locking;	       /* slots are taken; false with one lcore and no gate */
	unsigned gate_keepers; /* a bit for each that is in force */
	bool many_numa_nodes;
	bool clustered;
	bool is_replica; /* changes only while the other lcores are frozen */
	_Atomic uint64_t listening[HOOK_GROUP_COUNT];
	/* While not zero, expired keys read as absent but stay, and nothing is evicted. */
	_Atomic unsigned keep_data;
	/* Scripts past their time limit. Then requests that cannot run still go through admission.
	 */
	_Atomic unsigned busy;
	_Atomic bool active_expiry_off;
	_Atomic bool stopping;
	_Atomic uint8_t ceiling; /* enum phase */

	unsigned worker_count;
	struct worker *workers[LCORES_MAX];
	const struct feature *features[FEATURE_COUNT];
	void *state[FEATURE_COUNT];
	unsigned started_features;
	uint64_t slow_thresholds_ns[FEATURE_COUNT];
	const struct type_ops *types[TYPE_ANY];
	struct config *config;
	struct node_identity identity;

	/* These change only while the other lcores are frozen. */
	uint16_t shard_starts[LCORES_MAX + 1];
	/* In a cluster, a bit for each slot that this node does not simply serve. */
	uint64_t routed_slots[SLOT_COUNT / 64];

	_Alignas(CACHE_LINE_BYTES) _Atomic uint8_t token; /* as a slot's holder */
	_Atomic uint8_t token_next;			  /* an lcore that keeps losing it */
	_Alignas(CACHE_LINE_BYTES) _Atomic uint64_t safe_positions[GATE_KEEPER_COUNT];
	_Atomic uint64_t gate_floor;	/* every reply waits for this: a change that has no slot */
	_Atomic size_t uncounted_bytes; /* in use, but not to be made up for by eviction */
	_Atomic uint64_t sessions_opened;
	_Atomic int64_t session_count;
	_Atomic size_t peak_bytes;
	_Atomic size_t client_bytes; /* in the buffers of clients that may be evicted */
	size_t client_bytes_max;     /* 0 for no limit; the eviction feature keeps it current */

	_Alignas(CACHE_LINE_BYTES) struct slot slots[SLOT_COUNT];
};

/* `port`, or `tls-port` on a node that has only that. */
static inline int64_t node_main_port(const struct node *node)
{
	return node->identity.port ? node->identity.port : node->identity.tls_port;
}

/* Where its replicas and the sentinels are to dial the node. */
static inline int64_t node_peer_port(const struct node *node)
{
	return node->identity.tls_replication && node->identity.tls_port ? node->identity.tls_port
									 : node_main_port(node);
}

/* Registers the features, indexed by id with gaps allowed, and their settings. */
struct node *node_create(const struct feature *const features[FEATURE_COUNT]);
/* Once the settings are read: makes the keyspace and a worker for each lcore, and starts features.
 */
int node_start(struct node *node, const struct lcores *lcores, struct buffer *error);
/* Asks every worker to return. From any thread. */
void node_stop(struct node *node);
/* Ends the sessions that stopped workers left, and stops the features. The keys stay. */
void node_finish(struct node *node);
void node_destroy(struct node *node);

/* From any thread. Other lcores see it from their next command on. */
void node_listen(struct node *node, enum feature_id feature, enum hook_group group, bool on);

static inline uint64_t node_listeners(const struct node *node, enum hook_group group)
{
	return atomic_load_explicit(&node->listening[group], memory_order_acquire);
}

/* The caller holds the slot. */
static inline void slot_listen(struct slot *slot, enum feature_id feature, bool on)
{
	slot->listening = (slot->listening & ~FEATURE_BIT(feature)) | (uint64_t)on << feature;
}

static inline void session_listen(struct session *session, enum feature_id feature, bool on)
{
	session->listening = (session->listening & ~FEATURE_BIT(feature)) | (uint64_t)on << feature;
}

/* At start or while frozen. UINT64_MAX turns the feature's `slow` hook off. */
void node_set_slow_threshold(struct node *node, enum feature_id feature, uint64_t threshold_ns);

/* With the whole node, or at start. The keeper first confirms the log's present end. */
void node_set_gate(struct node *node, enum gate_keeper keeper, bool on);
/* For a keeper in force, from any thread: replies that wait for up to this position may leave. */
void node_confirm(struct node *node, enum gate_keeper keeper, uint64_t position);

/* The lcore that has, or had, the session with this id. */
static inline struct worker *node_worker_of(const struct node *node, uint64_t session_id)
{
	return node->workers[session_id % node->worker_count];
}

static inline bool node_routes_slot(const struct node *node, unsigned slot)
{
	return node->routed_slots[slot / 64] >> slot % 64 & 1;
}

struct slot_range {
	unsigned first, end;
};

static inline struct slot_range node_shard(const struct node *node, unsigned lcore)
{
	return (struct slot_range){ node->shard_starts[lcore], node->shard_starts[lcore + 1] };
}

/* Which of `shards` has the slot that comes after `rank` others, among `total` that are served. */
static inline unsigned shard_of_rank(unsigned rank, unsigned total, unsigned shards)
{
	return rank * shards / total;
}

/* At start or while frozen. `lcores` has each slot's, and never falls from one to the next. */
void node_assign_shards(struct node *node, const uint8_t lcores[SLOT_COUNT]);
