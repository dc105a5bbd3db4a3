/* A replica, as the node that feeds it sees it. */
#pragma once

#include "persist/image/image.h"
#include "persist/journal.h"
#include "replication/dialect.h"
#include "replication/insync/insync.h"

#define HOST_BYTES_MAX 256
/* Of the binary stream. */
#define STREAM_VERSION "1"
#define COPY_MARK_BYTES 40

/* What a connection has said about itself with REPLCONF. */
struct greeting {
	char host[HOST_BYTES_MAX]; /* as announced, or else its own address */
	uint16_t port;
	enum dialect dialect;
	bool reads_mark; /* a copy may end with a mark, and so need not begin with its length */
	bool reads_id;	 /* it takes a new history id from +CONTINUE */
	bool copy_only;	 /* it wants no stream after the copy */
	bool functions_only;
	struct member_ticket ticket;
};

/* One image on its way to the replicas that were waiting at its cut. */
struct transfer {
	struct image_save save;
	struct node *node;
	struct log *bytes; /* the image, kept until every member has read it */
	enum rdb_version newest;
	bool functions_only;
	bool held_whole; /* its members need its length first */
	char mark[COPY_MARK_BYTES + 1];
	char history_id[HISTORY_ID_DIGITS + 1]; /* at the cut, as is the offset */
	uint64_t offset;
	size_t held_bytes;
	_Atomic unsigned members, references;
	_Atomic bool ended; /* `result` is set, and no more bytes will come */
	int result;
};

enum replica_state {
	REPLICA_WAITING, /* for its transfer's cut */
	REPLICA_CUT,	 /* for the first bytes, or with `held_whole` the last */
	REPLICA_COPYING,
	REPLICA_LOADING, /* it looks for the mark at the end of its input, so nothing may follow yet
			  */
	REPLICA_STREAMING,
};

/* It belongs to its session's lcore. Others may read it under the list's mutex. */
struct replica {
	struct session *session;
	struct greeting greeting;
	bool acknowledges; /* it came by PSYNC, not SYNC */
	bool framed;	   /* it has been sent a frame, and so the next one's mark */
	_Atomic enum replica_state state;

	/* What it has applied, and synced to its disk; -1 until it says. */
	_Atomic int64_t acked_offset, synced_offset;
	_Atomic uint64_t acked_position; /* in the log: it has applied all that precedes this */
	_Atomic uint64_t acked_ns;
	struct buffer sent_points; /* of struct log_point: where unacknowledged pieces ended */

	struct transfer *transfer;
	struct log_reader copy_reader, reader;
	uint64_t progress, progress_ns; /* how much of its outbox was gone, and since when */
	uint64_t over_soft_limit_ns, newline_ns;
	TAILQ_ENTRY(replica) link;
	LIST_ENTRY(replica) lcore_link;
};

/* replica.c */

/* Makes the session a replica's, in REPLICA_WAITING. */
struct replica *replica_create(struct session *session, const struct greeting *greeting,
			       bool acknowledges);
void replica_destroy(struct replica *replica);
void replica_log(const struct replica *replica, enum logger_level level, const char *format, ...)
	PRINTF_LIKE(3);
/* A piece of the log, up to its reader's point, is on its way. */
void replica_note_sent(struct replica *replica);
void replica_acknowledge(struct replica *replica, int64_t offset, int64_t synced_offset);
/* Applies the timeout and the output limit. */
void replica_check(struct replica *replica);

static inline bool replica_is_online(const struct replica *replica)
{
	return replica->state >= REPLICA_LOADING;
}

/* Whole seconds since its last acknowledgement. */
uint64_t replica_lag_s(const struct replica *replica, uint64_t now_ns);
/* How many have applied up to this offset or, with `on_disk`, have synced up to it. */
unsigned replicas_count_at(struct node *node, uint64_t offset, bool on_disk);
/* Whether one that is online has yet to acknowledge the end of the log. With the others frozen. */
bool replicas_lag(struct node *node);
/* Counts again those that min-replicas-to-write counts. */
void replicas_count_good(struct node *node);
/* That count or, where there is an in-sync set, the replicas in it. */
unsigned replicas_good(const struct node *node);

/* feed.c */

/* Tops up its outbox. On its own lcore, outside any command of its session. */
void replica_feed(struct replica *replica);
/* Its reader is attached, and it is ready for what follows. */
void replica_start_stream(struct replica *replica);

/* transfer.c */

/* Joins a transfer that has not been cut yet, or starts one. With the others frozen. */
void transfer_join(struct replica *replica);
void transfer_leave(struct replica *replica);
