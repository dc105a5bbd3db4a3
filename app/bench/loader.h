/* One lcore's share of the connections and of the load. */
#pragma once

#include "routes.h"
#include "run.h"

/* A warm-up goes from READY to DRAINING, so that no operation straddles the start of measuring. */
enum phase {
	PHASE_ROUTING,	/* asking which server has which slots */
	PHASE_GREETING, /* connecting, authenticating and subscribing */
	PHASE_READY,	/* waiting for the other lcores */
	PHASE_LOADING,
	PHASE_DRAINING, /* waiting for the last replies */
	PHASE_LOADED,	/* waiting for the other lcores, which may still publish */
	PHASE_FLUSHING, /* subscribers have sent a PING, whose reply follows the last message,
			 * or are emptying the queue */
	PHASE_ENDED,
};

/* A client has a connection to each endpoint, side by side, and they share its depth. */
struct connection {
	struct loader *loader;
	struct stream *stream;
	struct checker checker;
	uint64_t heard_ns;	   /* when the present wait for bytes began */
	struct connection *client; /* its first connection */
	uint32_t client_pending;   /* in that first one */
	uint64_t allowance;	   /* operations that it may still be given */
	bool opened;
};

struct loader {
	struct run *run;
	const struct plan *plan;
	struct outcome *outcome;
	struct driver *driver;
	struct poller *poller;
	struct routes routes;
	unsigned index;
	enum phase phase;
	bool warming_up;

	struct connection *connections; /* those that send load, then the subscribers */
	uint32_t client_count, sender_count, count, dialled, turn;
	uint64_t in_flight;

	struct key_cursor cursor;
	uint64_t mix;
	uint64_t quota; /* operations still to send */
	uint64_t stop_ns, watch_ns, stepped_ns;
	uint64_t held_ns; /* since when the subscribers have been too far behind, or 0 */

	/* At a fixed rate */
	double interval_ns;
	uint64_t first_due_ns, scheduled;
};

/* Ends the run. Returns where to say why, which only an lcore's first failure should do. */
static inline struct buffer *loader_fail(struct loader *loader)
{
	loader->phase = PHASE_ENDED;
	loader->run->failed = true;
	return &loader->outcome->error;
}

static inline uint32_t connection_room(const struct connection *connection)
{
	return MIN(connection->loader->plan->depth - connection->client->client_pending,
		   connection->allowance);
}

void connections_fail_to_open(struct loader *loader, int error);
/* Opens the next few connections. All are greeted once nothing is in flight after this call. */
void connections_dial(struct loader *loader, uint64_t now_ns);
/* Fails the run if a connection has waited too long. */
void connections_watch(struct loader *loader, uint64_t now_ns);
/* Whether the subscribers are near enough behind for more load to be sent. */
bool connections_may_send(struct loader *loader, uint64_t now_ns);

void connection_send_unmeasured(struct connection *connection, const struct operation *operation);
/* Up to `count` operations, within the quota, whose latency counts from `start_ns`. */
void connection_send_load(struct connection *connection, uint64_t count, uint64_t start_ns,
			  uint64_t now_ns);
