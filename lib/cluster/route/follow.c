/* Keeping up with the view: the dispatcher's bits, and clients that wait on slots which have gone.
 */
#include "cluster/lossless/lossless.h"
#include "cluster/route/state.h"
#include "commands/blocking/waiter.h"
#include "commands/pubsub/directory.h"

void route_mark_slots(struct node *node)
{
	const struct cluster_view *view = cluster_view(node);

	memset(node->routed_slots, 0, sizeof(node->routed_slots));
	for (unsigned slot = 0; slot < SLOT_COUNT; slot++) {
		bool plain = view->up && view->owners[slot] == view->myself &&
			     view->migrating_to[slot] == CLUSTER_NOBODY &&
			     view->importing_from[slot] == CLUSTER_NOBODY &&
			     !lossless_is_unsettled(node, slot);

		node->routed_slots[slot / 64] |= (uint64_t)!plain << slot % 64;
	}
}

static enum ruling judge_waiter(const struct cluster_view *view, const struct waiter *waiter,
				unsigned slot)
{
	bool reads_replica = waiter->session->flags & SESSION_READS_REPLICA &&
			     !(waiter->command->flags & CMD_WRITE);

	if (!view->up)
		return RULING_DOWN;
	if (view->owners[slot] == view->myself || view->importing_from[slot] != CLUSTER_NOBODY ||
	    (reads_replica && view_is_home(view, slot)))
		return RULING_HERE;
	return view->owners[slot] == CLUSTER_NOBODY ? RULING_UNSERVED : RULING_MOVED;
}

static void redirect_waiter(struct call *call, struct waiter *waiter)
{
	struct buffer text = { 0 };

	if (!waiter || !waiter->interests[0].subject)
		return;

	unsigned slot = interest_slot(waiter->interests);
	enum ruling ruling = judge_waiter(cluster_view(call->node), waiter, slot);

	if (ruling == RULING_HERE)
		return;
	route_describe(waiter->session, ruling, slot, &text);
	waiter_interrupt(call->worker, waiter, text.data);
	buffer_free(&text);
}

static void dismiss_subscriber(struct session *session)
{
	const struct cluster_view *view = cluster_view(session->worker->node);
	struct buffer names = { 0 };

	pubsub_visit_subscriptions(session, TOPIC_SHARD, directory_collect_name, &names);
	for (size_t i = 0; i < names.len / sizeof(struct span); i++) {
		struct span channel = ((const struct span *)names.data)[i];

		if (!view_is_home(view, slot_of(channel)))
			pubsub_dismiss(session, channel);
	}
	buffer_free(&names);
}

/* As mail, which comes after the messages that were published while the slot was here. */
static void dismiss_subscribers(struct worker *worker, struct mail *mail)
{
	struct session *session;

	TAILQ_FOREACH(session, &worker->sessions, link)
		if (session->facts.shard_channels)
			dismiss_subscriber(session);
	mem_free(mail);
}

static void review_sessions(struct call *call, struct worker *worker)
{
	struct mail *mail = mem_alloc(sizeof(*mail));
	struct session *session;

	mail->deliver = dismiss_subscribers;
	worker_post(worker, mail);
	if (registry_count(blocking_registry(call)))
		TAILQ_FOREACH(session, &worker->sessions, link)
			redirect_waiter(call, session->state[FEATURE_BLOCKING]);
}

static bool routes_alike(const struct cluster_view *view, const struct cluster_view *old)
{
	return view->up == old->up && view->myself == old->myself &&
	       view_home(view) == view_home(old) &&
	       memcmp(view->owners, old->owners, sizeof(view->owners)) == 0 &&
	       memcmp(view->migrating_to, old->migrating_to, sizeof(view->owners)) == 0 &&
	       memcmp(view->importing_from, old->importing_from, sizeof(view->owners)) == 0;
}

void route_view_changed(struct call *call, const struct cluster_view *old)
{
	struct node *node = call->node;

	if (routes_alike(cluster_view(node), old))
		return;
	route_mark_slots(node);
	shards_balance(node);
	for (unsigned lcore = 0; lcore < node->worker_count; lcore++)
		review_sessions(call, node->workers[lcore]);
}
