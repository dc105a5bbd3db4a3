/* WATCH. A change marks its watchers stale under the key's slot, which EXEC takes before it looks.
 */
#include "commands/queue.h"
#include "commands/transaction/state.h"

static struct registry *registry_of(const struct call *call)
{
	return &((struct transactions *)call_state(call, FEATURE_TRANSACTION))->registry;
}

/* Walks the key's watchers and the client's keys in step, so the shorter list decides. */
static bool is_watching(const struct transaction *transaction, const struct subject *subject)
{
	const struct interest *interest = TAILQ_FIRST(&subject->interests);

	for (const struct watch *watch = transaction->watches; watch && interest;
	     watch = watch->next, interest = TAILQ_NEXT(interest, link))
		if (watch->interest.subject == subject || interest->owner == transaction)
			return true;
	return false;
}

static void watch_key(struct call *call, struct transaction *transaction, struct span name)
{
	struct transactions_worker *lcore = call_worker_state(call, FEATURE_TRANSACTION);
	struct subject *subject = registry_open(registry_of(call), call, name);

	if (is_watching(transaction, subject))
		return;

	const struct entry *entry = subject_entry(call, subject, call->db);
	struct watch *watch = mem_alloc(sizeof(*watch));

	*watch = (struct watch){ .next = transaction->watches,
				 .existed = entry,
				 .expiry_ms = entry ? entry_expiry_ms(entry) : EXPIRY_NONE };
	subject_add(subject, &watch->interest, transaction);
	transaction->watches = watch;
	if (!call->session->facts.watched_keys++)
		counter_add(&lcore->watching_clients, 1);
}

void watch_keys(struct call *call)
{
	if (call->session->flags & SESSION_IN_MULTI) {
		reply_error(call, "ERR WATCH inside MULTI is not allowed");
		return;
	}
	for (uint32_t i = 1; i < call->argc; i++)
		watch_key(call, transaction_open(call->session), call->argv[i]);
	reply_ok(call);
}

bool watches_take(struct call *call, const struct transaction *transaction)
{
	for (const struct watch *watch = transaction->watches; watch; watch = watch->next) {
		unsigned slot = interest_slot(&watch->interest);

		if (!call_take(call, slot))
			return false;
		call->now_ms = MAX(call->now_ms, call->node->slots[slot].clock_ms);
	}
	return true;
}

bool watches_hold(const struct call *call, const struct transaction *transaction)
{
	for (const struct watch *watch = transaction->watches; watch; watch = watch->next)
		if (watch->stale ||
		    (watch->expiry_ms != EXPIRY_NONE && watch->expiry_ms < call->now_ms))
			return false;
	return true;
}

bool watches_remove(struct call *call, struct transaction *transaction)
{
	for (struct watch *watch; (watch = transaction->watches);) {
		if (!call_try_take(call, interest_slot(&watch->interest)))
			return false;
		transaction->watches = watch->next;
		registry_remove(registry_of(call), call, &watch->interest);
		mem_free_sized(watch, sizeof(*watch));
	}
	return true;
}

/*
 * Losing a key is no change to a client for which it never existed. Watches older than a stale one
 * are stale too, so a busy key does not visit its watchers again and again.
 */
static void mark_stale(const struct subject *subject, bool key_lost)
{
	for (struct interest *interest = QUEUE_LAST(&subject->interests, struct interest, link);
	     interest;
	     interest = QUEUE_BEFORE(&subject->interests, interest, struct interest, link)) {
		struct watch *watch = CONTAINER_OF(interest, struct watch, interest);

		if (watch->stale)
			return;
		watch->stale = !key_lost || watch->existed;
	}
}

void watches_on_change(struct call *call, const struct key *key, enum event_class cause)
{
	const struct subject *subject =
		registry_find(registry_of(call), key->db, key->name, key->hash);

	if (subject)
		mark_stale(subject, cause == EVENT_EXPIRED);
}

static void mark_replaced(struct call *call, struct subject *subject, int swapped_with)
{
	mark_stale(subject, swapped_with < 0 || !subject_entry(call, subject, swapped_with));
}

void watches_on_replacing(struct call *call, unsigned db, int other)
{
	if ((int)db != other)
		registry_visit(registry_of(call), call, db, other, mark_replaced);
}
