/* A waiter's life: blocking, being claimed, and returning to its client. */
#include <sched.h>

#include "commands/blocking/waiter.h"
#include "commands/queue.h"
#include "commands/tracking/tracking.h"

/* Past this, the lcore with the claim has probably lost its CPU. */
#define CLAIM_SPINS_MAX 1000

static void count_waiter(struct worker *worker, const struct waiter *waiter, int sign)
{
	counter_add(&blocking_worker(worker)->blocked, sign);
	if (waiter->deadline_ns)
		counter_add(&blocking_worker(worker)->timed, sign);
}

/* What an interest adds to its slot and subject (`sign` 1), or takes away again (-1). */
static void count_interest(struct call *call, const struct interest *interest, int sign)
{
	const struct waiter *waiter = interest->owner;
	struct subject *subject = interest->subject;

	if (waiter->spreads)
		call->node->slots[interest_slot(interest)].spreaders += sign;
	if (!waiter->needs_key)
		return;
	subject->tally += sign;
	if (subject->tally == (sign > 0))
		counter_add(&blocking_worker(call->worker)->needed_keys, sign);
}

bool waiter_unregister(struct call *call, struct waiter *waiter)
{
	bool all = true;

	for (uint32_t i = 0; i < waiter->interest_count; i++) {
		struct interest *interest = &waiter->interests[i];

		if (!interest->subject)
			continue;
		if (!call_try_take(call, interest_slot(interest))) {
			all = false;
			continue;
		}
		count_interest(call, interest, -1);
		registry_remove(blocking_registry(call), call, interest);
	}
	return all;
}

static bool retire(struct call *call, struct chore *chore)
{
	struct waiter *waiter = CONTAINER_OF(chore, struct waiter, chore);

	if (!waiter_unregister(call, waiter))
		return false;
	mem_free(waiter);
	return true;
}

static void detach(struct waiter *waiter)
{
	waiter->session->state[FEATURE_BLOCKING] = NULL;
	waiter->session->flags &= ~SESSION_BLOCKED;
	waiter->session = NULL;
}

static void deliver(struct worker *worker, struct mail *mail)
{
	struct waiter *waiter = CONTAINER_OF(mail, struct waiter, mail);
	struct session *session = waiter->session;

	timers_remove(waiter);
	if (session) {
		detach(waiter);
		if (waiter->wrote)
			session->written_position = WRITTEN_ELSEWHERE;
		if (!waiter->silent) {
			session_hold(session, waiter->gate_position);
			outbox_move(session_outbox(session), &waiter->reply);
			session_wrote(session);
		}
		session_resume(session);
	}
	outbox_free(&waiter->reply);
	if (waiter->tracker)
		tracker_release(waiter->tracker);
	for (uint32_t i = 0; i < waiter->interest_count; i++) {
		if (waiter->interests[i].subject) {
			waiter->chore.run = retire;
			worker_add_chore(worker, &waiter->chore);
			return;
		}
	}
	mem_free(waiter);
}

/*
 * A claim that finds nothing is given back, so a rival cannot just pass the waiter by: its own
 * change would then wake nobody. It outwaits the claim, which lasts for one command.
 */
bool waiter_claim(struct waiter *waiter)
{
	for (unsigned spins = 0;; spins++) {
		uint8_t state = WAITER_WAITING;

		if (atomic_compare_exchange_strong(&waiter->state, &state, WAITER_CLAIMED))
			return true;
		if (state == WAITER_ENDED)
			return false;
		if (spins < CLAIM_SPINS_MAX)
			_mm_pause();
		else
			sched_yield();
	}
}

void waiter_release(struct waiter *waiter)
{
	atomic_store_explicit(&waiter->state, WAITER_WAITING, memory_order_release);
}

void waiter_end(struct worker *worker, struct waiter *waiter)
{
	count_waiter(worker, waiter, -1);
	atomic_store_explicit(&waiter->state, WAITER_ENDED, memory_order_release);
	waiter->mail.deliver = deliver;
	worker_post(waiter->home, &waiter->mail);
}

bool waiter_interrupt(struct worker *worker, struct waiter *waiter, const char *error)
{
	struct call answer = { .out = &waiter->reply,
			       .protocol = waiter->protocol,
			       .command = waiter->command,
			       .worker = worker,
			       .node = worker->node };

	if (!waiter_claim(waiter))
		return false;
	if (error) {
		reply_error(&answer, "%s", error);
		counter_add(&worker->command_stats[waiter->command->id].failed, 1);
	} else {
		reply_null_array(&answer);
	}
	waiter_end(worker, waiter);
	return true;
}

void waiter_abandon(struct session *session, bool closing UNUSED)
{
	struct waiter *waiter = session->state[FEATURE_BLOCKING];

	if (!waiter)
		return;
	detach(waiter);
	if (waiter_claim(waiter))
		waiter_end(session->worker, waiter);
}

/* One allocation holds the waiter, its interests, and a copy of the arguments. */
static struct waiter *allocate(const struct span *argv, uint32_t argc, uint32_t key_count)
{
	size_t arguments_at = sizeof(struct waiter) + key_count * sizeof(struct interest);
	struct waiter *waiter = mem_alloc(arguments_at + arguments_size(argv, argc));
	struct span *copies = (struct span *)((char *)waiter + arguments_at);

	*waiter = (struct waiter){ .argv = copies, .argc = argc };
	arguments_copy(copies, argv, argc);
	return waiter;
}

static void register_key(struct call *call, struct waiter *waiter, struct span name)
{
	struct subject *subject = registry_open(blocking_registry(call), call, name);
	const struct interest *last = QUEUE_LAST(&subject->interests, struct interest, link);

	if (last && last->owner == waiter)
		return;

	struct interest *interest = &waiter->interests[waiter->interest_count++];

	subject_add(subject, interest, waiter);
	count_interest(call, interest, 1);
}

static bool has_several_slots(const struct waiter *waiter)
{
	const struct span *keys = &waiter->argv[waiter->first_key];

	if (waiter->key_count == 1 && waiter->destination_slot == WAITER_NO_SLOT)
		return false;

	unsigned first = slot_of(keys[0]);

	for (uint32_t i = 1; i < waiter->key_count; i++)
		if (slot_of(keys[i]) != first)
			return true;
	return waiter->destination_slot != WAITER_NO_SLOT && waiter->destination_slot != first;
}

static void block(struct call *call, const struct blocking_request *request)
{
	struct session *session = call->session;
	struct waiter *waiter = request->argv
					? allocate(request->argv, request->argc, request->key_count)
					: allocate(call->argv, call->argc, request->key_count);

	waiter->type = request->type;
	waiter->protocol = call->protocol;
	waiter->needs_key = request->needs_key;
	waiter->silent = session->flags & (SESSION_REPLY_OFF | SESSION_REPLY_SKIP);
	waiter->db = call->db;
	waiter->session_flags = session->flags;
	waiter->destination_slot =
		request->destination ? slot_of(call->argv[request->destination]) : WAITER_NO_SLOT;
	waiter->first_key = request->first_key;
	waiter->key_count = request->key_count;
	waiter->spreads = has_several_slots(waiter);
	waiter->deadline_ns = request->timeout_ms == BLOCKING_FOREVER
				      ? 0
				      : blocking_deadline_ns(request->timeout_ms);
	waiter->command = call->command;
	waiter->home = call->worker;
	waiter->tracker = tracker_for_reads(call);
	waiter->session = session;
	for (uint32_t i = 0; i < request->key_count; i++)
		register_key(call, waiter, call->argv[request->first_key + i]);
	if (waiter->deadline_ns)
		timers_add(waiter);
	count_waiter(call->worker, waiter, 1);
	session->state[FEATURE_BLOCKING] = waiter;
	session->flags |= SESSION_BLOCKED;
	session_suspend(session);
}

void blocking_wait(struct call *call, const struct blocking_request *request)
{
	if (call->flags & CALL_WOKEN)
		return;
	if (!(call->flags & (CALL_IN_TRANSACTION | CALL_IN_SCRIPT)))
		block(call, request);
	else if (request->null_is_string)
		reply_null(call);
	else
		reply_null_array(call);
}
