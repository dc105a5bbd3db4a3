/* Applying the primary's stream, relaying it to the log, and acknowledging it. */
#include "commands/server/server.h"
#include "persist/aof/aof.h"
#include "replication/state.h"

#define ACK_PERIOD_NS NS_PER_S
/* While more is waiting to be applied, one acknowledgement stands for this much. */
#define ACK_BYTES (256 * KIB)
#define STAGED_KEPT_BYTES_MAX (64 * KIB)
/* For the EXEC that is to come. */
#define STAGED_SPARE_BYTES 64
#define ERROR_BYTES_MAX 256

static enum resp_status malformed(struct resp_request *request, const char *reason)
{
	memcpy(request->error, reason, strlen(reason) + 1);
	return RESP_MALFORMED;
}

/* A frame's head, and a record with no command, are requests with no arguments. */
static enum resp_status parse_binary(struct span input, UNUSED const struct resp_limits *limits,
				     UNUSED struct resp_progress *progress, struct span *argv,
				     uint32_t room, struct resp_request *request)
{
	struct record record;

	if (input.data[0] == OPCODE_FRAME) {
		ssize_t head_len = frame_check(input);

		if (head_len < 0)
			return malformed(request, "a frame from the primary is damaged");
		request->len = head_len;
		request->argc = 0;
		return head_len ? RESP_COMPLETE : RESP_INCOMPLETE;
	}
	if (record_read(input, &record, argv, room))
		return malformed(request, "a record from the primary cannot be read");
	request->len = record.len;
	request->argc = record.argc;
	return record.argc <= room ? RESP_COMPLETE : RESP_NO_ROOM;
}

/* The data stays, and the link is tried again. Only half a transaction calls for a full copy. */
static NOINLINE void starved(struct session *session, bool midway)
{
	struct link *link = session->replay_owner;

	if (!link->halted)
		session_drop(session, "no memory for the primary's commands");
	link->halted = true;
	link->diverged |= midway;
}

static void relay(struct link *link, struct span records, size_t resp_len)
{
	struct session *session = link->session;
	struct log_entry entry = { records, resp_len, -1, (int)session->db };

	link->applied_offset = journal_relay(session->worker, &entry).offset;
	if (UNLIKELY(reserve_is_low()))
		starved(session, false);
}

/* A transaction enters the log whole, once it has run. */
static void relay_staged(struct link *link, size_t resp_len)
{
	link->staged_resp_len += resp_len;
	if (link->session->flags & SESSION_IN_MULTI)
		return;
	relay(link, buffer_span(&link->staged), link->staged_resp_len);
	link->staged.len = link->staged_resp_len = 0;
	if (UNLIKELY(link->staged.capacity > STAGED_KEPT_BYTES_MAX))
		buffer_free(&link->staged);
}

/* What has run must be relayed, and was given room beforehand. What is only queued can wait. */
static bool has_room_to_stage(struct link *link, size_t len)
{
	if (!(link->session->flags & SESSION_IN_MULTI) ||
	    (!reserve_is_low() && !buffer_try_reserve(&link->staged, len + STAGED_SPARE_BYTES)))
		return true;
	starved(link->session, false);
	return false;
}

static NOINLINE size_t resp_len_of(struct span bytes)
{
	struct record record;

	record_read(bytes, &record, NULL, 0);
	return record.resp_len;
}

/* Whatever else reads the stream passes over a PING, so a cluster's notes travel as its argument.
 */
static ALWAYS_INLINE void look_for_note(const struct call *call)
{
	if (UNLIKELY(call->argc == 2) && span_equal(call->argv[0], SPAN("PING")))
		insync_noted(call->node, call->argv[1]);
}

static void applied_record(struct session *session, const struct call *call, struct span bytes)
{
	struct link *link = session->replay_owner;
	char opcode = bytes.data[0];

	if (opcode == OPCODE_FRAME || UNLIKELY(opcode == OPCODE_LOCAL || link->halted))
		return;
	look_for_note(call);

	size_t resp_len = UNLIKELY(opcode == OPCODE_RAW) ? resp_len_of(bytes)
							 : record_resp_len(call->argv, call->argc);

	if (LIKELY(link->staged.len == 0 && !(session->flags & SESSION_IN_MULTI))) {
		relay(link, bytes, resp_len);
		return;
	}
	if (!has_room_to_stage(link, bytes.len))
		return;
	buffer_append(&link->staged, bytes);
	relay_staged(link, resp_len);
}

static void applied_resp(struct session *session, const struct call *call, struct span bytes)
{
	struct link *link = session->replay_owner;

	if (UNLIKELY(link->halted))
		return;
	look_for_note(call);
	if (!has_room_to_stage(link, bytes.len))
		return;
	if (LIKELY(call->argc && bytes.data[0] == '*' &&
		   record_resp_len(call->argv, call->argc) == bytes.len))
		record_write(&link->staged,
			     journal_opcode(link->node, call->command, call->argv[0]), call->argv,
			     call->argc);
	else
		record_write_raw(&link->staged, bytes, call->argv, call->argc);
	relay_staged(link, bytes.len);
}

/* What has arrived since the last look. */
static void note_input(struct link *link)
{
	const struct session *session = link->session;

	counter_add(&replication_worker_of(session->worker)->counters.total_net_repl_input_bytes,
		    session->received_bytes - link->counted_bytes);
	link->counted_bytes = session->received_bytes;
	atomic_store_explicit(&link->heard_ns, session->active_ns, memory_order_relaxed);
}

static void closed(struct session *session)
{
	struct link *link = session->replay_owner;

	note_input(link);
	link->session = NULL;
	buffer_free(&link->staged);
	link->staged_resp_len = 0;
	link_schedule(link);
	if (link->dropped || link->node->stopping)
		return;
	link->down_since_ns = session->worker->now_ns;
	/* One that keeps breaking at once is tried ever more slowly. */
	if (session->worker->now_ns - session->created_ns > NS_PER_S || link->has_applied)
		link->pause_ns = 0;
	link_fail(link, "the connection has ended");
}

void link_go_up(struct link *link)
{
	static const struct replay_ops binary = { parse_binary, applied_record, closed, starved };
	static const struct replay_ops resp = { NULL, applied_resp, closed, starved };
	struct log_point end = log_end(journal_of(link->node)->log);

	insync_synchronised(link->node);
	if (link->end_error || link->dropped) {
		link_fail(link, "the connection has ended");
		return;
	}
	if (reserve_is_low()) {
		link_fail(link, "there is no memory for its commands");
		return;
	}

	struct session *session = session_replay(link->node->workers[LINK_LCORE], link->stream,
						 link->binary ? &binary : &resp, link);

	session->db = MAX(end.db, 0);
	session_listen(session, FEATURE_REPLICATION, true);
	if (link->input.len)
		session_feed(session, buffer_span(&link->input));
	buffer_free(&link->input);
	link->stream = NULL;
	link->session = session;
	link->counted_bytes = session->received_bytes;
	link->applied_offset = link->acked_offset = end.offset;
	link->has_applied = link->halted = false;
	link->ack_wanted = true;
	link->state = LINK_UP;
	link_acknowledge(link);
}

/* A Shrike primary hears of each step at once, so that WAIT never has to ask. */
static bool is_ack_due(const struct link *link, int64_t synced_offset)
{
	const struct session *session = link->session;
	uint64_t unacked = link->applied_offset - link->acked_offset;

	return link->ack_wanted || session->worker->now_ns - link->acked_ns >= ACK_PERIOD_NS ||
	       synced_offset != link->acked_synced_offset ||
	       (link->binary && unacked && (!session->queue || unacked >= ACK_BYTES));
}

void link_acknowledge(struct link *link)
{
	struct session *session = link->session;
	int64_t synced_offset = aof_synced_offset(link->node);
	char applied[INTEGER_TEXT_MAX], synced[INTEGER_TEXT_MAX];

	note_input(link);
	/* A command that is running may have a reply in the outbox, which it will take back. */
	if (session->flags & (SESSION_RUNNING | SESSION_CLOSING) ||
	    !is_ack_due(link, synced_offset))
		return;
	/* Only news lengthens the primary's lease. */
	if ((link->ack_wanted || link->applied_offset != link->acked_offset) &&
	    !insync_may_acknowledge(link->node)) {
		session_abort(session);
		return;
	}

	const struct span argv[] = { SPAN("REPLCONF"), SPAN("ACK"),
				     integer_text(applied, (int64_t)link->applied_offset),
				     SPAN("FACK"), integer_text(synced, synced_offset) };

	link_request(link, argv, synced_offset < 0 ? 3 : COUNT_OF(argv));
	link->has_applied |= link->applied_offset != link->acked_offset;
	link->acked_offset = link->applied_offset;
	link->acked_synced_offset = synced_offset;
	link->acked_ns = session->worker->now_ns;
	link->ack_wanted = false;
}

static NOINLINE void report_failure(struct call *call)
{
	struct replication *state = replication_of(call->node);
	size_t len = MIN(outbox_end(call->out) - call->reply_start, ERROR_BYTES_MAX);
	char error[ERROR_BYTES_MAX + 1] = "";

	if (call->session != state->link.session || state->link.halted)
		return;
	outbox_copy(call->out, call->reply_start, len, error);
	error[strcspn(error, server_of(call->node)->hide_user_data ? " \r" : "\r")] = '\0';
	counter_add(&replication_worker_of(call->worker)->counters.unexpected_error_replies, 1);
	logger_print(LOGGER_WARNING, "== CRITICAL == The primary's %.*s has failed here: %s",
		     SPAN_ARGS(call->argv[0], ERROR_BYTES_MAX), error);
	if (state->settings.error_behavior >= ON_ERROR_PANIC)
		panic("a command from the primary has failed, and propagation-error-behavior says "
		      "so");
	if (state->settings.error_behavior == ON_ERROR_RESYNC) {
		state->link.diverged = state->link.halted = true;
		session_abort(call->session);
	}
}

void link_note_result(struct call *call, UNUSED uint64_t duration_ns)
{
	if (UNLIKELY(call_failed(call)) && call->flags & CALL_REPLAY &&
	    !(call->flags & CALL_IN_SCRIPT))
		report_failure(call);
}

void link_note_refusal(struct call *call)
{
	if (call->flags & CALL_REPLAY)
		report_failure(call);
}
