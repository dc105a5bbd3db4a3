/* What the flags ask for, in the form that the lcores read while they run. */
#pragma once

#include <time.h>

#include "checker.h"
#include "keys.h"
#include "options.h"
#include "stream/stream.h"
#include "tls/tls.h"

#define UNLIMITED UINT64_MAX

struct plan {
	struct address server;
	struct tls *tls; /* NULL for plain connections */
	bool cluster;
	bool has_server_clock;
	clockid_t server_clock; /* of its CPU time */
	struct lcores lcores;
	uint32_t connections, subscribers, depth;
	double rate;			       /* operations a second; 0 for a closed loop */
	uint64_t operation_count, duration_ns; /* either or both may be UNLIMITED */
	uint64_t connection_life;	       /* in operations; may be UNLIMITED */
	uint64_t warm_up_ns, timeout_ns;
	uint64_t seed;
	struct keys keys;
	struct spelling spelling;
	struct reply_rules rules;

	/* Of every `mix_total` operations, `mix_sets` are `set` and the others `usual`. */
	struct operation usual, set;
	uint64_t mix_sets, mix_total;
	uint32_t messages_each; /* that an operation is known to bring our subscribers */
	bool queue;		/* the subscribers take messages with `pop` */
	struct operation greeting, subscription, ping, pop, slots_query;
};

/* Checks the flags against each other. On a mistake, appends one line to `error`. */
int plan_make(struct plan *plan, const struct options *options, struct buffer *error);
void plan_free(struct plan *plan);
