/*
 * CLIENT PAUSE. A request that may not run is left in its session's input, and the session is
 * suspended. Whenever the pause changes or runs out, each lcore offers its requests again.
 */
#include "commands/blocking/blocking.h"
#include "commands/connection/connection.h"

static struct pause *pause_of(const struct node *node)
{
	return node->state[FEATURE_CONNECTION];
}

size_t pause_waiting_count(const struct node *node)
{
	return pause_of(node)->waiting;
}

/* A session's state is only a mark: it points to the pause while the session waits. */
static void set_waiting(struct session *session, bool waiting)
{
	struct pause *pause = pause_of(session->worker->node);

	pause->waiting += (int)waiting - (session->state[FEATURE_CONNECTION] != NULL);
	session->state[FEATURE_CONNECTION] = waiting ? pause : NULL;
}

void pause_forget(struct session *session, UNUSED bool closing)
{
	if (session->state[FEATURE_CONNECTION])
		set_waiting(session, false);
}

static bool may_write(const struct call *call)
{
	if (strcmp(call->command->name, "exec") == 0)
		return call->session->facts.queued_writes;
	return call_command_flags(call) & (CMD_WRITE | CMD_MAY_REPLICATE);
}

enum verdict pause_admit(struct call *call)
{
	const struct pause *pause = pause_of(call->node);
	struct pause_queue *queue = call_worker_state(call, FEATURE_CONNECTION);
	uint64_t now_ns = call->worker->now_ns;
	uint64_t until_ns = pause->all_until_ns;

	if (until_ns <= now_ns && may_write(call))
		until_ns = pause->holds_writes ? UINT64_MAX : pause->writes_until_ns;
	if (until_ns <= now_ns || call->session->flags & SESSION_REPLICA)
		return VERDICT_GO;
	set_waiting(call->session, true);
	session_suspend_among(call->session, &queue->session_ids);
	worker_schedule(call->worker, FEATURE_CONNECTION, until_ns);
	return VERDICT_WAIT;
}

static void set_in_force(struct node *node, bool in_force)
{
	struct pause *pause = pause_of(node);

	if (pause->in_force == in_force)
		return;
	pause->in_force = in_force;
	node->keep_data += in_force ? 1 : -1;
	node_listen(node, FEATURE_CONNECTION, HOOKS_ADMIT, in_force);
}

static void resume_waiting(struct worker *worker)
{
	struct buffer *ids =
		&((struct pause_queue *)worker->state[FEATURE_CONNECTION])->session_ids;

	for (size_t at = 0; at < ids->len; at += sizeof(uint64_t)) {
		struct session *session = worker_session(worker, load_u64(ids->data + at));

		if (session)
			set_waiting(session, false);
	}
	sessions_resume(worker, ids);
}

/* The first lcore also ends a pause that has run out. */
uint64_t pause_upkeep(struct worker *worker)
{
	uint64_t end_ns = pause_of(worker->node)->writes_until_ns;

	resume_waiting(worker);
	if (end_ns > worker->now_ns)
		return end_ns;
	if (worker->index == 0)
		set_in_force(worker->node, pause_of(worker->node)->holds_writes);
	return UINT64_MAX;
}

void pause_stop(struct node *node)
{
	for (unsigned i = 0; i < node->worker_count; i++)
		buffer_free(&((struct pause_queue *)node->workers[i]->state[FEATURE_CONNECTION])
				     ->session_ids);
}

static void schedule_upkeep(struct node *node, uint64_t at_ns)
{
	for (unsigned i = 0; i < node->worker_count; i++)
		worker_schedule(node->workers[i], FEATURE_CONNECTION, at_ns);
}

void pause_hold_writes(struct node *node, bool on)
{
	pause_of(node)->holds_writes = on;
	if (on)
		set_in_force(node, true);
	else
		schedule_upkeep(node, 0);
}

static void client_pause(struct call *call)
{
	struct pause *pause = pause_of(call->node);
	bool all = call->argc == 3 || argument_is(call, 3, "all");
	int64_t timeout_ms;

	if (call->argc > 4) {
		reply_subcommand_error(call);
	} else if (!all && !argument_is(call, 3, "write")) {
		reply_error(call, "ERR CLIENT PAUSE mode must be WRITE or ALL");
	} else if (blocking_timeout_ms(call, 2, &timeout_ms)) {
		uint64_t until_ns = blocking_deadline_ns(timeout_ms);

		/* A later pause never shortens or loosens an earlier one. */
		if (all)
			pause->all_until_ns = MAX(pause->all_until_ns, until_ns);
		pause->writes_until_ns = MAX(pause->writes_until_ns, until_ns);
		set_in_force(call->node, true);
		schedule_upkeep(call->node, pause->writes_until_ns);
		reply_ok(call);
	}
}

static void client_unpause(struct call *call)
{
	struct pause *pause = pause_of(call->node);

	pause->all_until_ns = pause->writes_until_ns = 0;
	set_in_force(call->node, pause->holds_writes);
	schedule_upkeep(call->node, 0);
	reply_ok(call);
}

const struct command pause_commands[] = {
	{ "client|pause", client_pause, .arity = -3, .flags = CMD_CLIENT | CMD_ADMIN | CMD_FREEZE,
	  .categories = ACL_CONNECTION, .syntax = "timeout [WRITE | ALL]",
	  .summary = "Holds back all commands, or those that may write, for some milliseconds." },
	{ "client|unpause", client_unpause, .arity = 2,
	  .flags = CMD_CLIENT | CMD_ADMIN | CMD_FREEZE, .categories = ACL_CONNECTION,
	  .summary = "Ends a pause early." },
	{ 0 },
};
