/* Receipts: the entry that each of a producer's recent messages became, so that none is added
 * twice. */
#pragma once

#include "types/stream/idmap.h"
#include "types/stream/named.h"

#define XSTREAM_WINDOW_SECONDS_MAX 86400
#define XSTREAM_WINDOW_RECEIPTS_MAX 10000

struct xstream;

/* A receipt lasts this long after the time in its entry's id, and a producer keeps this many. */
struct xstream_window {
	uint32_t seconds, receipts;
};

#define XSTREAM_WINDOW_USUAL 100 /* of both */

static inline bool xstream_window_is_usual(struct xstream_window window)
{
	return window.seconds == XSTREAM_WINDOW_USUAL && window.receipts == XSTREAM_WINDOW_USUAL;
}

struct xstream_receipt {
	struct span name; /* the producer's own id for the message */
	struct xstream_id id;
	struct xstream_producer *producer;
	TAILQ_ENTRY(xstream_receipt) link;
	uint64_t turn;
};

struct xstream_producer {
	struct span name;
	struct table receipts; /* never empty */
	TAILQ_HEAD(, xstream_receipt) oldest_first;
};

struct xstream_producers {
	struct table by_name;
	struct idmap by_age; /* every receipt */
	uint64_t turns;
	uint64_t added, duplicates; /* counters, which are the caller's to set */
};

/* Creates them if the stream has none. */
struct xstream_producers *xstream_producers(struct xstream *stream);

const struct xstream_receipt *xstream_receipt_find(const struct xstream *stream,
						   struct span producer, struct span message);
/* Replaces any for the same message, drops the producer's oldest if need be, and counts it. */
void xstream_receipt_add(struct xstream *stream, struct span producer, struct span message,
			 struct xstream_id id);
/* When the first receipt runs out, or EXPIRY_NONE. */
int64_t xstream_receipts_due_ms(const struct xstream *stream);
/* Drops up to `most` that are due by `now_ms`, and returns how many. */
size_t xstream_receipts_expire(struct xstream *stream, int64_t now_ms, size_t most);

/* For this library. */
void xstream_producers_copy(struct xstream *to, const struct xstream *from);
void xstream_producers_free(struct xstream *stream);
