/* Changes of role. */
#include "commands/blocking/waiter.h"
#include "replication/state.h"

#define ERROR_ROLE_CHANGED                                                                    \
	"UNBLOCKED force unblock from blocking operation, instance state changed (master -> " \
	"replica?)"

/* A replica's keys expire and are evicted when its primary says so. */
static void set_role(struct node *node, bool is_replica)
{
	node->keep_data += (int)is_replica - (int)node->is_replica;
	node->is_replica = is_replica;
	replication_set_hooks(node);
}

void role_start(struct node *node)
{
	set_role(node, replication_of(node)->settings.primary.host[0]);
}

static void interrupt_blocked_clients(struct worker *worker)
{
	const struct node *node = worker->node;
	struct session *session;

	for (unsigned i = 0; i < node->worker_count; i++)
		TAILQ_FOREACH(session, &node->workers[i]->sessions, link)
			if (session->flags & SESSION_BLOCKED)
				blocking_interrupt(worker, session, ERROR_ROLE_CHANGED);
}

bool replication_role_may_change(const struct node *node)
{
	return replication_of(node)->link.state != LINK_INSTALLING;
}

void replication_drop_replicas(struct node *node)
{
	struct replica *replica;

	TAILQ_FOREACH(replica, &replication_of(node)->replicas, link)
		session_abort(replica->session);
}

void replication_drop_link(struct node *node)
{
	struct link *link = &replication_of(node)->link;

	link->dropped = true;
	if (link->session) {
		session_abort(link->session);
		/* Its end may wait for the lcore, and until then INFO must not say that it is up.
		 */
		link->state = LINK_IDLE;
		link->down_since_ns = clock_monotonic_ns();
	}
	link_schedule(link);
}

void replication_follow(struct call *call, struct span host, uint16_t port)
{
	struct node *node = call->node;
	struct replication *state = replication_of(node);

	/* What a transaction has written so far belongs to this node's own history. */
	journal_commit(call);
	insync_step_down(call);
	endpoint_set(&state->settings.primary, host, port);
	if (!node->is_replica)
		interrupt_blocked_clients(call->worker);
	set_role(node, true);
	replication_drop_link(node);
	state->link.down_since_ns = 0;
	logger_print(LOGGER_NOTICE, "Now a replica of %s:%u", state->settings.primary.host, port);
}

void replication_promote(struct node *node)
{
	struct replication *state = replication_of(node);

	if (!node->is_replica)
		return;
	replication_drop_link(node);
	/* They learn the new id when they connect again. */
	replication_drop_replicas(node);
	if (journal_of(node)->history.kept && !state->link.diverged &&
	    !journal_of(node)->changed_locally)
		history_branch(node, NULL);
	else
		history_keep(node, journal_of(node)->history.kept);
	state->link.diverged = false;
	state->settings.primary = (struct endpoint){ 0 };
	set_role(node, false);
	logger_print(LOGGER_NOTICE, "Now a primary");
}

static void follow(struct call *call)
{
	const struct endpoint *primary = &replication_of(call->node)->settings.primary;
	struct endpoint wanted;
	int64_t port;

	if (!argument_in_range(call, 2, 0, UINT16_MAX, "ERR Invalid master port", &port))
		return;
	if (!endpoint_set(&wanted, call->argv[1], port)) {
		reply_error(call, "ERR Invalid master host");
	} else if (strcasecmp(wanted.host, primary->host) == 0 && port == primary->port) {
		reply_status(call, "OK Already connected to specified master");
	} else {
		replication_follow(call, call->argv[1], port);
		reply_ok(call);
	}
}

static void replicaof(struct call *call)
{
	if (call->node->clustered) {
		reply_error(call, "ERR REPLICAOF not allowed in cluster mode.");
	} else if (replication_of(call->node)->failover.state != FAILOVER_NONE) {
		reply_error(call, "ERR REPLICAOF not allowed while failing over.");
	} else if (!replication_role_may_change(call->node)) {
		reply_error(call, "LOADING Redis is loading the dataset in memory");
	} else if (!argument_is(call, 1, "no") || !argument_is(call, 2, "one")) {
		follow(call);
	} else if (insync_is_guarded(call->node)) {
		insync_stand(call, false);
	} else {
		journal_commit(call);
		replication_promote(call->node);
		reply_ok(call);
	}
}

#define REPLICAOF_ROW                                 \
	.arity = 3, .syntax = "<host port | NO ONE>", \
	.flags = CMD_ADMIN | CMD_NO_SCRIPT | CMD_STALE | CMD_NO_ASYNC_LOADING | CMD_FREEZE

const struct command role_commands[] = {
	{ "replicaof", replicaof, REPLICAOF_ROW,
	  .summary = "Makes the node follow a primary, or become one." },
	{ "slaveof", replicaof, REPLICAOF_ROW, .summary = "An older name for REPLICAOF." },
	{ 0 },
};
