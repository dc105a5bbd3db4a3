/* FAILOVER: holds writes, lets a replica catch up, and swaps roles with it. */
#include "commands/connection/connection.h"
#include "replication/state.h"

#define POLL_NS NS_PER_MS

void planned_failover_end(struct node *node)
{
	struct planned_failover *failover = &replication_of(node)->failover;

	if (failover->state == FAILOVER_NONE)
		return;
	*failover = (struct planned_failover){ 0 };
	pause_hold_writes(node, false);
}

static void call_off(struct node *node, const char *reason)
{
	logger_print(LOGGER_NOTICE, "FAILOVER is called off: %s", reason);
	replication_promote(node);
	planned_failover_end(node);
}

static bool is_target(const struct replica *replica, const struct endpoint *target)
{
	return replica->greeting.port == target->port &&
	       strcasecmp(replica->greeting.host, target->host) == 0;
}

/* With none yet, it takes any replica that has caught up as the target. */
static bool has_caught_up(struct node *node, struct endpoint *target)
{
	struct replication *state = replication_of(node);
	int64_t offset = (int64_t)log_end(journal_of(node)->log).offset;
	const struct replica *replica;

	pthread_mutex_lock(&state->mutex);
	TAILQ_FOREACH(replica, &state->replicas, link)
		if (replica->acked_offset == offset &&
		    (!target->host[0] || is_target(replica, target)))
			break;
	if (replica)
		endpoint_set(target, span_of(replica->greeting.host), replica->greeting.port);
	pthread_mutex_unlock(&state->mutex);
	return replica;
}

static void advance(struct call *call)
{
	struct planned_failover *failover = &replication_of(call->node)->failover;
	bool late = call->worker->now_ns >= failover->deadline_ns;

	if (failover->refused) {
		call_off(call->node, "the replica refuses to take over");
	} else if (has_caught_up(call->node, &failover->target) || (late && failover->forced)) {
		failover->state = FAILOVER_ASKING;
		replication_follow(call, span_of(failover->target.host), failover->target.port);
	} else if (late) {
		call_off(call->node, "no replica has caught up in time");
	}
}

uint64_t planned_failover_tend(struct worker *worker)
{
	const struct planned_failover *failover = &replication_of(worker->node)->failover;

	if (failover->state != FAILOVER_WAITING && !failover->refused)
		return UINT64_MAX;

	struct endpoint target = failover->target;
	struct call call = call_begin(worker);

	if ((failover->refused || worker->now_ns >= failover->deadline_ns ||
	     has_caught_up(worker->node, &target)) &&
	    call_take_node(&call, CMD_FREEZE))
		advance(&call);
	call_end(&call);
	return worker->now_ns + POLL_NS;
}

static void read_options(struct call *call, struct planned_failover *plan)
{
	int64_t number;

	for (uint32_t i = 1; i < call->argc && !call_failed(call); i++) {
		if (argument_is(call, i, "timeout") && i + 1 < call->argc &&
		    plan->deadline_ns == UINT64_MAX) {
			if (!argument_integer(call, ++i, &number))
				return;
			if (number <= 0)
				reply_error(call, "ERR FAILOVER timeout must be greater than 0");
			plan->deadline_ns =
				clock_monotonic_ns() +
				MIN((uint64_t)number, INT64_MAX / NS_PER_MS) * NS_PER_MS;
		} else if (argument_is(call, i, "to") && i + 2 < call->argc &&
			   !plan->target.host[0]) {
			i += 2;
			if (argument_integer(call, i, &number) &&
			    (number < 0 || number > UINT16_MAX ||
			     !endpoint_set(&plan->target, call->argv[i - 1], number)))
				reply_error(call,
					    "ERR FAILOVER target HOST and PORT is not a replica.");
		} else if (argument_is(call, i, "force") && !plan->forced) {
			plan->forced = true;
		} else {
			reply_error(call, ERROR_SYNTAX);
		}
	}
}

static const char *obstacle_to(const struct node *node, const struct planned_failover *plan)
{
	const struct replication *state = replication_of(node);
	const struct replica *replica;

	if (state->failover.state != FAILOVER_NONE)
		return "already in progress.";
	if (node->is_replica)
		return "is not valid when server is a replica.";
	if (insync_is_guarded(node))
		return "is not valid in a group with an in-sync set. Use SENTINEL FAILOVER.";
	if (state->replica_count == 0)
		return "requires connected replicas.";
	if (plan->forced && (plan->deadline_ns == UINT64_MAX || !plan->target.host[0]))
		return "with force option requires both a timeout and target HOST and IP.";
	if (!plan->target.host[0])
		return NULL;
	TAILQ_FOREACH(replica, &state->replicas, link)
		if (is_target(replica, &plan->target))
			return replica_is_online(replica) ? NULL : "target replica is not online.";
	return "target HOST and PORT is not a replica.";
}

static void begin(struct call *call)
{
	struct planned_failover plan = { FAILOVER_WAITING, .deadline_ns = UINT64_MAX };

	read_options(call, &plan);
	if (call_failed(call))
		return;

	const char *obstacle = obstacle_to(call->node, &plan);

	if (obstacle) {
		reply_error(call, "ERR FAILOVER %s", obstacle);
		return;
	}
	logger_print(LOGGER_NOTICE, "FAILOVER is holding writes until a replica has caught up");
	replication_of(call->node)->failover = plan;
	pause_hold_writes(call->node, true);
	link_schedule(&replication_of(call->node)->link);
	reply_ok(call);
}

static void failover(struct call *call)
{
	if (call->node->clustered) {
		reply_error(call, "ERR FAILOVER not allowed in cluster mode. Use CLUSTER FAILOVER "
				  "command instead.");
	} else if (call->argc != 2 || !argument_is(call, 1, "abort")) {
		begin(call);
	} else if (replication_of(call->node)->failover.state == FAILOVER_NONE) {
		reply_error(call, "ERR No failover in progress.");
	} else {
		call_off(call->node, "a client has sent FAILOVER ABORT");
		reply_ok(call);
	}
}

const struct command planned_failover_commands[] = {
	{ "failover", failover, .arity = -1,
	  .flags = CMD_ADMIN | CMD_NO_SCRIPT | CMD_STALE | CMD_FREEZE,
	  .syntax = "[TO host port [FORCE]] [ABORT] [TIMEOUT milliseconds]",
	  .summary = "Swaps roles with a replica once it has every write." },
	{ 0 },
};
