#include <inttypes.h>

#include "commands/blocking/waiter.h"
#include "commands/commands.h"
#include "commands/connection/connection.h"

bool blocking_interrupt(struct worker *worker, struct session *session, const char *error)
{
	const struct blocking *blocking = worker->node->state[FEATURE_BLOCKING];
	struct waiter *waiter = session->state[FEATURE_BLOCKING];

	if (waiter)
		return waiter_interrupt(worker, waiter, error);
	return blocking->interrupt_other && blocking->interrupt_other(session, error);
}

static void unblock_client(struct call *call)
{
	const char *error = NULL;
	int64_t id;

	if (call->argc > 4) {
		reply_subcommand_error(call);
		return;
	}
	if (call->argc == 4 && argument_is(call, 3, "error")) {
		error = "UNBLOCKED client unblocked via CLIENT UNBLOCK";
	} else if (call->argc == 4 && !argument_is(call, 3, "timeout")) {
		reply_error(call, "ERR CLIENT UNBLOCK reason should be TIMEOUT or ERROR");
		return;
	}
	if (!argument_integer(call, 2, &id))
		return;

	struct session *session = worker_session(node_worker_of(call->node, id), id);

	reply_integer(call, session && blocking_interrupt(call->worker, session, error));
}

static const struct command commands[] = {
	{ "client|unblock", unblock_client, .arity = -3,
	  .flags = CMD_ADMIN | CMD_NO_SCRIPT | CMD_LOADING | CMD_STALE | CMD_FREEZE,
	  .categories = ACL_CONNECTION, .syntax = "client-id [TIMEOUT | ERROR]",
	  .summary = "Ends another client's wait for a key, as a timeout would or with an error." },
	{ 0 },
};

static int start(struct node *node, struct buffer *error UNUSED)
{
	((struct blocking *)node->state[FEATURE_BLOCKING])->registry.feature = FEATURE_BLOCKING;
	return 0;
}

static void stop(struct node *node)
{
	for (unsigned i = 0; i < node->worker_count; i++) {
		buffer_free(&blocking_worker(node->workers[i])->ready);
		buffer_free(&blocking_worker(node->workers[i])->timers);
	}
}

static void info(struct node *node, const char *section, struct buffer *text)
{
	const struct blocking *blocking = node->state[FEATURE_BLOCKING];
	int64_t blocked = (int64_t)pause_waiting_count(node), timed = 0, needed_keys = 0;

	if (strcmp(section, "clients") != 0)
		return;
	for (unsigned i = 0; i < node->worker_count; i++) {
		const struct blocking_worker *lcore = blocking_worker(node->workers[i]);

		blocked += (int64_t)counter_read(&lcore->blocked);
		timed += (int64_t)counter_read(&lcore->timed);
		needed_keys += (int64_t)counter_read(&lcore->needed_keys);
	}
	buffer_printf(text,
		      "blocked_clients:%" PRId64 "\r\nclients_in_timeout_table:%" PRId64 "\r\n"
		      "total_blocking_keys:%" PRIu64 "\r\ntotal_blocking_keys_on_nokey:%" PRId64
		      "\r\n",
		      MAX(blocked, 0), MAX(timed, 0), registry_count(&blocking->registry),
		      MAX(needed_keys, 0));
}

const struct feature blocking_feature = {
	.group = "connection",
	.commands = COMMAND_TABLES(commands),
	.state_size = sizeof(struct blocking),
	.worker_state_size = sizeof(struct blocking_worker),
	.start = start,
	.stop = stop,
	.info = info,
	.upkeep = timers_run,
	.reset = waiter_abandon,
	.changed = wake_on_change,
	.replacing = wake_on_replacing,
	.settle = wake_ready,
};
