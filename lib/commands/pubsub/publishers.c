/* Keeping publishers still for a moment, while the other commands of their lcores go on. */
#include "commands/pubsub/state.h"

/* Some tens of microseconds. */
#define SHUT_OUT_SPINS 1024

void publisher_enter(struct call *call)
{
	struct pubsub_worker *own = pubsub_worker_of(call->worker);

	if (call->node->worker_count == 1 || own->is_publishing)
		return;
	latch_take(&own->publishing);
	own->is_publishing = true;
	call_settle(call, FEATURE_PUBSUB);
}

void publisher_settle(struct call *call)
{
	struct pubsub_worker *own = pubsub_worker_of(call->worker);

	inbox_settle(call);
	if (own->is_publishing)
		latch_release(&own->publishing);
	own->is_publishing = false;
}

static struct latch *latch_of(const struct worker *worker, unsigned lcore)
{
	return &pubsub_worker_of(worker->node->workers[lcore])->publishing;
}

static void release_before(const struct worker *worker, unsigned end)
{
	for (unsigned lcore = 0; lcore < end; lcore++)
		if (lcore != worker->index)
			latch_release(latch_of(worker, lcore));
}

bool publishers_shut_out(const struct worker *worker)
{
	for (unsigned lcore = 0; lcore < worker->node->worker_count; lcore++) {
		if (lcore != worker->index && !latch_try(latch_of(worker, lcore), SHUT_OUT_SPINS)) {
			release_before(worker, lcore);
			return false;
		}
	}
	return true;
}

void publishers_let_in(const struct worker *worker)
{
	release_before(worker, worker->node->worker_count);
}
