#include "commands/blocking/waiter.h"
#include "persist/persist.h"
#include "replication/state.h"

struct peer *peer_of(struct session *session)
{
	if (!session->state[FEATURE_REPLICATION])
		session->state[FEATURE_REPLICATION] = mem_zalloc(sizeof(struct peer));
	return session->state[FEATURE_REPLICATION];
}

void replication_set_hooks(struct node *node)
{
	const struct replication_settings *settings = &replication_of(node)->settings;

	journal_of(node)->backlog_bytes = settings->backlog_bytes;
	node_listen(node, FEATURE_REPLICATION, HOOKS_ADMIT,
		    node->is_replica || (settings->min_replicas && settings->max_lag_s));
	node_listen(node, FEATURE_REPLICATION, HOOKS_BURST,
		    node->is_replica || replication_of(node)->replica_count);
}

static void burst(struct worker *worker)
{
	struct replication_worker *lcore = replication_worker_of(worker);
	struct replica *replica;

	if (!TAILQ_EMPTY(&lcore->waits))
		waits_burst(worker);
	LIST_FOREACH(replica, &lcore->replicas, lcore_link)
		replica_feed(replica);
	if (worker->index == LINK_LCORE && worker->node->is_replica)
		link_burst(&replication_of(worker->node)->link);
}

/* While writes are paused the offset stands still, so that replicas can be seen to catch up. */
static void ping_replicas(struct worker *worker)
{
	struct replication *state = replication_of(worker->node);

	if (worker->now_ns - state->pinged_ns < state->settings.ping_period_s * NS_PER_S ||
	    worker->node->keep_data)
		return;
	state->pinged_ns = worker->now_ns;
	journal_announce(worker, &SPAN("PING"), 1);
}

static void expire_backlog(struct worker *worker)
{
	struct node *node = worker->node;
	const struct replication *state = replication_of(node);
	struct call call = call_begin(worker);

	if (state->settings.backlog_ttl_s == 0 || (worker->now_ns - state->needed_ns) / NS_PER_S <
							  (uint64_t)state->settings.backlog_ttl_s)
		return;
	if (call_take_node(&call, CMD_FREEZE)) {
		logger_print(LOGGER_NOTICE,
			     "Freeing the backlog, which no replica has used for %ld s",
			     state->settings.backlog_ttl_s);
		history_keep(node, false);
	}
	call_end(&call);
}

static uint64_t tend_node(struct worker *worker)
{
	struct node *node = worker->node;
	struct replication *state = replication_of(node);

	link_tend(&state->link);
	if (state->replica_count)
		replicas_count_good(node);
	if (state->replica_count && !node->is_replica)
		ping_replicas(worker);
	else
		state->pinged_ns = worker->now_ns;
	if (state->replica_count || node->is_replica || !journal_of(node)->history.kept)
		state->needed_ns = worker->now_ns;
	else
		expire_backlog(worker);
	return planned_failover_tend(worker);
}

static uint64_t upkeep(struct worker *worker)
{
	struct replication_worker *lcore = replication_worker_of(worker);
	uint64_t next_ns = waits_tend(worker);
	struct replica *replica;

	LIST_FOREACH(replica, &lcore->replicas, lcore_link)
		replica_check(replica);
	if (worker->index == LINK_LCORE) {
		uint64_t node_ns = tend_node(worker);

		next_ns = MIN(next_ns, node_ns);
	} else if (LIST_EMPTY(&lcore->replicas)) {
		return next_ns;
	}
	return MIN(next_ns, worker->now_ns + TEND_PERIOD_NS);
}

static void reset(struct session *session, UNUSED bool closing)
{
	struct peer *peer = session->state[FEATURE_REPLICATION];

	if (!peer)
		return;
	wait_forget(&peer->wait);
	if (peer->replica)
		replica_destroy(peer->replica);
	mem_free(peer);
	session->state[FEATURE_REPLICATION] = NULL;
}

static void reset_stats(struct node *node)
{
	for (unsigned i = 0; i < node->worker_count; i++)
		memset(&replication_worker_of(node->workers[i])->counters, 0,
		       sizeof(struct replication_counters));
}

static int start(struct node *node, UNUSED struct buffer *error)
{
	struct replication *state = replication_of(node);

	pthread_mutex_init(&state->mutex, NULL);
	TAILQ_INIT(&state->replicas);
	state->link.node = node;
	state->link.resolver = background_start("shrike-resolve");
	state->needed_ns = clock_monotonic_ns();
	for (unsigned i = 0; i < node->worker_count; i++)
		TAILQ_INIT(&replication_worker_of(node->workers[i])->waits);
	((struct blocking *)node->state[FEATURE_BLOCKING])->interrupt_other = wait_interrupt;
	persist_set_replica_check(node, replicas_lag);
	role_start(node);
	return 0;
}

static void stop(struct node *node)
{
	link_stop(&replication_of(node)->link);
	for (unsigned i = 0; i < node->worker_count; i++)
		buffer_free(&replication_worker_of(node->workers[i])->resp);
}

const struct feature replication_feature = {
	.group = "server",
	.commands = COMMAND_TABLES(role_commands, role_report_commands, sync_commands,
				   planned_failover_commands, wait_commands),
	.settings = replication_settings,
	.state_size = sizeof(struct replication),
	.worker_state_size = sizeof(struct replication_worker),
	.start = start,
	.stop = stop,
	.info = replication_info,
	.reset_stats = reset_stats,
	.upkeep = upkeep,
	.burst = burst,
	.reset = reset,
	.admit = replication_admit,
	.refused = link_note_refusal,
	.finished = link_note_result,
};
