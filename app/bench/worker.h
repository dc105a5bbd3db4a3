/* One lcore's share of the connections and of the load. */
#pragma once

#include "run.h"

/* A warm-up goes from READY to DRAINING, so that no operation straddles the start of measuring. */
enum phase {
	PHASE_GREETING, /* connecting, authenticating and subscribing */
	PHASE_READY,	/* waiting for the other lcores */
	PHASE_LOADING,
	PHASE_DRAINING, /* waiting for the last replies */
	PHASE_LOADED,	/* waiting for the other lcores, which may still publish */
	PHASE_FLUSHING, /* subscribers have sent a PING, whose reply follows the last message */
	PHASE_ENDED,
};

struct connection {
	struct worker *worker;
	struct stream *stream;
	struct checker checker;
	uint64_t heard_ns; /* when the present wait for bytes began */
	bool opened;
};

struct worker {
	struct run *run;
	const struct plan *plan;
	struct outcome *outcome;
	struct driver *driver;
	unsigned index;
	enum phase phase;
	bool warming_up;

	struct connection *connections; /* those that send load, then the subscribers */
	uint32_t sender_count, count, dialled, turn;
	uint64_t in_flight;

	struct key_cursor cursor;
	uint64_t mix;
	uint64_t quota; /* operations still to send */
	uint64_t stop_ns, watch_ns;
	uint64_t held_ns; /* since when the subscribers have been too far behind, or 0 */

	/* At a fixed rate */
	double interval_ns;
	uint64_t first_due_ns, scheduled;
};

/* Ends the run. Returns where to say why, which only an lcore's first failure should do. */
static inline struct buffer *worker_fail(struct worker *worker)
{
	worker->phase = PHASE_ENDED;
	worker->run->failed = true;
	return &worker->outcome->error;
}

static inline uint32_t connection_room(const struct connection *connection)
{
	return connection->worker->plan->depth - checker_pending(&connection->checker);
}

/* Opens the next few connections. All are greeted once nothing is in flight after this call. */
void connections_dial(struct worker *worker, uint64_t now_ns);
/* Fails the run if a connection has waited too long. */
void connections_watch(struct worker *worker, uint64_t now_ns);
/* Whether the subscribers are near enough behind for more load to be sent. */
bool connections_may_send(struct worker *worker, uint64_t now_ns);

void connection_send_unmeasured(struct connection *connection, const struct operation *operation);
/* Up to `count` operations, within the quota, whose latency counts from `start_ns`. */
void connection_send_load(struct connection *connection, uint64_t count, uint64_t start_ns,
			  uint64_t now_ns);
