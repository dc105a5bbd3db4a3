/* One client connection: its bytes in and out, and the state that its commands keep. */
#pragma once

#include "session/encode.h"
#include "session/gate.h"
#include "session/input.h"
#include "stream/stream.h"

#define SESSION_FEATURES_MAX 16
/* For `written_position`: its last write was made elsewhere, and is in the log by now. */
#define WRITTEN_ELSEWHERE UINT64_MAX

enum session_flag {
	SESSION_NEEDS_AUTH = 1 << 0, /* also selects the parser's smaller limits */
	SESSION_SUSPENDED = 1 << 1,  /* runs no request until it is resumed */
	SESSION_CLOSING = 1 << 2,    /* runs no more requests, and closes after its replies */
	SESSION_ABORTED = 1 << 3,    /* closing, without its replies */
	SESSION_ENDED = 1 << 4,	     /* the client will send nothing more */
	SESSION_THROTTLED = 1 << 5,  /* the driver has been asked to hold input back */
	SESSION_RUNNING = 1 << 6,    /* its command is the one that keeps the network alive */
	SESSION_REPLY_OFF = 1 << 7,
	SESSION_REPLY_SKIP_NEXT = 1 << 8,
	SESSION_REPLY_SKIP = 1 << 9,
	SESSION_NO_TOUCH = 1 << 10,
	SESSION_NO_EVICT = 1 << 11,
	/* Features set the rest, for each other and for CLIENT LIST. */
	SESSION_BLOCKED = 1 << 12,
	SESSION_IN_MULTI = 1 << 13,
	SESSION_SUBSCRIBED = 1 << 14,
	SESSION_MONITOR = 1 << 15,
	SESSION_TRACKING = 1 << 16,
	SESSION_TRACKING_BCAST = 1 << 17,
	SESSION_TRACKING_BROKEN = 1 << 18,
	SESSION_REPLICA = 1 << 19,
	SESSION_UNGATED = 1 << 20,	 /* a voter's: the gate does not hold its replies */
	SESSION_SHARD_PORT = 1 << 21,	 /* it came to its lcore's own port */
	SESSION_READS_REPLICA = 1 << 22, /* READONLY */
	SESSION_ASKING_NEXT = 1 << 23,
	SESSION_ASKING = 1 << 24,
	SESSION_SECURE = 1 << 25, /* its stream's `secure`, for who has only a copy of the flags */
};

/* What features report about a session, for CLIENT LIST and INFO. */
struct session_facts {
	char *name, *library_name, *library_version; /* NULL or from mem_strdup() */
	const char *user_name;			     /* NULL for the default user */
	uint32_t channels, patterns, shard_channels;
	uint32_t queued_commands, watched_keys;
	bool queued_writes;  /* its transaction may write or publish */
	size_t queued_bytes; /* counts towards client-query-buffer-limit */
	uint64_t redirect_id;
};

struct command;
struct replay_ops;
struct worker;

/* Only its own lcore touches a session, unless a command has frozen the others. */
struct session {
	struct stream *stream;
	struct worker *worker;
	uint32_t flags;
	uint32_t db;
	uint8_t protocol;
	uint8_t losses;	    /* times in a row that its next request could not get its locks */
	uint16_t share;	    /* requests that it may still run in this iteration */
	uint16_t listening; /* a bit for each feature whose call hooks run for this session */
	struct session_queue *queue; /* the one that it waits in, if any */
	TAILQ_ENTRY(session) queue_link;
	struct input input;
	struct gate gate;
	size_t counted_bytes;		 /* its part of the node's `client_bytes` */
	const struct replay_ops *replay; /* NULL for a client */
	const struct command *last_command;
	uint64_t active_ns; /* monotonic, as is created_ns */
	uint64_t commands, received_bytes, sent_bytes;

	uint64_t written_position, written_offset; /* where the log ended after its last write */
	void *replay_owner;
	uint64_t id, created_ns;
	uint64_t over_soft_limit_ns; /* when its output passed the soft limit; 0 while under it */
	uint64_t stranger_ns;	     /* when it was first seen to need AUTH; 0 if it does not */
	TAILQ_ENTRY(session) link;
	LIST_ENTRY(session) counted_link;  /* while `counted_bytes` is not 0 */
	void *state[SESSION_FEATURES_MAX]; /* each feature's own, by enum feature_id */
	struct session_facts facts;
};

TAILQ_HEAD(session_queue, session);
