/* An invalidation's way to its client, or to the connection that the client redirects to. */
#include "commands/pubsub/inbox.h"
#include "commands/tracking/tracking.h"

/* In the frame as it grows, and in two inboxes. */
#define NAME_COPIES_MAX 4
#define KEPT_FRAME_BYTES_MAX (64 * KIB)

/* In both kinds of parcel, the subject is the receiver's id and the detail is the tracker's. */

static void open_broken_redirect(struct worker *worker, const struct parcel *parcel)
{
	struct session *session = worker_session(worker, parcel->detail);

	if (!session || !(session->flags & SESSION_TRACKING) ||
	    session->facts.redirect_id != parcel->subject)
		return;
	session->flags |= SESSION_TRACKING_BROKEN;
	if (session->protocol == 2)
		return;

	struct outbox *out = inbox_output(session);

	outbox_append(out, SPAN(">2\r\n$21\r\ntracking-redir-broken\r\n"));
	encode_integer(out, (int64_t)parcel->subject);
	session_wrote(session);
}

static void open_invalidation(struct worker *worker, const struct parcel *parcel)
{
	struct session *session = worker_session(worker, parcel->subject);

	if (!session) {
		const struct parcel notice = { open_broken_redirect, .subject = parcel->subject,
					       .detail = parcel->detail };

		inbox_forward(worker->node, node_worker_of(worker->node, parcel->detail)->index,
			      &notice);
		return;
	}
	/* RESP2 has no pushes, but a subscriber can take one as a message. */
	if (session->protocol == 2 &&
	    (parcel->subject == parcel->detail || !(session->flags & SESSION_SUBSCRIBED)))
		return;

	struct outbox *out = inbox_output(session);

	outbox_append(out, session->protocol == 2
				   ? SPAN("*3\r\n$7\r\nmessage\r\n$20\r\n__redis__:invalidate\r\n")
				   : SPAN(">2\r\n$10\r\ninvalidate\r\n"));
	if (parcel->bytes.len)
		parcel_write(parcel, out);
	else
		outbox_append(out, session->protocol == 2 ? SPAN("$-1\r\n") : SPAN("_\r\n"));
	session_wrote(session);
}

static void encode_names(struct buffer *frame, const struct span *names, size_t count)
{
	char *at = buffer_reserve(frame, ENCODE_HEADER_MAX_BYTES);

	frame->len += encode_header_at(at, '*', count) - at;
	for (size_t i = 0; i < count; i++) {
		at = buffer_reserve(frame, names[i].len + BULK_FRAMING_BYTES_MAX);
		frame->len += bulk_at(at, names[i]) - at;
	}
}

void invalidate(struct call *call, const struct tracker *tracker, const struct span *names,
		size_t count)
{
	struct buffer *frame = &tracking_worker_of(call->worker)->frame;
	uint64_t receiver_id = tracker->redirect_id ? tracker->redirect_id : tracker->id;
	size_t bytes = 0;

	for (size_t i = 0; i < count; i++)
		bytes += names[i].len + BULK_FRAMING_BYTES_MAX;
	frame->len = 0;
	/* With no memory to name them, all keys are invalidated. */
	if (count && reserve_has_room(NAME_COPIES_MAX * bytes))
		encode_names(frame, names, count);
	inbox_send(call,
		   &(struct parcel){
			   .open = open_invalidation,
			   .lcores = UINT64_C(1) << node_worker_of(call->node, receiver_id)->index,
			   .subject = receiver_id,
			   .detail = tracker->id,
			   .bytes = buffer_span(frame),
		   });
	if (frame->capacity > KEPT_FRAME_BYTES_MAX)
		buffer_free(frame);
}
