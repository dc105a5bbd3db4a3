/* One client request, from admission to the release of its locks. */
#include "dispatch/internal.h"

#define SILENCED (SESSION_REPLY_OFF | SESSION_REPLY_SKIP | SESSION_REPLY_SKIP_NEXT)

static NOINLINE enum verdict admit(struct call *call)
{
	enum verdict verdict = call_check_syntax(call) ? VERDICT_GO : VERDICT_REFUSED;

	FOR_EACH_BIT(id, call_listeners(call, HOOKS_ADMIT))
		if (verdict == VERDICT_GO && call->node->features[id]->admit)
			verdict = call->node->features[id]->admit(call);
	if (verdict == VERDICT_REFUSED) {
		call_count_rejection(call);
		RUN_HOOKS(call->node, ALL_FEATURES, refused, call);
	}
	return verdict;
}

/* Beside a long command, which may hold any lock, only what needs none can run. */
static NOINLINE bool run_restricted(struct call *call)
{
	uint32_t flags = call->command->flags;

	if (!(flags & CMD_ALLOW_BUSY) || flags & CMD_NEEDS_TOKEN || call->key_count)
		return false;
	call->worker->ticks = call_invoke(call, call->worker->ticks);
	return true;
}

static ALWAYS_INLINE bool run(struct call *call, const struct request *request)
{
	struct worker *worker = call->worker;
	struct session *session = call->session;
	bool locking = call->node->locking;

	if (!locking || lock_declared(call, request->keys_unknown || session->losses == LOSSES_MAX))
		worker->ticks = call_invoke(call, worker->ticks);
	if (UNLIKELY(worker->settling))
		call_run_settlers(call);
	if (!locking)
		return true;

	uint64_t gate_offset = lock_release(call);

	if (UNLIKELY(call->flags & CALL_RESTART)) {
		outbox_rewind(call->out, call->reply_start);
		session->losses += session->losses < LOSSES_MAX;
		counter_add(&worker->lcore_counters.parked, 1);
		worker->ticks = clock_ticks();
		return false;
	}
	if (UNLIKELY(gate_offset > worker->seen_safe_offset))
		gate_hold(&session->gate, call->reply_start, gate_offset);
	session->losses = 0;
	return true;
}

static NOINLINE void silence(struct call *call)
{
	struct session *session = call->session;
	bool skip_next = session->flags & SESSION_REPLY_SKIP_NEXT;

	if (session->flags & (SESSION_REPLY_OFF | SESSION_REPLY_SKIP))
		outbox_rewind(call->out, call->reply_start);
	session->flags &= ~(SESSION_REPLY_SKIP | SESSION_REPLY_SKIP_NEXT);
	if (skip_next)
		session->flags |= SESSION_REPLY_SKIP;
}

bool request_execute(struct session *session, const struct request *request)
{
	struct worker *worker = session->worker;
	struct outbox *out = session_outbox(session);
	struct call call = {
		.argv = request->argv,
		.argc = request->argc,
		.out = out,
		.protocol = session->protocol,
		.db = session->db,
		.now_ms = worker->now_ms,
		.command = request->command,
		.session = session,
		.worker = worker,
		.node = worker->node,
		.reply_start = outbox_end(out),
		.keys = request->keys,
		.key_count = request->key_count,
	};
	enum verdict verdict = VERDICT_GO;

	if (UNLIKELY(request->argc == 0))
		return true;
	if (UNLIKELY(worker->restricted) && !call.node->busy)
		return false;
	session->last_command = call.command;
	if (UNLIKELY(!call.command || !call.command->handler ||
		     !command_takes(call.command, call.argc) || call_listeners(&call, HOOKS_ADMIT)))
		verdict = admit(&call);
	if (verdict == VERDICT_WAIT)
		return false;
	if (LIKELY(verdict == VERDICT_GO)) {
		if (!(UNLIKELY(worker->restricted) ? run_restricted(&call) : run(&call, request)))
			return false;
		session->db = call.db;
	}
	session->commands++;
	if (UNLIKELY(session->flags & SILENCED))
		silence(&call);
	return true;
}
