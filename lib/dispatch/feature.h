/* How a part of the server hands the dispatcher its commands, settings, state and hooks. */
#pragma once

#include "config/config.h"
#include "dispatch/command.h"
#include "session/session.h"
#include "store/store.h"

struct node;

/*
 * Hooks run in this order, so admission checks come in the order of Redis's errors. The first
 * SESSION_FEATURES_MAX may keep state in a session, and listen to single sessions and slots.
 */
enum feature_id {
	FEATURE_ACL,
	FEATURE_ROUTE,
	FEATURE_EVICTION,
	FEATURE_JOURNAL,
	FEATURE_IMAGE, /* it stops after those who load images do */
	FEATURE_PERSIST,
	FEATURE_REPLICATION,
	FEATURE_PUBSUB,
	FEATURE_SCRIPT,
	FEATURE_CONNECTION,
	FEATURE_TRANSACTION,
	FEATURE_BLOCKING,
	FEATURE_TRACKING,
	FEATURE_MONITOR,
	FEATURE_NOTIFY,
	FEATURE_EXPIRY,
	FEATURE_SNAPSHOT, /* it stops before those who asked for snapshots do */
	FEATURE_AOF,
	FEATURE_INSYNC,
	FEATURE_MIGRATE,
	FEATURE_SENTINEL,
	FEATURE_CLUSTER,
	FEATURE_LOSSLESS,
	FEATURE_SERVER,
	FEATURE_PORT,
	FEATURE_DEFRAG,
	FEATURE_SLOWLOG,
	FEATURE_LATENCY,
	FEATURE_HOTKEYS,
	FEATURE_DEBUG,
	FEATURE_KEY,
	FEATURE_STRING,
	FEATURE_BITMAP,
	FEATURE_HYPERLOGLOG,
	FEATURE_HASH,
	FEATURE_SET,
	FEATURE_LIST,
	FEATURE_ZSET,
	FEATURE_GEO,
	FEATURE_STREAM,
	FEATURE_SORT,
	FEATURE_COUNT,
};

#define FEATURE_BIT(id) (UINT64_C(1) << (id))

/* Groups of hooks that cost nothing until a feature listens, with node_listen(). */
enum hook_group {
	HOOKS_ADMIT,  /* admit; also for one session, with session_listen() */
	HOOKS_CALL,   /* starting, finished; also for one session */
	HOOKS_CHANGE, /* changing, changed; also for one slot, with slot_listen() */
	HOOKS_EVENT,  /* event */
	HOOKS_EFFECT, /* effect */
	HOOKS_BURST,  /* burst */
	HOOK_GROUP_COUNT,
};

enum verdict {
	VERDICT_GO,
	VERDICT_REFUSED, /* the hook replied with an error */
	VERDICT_HANDLED, /* the hook replied, and the command is not to run */
	VERDICT_WAIT,	 /* no reply: offer it again soon or, if now suspended, when resumed */
};

/* The classes of notify-keyspace-events. */
enum event_class {
	EVENT_GENERIC = 1 << 0,
	EVENT_STRING = 1 << 1,
	EVENT_LIST = 1 << 2,
	EVENT_SET = 1 << 3,
	EVENT_HASH = 1 << 4,
	EVENT_ZSET = 1 << 5,
	EVENT_EXPIRED = 1 << 6,
	EVENT_EVICTED = 1 << 7,
	EVENT_STREAM = 1 << 8,
	EVENT_MISS = 1 << 9,
	EVENT_NEW = 1 << 10,
	EVENT_OVERWRITTEN = 1 << 11,
	EVENT_TYPE_CHANGED = 1 << 12,
};

/* What the commands that take any key need from a type. Its feature provides it. */
struct type_ops {
	/* As OBJECT ENCODING answers. */
	const char *(*encoding)(const struct entry *entry);
	/*
	 * Visits the whole value as records of one or more fields, such as a member and its score,
	 * in the type's own order if it has one. Equal values give equal records, whatever their
	 * form.
	 */
	void (*walk)(const struct entry *entry,
		     void (*visit)(void *context, const struct span *fields, size_t count),
		     void *context);
	/*
	 * With key_set_members_due(): removes up to `most` expired members, through the change
	 * hook, sets the next due time, and returns how many it removed. It may delete the key.
	 */
	size_t (*expire_members)(struct call *call, struct key *key, size_t most);
};

#define COMMAND_TABLES(...) ((const struct command *const[]){ __VA_ARGS__, NULL })

/* Every member is optional. */
struct feature {
	const char *group;		       /* of its commands, as COMMAND DOCS names it */
	const struct command *const *commands; /* COMMAND_TABLES(rows, ...) */
	const struct setting *settings;	      /* offsets into its node state; context is the node */
	size_t state_size, worker_state_size; /* zeroed: node->state[id], worker->state[id] */
	const struct type_ops *type_ops;

	/* After the settings are read and the workers exist, before they run. May fail start-up. */
	int (*start)(struct node *node, struct buffer *error);
	/* After the workers have stopped and their sessions are gone, if start succeeded. */
	void (*stop)(struct node *node);

	/* Appends its "name:value\r\n" lines for an INFO section, named in lower case. */
	void (*info)(struct node *node, const char *section, struct buffer *text);
	/* CONFIG RESETSTAT, with the other lcores frozen. */
	void (*reset_stats)(struct node *node);

	/*
	 * A bounded slice of background work, between commands, on each lcore. Runs at start and at
	 * the monotonic time that it returns (UINT64_MAX for never), or sooner by
	 * worker_schedule().
	 */
	uint64_t (*upkeep)(struct worker *worker);

	/* In every iteration, before the drivers transmit; also under a long command. Takes no
	 * slot. */
	void (*burst)(struct worker *worker);

	void (*opened)(struct session *session);
	/*
	 * The session is closing, or has sent RESET: drop its state. No slot is held, and none may
	 * be taken; leave such work to a chore.
	 */
	void (*reset)(struct session *session, bool closing);

	/*
	 * Before a client's request takes its slots; it may be asked again about the same request.
	 * Commands run by other commands are not asked about, except through call_admit().
	 */
	enum verdict (*admit)(struct call *call);
	/*
	 * FEATURE_ROUTE's alone: about a CALL_UNSETTLED request or a script's command, with the
	 * slots held. Returns false, having replied with an error or lost a lock, if it is not to
	 * run.
	 */
	bool (*confirm)(struct call *call);
	/* A request has been refused with an error. Its command is NULL if it is unknown. */
	void (*refused)(struct call *call);

	/* Around every handler, inner ones too, with the slots held. One that restarts never
	 * finishes. */
	void (*starting)(struct call *call);
	void (*finished)(struct call *call, uint64_t duration_ns);
	/* After a handler that took at least what node_set_slow_threshold() was given. */
	void (*slow)(struct call *call, uint64_t duration_ns);

	/* The two halves of the change hook: before a key may change, and after it has. */
	void (*changing)(struct call *call, const struct key *key);
	void (*changed)(struct call *call, const struct key *key, enum event_class cause);
	/* Before `db` is emptied (`other` is then -1) or swapped with `other`. Always called. */
	void (*replacing)(struct call *call, unsigned db, int other);
	void (*event)(struct call *call, const struct key *key, enum event_class class,
		      const char *name);
	/* A command that repeats a change exactly, at any later time, on a copy of the data. */
	void (*effect)(struct call *call, unsigned db, const struct span *argv, uint32_t argc);

	/* After the outermost command and before its slots are released, if call_settle() asked. */
	void (*settle)(struct call *call);
	/*
	 * FEATURE_JOURNAL's alone: appends the effects of the lcore's streak. Returns the log's
	 * position after them, and gives its replication offset there.
	 */
	uint64_t (*commit)(struct worker *worker, uint64_t *offset);
};
