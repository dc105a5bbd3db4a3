/* Matches one connection's replies to the operations that await them, and times them. */
#pragma once

#include "operation.h"
#include "resp/resp.h"
#include "stats/stats.h"

/* What a right reply is. Read by every lcore. */
struct reply_rules {
	size_t value_bytes;
	struct buffer value_header; /* "$32\r\n" */
	struct buffer value_tail;   /* the filler and "\r\n" */
	bool require_hits;
	unsigned message_members; /* what tells a message from a reply */
};

void reply_rules_init(struct reply_rules *rules, size_t value_bytes, bool require_hits);
void reply_rules_free(struct reply_rules *rules);

/* One lcore's totals, over measured operations. */
struct results {
	struct counter operations, requests, misses;
	struct counter messages; /* to subscribers, at any time */
	uint64_t latency_sum_ns, latency_max_ns, last_reply_ns;
	struct histogram latency_ns;
};

struct pending {
	const struct operation *operation;
	uint64_t key;
	uint64_t start_ns;
	bool measured;
};

struct checker {
	const struct reply_rules *rules;
	struct results *results;
	struct pending *ring;
	uint32_t mask, head, tail;
	uint32_t replies_seen; /* of the oldest operation */
	uint64_t members_left; /* of the aggregates that the next element is inside */
	size_t tail_left;      /* of a value whose start was right */
	bool in_message;
	bool subscribed;     /* so messages may come between replies */
	struct buffer carry; /* the start of an element that is cut short */
};

void checker_init(struct checker *checker, uint32_t depth, const struct reply_rules *rules,
		  struct results *results);
void checker_free(struct checker *checker);

static inline uint32_t checker_pending(const struct checker *checker)
{
	return checker->tail - checker->head;
}

/* At most `depth` may be pending. */
static inline void checker_expect(struct checker *checker, struct pending pending)
{
	checker->ring[checker->tail++ & checker->mask] = pending;
}

/* Takes the next bytes, cut anywhere. A wrong reply gives -EPROTO and a line in `error`. */
int checker_receive(struct checker *checker, struct span bytes, uint64_t now_ns,
		    struct buffer *error);

/* How many more elements belong to this one. Attributes come before the element they describe. */
uint64_t checker_members_of(const struct resp_element *element);
