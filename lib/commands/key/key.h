/* What other families share with the commands that take keys of any type. */
#pragma once

#include "dispatch/dispatch.h"

/* How a time argument counts. Neither flag means milliseconds from now. */
enum time_form {
	TIME_SECONDS = 1 << 0,
	TIME_ABSOLUTE = 1 << 1
};

/* Reads a time as Unix milliseconds, or replies with an error. The argument is at least `least`. */
bool argument_expiry(struct call *call, uint32_t index, unsigned form, int64_t least,
		     int64_t *expiry_ms);

enum expiry_condition {
	IF_PERMANENT = 1 << 0,
	IF_EXPIRING = 1 << 1,
	IF_LATER = 1 << 2,
	IF_SOONER = 1 << 3,
};

/* 0 unless the word is NX, XX, GT or LT. */
unsigned expiry_condition_named(struct span name);

/* Every time is sooner than EXPIRY_NONE. */
static inline bool expiry_conditions_hold(unsigned conditions, int64_t old_ms, int64_t new_ms)
{
	if (old_ms == EXPIRY_NONE)
		return !(conditions & (IF_EXPIRING | IF_LATER));
	return !(conditions & IF_PERMANENT) && (!(conditions & IF_LATER) || new_ms > old_ms) &&
	       (!(conditions & IF_SOONER) || new_ms < old_ms);
}

/* Each changes a key that is present and open for writing, with its event and its effect. */
void call_delete(struct call *call, struct key *key);
void call_persist(struct call *call, struct key *key);
/* A time that has come deletes the key. */
void call_expire(struct call *call, struct key *key, int64_t expiry_ms);

/* TYPE_ANY for a key that is absent. */
static inline enum type key_type(const struct key *key)
{
	return key->entry ? key->entry->type : TYPE_ANY;
}

/* The events for a key whose whole value has been replaced. `old_type` is from key_type(). */
static inline void call_notify_replaced(struct call *call, const struct key *key,
					enum type old_type)
{
	if (LIKELY(!node_listeners(call->node, HOOKS_EVENT)) || old_type == TYPE_ANY)
		return;
	call_notify(call, key, EVENT_OVERWRITTEN, "overwritten");
	if (old_type != key->entry->type)
		call_notify(call, key, EVENT_TYPE_CHANGED, "type_changed");
}

/* Replaces a key that is open for writing with a scratch key's value. With none, deletes it. */
void call_store(struct call *call, struct key *key, struct key *result, enum event_class class,
		const char *event);

extern const struct command key_basic_commands[], key_expire_commands[], key_move_commands[],
	key_scan_commands[], key_database_commands[], key_object_commands[];
