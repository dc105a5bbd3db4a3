/* What the node's role, and the state of its links, let a client do. */
#include "commands/transaction/state.h"
#include "replication/state.h"

#define ERROR_STALE \
	"MASTERDOWN Link with MASTER is down and replica-serve-stale-data is set to 'no'."

/* `flags` has CMD_WRITE if anything writes, and CMD_STALE if everything may run on stale data. */
static const char *objection(const struct call *call, uint32_t flags)
{
	const struct replication *state = replication_of(call->node);

	if (!call->node->is_replica)
		return flags & CMD_WRITE && !replication_worker_of(call->worker)->enough_replicas
			       ? ERROR_NO_REPLICAS
			       : NULL;
	if (flags & CMD_WRITE && state->settings.read_only)
		return "READONLY You can't write against a read only replica.";
	if (state->settings.serves_stale || flags & CMD_STALE || state->link.state == LINK_UP)
		return NULL;
	return call->flags & CALL_IN_SCRIPT ? "ERR Can not execute the command on a stale replica"
					    : ERROR_STALE;
}

/* The role may have changed since EXEC's commands were queued. */
static NOINLINE uint32_t flags_in_transaction(const struct call *call)
{
	uint32_t flags = call->command->flags;
	const struct queued *queued;

	if (!span_is(call->argv[0], "exec"))
		return flags;
	STAILQ_FOREACH(queued, &transaction_of(call->session)->commands, link) {
		flags |= queued->command->flags & CMD_WRITE;
		flags &= queued->command->flags | ~CMD_STALE;
	}
	return flags;
}

/* A replica gets no replies, and the stream must not meet one that is half written. */
static NOINLINE enum verdict admit_from_replica(struct call *call)
{
	if (span_is(call->argv[0], "replconf") || span_is(call->argv[0], "ping"))
		return VERDICT_GO;
	replica_log(peer_of(call->session)->replica, LOGGER_WARNING,
		    "is dropped: it sent %s, which a replica may not", call->command->name);
	session_abort(call->session);
	return VERDICT_HANDLED;
}

enum verdict replication_admit(struct call *call)
{
	const struct replication *state = replication_of(call->node);
	uint32_t flags = call->command->flags;

	if (!call->outer) {
		if (UNLIKELY(call->session->flags & SESSION_REPLICA))
			return admit_from_replica(call);
		if (UNLIKELY(call->session->flags & SESSION_IN_MULTI))
			flags = flags_in_transaction(call);
		/* Judged once, so that a script is not stopped between two writes. */
		if (!call->node->is_replica)
			replication_worker_of(call->worker)->enough_replicas =
				replicas_good(call->node) >= state->settings.min_replicas;
	}

	const char *error = objection(call, flags);

	if (LIKELY(!error))
		return VERDICT_GO;
	reply_error(call, "%s", error);
	return VERDICT_REFUSED;
}
