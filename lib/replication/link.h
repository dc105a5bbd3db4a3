/*
 * A replica's connection to its primary. It lives on one lcore, and a command that has frozen that
 * lcore may change it too. Any lcore may read the atomic members.
 */
#pragma once

#include "replication/replica.h"

#define LINK_LCORE 0
#define LINK_ADDRESSES_MAX 8

enum link_state {
	LINK_IDLE, /* until `retry_ns`, or for good on a primary */
	LINK_RESOLVING,
	LINK_CONNECTING,
	LINK_GREETING, /* it reads the replies to AUTH and REPLCONF */
	LINK_ASKING,   /* it waits for the answer to PSYNC */
	LINK_ANSWERED, /* acting on the answer needs the whole node */
	LINK_AWAITING, /* the line that comes before the copy */
	LINK_COPYING,
	LINK_INSTALLING, /* the copy is whole, and cannot be called off */
	LINK_UP,	 /* the stream is the session's */
};

/* The requests that go before PSYNC, in order. */
enum greeting_step {
	STEP_AUTH,
	STEP_PORT,
	STEP_HOST,
	STEP_CAPABILITIES,
	STEP_VERSION,
	STEP_BINARY,
	STEP_INSYNC,
	STEP_COUNT
};

struct resolution {
	char host[HOST_BYTES_MAX];
	uint16_t port;
	struct address addresses[LINK_ADDRESSES_MAX];
	unsigned count;
	int error;	   /* getaddrinfo()'s */
	_Atomic bool busy; /* the rest is the resolver's meanwhile */
};

/* A full copy on its way in. */
struct copy {
	struct image_load *load; /* until it is closed */
	struct history_mark place;
	char mark[COPY_MARK_BYTES];
	bool marked, whole, paused;
	bool loading;				 /* it has begun the node's loading state */
	_Atomic bool busy;			 /* its load has yet to end */
	int result;				 /* of that */
	_Atomic int64_t total_bytes, read_bytes; /* the total is -1 with a mark */
};

struct link {
	struct node *node;
	_Atomic enum link_state state;
	bool dropped;  /* what is under way is to be given up */
	bool diverged; /* a command has failed, so the data is no longer the history's */
	bool halted;   /* nothing more of this connection's stream counts as applied */
	bool binary;
	uint64_t retry_ns, pause_ns;
	_Atomic uint64_t heard_ns, down_since_ns; /* the second is 0 if it has never been up */

	struct background *resolver;
	struct resolution resolution;
	unsigned route; /* which address, by which driver */
	struct stream *stream;
	struct buffer input; /* received, and not yet used */
	int end_error;	     /* why nothing more will arrive; 0 while it may */
	unsigned awaited;    /* a bit for each step whose reply is to come */
	bool full;	     /* the answer was FULLRESYNC */
	char answered_id[HISTORY_ID_DIGITS + 1];
	uint64_t answered_offset;
	struct copy copy;

	struct session *session;
	struct buffer staged; /* the records of a transaction that has yet to run */
	size_t staged_resp_len;
	uint64_t applied_offset, acked_offset, acked_ns;
	int64_t acked_synced_offset;
	uint64_t counted_bytes; /* of what the session has received */
	bool ack_wanted, has_applied;
};

/* link.c */

void link_tend(struct link *link);
void link_burst(struct link *link);
/* Gives up the attempt or the connection, and tries again after a pause. */
void link_fail(struct link *link, const char *format, ...) PRINTF_LIKE(2);
/* Has link_tend() run at once. */
void link_schedule(const struct link *link);
void link_request(struct link *link, const struct span *argv, uint32_t argc);
/* Acts on what `input` holds, and on `more`, as far as the state allows. */
void link_read(struct link *link, struct span more);
void link_stop(struct link *link);

#define LINK_REQUEST(link, ...)                                     \
	do {                                                        \
		const struct span sent_argv[] = { __VA_ARGS__ };    \
		link_request(link, sent_argv, COUNT_OF(sent_argv)); \
	} while (0)

/* resolve.c */

void resolution_start(struct link *link, const char *host, uint16_t port);

/* link_greet.c */

void link_greet(struct link *link);
/* One line of the primary's, in LINK_GREETING or LINK_ASKING. */
void link_read_reply(struct link *link, struct span line);
/* In LINK_ANSWERED, with the others frozen. */
void link_accept_answer(struct link *link, struct call *call);

/* link_copy.c */

/* With the others frozen. */
void copy_prepare(struct link *link, struct call *call);
void copy_read_head(struct link *link, struct span line);
/* Takes what belongs to the copy off the front of `bytes`. */
void copy_read(struct link *link, struct span *bytes);
/* Lets the primary go on once the load has caught up, and goes on once the load has ended. */
void copy_tend(struct link *link);
void copy_abandon(struct link *link);

/* link_apply.c */

/* Hands the stream to a session that applies it. */
void link_go_up(struct link *link);
void link_acknowledge(struct link *link);
/* The `finished` and `refused` hooks. */
void link_note_result(struct call *call, uint64_t duration_ns);
void link_note_refusal(struct call *call);
