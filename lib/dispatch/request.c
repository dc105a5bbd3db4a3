/* One client request, from admission to the release of its locks. */
#include "dispatch/internal.h"

/* Each argument may get one, where it is stored. */
#define STORED_HEADER_BYTES ((size_t)32)
#define SILENCED (SESSION_REPLY_OFF | SESSION_REPLY_SKIP | SESSION_REPLY_SKIP_NEXT)
#define ASKED (SESSION_ASKING | SESSION_ASKING_NEXT)

/* All that a cluster adds to a request that this node serves: one bit, from a table of 2 KiB. */
static ALWAYS_INLINE bool needs_routing(const struct call *call)
{
	if (LIKELY(!call->node->clustered) || call->flags & CALL_REPLAY)
		return false;
	if (call->key_count == 0)
		return call->session->flags & SESSION_IN_MULTI;

	unsigned slot = hash_slot(call->keys[0].hash);

	for (uint32_t i = 1; i < call->key_count; i++)
		if (hash_slot(call->keys[i].hash) != slot)
			return true;
	return node_routes_slot(call->node, slot) || call->command->flags & CMD_ASKING;
}

/* A web page can make a browser send this port an HTTP request, with commands in its body. */
static bool is_http(const struct call *call)
{
	return span_is(call->argv[0], "post") || span_is(call->argv[0], "host:");
}

static NOINLINE enum verdict admit(struct call *call, size_t request_len)
{
	if (!call->command && is_http(call)) {
		logger_print(LOGGER_VERBOSE, "Closing client id=%lu: it speaks HTTP",
			     call->session->id);
		session_abort(call->session);
		return VERDICT_HANDLED;
	}

	size_t bytes = request_len > RESERVE_COVERED_BYTES
			       ? request_len + call->argc * STORED_HEADER_BYTES
			       : 0;
	enum verdict verdict = call_check_syntax(call) && room_check_arguments(call, bytes)
				       ? VERDICT_GO
				       : VERDICT_REFUSED;

	FOR_EACH_BIT(id, call_admitters(call) | (uint64_t)needs_routing(call) << FEATURE_ROUTE)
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

static NOINLINE bool confirm(struct call *call)
{
	if (call_confirm(call))
		return true;
	if (!(call->flags & CALL_RESTART))
		call_count_rejection(call);
	return false;
}

static ALWAYS_INLINE void count_locality(const struct call *call)
{
	struct worker *worker = call->worker;

	if (worker->borrows)
		counter_add(&worker->lcore_counters.borrowing_commands, 1);
	else
		counter_add(&worker->lcore_counters.own_commands,
			    call->key_count || worker->held_count);
}

/* Whatever else settles may let a client see the change, so the change must be logged by then. */
static void settle(struct call *call, const struct request *request)
{
	const uint64_t silent = FEATURE_BIT(FEATURE_JOURNAL) | FEATURE_BIT(FEATURE_INSYNC);
	struct worker *worker = call->worker;

	if (worker->settling & ~silent)
		worker_end_streak(worker);
	else if (call->node->locking && request_is_plain(request) && !worker->has_token &&
		 !worker->has_node && !(call->flags & (CALL_RESTART | CALL_REPLAY)))
		call->flags |= CALL_MAY_JOIN;
	call_run_settlers(call);
}

static ALWAYS_INLINE bool run(struct call *call, const struct request *request)
{
	struct worker *worker = call->worker;
	struct session *session = call->session;
	bool locking = call->node->locking;

	if ((!locking ||
	     lock_declared(call, request->keys_unknown || session->losses == LOSSES_MAX)) &&
	    (LIKELY(!(call->flags & CALL_UNSETTLED)) || confirm(call)))
		worker->ticks = call_invoke(call, worker->ticks);
	if (UNLIKELY(worker->settling))
		settle(call, request);
	if (LIKELY(!(call->flags & CALL_RESTART)))
		count_locality(call);
	if (!locking && LIKELY(!worker->has_node))
		return true;

	uint64_t gate_position = request->slot_stays || worker->streak.reply_count
					 ? lock_keep(call, request->slot_stays)
					 : lock_release(call);

	if (UNLIKELY(call->flags & CALL_RESTART)) {
		outbox_rewind(call->out, call->reply_start);
		session->losses += session->losses < LOSSES_MAX;
		counter_add(&worker->lcore_counters.parked, 1);
		worker->ticks = clock_ticks();
		return false;
	}
	if (UNLIKELY(gate_position))
		session_hold_from(session, call->reply_start, gate_position);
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

/* ASKING covers the next request, or the whole of a transaction. */
static NOINLINE void spend_asking(struct session *session)
{
	if (session->flags & SESSION_ASKING_NEXT)
		session->flags = (session->flags & ~SESSION_ASKING_NEXT) | SESSION_ASKING;
	else if (!(session->flags & SESSION_IN_MULTI))
		session->flags &= ~SESSION_ASKING;
}

static ALWAYS_INLINE bool serve(struct call *call, const struct request *request)
{
	struct session *session = call->session;
	const struct command *command = call->command;
	enum verdict verdict = VERDICT_GO;

	session->last_command = command;
	if (UNLIKELY(!command || !command->handler || !command_takes(command, call->argc) ||
		     call_admitters(call) || needs_routing(call) ||
		     request->len > RESERVE_COVERED_BYTES))
		verdict = admit(call, request->len);
	if (verdict == VERDICT_WAIT)
		return false;
	if (LIKELY(verdict == VERDICT_GO)) {
		if (!(UNLIKELY(call->worker->restricted) ? run_restricted(call)
							 : run(call, request)))
			return false;
		session->db = call->db;
	}
	session->commands++;
	if (UNLIKELY(session->flags & (SILENCED | ASKED))) {
		silence(call);
		spend_asking(session);
	}
	return true;
}

bool request_execute(struct session *session, const struct request *request)
{
	struct worker *worker = session->worker;
	struct outbox *out = session_outbox(session);
	struct call call = {
		.argv = request->argv,
		.argc = request->argc,
		.flags = session->replay ? CALL_REPLAY : 0,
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

	if (UNLIKELY(worker->restricted) && (!call.node->busy || session->replay))
		return false;
	if (LIKELY(request->argc) && !serve(&call, request))
		return false;
	if (UNLIKELY(session->replay))
		session->replay->applied(session, &call,
					 (struct span){ session->input.unread.data, request->len });
	return true;
}
