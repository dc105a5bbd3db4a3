/* One lcore's part of the node: its loop, its sessions and its mailbox. */
#pragma once

#include "dispatch/node.h"

// clang-format off
#define WORKER_COUNTERS(X) \
	X(total_connections_received) X(total_commands_processed) X(total_net_input_bytes) \
	X(total_net_output_bytes) X(rejected_connections) X(expired_keys) X(evicted_keys) \
	X(keyspace_hits) X(keyspace_misses) X(total_error_replies) X(total_reads_processed) \
	X(total_writes_processed) X(client_query_buffer_limit_disconnections) \
	X(client_output_buffer_limit_disconnections) X(evicted_clients)
// clang-format on

/* Requests that used the lcore's own shard alone, that borrowed, and that were put off for a lock.
 */
#define LCORE_COUNTERS(X) \
	X(own_commands) X(borrowing_commands) X(parked) X(open_commands) X(changes) X(busy_ns)

/* Any thread may read these. */
struct worker_counters {
	WORKER_COUNTERS(COUNTER_FIELD)
};

struct lcore_counters {
	LCORE_COUNTERS(COUNTER_FIELD)
};

struct command_stats {
	struct counter calls, total_ns, rejected, failed;
	struct histogram *_Atomic latency_ns; /* NULL until it is needed */
};

#define ERROR_PREFIXES_MAX 128
#define ERROR_PREFIX_BYTES_MAX 32

/* Error replies by their first word. Rows before `count` never change their prefix. */
struct error_stats {
	_Atomic unsigned count;
	struct {
		char prefix[ERROR_PREFIX_BYTES_MAX];
		struct counter replies;
	} rows[ERROR_PREFIXES_MAX];
};

/*
 * A message for an lcore, embedded in the sender's own allocation. `deliver` runs there between
 * commands, before the next one of any session, and frees it. It may not take slots.
 */
struct mail {
	struct mail *next;
	void (*deliver)(struct worker *worker, struct mail *mail);
};

/*
 * Work that needs slots but no client, such as unregistering a closed session. `run` gets a call
 * with no session, and uses call_take(). It returns false to be run again, or frees the chore.
 */
struct chore {
	union {
		STAILQ_ENTRY(chore) link;
		struct mail mail;
	};
	bool (*run)(struct call *call, struct chore *chore);
};

#define BATCH_REQUESTS_MAX 64

/* Writes that are not yet in the log: see streak.c. */
struct streak {
	unsigned slot_count;  /* they changed this many of the first slots that the lcore holds */
	unsigned reply_count; /* 0 when there is no streak */
	bool revisited;	      /* the running request uses one of those slots */
	uint64_t began_ticks;
	struct streak_reply {
		struct session *session;
		uint64_t start;
	} replies[BATCH_REQUESTS_MAX];
};

struct batch;
struct lottery;

struct worker {
	struct node *node;
	unsigned index, numa_node;
	uint64_t now_ns; /* monotonic, as of this iteration */
	int64_t now_ms;	 /* Unix, as of this batch */
	uint64_t ticks;	 /* when the last command ended */
	struct random random;
	struct worker_counters counters;
	struct lcore_counters lcore_counters;
	struct command_stats *command_stats; /* by command id */
	void *state[FEATURE_COUNT];
	struct session_queue sessions; /* all of them, oldest first, by `link` */
	struct poller *poller;
	struct driver *drivers[POLLER_DRIVERS_MAX];
	unsigned driver_count;

	/* The rest is the dispatcher's own. */
	bool has_token, has_node;
	bool wants_token, wanted_token; /* it lost the token in this iteration, and in the last */
	bool restricted;      /* only commands that are allowed beside a busy script may run */
	unsigned depth;	      /* 1 inside call_keep_alive() */
	bool tended;	      /* upkeep or a chore has run since the last burst */
	bool borrows;	      /* it holds a slot of another's shard */
	bool keeps_slots;     /* between two requests: see lock_keep() */
	bool met_long_string; /* since the last prefetch: the next batch may well meet more */
	unsigned held_count;
	uint64_t settling; /* features that asked to settle */
	struct streak streak;
	struct session_queue ready;	/* to be served in this iteration */
	struct session_queue later;	/* in the next one */
	struct session_queue gated;	/* with replies that the gate holds */
	struct session_queue closed;	/* to be freed once no command is running */
	struct session *next_to_check;	/* for timeouts and idle buffers */
	LIST_HEAD(, session) counted;	/* those with large buffers */
	_Atomic size_t greediest_bytes; /* none of them holds more; other lcores read it */
	struct table sessions_by_id;
	STAILQ_HEAD(, chore) chores;
	struct batch *batches[DRIVER_POLL_DEPTH_MAX];
	uint64_t upkeep_ns[FEATURE_COUNT], next_upkeep_ns, next_check_ns, rest_until_ns;
	struct lottery *(*lotteries)[2]; /* by database, then by whether only timed keys count */
	struct buffer key_name;
	uint64_t seen_safe_position;
	uint16_t held[SLOT_COUNT];
	struct error_stats errors;
	_Alignas(CACHE_LINE_BYTES) struct mail *_Atomic mailbox;
	_Alignas(CACHE_LINE_BYTES) _Atomic uint8_t phase;
	_Atomic bool owed_turn; /* another lcore's command has held it back in its last iteration */
};

/* What the drivers' listeners are given. */
extern const struct stream_handler session_handler, shard_session_handler;

/* Before it runs. */
void worker_set_drivers(struct worker *worker, struct driver *const *drivers, unsigned count,
			bool shares_cpu);
/* On the lcore's thread, until node_stop(). */
void worker_run(struct worker *worker);
/* One turn of that loop, which never sleeps. Returns whether there was work. */
bool worker_iterate(struct worker *worker);

/* From any thread, the lcore's own too. Never blocks or drops, and keeps each sender's order. */
void worker_post(struct worker *worker, struct mail *mail);

/* From any thread. */
void worker_post_chore(struct worker *worker, struct chore *chore);
void worker_wake(struct worker *worker);

/* The rest is for the lcore's own thread, or a command that has frozen it. */

void worker_add_chore(struct worker *worker, struct chore *chore);
void streak_commit(struct worker *worker);

/* Logs the lcore's streak, if it has one, as must precede whatever else it logs. */
static inline void worker_end_streak(struct worker *worker)
{
	if (UNLIKELY(worker->streak.reply_count))
		streak_commit(worker);
}

/* Runs the feature's upkeep no later than this monotonic time. */
void worker_schedule(struct worker *worker, enum feature_id feature, uint64_t at_ns);

/*
 * A slot that seems to hold keys, each as likely as its share of the database's `total`; -1 if
 * there is none. With `timed_only`, both count only keys that expire or have members that do.
 */
int worker_sample_slot(struct worker *worker, unsigned db, uint64_t total, bool timed_only);

/* NULL if it has closed, or is closing. */
struct session *worker_session(const struct worker *worker, uint64_t id);

static inline struct outbox *session_outbox(struct session *session)
{
	return &session->stream->out;
}

/* Whether the client is to take this node for a part of a cluster. */
static inline bool session_sees_cluster(const struct session *session)
{
	return session->worker->node->clustered || session->flags & SESSION_SHARD_PORT;
}

/* Before appending a reply from elsewhere: it waits for what call_gate_position() gave there. */
void session_hold(struct session *session, uint64_t gate_position);

/* After appending to a session's outbox outside its own command, as mail does. */
void session_wrote(struct session *session);

/* No further request runs until session_resume(). A client that hangs up is still noticed. */
static inline void session_suspend(struct session *session)
{
	session->flags |= SESSION_SUSPENDED;
}

void session_resume(struct session *session);

/* Suspends it and notes its id. Resuming those that are noted and still open empties the list. */
void session_suspend_among(struct session *session, struct buffer *ids);
void sessions_resume(struct worker *worker, struct buffer *ids);

/* These only mark the session, which stays valid until the end of the iteration. */
void session_close(struct session *session); /* after the replies so far */
void session_abort(struct session *session);
/* Aborts it, and logs why. */
void session_drop(struct session *session, const char *reason);

/* Returns it to the state of a new connection, as RESET does. */
void session_reset(struct session *session);

/* A source of commands that have already happened: a primary, or a file. */
struct replay_ops {
	/* NULL for RESP. Otherwise its limits and progress are the source's to use or ignore. */
	resp_parser *parse;
	/*
	 * After each request, empty ones too, and before any other lcore can take the whole node.
	 * `bytes` is what was parsed. The call has failed if the command was unknown or refused.
	 */
	void (*applied)(struct session *session, const struct call *call, struct span bytes);
	/* The session is about to be freed, and its stream closed. */
	void (*closed)(struct session *session);
	/*
	 * A command is refused for lack of memory; `midway`, in a transaction or script that may
	 * have had effects. If NULL, none is refused.
	 */
	void (*starved)(struct session *session, bool midway);
};

/*
 * Makes a session of a stream, which then has `session_handler`, and may be the caller's own make.
 * Its requests run as CALL_REPLAY: no check but the syntax applies, and no reply is sent.
 */
struct session *session_replay(struct worker *worker, struct stream *stream,
			       const struct replay_ops *ops, void *owner);
/* Gives it input that did not come from its stream's driver. The bytes are copied. */
void session_feed(struct session *session, struct span bytes);
