/* Joins the guard to the node: its member, its log, its keys and its passwords. */
#include "cluster/commands/commands.h"
#include "cluster/lossless/host.h"
#include "cluster/route/state.h"
#include "commands/acl/users.h"
#include "persist/journal.h"
#include "replication/insync/insync.h"
#include "replication/replication.h"

#define UPKEEP_PERIOD_NS (100 * NS_PER_MS)

static struct node *node_of(void *host)
{
	return ((struct lossless *)host)->node;
}

static struct member *enter(void *host, uint64_t *now_ms)
{
	return insync_visit(node_of(host), now_ms);
}

static void leave(void *host)
{
	insync_leave(node_of(host));
}

static bool has_keys(void *host, unsigned slot)
{
	return !cluster_slot_is_empty(node_of(host), slot);
}

static uint64_t end_of_log(void *host)
{
	return log_end(journal_of(node_of(host))->log).position;
}

static uint64_t read_clock(UNUSED void *host)
{
	return clock_monotonic_ns();
}

/* A node that is not the elected primary has no replica that counts, and must not branch off. */
static void log_note(void *context, struct span entries)
{
	struct worker *worker = context;

	if (insync_replica_count(worker->node) < 0)
		return;

	struct log_point end =
		journal_announce(worker, (struct span[]){ SPAN("PING"), entries }, 2);

	/* Every reply waits for a change of slots. A note on a key comes before its write. */
	if (worker->has_node)
		worker->node->gate_floor = end.position;
}

/* The other lcores are frozen, and the topology is locked. */
static void unlock_and_route(struct node *node)
{
	struct lossless *state = lossless_of(node);
	bool has_unsettled = false;
	const struct deal *deal;

	cluster_unlock(node);
	if (!node->is_replica)
		LIST_FOREACH(deal, &state->ledger->deals, link)
			has_unsettled |= !!(deal->flags & DEAL_UNSETTLED);
	if (has_unsettled || state->had_unsettled)
		route_mark_slots(node);
	state->had_unsettled = has_unsettled;
}

static void attend_now(struct call *call)
{
	cluster_lock(call->node);
	guard_attend(lossless_of(call->node)->guard, call->worker);
	unlock_and_route(call->node);
}

/* Tools drop and take a slot in one transaction, and a successor must not see half of it. */
static void view_changed(struct call *call, UNUSED const struct cluster_view *old)
{
	if (call->outer)
		call_settle(call, FEATURE_LOSSLESS);
	else
		attend_now(call);
}

static bool attend(struct call *call, struct chore *chore)
{
	struct lossless *state = CONTAINER_OF(chore, struct lossless, chore);

	if (call->node->stopping)
		return true;
	if (!replication_role_may_change(call->node) || !call_take_node(call, CMD_FREEZE))
		return false;
	state->is_summoned = false;
	cluster_publish(call);
	return true;
}

static void summon(void *host)
{
	struct lossless *state = host;

	if (!state->node->stopping && !atomic_exchange(&state->is_summoned, true))
		worker_post_chore(state->node->workers[0], &state->chore);
}

static void slot_set(struct call *call, unsigned slot)
{
	if (!argument_is(call, 3, "node"))
		return;
	cluster_lock(call->node);
	guard_slot_assigned(lossless_of(call->node)->guard, call->worker, slot);
	unlock_and_route(call->node);
}

static bool keeps_keys(const struct node *node, unsigned slot)
{
	return lossless_of(node)->ledger->deal_of[slot];
}

static void stirred(struct node *node)
{
	cluster_wake_bus(cluster_of(node));
}

static void promoted(struct call *call)
{
	cluster_lock(call->node);
	guard_promoted(lossless_of(call->node)->guard, call->worker);
	cluster_unlock(call->node);
	cluster_publish(call);
}

static void brief(struct worker *worker)
{
	ledger_brief(lossless_of(worker->node)->ledger, worker);
}

static bool noted(struct node *node, struct span note)
{
	return ledger_replay(lossless_of(node)->ledger, note) > 0;
}

/* The default user's latest passwords, and the one that the node gives its primary. */
static struct seal_keys read_keys(const struct node *node)
{
	const struct rights *rights = &acl_of(node)->default_user->rights;
	const struct term *passwords = (const struct term *)rights->passwords.data;
	struct seal_keys keys = { 0 };
	struct buffer own = { 0 };

	config_get(node->config, SPAN("masterauth"), &own);
	if (own.len)
		SHA256Data((const uint8_t *)own.data, own.len, keys.hashes[keys.count++]);
	buffer_free(&own);
	for (size_t i = rights->passwords.len / sizeof(*passwords);
	     i-- && keys.count < SEAL_KEYS_MAX;)
		if (!span_equal(passwords[i].text, span_of(keys.hashes[0])))
			span_copy(keys.hashes[keys.count++], passwords[i].text);
	keys.are_demanded = keys.count && !(rights->enabled && rights->no_password);
	return keys;
}

static void update_keys(struct lossless *state)
{
	struct seal_keys keys = read_keys(state->node);

	if (keys.are_demanded == state->keys.are_demanded &&
	    memcmp(keys.hashes, state->keys.hashes, sizeof(keys.hashes)) == 0)
		return;
	state->keys = keys;
	cluster_lock(state->node);
	guard_set_keys(state->guard, &keys);
	cluster_unlock(state->node);
}

static uint64_t upkeep(struct worker *worker)
{
	if (worker->index != 0 || !lossless_of(worker->node)->guard)
		return UINT64_MAX;
	update_keys(lossless_of(worker->node));
	if (lossless_of(worker->node)->had_unsettled)
		summon(lossless_of(worker->node));
	return worker->now_ns + UPKEEP_PERIOD_NS;
}

static int create_guard(struct lossless *state, struct buffer *error)
{
	static const struct guard_host host = { enter,	  leave,      votes_file_store, summon,
						has_keys, end_of_log, read_clock,	log_note };
	static const struct insync_cluster cluster = { stirred, promoted, brief, noted };
	struct topology *topology = cluster_lock(state->node);
	uint64_t seed;

	random_secret(&seed, sizeof(seed));
	insync_join_cluster(state->node, &cluster, guard_group(topology),
			    guard_expects_voters(topology));
	state->guard = guard_create(topology, &host, state, seed, buffer_span(&state->votes));
	cluster_unlock(state->node);
	if (state->guard)
		return 0;
	return config_refuse(error, "%s is damaged. Remove it to start as a new voter.",
			     state->votes_path.data);
}

static void stop(struct node *node)
{
	struct lossless *state = lossless_of(node);

	if (state->guard) {
		background_stop(state->saver);
		guard_destroy(state->guard);
	}
	buffer_free(&state->votes_path);
	buffer_free(&state->votes);
}

static int start(struct node *node, struct buffer *error)
{
	static const struct cluster_observer observer = { .view_changed = view_changed,
							  .slot_set = slot_set,
							  .keeps_keys = keeps_keys };
	struct lossless *state = lossless_of(node);

	if (!node->clustered)
		return 0;
	state->node = node;
	state->chore.run = attend;
	if (votes_file_load(state, error) || create_guard(state, error)) {
		stop(node);
		return -EINVAL;
	}
	state->ledger = guard_ledger(state->guard);
	state->saver = background_start("votes");
	update_keys(state);
	cluster_observe(node, &observer);
	lossless_witness_migrations(node);
	summon(state);
	return 0;
}

const struct feature lossless_feature = {
	.group = "server",
	.commands = COMMAND_TABLES(lossless_commands),
	.state_size = sizeof(struct lossless),
	.start = start,
	.stop = stop,
	.upkeep = upkeep,
	.settle = attend_now,
};
