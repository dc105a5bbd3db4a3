/* A transaction's beginning, its queue of commands, and its end. */
#include "commands/transaction/state.h"

struct transaction *transaction_open(struct session *session)
{
	struct transaction *transaction = transaction_of(session);

	if (!transaction) {
		transaction = session->state[FEATURE_TRANSACTION] = mem_alloc(sizeof(*transaction));
		*transaction = (struct transaction){ 0 };
		STAILQ_INIT(&transaction->commands);
	}
	return transaction;
}

/* Scripts, and commands such as SORT whose rows cannot name all their keys. */
static bool may_spread(const struct command *command)
{
	const struct key_spec *second = &command->keys[1];

	return command->categories & ACL_SCRIPTING || (second->flags && !second->step);
}

void transaction_queue(struct call *call)
{
	struct transaction *transaction = transaction_of(call->session);
	size_t size = sizeof(struct queued) + call->argc * sizeof(struct span) +
		      call->key_count * sizeof(struct hashed_key);

	for (uint32_t i = 0; i < call->argc; i++)
		size += call->argv[i].len;

	struct queued *queued = mem_alloc(size);

	*queued = (struct queued){ .command = call->command,
				   .keys = (struct hashed_key *)(queued->argv + call->argc),
				   .size = size,
				   .argc = call->argc,
				   .key_count = call->key_count,
				   .flags = call_command_flags(call) };
	for (uint32_t i = 0; i < call->key_count; i++)
		queued->keys[i] = call->keys[i];

	char *text = (char *)(queued->keys + call->key_count);

	for (uint32_t i = 0; i < call->argc; i++) {
		queued->argv[i] = (struct span){ text, call->argv[i].len };
		text = span_copy(text, call->argv[i]);
	}
	STAILQ_INSERT_TAIL(&transaction->commands, queued, link);
	transaction->command_flags |= call->command->flags;
	transaction->may_spread |= may_spread(call->command);
	call->session->facts.queued_writes |= !!(queued->flags & (CMD_WRITE | CMD_MAY_REPLICATE));
	call->session->facts.queued_commands++;
	call->session->facts.queued_bytes += size;
}

static bool retire(struct call *call, struct chore *chore)
{
	struct transaction *transaction = CONTAINER_OF(chore, struct transaction, chore);

	if (transaction->watches && !watches_remove(call, transaction))
		return false;
	mem_free_sized(transaction, sizeof(*transaction));
	return true;
}

void transaction_end(struct session *session, struct call *call)
{
	struct transaction *transaction = transaction_of(session);
	struct worker *worker = session->worker;
	struct transactions_worker *lcore = worker->state[FEATURE_TRANSACTION];

	if (!transaction)
		return;
	for (struct queued *queued = STAILQ_FIRST(&transaction->commands), *next; queued;
	     queued = next) {
		next = STAILQ_NEXT(queued, link);
		mem_free_sized(queued, queued->size);
	}
	if (session->facts.watched_keys)
		counter_add(&lcore->watching_clients, -1);
	session->facts.queued_commands = session->facts.watched_keys = 0;
	session->facts.queued_bytes = 0;
	session->facts.queued_writes = false;
	session->flags &= ~SESSION_IN_MULTI;
	session->state[FEATURE_TRANSACTION] = NULL;
	session_listen(session, FEATURE_TRANSACTION, false);
	/* Beside a long command, slots that this lcore holds are that command's. */
	if ((transaction->watches && (!call || worker->restricted)) ||
	    !retire(call, &transaction->chore)) {
		transaction->chore.run = retire;
		worker_add_chore(worker, &transaction->chore);
	}
}
