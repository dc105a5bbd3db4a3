/* The end of a session's turn: its limits, its replies, and when it runs again. */
#include "dispatch/budget.h"

#define UNAUTHENTICATED_INPUT_BYTES_MAX MIB
#define UNAUTHENTICATED_OUTPUT_BYTES_MAX (128 * KIB)

bool output_limit_is_passed(const struct output_limit *limit, size_t len, uint64_t now_ns,
			    uint64_t *over_soft_ns)
{
	if (limit->hard_bytes && len >= (size_t)limit->hard_bytes)
		return true;
	if (!limit->soft_bytes || len < (size_t)limit->soft_bytes) {
		if (*over_soft_ns)
			*over_soft_ns = 0;
		return false;
	}
	if (!*over_soft_ns)
		*over_soft_ns = now_ns;
	return (now_ns - *over_soft_ns) / NS_PER_S > (uint64_t)limit->soft_s;
}

/* What a replica has yet to receive is mostly in the log, so its feeder applies its limit. */
static bool is_over_limit(struct session *session, size_t len)
{
	enum client_class class = session->flags & SESSION_SUBSCRIBED ? CLIENT_PUBSUB
				  : session->flags & SESSION_MONITOR  ? CLIENT_REPLICA
								      : CLIENT_NORMAL;
	const struct output_limit *limit = &session->worker->node->settings.output_limits[class];
	uint64_t now_ns = session->worker->now_ns;

	if (session->flags & SESSION_NEEDS_AUTH)
		return len > UNAUTHENTICATED_OUTPUT_BYTES_MAX;
	return !(session->flags & SESSION_REPLICA) &&
	       output_limit_is_passed(limit, len, now_ns, &session->over_soft_limit_ns);
}

bool session_exceeds_output_limit(struct session *session)
{
	size_t len = outbox_len(session_outbox(session));

	if (session->flags & SESSION_ABORTED)
		return true;
	if (outbox_is_spoiled(session_outbox(session)) && !session->replay) {
		counter_add(&session->worker->counters.evicted_clients, 1);
		session_drop(session, "no memory for its replies");
		return true;
	}
	if (LIKELY(!is_over_limit(session, len)))
		return !budget_allows(session, len);
	counter_add(&session->worker->counters.client_output_buffer_limit_disconnections, 1);
	session_drop(session, "it is past its output buffer limit");
	return true;
}

/* Input that waits only for its turn is not held to the limit: throttling bounds it. */
static void keep_input(struct session *session, bool has_more)
{
	size_t limit = session->flags & SESSION_NEEDS_AUTH
			       ? UNAUTHENTICATED_INPUT_BYTES_MAX
			       : (size_t)session->worker->node->settings.query_bytes_max;
	size_t held = (has_more ? 0 : session->input.unread.len) +
		      (session->flags & SESSION_IN_MULTI ? session->facts.queued_bytes : 0);

	if (UNLIKELY(session->flags & SESSION_CLOSING)) {
		input_free(&session->input);
	} else if (UNLIKELY(held > limit) && !session->replay) {
		counter_add(&session->worker->counters.client_query_buffer_limit_disconnections, 1);
		input_free(&session->input);
		session_drop(session, "it is past its query buffer limit");
	} else if (UNLIKELY(input_keep(&session->input))) {
		session_drop(session, "no memory for its request");
	}
}

static void send_output(struct session *session)
{
	struct stream *stream = session->stream;
	struct worker *worker = session->worker;
	uint64_t end = outbox_end(&stream->out);

	if (UNLIKELY(gate_is_holding(&session->gate)))
		end = gate_release(&session->gate, node_safe_position(worker->node), end);
	if (end <= stream->sendable)
		return;
	session->sent_bytes += end - stream->sendable;
	counter_add(&worker->counters.total_net_output_bytes, end - stream->sendable);
	counter_add(&worker->counters.total_writes_processed, 1);
	stream_send_until(stream, end);
}

void session_conclude(struct session *session, bool has_more)
{
	struct worker *worker = session->worker;

	has_more &= !(session->flags & (SESSION_CLOSING | SESSION_SUSPENDED));
	keep_input(session, has_more);
	if (UNLIKELY(session_exceeds_output_limit(session))) {
		session_enqueue(session, &worker->closed);
		return;
	}
	send_output(session);
	session_throttle(session, has_more && session->input.unread.len > THROTTLE_BYTES);
	if (has_more) {
		session_enqueue(session, &worker->later);
	} else if (gate_is_holding(&session->gate)) {
		session_enqueue(session, &worker->gated);
	} else if (session->flags & (SESSION_CLOSING | SESSION_ENDED)) {
		session_mark_closing(session);
		session_enqueue(session, &worker->closed);
	} else {
		session_enqueue(session, NULL);
	}
}
