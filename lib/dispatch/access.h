/*
 * How commands reach keys. Every change passes one hook, in two halves: opening a key with
 * OPEN_WRITE, and call_changed() once the change is made.
 */
#pragma once

#include "dispatch/reply.h"

enum open_flag {
	OPEN_READ = 0,		/* counts a hit or a miss, and counts as use for eviction */
	OPEN_WRITE = 1 << 0,	/* it may be changed */
	OPEN_COUNTED = 1 << 1,	/* with OPEN_WRITE: still counts a hit or a miss, as GETSET does */
	OPEN_NO_TOUCH = 1 << 2, /* does not count as use */
	OPEN_QUIET = 1 << 3,	/* counts no hit or miss, and gives no miss event */
};

/*
 * Opens a key of any name or database, deleting it first if it has expired. The call must hold its
 * slot, or be in open mode.
 */
void call_open_named(struct call *call, struct key *key, unsigned db, struct span name,
		     unsigned flags);
/* The same, given hash_key(name), in a slot that the call holds. */
void call_open_hashed(struct call *call, struct key *key, unsigned db, struct span name,
		      uint64_t hash, unsigned flags);

/*
 * Opens the key in an argument; `key->entry` is NULL if it is absent. If it holds another type,
 * replies WRONGTYPE and returns false.
 */
bool call_open(struct call *call, struct key *key, uint32_t argument, enum type type,
	       unsigned flags);

/* NULL if the key is absent or, with call_failed(), of another type. Valid until it is written. */
const struct entry *call_read(struct call *call, uint32_t argument, enum type type);

/*
 * After changing or deleting a key. `event` is its keyspace notification, or NULL for none. The
 * `new` event is added for a key that was absent when it was opened.
 */
void call_changed(struct call *call, struct key *key, enum event_class class, const char *event);
/* A further notification, such as "del" after the last member is popped. */
void call_notify(struct call *call, const struct key *key, enum event_class class,
		 const char *event);
/* call_changed() for a collection that has lost members: if `empty`, also deletes it. */
void call_shrunk(struct call *call, struct key *key, enum event_class class, const char *event,
		 bool empty);

/*
 * A handle on an entry that was met in a slot that the call holds, expired or not, with no hook
 * run. Its name is a copy, which lasts until the lcore's next call of this.
 */
void call_find_entry(struct call *call, struct key *key, unsigned db, const struct entry *entry);
/* Deletes such a key, for EVENT_EXPIRED or EVENT_EVICTED. */
void call_discard(struct call *call, struct key *key, enum event_class cause);

/* These need the whole node. `wait` returns only once the memory is free. -1 is every database. */
void call_flush(struct call *call, int db, bool wait);
void call_swap(struct call *call, unsigned db, unsigned other);

/* Both cover the call's database, within call_visible_slots(). This one takes no slot. */
uint64_t call_count_keys(const struct call *call);
/* A key, each as likely as another; false if there is none. CMD_OPEN. */
bool call_random_key(struct call *call, struct key *key);

/*
 * A command that changes a key is its own effect. One that depends on chance or the clock gives
 * equivalent commands that do not, in its place: SPOP gives SREM, and EXPIRE gives PEXPIREAT.
 */
void call_effect(struct call *call, const struct span *argv, uint32_t argc);

/* Whether anything reads effects; if not, a command need not build them. */
static inline bool call_wants_effects(const struct call *call)
{
	return node_listeners(call->node, HOOKS_EFFECT);
}

#define CALL_EFFECT(call, ...)                                                 \
	do {                                                                   \
		if (UNLIKELY(call_wants_effects(call))) {                      \
			const struct span effect_argv[] = { __VA_ARGS__ };     \
			call_effect(call, effect_argv, COUNT_OF(effect_argv)); \
		}                                                              \
	} while (0)

/* What an entry's access bits say, for eviction and OBJECT. Each has meaning under its policy. */
uint64_t access_idle_s(const struct entry *entry, int64_t now_ms);
unsigned access_frequency(const struct access_policy *policy, const struct entry *entry,
			  int64_t now_ms);
/* The bits for an entry that is restored with this history. Either part is negative if unknown. */
uint32_t access_restored(const struct access_policy *policy, int64_t now_ms, int64_t idle_s,
			 int64_t frequency);
