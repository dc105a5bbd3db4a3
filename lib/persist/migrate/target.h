/* MIGRATE's connections to other servers. Each belongs to one lcore, and runs on its drivers. */
#pragma once

#include "dispatch/dispatch.h"

#define TARGET_NO_DB INT64_MIN

enum target_state {
	TARGET_RESOLVING,
	TARGET_CONNECTING,
	TARGET_OPEN,
	TARGET_UNREACHABLE,
	TARGET_ENDED, /* it was open, and its last replies can still be read */
};

struct destination {
	struct span host, port;
	const struct span *login; /* the arguments for AUTH */
	uint32_t login_count;
};

struct lookup;

struct target {
	TAILQ_ENTRY(target) link; /* while it is idle */
	struct worker *worker;
	struct buffer identity; /* what a later MIGRATE must match to use it again */
	enum target_state state;
	bool secure;
	struct lookup *lookup;
	unsigned route; /* which address, by which driver */
	struct stream *stream;
	int64_t db; /* that it has selected, after logging in; or TARGET_NO_DB */
	struct buffer in;
	size_t taken;
	uint64_t active_ns, delivered; /* when bytes last moved, and how many had left by then */
};

/* An lcore's idle connections, longest idle first. */
struct targets {
	TAILQ_HEAD(, target) idle;
	struct counter idle_count;
	struct background *resolver; /* the node's */
};

/* An idle connection to the same place with the same login, or else a new one. */
struct target *target_acquire(struct targets *targets, struct worker *worker,
			      const struct destination *destination);
struct target *target_create(struct targets *targets, struct worker *worker,
			     const struct destination *destination);
/* For one that is open and has no reply outstanding. */
void target_keep(struct targets *targets, struct target *target);
void target_destroy(struct target *target);

/* Goes on connecting. Returns false once it has been silent for too long. */
bool target_tend(struct target *target, uint64_t timeout_ns);
void target_send(struct target *target, const struct span *argv, size_t argc);
/* Whether a whole reply, which must be a status or an error, has come. Valid until the next poll.
 */
bool target_reply(struct target *target, struct resp_element *reply);

/* Closes those that have been idle for long, and returns when to call it again. */
uint64_t targets_expire(struct targets *targets, uint64_t now_ns);
