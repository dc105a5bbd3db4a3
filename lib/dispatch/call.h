/* One run of a command: its arguments, its locks, and the commands that it runs in turn. */
#pragma once

#include "dispatch/worker.h"

/* A key argument, hashed while the burst was prefetched. */
struct hashed_key {
	uint64_t hash;
	uint32_t argument;
};

enum call_flag {
	CALL_FAILED = 1 << 0,	   /* it has replied with an error */
	CALL_CHANGED = 1 << 1,	   /* it has changed a key */
	CALL_OWN_EFFECTS = 1 << 2, /* it has used call_effect() */
	CALL_RESTART = 1 << 3,	   /* it could not get a lock, and will be run again */
	CALL_SECRET = 1 << 4,	   /* its arguments hold a password: logs must not show them */
	/* Inner calls inherit these. Under any of them a command must not block. */
	CALL_IN_TRANSACTION = 1 << 5,
	CALL_IN_SCRIPT = 1 << 6,
	CALL_WOKEN =
		1 << 7, /* a blocked command, run again for a client that may be on another lcore */
	CALL_UNSETTLED = 1 << 8, /* its slot is moving, so where it runs depends on its keys */
	CALL_REPLAY = 1 << 9, /* from a primary or a file, which alone decides what has expired */
	CALL_MAY_JOIN = 1 << 10, /* it has ended, and call_join_streak() is allowed */
	CALL_IN_STREAK = 1 << 11,
};

struct call {
	const struct span *argv; /* valid until the handler returns */
	uint32_t argc;
	uint32_t flags;
	struct outbox *out;
	unsigned protocol;
	unsigned db;	/* SELECT sets this, and the session follows */
	int64_t now_ms; /* Unix time, frozen for the outermost command */
	const struct command *command;
	struct session *session; /* NULL in upkeep, chores and CALL_WOKEN */
	struct worker *worker;
	struct node *node;
	struct call *outer;
	uint64_t reply_start; /* where its reply begins in `out` */
	const struct hashed_key *keys;
	uint32_t key_count, next_key;
};

static inline bool call_failed(const struct call *call)
{
	return call->flags & CALL_FAILED;
}

/* The row's flags, with those that depend on the request. */
static inline uint32_t call_command_flags(const struct call *call)
{
	const struct command *command = call->command;

	return command->flags | (command->more_flags ? command->more_flags(call) : 0);
}

/* Whether to delete at once what a command asks to expire at this time. */
static inline bool call_has_passed(const struct call *call, int64_t expiry_ms)
{
	return expiry_ms <= call->now_ms && !(call->flags & CALL_REPLAY);
}

static inline void *call_state(const struct call *call, enum feature_id feature)
{
	return call->node->state[feature];
}

static inline void *call_worker_state(const struct call *call, enum feature_id feature)
{
	return call->worker->state[feature];
}

/* The slots that KEYS and its like cover: on a shard port, those of that shard alone. */
static inline struct slot_range call_visible_slots(const struct call *call)
{
	return call->session && call->session->flags & SESSION_SHARD_PORT
		       ? node_shard(call->node, call->worker->index)
		       : (struct slot_range){ 0, SLOT_COUNT };
}

/* Asks for the feature's `settle` hook at the end of the outermost command. */
static inline void call_settle(struct call *call, enum feature_id feature)
{
	call->worker->settling |= FEATURE_BIT(feature);
}

/*
 * Locks beyond the row's. All are held until the outermost command ends. In open mode, which these
 * three then cannot fail in, they wait. Otherwise they try briefly, and on failure return false:
 * the handler must then return at once, its reply is taken back, and the request runs again later.
 * So outside open mode they are only for a command that has had no effect yet.
 */
bool call_take(struct call *call, unsigned slot);
bool call_enter_open_mode(struct call *call);
/* Takes all that an inner command will need. Its arity is right. */
bool call_prepare(struct call *call, const struct command *command, const struct span *argv,
		  uint32_t argc);

/*
 * Enters open mode and then the mode of CMD_WHOLE_NODE or CMD_FREEZE, until the outermost call
 * ends. For a chore, or a handler that seldom needs it. It fails as the three above do.
 */
bool call_take_node(struct call *call, uint32_t mode);

/* Never waits or restarts. For upkeep, which has other slots to turn to. */
bool call_try_take(struct call *call, unsigned slot);

/* Whether no lock can fail: the call has the token, or there is one lcore. */
static inline bool call_is_open(const struct call *call)
{
	return call->worker->has_token || call->node->worker_count == 1;
}

/*
 * An inner call, as EXEC and scripts make. It starts with the outer one's session, database,
 * time, output and protocol, which the caller may change before call_run(); a SELECT leaves its
 * choice in the inner call's `db`.
 */
struct call call_inner(struct call *outer, const struct command *command, const struct span *argv,
		       uint32_t argc);
/* Replies with Redis's error and returns false if the command is NULL or its arity is wrong. */
bool call_check_syntax(struct call *call);
/* Asks one feature's `admit` hook about an inner call, if the feature is listening. */
enum verdict call_admit(struct call *call, enum feature_id feature);
/* In a cluster, after call_prepare(): false, with an error, if an inner call may not run here.
 */
static inline bool call_confirm(struct call *call)
{
	return LIKELY(!call->node->clustered) || call->flags & CALL_REPLAY ||
	       call->node->features[FEATURE_ROUTE]->confirm(call);
}

/* Counts a call that was refused before it ran, for INFO. */
void call_count_rejection(struct call *call);
/* Runs an inner call that call_prepare() has succeeded for, with its hooks and statistics. */
void call_run(struct call *call);

/*
 * A command that may run long calls this every so often. About once a millisecond it polls the
 * network, so that TCP stays alive and, beside a busy script, clients are answered.
 */
void call_keep_alive(struct call *call);

#define KEEP_ALIVE_STEPS 1024

/* For every turn of a loop that may be long. `step` counts up or down. */
static inline void call_keep_alive_at(struct call *call, size_t step)
{
	if (UNLIKELY(step % KEEP_ALIVE_STEPS == KEEP_ALIVE_STEPS - 1))
		call_keep_alive(call);
}

/* Replies that use any slot that the call holds are to wait until this log position is safe. */
void call_gate(struct call *call, uint64_t position);
/* What a reply that used the slots held so far must wait for; for session_hold(). */
uint64_t call_gate_position(struct call *call);

/* For the journal, which is keeping the call's effects back until its `commit` hook runs. */
void call_join_streak(struct call *call);

/* A call for upkeep: no session, command or reply. Ending it releases its slots. */
struct call call_begin(struct worker *worker);
void call_end(struct call *call);
