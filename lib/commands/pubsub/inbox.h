/*
 * Pushes on their way to an lcore's sessions: messages and invalidations. Senders append parcels to
 * the lcore's inbox, and one mail announces however many there are. Unlike the mailbox, an inbox
 * has a size, which holds senders back, and a command can empty it before it changes a
 * subscription.
 */
#pragma once

#include "commands/pubsub/latch.h"
#include "dispatch/dispatch.h"

struct parcel {
	/* Runs on each of the lcores. It may not take slots. */
	void (*open)(struct worker *worker, const struct parcel *parcel);
	uint64_t lcores;
	uint64_t subject, detail; /* for `open` */
	uint64_t deaf_shards;	  /* lcores whose shard ports' clients are not to get it */
	struct span bytes;
	struct blob
		*blob; /* if not NULL it holds the bytes, which are then shared and not copied */
};

#define BULK_FRAMING_BYTES_MAX (ENCODE_HEADER_MAX_BYTES + 2)

/* Writes a bulk string, for a parcel's bytes, and returns its end. */
static inline char *bulk_at(char *to, struct span bytes)
{
	return encode_crlf(span_copy(encode_header_at(to, '$', bytes.len), bytes));
}

static inline void parcel_write(const struct parcel *parcel, struct outbox *out)
{
	if (parcel->blob)
		outbox_append_blob(out, parcel->blob, parcel->bytes);
	else
		outbox_append(out, parcel->bytes);
}

struct inbox {
	struct buffer outgoing; /* the running command's parcels for other lcores */
	uint64_t outgoing_lcores;
	struct buffer spare;	  /* trades places with `incoming` */
	struct session *in_reply; /* in the middle of EXEC's reply, so its pushes are put aside */
	struct outbox aside;
	uint64_t aside_session_id;

	_Alignas(CACHE_LINE_BYTES) struct latch latch; /* guards the rest */
	bool announced, congested;
	_Atomic size_t waiting_bytes;
	struct buffer incoming;
	struct mail announcement;
};

/*
 * Other lcores get the parcel as the outermost command ends, before its slots are released: nobody
 * hears of a script that has yet to take some of its keys. The caller keeps its own `blob`.
 */
void inbox_send(struct call *call, const struct parcel *parcel);
void inbox_settle(struct call *call);
/* From a parcel's `open`. */
void inbox_forward(struct node *node, unsigned lcore, const struct parcel *parcel);

bool inbox_is_empty(const struct worker *worker);
/* Opens this lcore's parcels now. For a client's command that has not begun its reply. */
void inbox_catch_up(struct call *call);

/* Where a parcel's `open` writes to a session. session_wrote() must follow. */
struct outbox *inbox_output(struct session *session);

/* Whether some lcore is so far behind that commands which may send to it have to wait. */
bool inbox_is_any_congested(const struct node *node);

void inbox_free(struct inbox *inbox);
