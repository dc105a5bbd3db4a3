/* What the dispatcher's files share. */
#pragma once

#include "dispatch/dispatch.h"

/* Runs a hook of each feature in `mask` that has it. */
#define RUN_HOOKS(node, mask, hook, ...)                                     \
	do {                                                                 \
		FOR_EACH_BIT(hooked, mask)                                   \
			if ((node)->features[hooked]->hook)                  \
				(node)->features[hooked]->hook(__VA_ARGS__); \
	} while (0)

#define ALL_FEATURES (FEATURE_BIT(FEATURE_COUNT) - 1)

/* settings.c */

extern const struct setting node_setting_rows[];

/* batch.c: the requests that are parsed and prefetched together */

#define BATCH_ARGUMENTS_MAX 1024
/* A request's later keys are prefetched while it runs. */
#define PREFETCHED_KEYS_MAX 16

struct request {
	const struct command *command; /* NULL if unknown */
	struct span *argv;
	struct hashed_key *keys;
	uint32_t argc, key_count;
	size_t len;
	bool keys_unknown; /* a count of keys is wrong */
	bool slot_stays;   /* the batch's next request has its one key in the same slot */
	bool owns_arrays;  /* `argv` and `keys` are on the heap, not in the batch */
};

/* Whether all that it does is to read or write keys. */
static inline bool request_is_plain(const struct request *request)
{
	return request->key_count && request->command->flags & (CMD_READ | CMD_WRITE) &&
	       !(request->command->flags & CMD_NEEDS_TOKEN);
}

/* Consecutive requests of one session. */
struct run {
	struct session *session;
	uint32_t first, count, done;
	bool exhausted; /* no other whole request follows */
};

/* One key on its way into the cache. */
struct probe {
	const struct shelf *shelf;
	const struct request *request;
	uint64_t hash;
	unsigned step;
	unsigned key; /* which of the request's */
};

struct batch {
	uint32_t request_count, argument_count, run_count, probe_count;
	uint32_t current_run, ended_runs;
	bool interrupted;      /* a long command has given the later runs back */
	struct buffer arrived; /* that command's further input, kept apart from its arguments */
	struct request requests[BATCH_REQUESTS_MAX];
	struct run runs[BATCH_REQUESTS_MAX];
	struct span arguments[BATCH_ARGUMENTS_MAX];
	struct hashed_key keys[BATCH_ARGUMENTS_MAX];
	struct probe probes[BATCH_REQUESTS_MAX * PREFETCHED_KEYS_MAX];
};

/* Serves every ready session. Returns whether any request ran. */
bool batch_serve(struct worker *worker);
/* Lets the network be polled under the running command. */
void batch_interrupt(struct worker *worker);

/* prefetch.c */

void prefetch_hash_keys(struct worker *worker, struct batch *batch, struct request *request,
			unsigned db);
void prefetch_batch(struct worker *worker, struct batch *batch);
void prefetch_later_keys(const struct call *call, uint32_t index);

/* request.c */

/* Returns false if the request has not run, and is to be offered again. */
bool request_execute(struct session *session, const struct request *request);

/* call.c */

/* Runs the handler, its hooks and its statistics. Returns the time of its end. */
uint64_t call_invoke(struct call *call, uint64_t start_ticks);
void call_run_settlers(struct call *call);

static inline uint64_t call_listeners(const struct call *call, enum hook_group group)
{
	return node_listeners(call->node, group) | (call->session ? call->session->listening : 0);
}

static inline uint64_t call_admitters(const struct call *call)
{
	return call_listeners(call, HOOKS_ADMIT) &
	       (call->flags & CALL_REPLAY ? FEATURE_BIT(FEATURE_TRANSACTION) : UINT64_MAX);
}

/* lock.c */

/* After this many losses a request asks for the token, whose holder cannot lose. */
#define LOSSES_MAX 8

bool lock_declared(struct call *call, bool open);
/* Releases all that the lcore holds, and returns the highest gate position of those slots. */
uint64_t lock_release(struct call *call);
/*
 * The same between two requests of a batch, but the lcore keeps its streak's slots, and may keep a
 * lone one that `stays` in use: otherwise a key that several lcores use would move between their
 * caches for every command.
 */
uint64_t lock_keep(struct call *call, bool stays);
/* Within a command: ends the streak, and releases its slots unless the command uses one. */
void lock_shed_streak(struct worker *worker);
void lock_release_kept(struct worker *worker);
/* One turn of a loop in which the token's holder waits. `*spins` starts at 0. */
void lock_wait_a_little(struct call *call, unsigned *spins);

static inline bool slot_try_lock(const struct worker *worker, struct slot *slot)
{
	uint8_t nobody = 0;

	return (!atomic_load_explicit(&slot->wanted, memory_order_relaxed) || worker->has_token) &&
	       atomic_compare_exchange_strong_explicit(&slot->holder, &nobody, worker->index + 1,
						       memory_order_acquire, memory_order_relaxed);
}

static inline void slot_unlock(struct slot *slot)
{
	atomic_store_explicit(&slot->holder, 0, memory_order_release);
}

/* phase.c */

/* Around a handler with CMD_WHOLE_NODE or CMD_FREEZE. The others stay out until lock_release(). */
void lock_stop_others(struct call *call, uint32_t mode);
void lock_thaw_others(struct call *call);
/* At the start of an iteration. False if the lcore must stand still. */
bool lock_enter_iteration(struct worker *worker);
void lock_leave_iteration(struct worker *worker);
void lock_step_aside(struct worker *worker);

/* Between commands: gives way if another lcore wants the whole node. */
static inline bool lock_may_run_commands(struct worker *worker)
{
	if (UNLIKELY(atomic_load_explicit(&worker->node->ceiling, memory_order_relaxed) !=
		     PHASE_COMMANDS))
		lock_step_aside(worker);
	return !worker->restricted;
}

/* streak.c */

/* The call's reply depends on the streak's changes. */
void streak_add_reply(const struct call *call);
/* Whether the streak may go on through this request. */
bool streak_may_span(const struct worker *worker, const struct request *request);

/* connection.c */

/* A client that is this far ahead of us is asked to wait. */
#define THROTTLE_BYTES (256 * KIB)

/* Moves a session to the back of a queue, or with NULL out of any. */
static inline void session_enqueue(struct session *session, struct session_queue *queue)
{
	if (session->queue)
		TAILQ_REMOVE(session->queue, session, queue_link);
	session->queue = queue;
	if (queue)
		TAILQ_INSERT_TAIL(queue, session, queue_link);
}

static inline void session_serve_next(struct session *session)
{
	session_enqueue(session, NULL);
	session->queue = &session->worker->ready;
	TAILQ_INSERT_HEAD(session->queue, session, queue_link);
}

void session_add_copied_input(struct session *session, struct span bytes);
void session_throttle(struct session *session, bool on);
void session_mark_closing(struct session *session);
void sessions_reap(struct worker *worker);
void session_destroy(struct session *session);

/* turn.c */

/* Ends its turn in this iteration: sends what it may, and applies its limits. */
void session_conclude(struct session *session, bool has_more);
bool session_exceeds_output_limit(struct session *session);

/* patrol.c */

void sessions_check(struct worker *worker);

/* worker.c */

struct worker *worker_create(struct node *node, unsigned index, unsigned numa_node);
void worker_notice(struct worker *worker);
/* Ends its sessions, and runs the mail and chores that are left. Returns whether there were any. */
bool worker_drain(struct worker *worker);
void worker_destroy(struct worker *worker);
void worker_deliver_all(struct worker *worker);

static inline bool worker_has_mail(const struct worker *worker)
{
	return atomic_load_explicit(&worker->mailbox, memory_order_relaxed);
}

static inline void worker_read_clock(struct worker *worker)
{
	worker->now_ms = (int64_t)(clock_unix_ns() / NS_PER_MS);
}

static inline uint64_t node_safe_position(const struct node *node)
{
	return MIN(node->safe_positions[GATE_DISK], node->safe_positions[GATE_REPLICAS]);
}

/* A client's replies from `start` on wait until the log is safe to this position. */
static inline void session_hold_from(struct session *session, uint64_t start,
				     uint64_t gate_position)
{
	if (gate_position > node_safe_position(session->worker->node) && !session->replay &&
	    !(session->flags & SESSION_UNGATED))
		gate_hold(&session->gate, start, gate_position);
}

/* recency.c */

uint32_t recency_counted(struct call *call, const struct entry *entry);

/* The access bits for an entry that is being used or, if NULL, created. */
static inline uint32_t recency_now(struct call *call, const struct entry *entry)
{
	if (UNLIKELY(call->node->access.by_frequency))
		return recency_counted(call, entry);
	return (uint64_t)call->now_ms / MS_PER_S % (1U << ENTRY_ACCESS_BITS);
}

/* reply.c */

void reply_about_subcommand(struct call *call, const char *complaint);

/* sample.c */

void sample_free(struct worker *worker);
