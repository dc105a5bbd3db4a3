/*
 * MULTI and EXEC. Between them this feature's `admit` hook queues the session's commands. EXEC asks
 * the ACL and eviction features about them again, with inner calls that have CALL_IN_TRANSACTION.
 */
#include <inttypes.h>

#include "commands/commands.h"
#include "commands/transaction/state.h"

static bool in_multi(const struct call *call)
{
	return call->session->flags & SESSION_IN_MULTI;
}

static void multi(struct call *call)
{
	if (in_multi(call)) {
		reply_error(call, "ERR MULTI calls can not be nested");
		return;
	}
	transaction_open(call->session);
	call->session->flags |= SESSION_IN_MULTI;
	session_listen(call->session, FEATURE_TRANSACTION, true);
	reply_ok(call);
}

static void discard(struct call *call)
{
	if (!in_multi(call)) {
		reply_error(call, "ERR DISCARD without MULTI");
		return;
	}
	transaction_end(call->session, call);
	reply_ok(call);
}

/* As a queued command it has nothing to add: EXEC drops the watches. */
static void unwatch(struct call *call)
{
	if (!in_multi(call))
		transaction_end(call->session, call);
	reply_ok(call);
}

/* Ends the transaction, and turns the error that is EXEC's reply so far into its reason. */
static void abort_with_reply(struct call *call)
{
	struct buffer error = { 0 }, text = { 0 };

	reply_retract_error(call, &error);

	struct span reason = buffer_span(&error);

	if (reason.len > strlen("ERR ") && memcmp(reason.data, "ERR ", strlen("ERR ")) == 0)
		reason = span_skip(reason, strlen("ERR "));
	buffer_append(&text, SPAN("EXECABORT Transaction discarded because of: "));
	buffer_append(&text, reason);
	reply_error_span(call, buffer_span(&text));
	buffer_free(&error);
	buffer_free(&text);
	transaction_end(call->session, NULL);
}

static ALWAYS_INLINE struct call inner_call(struct call *call, const struct queued *queued)
{
	struct call inner = call_inner(call, queued->command, queued->argv, queued->argc);

	inner.flags |= CALL_IN_TRANSACTION;
	inner.protocol = call->session->protocol;
	inner.keys = queued->keys;
	inner.key_count = queued->key_count;
	return inner;
}

/* Memory may have filled up since the commands were queued. If so, replies with the error. */
static bool has_room(struct call *call, const struct transaction *transaction)
{
	const struct queued *queued = STAILQ_FIRST(&transaction->commands);

	if (call->session->facts.queued_writes &&
	    !room_check_arguments(call, call->session->facts.queued_bytes))
		return false;
	if (!(transaction->command_flags & CMD_DENY_OOM) ||
	    !(node_listeners(call->node, HOOKS_ADMIT) & FEATURE_BIT(FEATURE_EVICTION)))
		return true;
	while (!(queued->command->flags & CMD_DENY_OOM))
		queued = STAILQ_NEXT(queued, link);

	struct call inner = inner_call(call, queued);

	return call_admit(&inner, FEATURE_EVICTION) == VERDICT_GO;
}

/* Takes every lock before the first effect, so that losing one only restarts EXEC. */
static bool take_locks(struct call *call, const struct transaction *transaction)
{
	const struct queued *queued;

	if (!call->node->locking)
		return true;
	if (transaction->may_spread && !call_enter_open_mode(call))
		return false;
	STAILQ_FOREACH(queued, &transaction->commands, link) {
		if (!call_prepare(call, queued->command, queued->argv, queued->argc))
			return false;
		for (uint32_t i = 0; i < queued->key_count; i++)
			call->now_ms =
				MAX(call->now_ms,
				    call->node->slots[hash_slot(queued->keys[i].hash)].clock_ms);
	}
	return watches_take(call, transaction);
}

static void run_queue(struct call *call, struct transaction *transaction)
{
	const struct queued *queued;

	if (transaction->watches)
		watches_remove(call, transaction);
	session_listen(call->session, FEATURE_TRANSACTION, false);
	reply_array(call, call->session->facts.queued_commands);
	STAILQ_FOREACH(queued, &transaction->commands, link) {
		struct call inner = inner_call(call, queued);

		if (LIKELY(call_admit(&inner, FEATURE_ACL) == VERDICT_GO && room_remains(&inner)))
			call_run(&inner);
		else
			call_count_rejection(&inner);
		ASSERT(!(inner.flags & CALL_RESTART));
		call->session->db = call->db = inner.db;
		/* The rest must still run, but nobody will read what it replies. */
		if (UNLIKELY(reply_overflowed(call)))
			outbox_rewind(call->out, call->reply_start);
	}
}

static void exec(struct call *call)
{
	struct transaction *transaction = transaction_of(call->session);

	if (!in_multi(call)) {
		reply_error(call, "ERR EXEC without MULTI");
		return;
	}
	if (!has_room(call, transaction)) {
		abort_with_reply(call);
		return;
	}
	if (transaction->refused)
		reply_error(call, "EXECABORT Transaction discarded because of previous errors.");
	else if (!take_locks(call, transaction))
		return;
	else if (transaction->watches && !watches_hold(call, transaction))
		reply_null_array(call);
	else
		run_queue(call, transaction);
	transaction_end(call->session, call);
}

const struct transaction *transaction_about_to_run(const struct call *call)
{
	return call->command->handler == exec && in_multi(call) ? transaction_of(call->session)
								: NULL;
}

static bool runs_at_once(const struct call *call)
{
	const struct transactions *state = call_state(call, FEATURE_TRANSACTION);
	const struct command *command = call->command;

	return (command->categories & ACL_TRANSACTION && command->handler != unwatch) ||
	       command == state->quit || command == state->reset;
}

static enum verdict admit(struct call *call)
{
	if (runs_at_once(call))
		return VERDICT_GO;
	if (UNLIKELY(call->command->flags & CMD_NO_MULTI)) {
		reply_error(call, "ERR Command not allowed inside a transaction");
		return VERDICT_REFUSED;
	}
	transaction_queue(call);
	outbox_append(call->out, SPAN("+QUEUED\r\n"));
	return VERDICT_HANDLED;
}

static void refused(struct call *call)
{
	if (call->command && call->command->handler == exec)
		abort_with_reply(call);
	else if (in_multi(call))
		transaction_of(call->session)->refused = true;
}

static void reset(struct session *session, bool closing UNUSED)
{
	transaction_end(session, NULL);
}

static int start(struct node *node, struct buffer *error UNUSED)
{
	struct transactions *state = node->state[FEATURE_TRANSACTION];

	state->quit = command_named(&node->commands, SPAN("quit"));
	state->reset = command_named(&node->commands, SPAN("reset"));
	state->registry.feature = FEATURE_TRANSACTION;
	return 0;
}

static void info(struct node *node, const char *section, struct buffer *text)
{
	const struct transactions *state = node->state[FEATURE_TRANSACTION];
	uint64_t watching = 0;

	if (strcmp(section, "clients") != 0)
		return;
	for (unsigned i = 0; i < node->worker_count; i++) {
		const struct transactions_worker *lcore =
			node->workers[i]->state[FEATURE_TRANSACTION];

		watching += counter_read(&lcore->watching_clients);
	}
	buffer_printf(text, "watching_clients:%" PRIu64 "\r\ntotal_watched_keys:%" PRIu64 "\r\n",
		      watching, registry_count(&state->registry));
}

#define ANY_TIME (CMD_NO_SCRIPT | CMD_LOADING | CMD_STALE)
#define QUICK_ROW .flags = ANY_TIME | CMD_FAST | CMD_ALLOW_BUSY, .categories = ACL_TRANSACTION

static const struct command commands[] = {
	{ "multi", multi, .arity = 1, QUICK_ROW,
	  .summary = "Queues the commands that follow, until EXEC or DISCARD." },
	{ "exec", exec, .arity = 1, .flags = ANY_TIME | CMD_SKIP_SLOWLOG,
	  .categories = ACL_TRANSACTION,
	  .summary = "Runs the queued commands as one step, unless a watched key has changed." },
	{ "discard", discard, .arity = 1, QUICK_ROW,
	  .summary = "Drops the queued commands and the watches." },
	{ "watch", watch_keys, .arity = -2, QUICK_ROW, .keys = { KEY_RANGE(1, -1, 1, KEY_RO) },
	  .syntax = "key [key ...]",
	  .summary = "Makes the next EXEC run nothing if any of these keys changes first." },
	{ "unwatch", unwatch, .arity = 1, QUICK_ROW, .summary = "Drops the watches." },
	{ 0 },
};

const struct feature transaction_feature = {
	.group = "transactions",
	.commands = COMMAND_TABLES(commands),
	.state_size = sizeof(struct transactions),
	.worker_state_size = sizeof(struct transactions_worker),
	.start = start,
	.info = info,
	.reset = reset,
	.admit = admit,
	.refused = refused,
	.changed = watches_on_change,
	.replacing = watches_on_replacing,
};
