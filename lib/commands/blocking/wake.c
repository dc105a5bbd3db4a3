/* Serving waiters, on the lcore of the command that changed their key and before its slots go. */
#include "commands/blocking/waiter.h"
#include "commands/tracking/tracking.h"

static void mark_ready(struct call *call, struct subject *subject)
{
	if (subject->pinned)
		return;
	subject->pinned = true;
	*(struct subject **)buffer_extend(&blocking_worker(call->worker)->ready,
					  sizeof(struct subject *)) = subject;
	call_settle(call, FEATURE_BLOCKING);
}

void blocking_signal(struct call *call, const struct key *key)
{
	struct subject *subject =
		registry_find(blocking_registry(call), key->db, key->name, key->hash);

	if (subject && (key->entry || subject->tally))
		mark_ready(call, subject);
}

void wake_on_change(struct call *call, const struct key *key, enum event_class cause UNUSED)
{
	blocking_signal(call, key);
}

static void mark_replaced(struct call *call, struct subject *subject, int swapped_with)
{
	if (swapped_with >= 0 || subject->tally)
		mark_ready(call, subject);
}

void wake_on_replacing(struct call *call, unsigned db, int other)
{
	registry_visit(blocking_registry(call), call, db, other, mark_replaced);
}

/* It fails only outside open mode: when an expiry or an eviction wakes the waiter. */
bool blocking_holds_key(const struct call *call, uint32_t argument)
{
	return call_try_take((struct call *)call, slot_of(call->argv[argument]));
}

/*
 * A write that can wake a waiter with several slots is in open mode, and waits for them all. To
 * pass over a busy key could miss an element whose arrival another client has already seen.
 */
static bool take_slots(struct call *call, const struct waiter *waiter)
{
	unsigned destination = waiter->destination_slot;

	if (!waiter->spreads || !call->node->locking)
		return true;
	if (!call_is_open(call))
		return destination == WAITER_NO_SLOT || call_try_take(call, destination);
	for (uint32_t i = 0; i < waiter->key_count; i++)
		call_take(call, slot_of(waiter->argv[waiter->first_key + i]));
	return destination == WAITER_NO_SLOT || call_take(call, destination);
}

struct woken_read {
	struct call *call;
	struct tracker *tracker;
};

/* The change that woke the reader has ended the tracking of that key, which it has now read anew.
 */
static void track_again(void *context, uint32_t argument, unsigned flags UNUSED)
{
	const struct woken_read *read = context;

	if (blocking_holds_key(read->call, argument))
		keys_remember(read->call, read->tracker, read->call->argv[argument]);
}

/* In a cluster, a key that has been deleted may have migrated. Then the reply says where to. */
static NOINLINE bool is_still_here(struct call *woken, const struct waiter *waiter)
{
	struct session stand_in = { .worker = woken->worker, .flags = waiter->session_flags };

	woken->session = &stand_in;

	bool is_here = call_confirm(woken);

	woken->session = NULL;
	return is_here;
}

static void serve(struct call *call, struct waiter *waiter)
{
	/* In this order, because nothing may be waited for under a claim. */
	if (!take_slots(call, waiter) || !waiter_claim(waiter))
		return;

	struct call woken = call_inner(call, waiter->command, waiter->argv, waiter->argc);

	woken.flags = CALL_WOKEN;
	woken.session = NULL;
	woken.out = &waiter->reply;
	woken.protocol = waiter->protocol;
	woken.db = waiter->db;
	if (LIKELY(!call->node->clustered) || is_still_here(&woken, waiter))
		call_run(&woken);
	if (!outbox_len(&waiter->reply)) {
		waiter_release(waiter);
		return;
	}
	waiter->wrote = woken.flags & (CALL_CHANGED | CALL_OWN_EFFECTS);
	if (waiter->tracker)
		command_keys(woken.command, woken.argv, woken.argc, track_again,
			     &(struct woken_read){ &woken, waiter->tracker });
	waiter->gate_position = call_gate_position(call);
	waiter_unregister(call, waiter);
	waiter_end(call->worker, waiter);
}

static void serve_subject(struct call *call, struct subject *subject)
{
	struct interest *next = TAILQ_FIRST(&subject->interests);

	while (next) {
		const struct entry *entry = subject_entry(call, subject, subject->db);
		struct waiter *waiter = next->owner;

		if (!entry && !subject->tally)
			return;
		next = TAILQ_NEXT(next, link);
		if (waiter->needs_key || (entry && entry->type == waiter->type))
			serve(call, waiter);
	}
}

/* Serving may make more keys ready, as along a chain of BLMOVEs. They join the back. */
void wake_ready(struct call *call)
{
	struct buffer *ready = &blocking_worker(call->worker)->ready;

	for (size_t i = 0; i < ready->len / sizeof(struct subject *); i++) {
		struct subject *subject = ((struct subject **)ready->data)[i];

		serve_subject(call, subject);
		registry_unpin(blocking_registry(call), call, subject);
	}
	ready->len = 0;
}
