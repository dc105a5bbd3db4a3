/* Moves a copy, and then the log, into a replica's outbox. What does not fit stays where it is. */
#include "replication/state.h"

/* More than a driver sends at once, so that a full outbox always ends in an event. */
#define WINDOW_BYTES MIB
#define KEPT_RESP_BYTES_MAX (128 * KIB)

static bool has_room(const struct replica *replica)
{
	return outbox_len(&replica->session->stream->out) < WINDOW_BYTES;
}

static bool is_binary(const struct replica *replica)
{
	return replica->greeting.dialect == DIALECT_SHRIKE;
}

static void go_online(struct replica *replica, enum replica_state state)
{
	replica->acked_ns = replica->session->worker->now_ns;
	replica->state = state;
	replicas_count_good(replica->session->worker->node);
}

void replica_start_stream(struct replica *replica)
{
	replica_note_sent(replica);
	go_online(replica, REPLICA_STREAMING);
}

static void write_frame(struct replica *replica, struct log_piece piece)
{
	struct outbox *out = session_outbox(replica->session);

	if (UNLIKELY(!replica->framed))
		outbox_append(out, FRAME_MARK);
	replica->framed = true;
	out->cursor = frame_write_head(outbox_reserve(out, FRAME_HEAD_BYTES_MAX), piece.records);
	outbox_append_blob(out, piece.blob, piece.records);
	outbox_append(out, FRAME_MARK);
}

/* It would pass over the command in silence, and go on with other data than its primary's. */
static void refuse_command(struct replica *replica, const char *lacked)
{
	_Atomic uint64_t *before = &replication_of(replica->session->worker->node)
					    ->unreadable_before[replica->greeting.dialect];

	*before = MAX(*before, replica->reader.point.position);
	replica_log(replica, LOGGER_WARNING, "is dropped: its version does not have %s", lacked);
	session_close(replica->session);
}

static bool write_resp(struct replica *replica, struct span records)
{
	struct buffer *resp = &replication_worker_of(replica->session->worker)->resp;
	struct record_cursor cursor = { records };
	struct outbox *out = session_outbox(replica->session);
	const char *lacked = NULL;
	int error = 0;

	resp->len = 0;
	while (!lacked && !error && record_next(&cursor)) {
		lacked = dialect_lacks(replica->greeting.dialect, cursor.argv, cursor.record.argc);
		if (!lacked)
			error = record_to_resp(resp, &cursor, RECORDS_FOR_REPLICA);
	}
	record_cursor_end(&cursor);
	outbox_append(out, buffer_span(resp));
	if (resp->capacity > KEPT_RESP_BYTES_MAX)
		buffer_free(resp);
	if (lacked)
		refuse_command(replica, lacked);
	else if (error || outbox_is_spoiled(out))
		session_drop(replica->session, "no memory for the commands that it is due");
	return !(replica->session->flags & SESSION_CLOSING);
}

static void feed_log(struct replica *replica)
{
	struct log *log = journal_of(replica->session->worker->node)->log;

	while (log_has_more(log, &replica->reader) && has_room(replica)) {
		struct log_piece piece = log_read(log, &replica->reader);

		if (is_binary(replica))
			write_frame(replica, piece);
		else if (!write_resp(replica, piece.records))
			return;
		replica_note_sent(replica);
	}
}

static void begin_copy(struct replica *replica)
{
	const struct transfer *transfer = replica->transfer;
	struct buffer head = { 0 };

	if (replica->acknowledges)
		buffer_printf(&head, "+FULLRESYNC %s %lu\r\n", transfer->history_id,
			      transfer->offset);
	if (transfer->held_whole)
		buffer_printf(&head, "$%lu\r\n", log_end(transfer->bytes).position);
	else
		buffer_printf(&head, "$EOF:%s\r\n", transfer->mark);
	outbox_append(session_outbox(replica->session), buffer_span(&head));
	buffer_free(&head);
	replica->state = REPLICA_COPYING;
}

static void end_copy(struct replica *replica)
{
	bool marked = !replica->transfer->held_whole;

	if (marked)
		outbox_append(session_outbox(replica->session), span_of(replica->transfer->mark));
	transfer_leave(replica);
	replica_log(replica, LOGGER_NOTICE, "has been sent a full copy");
	if (replica->greeting.copy_only)
		session_close(replica->session);
	else if (marked)
		go_online(replica, REPLICA_LOADING);
	else
		replica_start_stream(replica);
}

static void fail_copy(struct replica *replica)
{
	const struct transfer *transfer = replica->transfer;
	struct buffer text = { 0 };

	buffer_printf(&text, "ERR No full copy can be sent: %s",
		      transfer->result == -ENOTSUP ? transfer->save.cause
						   : strerror(-transfer->result));
	replica_log(replica, LOGGER_WARNING, "is refused: %s", text.data + strlen("ERR "));
	if (replica->state != REPLICA_COPYING)
		encode_line(session_outbox(replica->session), '-', buffer_span(&text));
	buffer_free(&text);
	session_close(replica->session);
}

static void feed_copy(struct replica *replica)
{
	const struct transfer *transfer = replica->transfer;
	struct log *bytes = transfer->bytes;
	bool ended = transfer->ended;

	if (ended && transfer->result) {
		fail_copy(replica);
		return;
	}
	if (replica->state == REPLICA_CUT &&
	    (transfer->held_whole ? ended : log_has_more(bytes, &replica->copy_reader)))
		begin_copy(replica);
	if (replica->state != REPLICA_COPYING)
		return;
	while (log_has_more(bytes, &replica->copy_reader) && has_room(replica)) {
		struct log_piece piece = log_read(bytes, &replica->copy_reader);

		outbox_append_blob(session_outbox(replica->session), piece.blob, piece.records);
	}
	if (ended && !log_has_more(bytes, &replica->copy_reader))
		end_copy(replica);
}

void replica_feed(struct replica *replica)
{
	struct session *session = replica->session;
	struct stream *stream = session->stream;

	if (session->flags & SESSION_CLOSING)
		return;
	if (UNLIKELY(replica->transfer))
		feed_copy(replica);
	if (replica->state == REPLICA_STREAMING)
		feed_log(replica);

	size_t fed = outbox_end(&stream->out) - stream->sendable;

	if (fed == 0)
		return;
	session->sent_bytes += fed;
	counter_add(&session->worker->counters.total_net_output_bytes, fed);
	counter_add(&replication_worker_of(session->worker)->counters.total_net_repl_output_bytes,
		    fed);
	stream_send(stream);
}
