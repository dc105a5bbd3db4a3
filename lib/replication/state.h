/* What the files of this library share. */
#pragma once

#include <pthread.h>

#include "replication/link.h"
#include "replication/replication.h"

#define ERROR_NO_REPLICAS "NOREPLICAS Not enough good replicas to write."
#define TEND_PERIOD_NS (100 * NS_PER_MS)

// clang-format off
#define REPLICATION_COUNTERS(X) \
	X(sync_full) X(sync_partial_ok) X(sync_partial_err) X(total_net_repl_input_bytes) \
	X(total_net_repl_output_bytes) X(unexpected_error_replies)
// clang-format on

struct replication_counters {
	REPLICATION_COUNTERS(COUNTER_FIELD)
};

struct endpoint {
	char host[HOST_BYTES_MAX]; /* empty for none */
	uint16_t port;
};

enum error_behavior {
	ON_ERROR_RESYNC,
	ON_ERROR_IGNORE,
	ON_ERROR_PANIC,
	ON_ERROR_PANIC_ON_REPLICAS,
};

struct replication_settings {
	struct endpoint primary;
	char *password, *user, *announced_host;
	int64_t announced_port, priority;
	bool announced, read_only, serves_stale, ignores_maxmemory;
	int64_t min_replicas, max_lag_s;
	int64_t backlog_bytes, backlog_ttl_s, timeout_s, ping_period_s;
	int error_behavior;
};

enum failover_state {
	FAILOVER_NONE,
	FAILOVER_WAITING, /* writes are held until a replica has caught up */
	FAILOVER_ASKING,  /* this node follows that replica, and asks it to take over */
};

struct planned_failover {
	_Atomic enum failover_state state;
	bool refused, forced;
	struct endpoint target; /* none for any replica */
	uint64_t deadline_ns;
};

/* A node's state. What is not atomic, or said otherwise, changes while the lcores are frozen. */
struct replication {
	struct replication_settings settings;
	struct planned_failover failover;
	struct link link;
	uint64_t pinged_ns, needed_ns; /* the first lcore's: when the backlog last had a use */

	_Alignas(CACHE_LINE_BYTES) pthread_mutex_t mutex; /* guards the list */
	TAILQ_HEAD(, replica) replicas;
	_Atomic unsigned replica_count, good_count;
	_Atomic unsigned asked_count; /* replicas that acknowledge at once only when asked */
	/* The history holds something that such a replica cannot run before this log position. */
	_Atomic uint64_t unreadable_before[DIALECT_COUNT];
	_Atomic uint64_t acks, waiting_lcores;
};

/* A client in WAIT or WAITAOF. */
struct wait {
	struct session *session; /* NULL while it is not waiting */
	uint64_t offset, position, deadline_ns;
	int64_t replicas;
	bool on_disk, local, silent;
	const struct command *command;
	TAILQ_ENTRY(wait) link;
};

/* A session's state. */
struct peer {
	struct greeting greeting;
	struct replica *replica;
	struct wait wait;
};

/* An lcore's state. */
struct replication_worker {
	LIST_HEAD(, replica) replicas;
	TAILQ_HEAD(, wait) waits;
	uint64_t seen_acks, asked_position;
	bool enough_replicas; /* as the running request was admitted */
	struct buffer resp;
	struct replication_counters counters;
};

static inline struct replication *replication_of(const struct node *node)
{
	return node->state[FEATURE_REPLICATION];
}

static inline struct replication_worker *replication_worker_of(const struct worker *worker)
{
	return worker->state[FEATURE_REPLICATION];
}

static inline uint64_t replication_timeout_ns(const struct node *node)
{
	return replication_of(node)->settings.timeout_s * NS_PER_S;
}

static inline uint64_t elapsed_ns(uint64_t then_ns, uint64_t now_ns)
{
	return now_ns - MIN(then_ns, now_ns);
}

/* feature.c */

/* The session's, which is new if it had none. */
struct peer *peer_of(struct session *session);
/* Turns the hooks on or off as the role, the replicas and the settings require. */
void replication_set_hooks(struct node *node);

/* settings.c */

extern const struct setting replication_settings[];
bool endpoint_set(struct endpoint *endpoint, struct span host, uint16_t port);

/* admit.c */

enum verdict replication_admit(struct call *call);

/* role.c, sync.c, info.c */

extern const struct command role_commands[], sync_commands[], role_report_commands[];

/* A node that is configured as a replica starts as one. */
void role_start(struct node *node);
void replication_info(struct node *node, const char *section, struct buffer *text);

/* failover.c */

extern const struct command planned_failover_commands[];

/* On the link's lcore. Returns when to run again. */
uint64_t planned_failover_tend(struct worker *worker);
/* With the others frozen. */
void planned_failover_end(struct node *node);

/* wait.c */

extern const struct command wait_commands[];

/* An acknowledgement has arrived on this lcore. */
void waits_notify(struct worker *worker);
void waits_burst(struct worker *worker);
/* Ends those that have run out of time. Returns when to run again. */
uint64_t waits_tend(struct worker *worker);
bool wait_interrupt(struct session *session, const char *error);
void wait_forget(struct wait *wait);
