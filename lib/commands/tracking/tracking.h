/*
 * Client-side caching. A read is recorded under its key's slot, and a change sends its
 * invalidations under the same slot. They are written between commands, so never before the reply
 * that they undo.
 */
#pragma once

#include "commands/pubsub/directory.h"

enum tracker_mode {
	TRACK_ON = 1 << 0,
	TRACK_BCAST = 1 << 1,
	TRACK_OPTIN = 1 << 2,
	TRACK_OPTOUT = 1 << 3,
	TRACK_NOLOOP = 1 << 4,
	TRACK_CLOSED = 1 << 5,
};

/* A session's state, from its first CLIENT TRACKING ON. Keys that it has read keep it alive. */
struct tracker {
	_Atomic uint64_t references;
	_Atomic unsigned mode;
	uint64_t id;
	uint64_t redirect_id;	  /* or 0; it changes only while the other lcores are frozen */
	LIST_ENTRY(tracker) link; /* while it is on */
	bool caching;		  /* CLIENT CACHING has made an exception of the next command */
};

struct tracking {
	int64_t keys_max;
	/* The directory's latches guard these three. */
	LIST_HEAD(, tracker) trackers;
	size_t tracker_count, broadcast_count;
	_Alignas(CACHE_LINE_BYTES) _Atomic int64_t key_count;
	/* Each under its slot. As in Redis, a name stands for that key in every database. */
	_Alignas(CACHE_LINE_BYTES) struct table keys[SLOT_COUNT];
};

struct tracking_worker {
	struct counter readers; /* its share of the pairs of a key and a tracker */
	unsigned next_slot;	/* to forget keys of, past the limit */
	bool flushed;		/* by the running command */
	struct buffer changes;	/* of the running command, for broadcasts */
	struct buffer changed_names;
	struct buffer frame;
};

static inline struct tracking *tracking_of(const struct node *node)
{
	return node->state[FEATURE_TRACKING];
}

static inline struct tracking_worker *tracking_worker_of(const struct worker *worker)
{
	return worker->state[FEATURE_TRACKING];
}

static inline struct tracker *tracker_of(const struct session *session)
{
	return session->state[FEATURE_TRACKING];
}

static inline void tracker_release(struct tracker *tracker)
{
	if (--tracker->references == 0)
		mem_free(tracker);
}

/* Under NOLOOP a client is not told of its own changes. An author of 0 is the server. */
static inline bool tracker_ignores(const struct tracker *tracker, uint64_t author_id)
{
	return tracker->mode & TRACK_NOLOOP && tracker->id == author_id;
}

/* feature.c */

/* A new reference to the session's tracker if this call's keys are to be tracked, or else NULL. */
struct tracker *tracker_for_reads(const struct call *call);

/* client.c */

extern const struct command tracking_commands[];
void tracker_reset(struct session *session, bool closing);

/* invalidate.c */

/* With no names, invalidates everything. */
void invalidate(struct call *call, const struct tracker *tracker, const struct span *names,
		size_t count);

/* keys.c: the default mode. The call holds the key's slot. */

void keys_remember(struct call *call, struct tracker *tracker, struct span name);
void keys_invalidate(struct call *call, const struct key *key, uint64_t author_id);
/* With the whole node. Tells nobody. */
void keys_forget_all(struct worker *worker);
uint64_t keys_enforce_limit(struct worker *worker);

/* broadcast.c: BCAST mode */

void broadcast_note(struct call *call, struct span name, uint64_t author_id);
/* Sends what the command has noted: one push to each subscriber of each prefix. */
void broadcast_send(struct call *call);

static inline bool has_prefix(struct span name, struct span prefix)
{
	return name.len >= prefix.len && span_equal((struct span){ name.data, prefix.len }, prefix);
}
