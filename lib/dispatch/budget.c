#include "dispatch/budget.h"

#include "base/reserve.h"

/* The limit while the process is short of memory. */
#define SHORT_BUDGET_BYTES (8 * MIB)
#define EXEMPT (SESSION_NO_EVICT | SESSION_REPLICA | SESSION_ABORTED)

static void set_count(struct session *session, size_t bytes)
{
	struct worker *worker = session->worker;

	if (bytes == session->counted_bytes)
		return;
	if (!session->counted_bytes)
		LIST_INSERT_HEAD(&worker->counted, session, counted_link);
	else if (!bytes)
		LIST_REMOVE(session, counted_link);
	worker->node->client_bytes += bytes - session->counted_bytes;
	session->counted_bytes = bytes;
	if (bytes > worker->greediest_bytes)
		worker->greediest_bytes = bytes;
}

static void count(struct session *session)
{
	if (session->flags & EXEMPT || session->replay)
		set_count(session, 0);
	else
		set_count(session, budget_held_bytes(session, outbox_len(session_outbox(session))));
}

void budget_forget(struct session *session)
{
	set_count(session, 0);
}

/* Returns the lcore's greediest session, or NULL if none has large buffers. */
static struct session *count_again(struct worker *worker)
{
	struct session *greediest = NULL;
	size_t most_bytes = 0;

	for (struct session *session = LIST_FIRST(&worker->counted), *next; session;
	     session = next) {
		next = LIST_NEXT(session, counted_link);
		count(session);
		if (session->counted_bytes > most_bytes) {
			most_bytes = session->counted_bytes;
			greediest = session;
		}
	}
	worker->greediest_bytes = most_bytes;
	return greediest;
}

static bool is_overspent(const struct node *node)
{
	size_t held_bytes = node->client_bytes;

	return (node->client_bytes_max && held_bytes > node->client_bytes_max) ||
	       (held_bytes > SHORT_BUDGET_BYTES && reserve_is_short());
}

static bool must_evict(const struct worker *worker)
{
	const struct node *node = worker->node;

	if (!is_overspent(node))
		return false;
	for (unsigned i = 0; i < node->worker_count; i++)
		if (node->workers[i]->greediest_bytes > worker->greediest_bytes)
			return false;
	return true;
}

void budget_check(struct worker *worker)
{
	for (struct session *greediest; (greediest = count_again(worker)) && must_evict(worker);) {
		counter_add(&worker->counters.evicted_clients, 1);
		session_drop(greediest, "clients hold too much memory, and it holds the most");
	}
}

void budget_update(struct session *session)
{
	count(session);
	if (session->counted_bytes && must_evict(session->worker))
		budget_check(session->worker);
}
