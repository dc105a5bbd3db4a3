/* The settings, the INSYNC command and the INFO fields. */
#include <inttypes.h>

#include "replication/insync/state.h"

void insync_expect_voters(struct node *node)
{
	insync_of(node)->expects_voters = true;
}

bool insync_is_guarded(const struct node *node)
{
	return insync_of(node)->is_guarded;
}

int insync_replica_count(const struct node *node)
{
	return insync_of(node)->replica_count;
}

static void insync_poll(struct call *call)
{
	if (call->node->clustered) {
		reply_error(call, "ERR A cluster's voters are its primaries");
		return;
	}

	struct member *member = insync_enter(call->worker);
	struct buffer reply = { 0 };

	insync_tick(call->node);

	int result = member_poll(member, call->argv[2], insync_now_ms(), &reply);

	insync_leave(call->node);
	if (result) {
		reply_error(call, "ERR The poll cannot be read");
	} else {
		/* Or a late replica would hold up the very polls that remove it. */
		call->session->flags |= SESSION_UNGATED;
		reply_bulk(call, buffer_span(&reply));
	}
	buffer_free(&reply);
}

void insync_stand(struct call *call, bool forced)
{
	int result = member_stand(insync_enter(call->worker), forced, insync_now_ms());

	insync_leave(call->node);
	if (result == -EBUSY)
		reply_error(call, "LOADING Redis is loading the dataset in memory");
	else if (result == -ENOTCONN)
		reply_error(call,
			    "NOQUORUM No voter is in touch with this node. To leave the group, "
			    "set replica-ack async");
	else if (result)
		reply_error(call,
			    "ERR This node may lack acknowledged writes. INSYNC FORCE promotes "
			    "it anyway; replica-ack async leaves the group");
	else
		reply_ok(call);
}

static void insync_force(struct call *call)
{
	if (insync_is_guarded(call->node))
		insync_stand(call, true);
	else
		reply_error(call, "ERR This node has no in-sync set. Use REPLICAOF NO ONE");
}

#define CMD_INSYNC (CMD_ADMIN | CMD_NO_SCRIPT | CMD_NO_MULTI | CMD_LOADING | CMD_STALE)

static const struct command commands[] = {
	{ "insync", .arity = -2, .summary = "Takes part in lossless failover." },
	{ "insync|help", reply_help, .arity = 2, .flags = CMD_LOADING | CMD_STALE,
	  .summary = "Lists these subcommands." },
	{ "insync|force", insync_force, .arity = 2, .flags = CMD_INSYNC,
	  .summary = "Has this node elected primary, even if acknowledged writes are lost." },
	{ "insync|poll", insync_poll, .arity = 3,
	  .flags = CMD_INSYNC | CMD_ALLOW_BUSY | CMD_SKIP_MONITOR, .syntax = "message",
	  .summary = "Carries a voter's state to the node, and the node's back." },
	{ 0 },
};

/* A replica says in its greeting whether it takes part. */
static int apply_ack(void *context, UNUSED struct buffer *error)
{
	struct node *node = context;

	if (node->is_replica)
		replication_drop_link(node);
	insync_refresh(node->workers[LINK_LCORE]);
	return 0;
}

static const char *const ack_names[] = { "sync", "async", NULL };

#define SETTINGS_OWNER struct insync
static const struct setting settings[] = {
	SETTING_ENUM("replica-ack", ack, .choices = ack_names, .apply = apply_ack,
		     .help = "With agents or in a cluster, whether replies wait for the in-sync "
			     "set, so that failover loses nothing"),
	SETTING_INT(
		"replica-ack-timeout", timeout_ms, .min = 10, .max = 60000, .initial = 250,
		.help = "Milliseconds that a write waits for a replica before that is dropped from "
			"the in-sync set"),
	SETTING_INT("voter-wait", voter_wait_ms, .max = INT32_MAX, .initial = 100,
		    .flags = SETTING_STARTUP_ONLY,
		    .help = "Milliseconds after start for which a primary holds data commands, in "
			    "case it has lost its files and an agent is about to say so"),
	{ 0 },
};

static const char *state_name(const struct node *node, const struct member_outlook *outlook)
{
	if (node->is_replica)
		return "following";
	if (!outlook->is_leading)
		return "held";
	return outlook->without_lease == SERVICE_REFUSED ? "stalled" : "serving";
}

static void info(struct node *node, const char *section, struct buffer *text)
{
	struct insync *state = insync_of(node);

	if (strcmp(section, "replication") != 0)
		return;
	pthread_mutex_lock(&state->mutex);

	const struct member_outlook *outlook = member_outlook(state->member);

	buffer_printf(text, "failover_guarantee:%s\r\n", outlook->is_guarded ? "lossless" : "none");
	if (outlook->is_guarded)
		buffer_printf(text,
			      "in_sync_state:%s\r\nin_sync_epoch:%" PRIu64 "\r\n"
			      "in_sync_nodes:%" PRIu64 "\r\nin_sync_voters:%" PRIu64 "\r\n",
			      state_name(node, outlook), outlook->epoch, outlook->member_count,
			      outlook->voter_count);
	pthread_mutex_unlock(&state->mutex);
}

/* The wait counts from the first lcore's first turn, when voters can be heard. */
static uint64_t await_voters(struct node *node)
{
	struct insync *state = insync_of(node);
	uint64_t now_ms = insync_now_ms();

	pthread_mutex_lock(&state->mutex);
	if (!state->new_until_ms)
		state->new_until_ms = now_ms + state->voter_wait_ms;
	state->is_new = now_ms < state->new_until_ms && !state->is_guarded;
	node_listen(node, FEATURE_INSYNC, HOOKS_ADMIT, state->is_guarded || state->is_new);
	pthread_mutex_unlock(&state->mutex);
	return state->is_new ? state->new_until_ms * NS_PER_MS : UINT64_MAX;
}

static uint64_t upkeep(struct worker *worker)
{
	if (worker->index != LINK_LCORE)
		return UINT64_MAX;

	uint64_t due_ns = insync_of(worker->node)->is_new ? await_voters(worker->node) : UINT64_MAX;

	if (!insync_is_guarded(worker->node) && !insync_of(worker->node)->cluster)
		return due_ns;
	return insync_refresh(worker) * NS_PER_MS;
}

static void make_member(struct insync *state, uint64_t data_epoch, bool expects_voters)
{
	uint64_t seed;

	random_secret(&seed, sizeof(seed));
	member_destroy(state->member);
	state->member = member_create(&insync_member_ops, state, seed, data_epoch, expects_voters);
}

void insync_join_cluster(struct node *node, const struct insync_cluster *cluster, uint64_t group,
			 bool expects_voters)
{
	struct insync *state = insync_of(node);

	if (state->saved_epoch && state->saved_group != group)
		epoch_file_save(node, 0, 0);
	make_member(state, state->saved_epoch, expects_voters);
	member_place(state->member, &(struct member_shard){ group }, insync_now_ms());
	state->is_new = false;
	insync_refresh(node->workers[LINK_LCORE]);
	node_listen(node, FEATURE_INSYNC, HOOKS_ADMIT, state->is_guarded);
	state->cluster = cluster;
}

static int start(struct node *node, struct buffer *error)
{
	struct insync *state = insync_of(node);
	int result = epoch_file_load(node, error);

	if (result)
		return result;
	pthread_mutex_init(&state->mutex, NULL);
	state->node = node;
	state->saver = background_start("epoch");
	/* A cluster's epoch does not bind a node that now runs alone. */
	make_member(state, state->saved_group && !node->clustered ? 0 : state->saved_epoch,
		    state->expects_voters || state->is_marked);
	state->is_new = state->voter_wait_ms && state->ack == REPLICA_ACK_SYNC;
	node_listen(node, FEATURE_INSYNC, HOOKS_ADMIT, state->is_new);
	insync_refresh(node->workers[LINK_LCORE]);
	return 0;
}

static void stop(struct node *node)
{
	background_stop(insync_of(node)->saver);
	member_destroy(insync_of(node)->member);
}

const struct feature insync_feature = {
	.group = "server",
	.commands = COMMAND_TABLES(commands),
	.settings = settings,
	.state_size = sizeof(struct insync),
	.worker_state_size = sizeof(struct insync_worker),
	.start = start,
	.stop = stop,
	.info = info,
	.upkeep = upkeep,
	.burst = insync_burst,
	.admit = insync_admit,
	.settle = insync_settle,
};
