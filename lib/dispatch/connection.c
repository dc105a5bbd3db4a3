/* A session's life: accepted, fed and closed. */
#include "dispatch/budget.h"

#define HURRIED_BYTES (48 * KIB)

static struct span id_key(const void *item)
{
	const struct session *session = item;

	return (struct span){ (const char *)&session->id, sizeof(session->id) };
}

struct session *worker_session(const struct worker *worker, uint64_t id)
{
	struct span key = { (const char *)&id, sizeof(id) };
	struct session *session = table_find(&worker->sessions_by_id, hash_bytes(key), key, id_key);

	return session && !(session->flags & SESSION_CLOSING) ? session : NULL;
}

static void give_turn(struct session *session)
{
	struct worker *worker = session->worker;

	if (!session->queue || session->queue == &worker->gated)
		session_enqueue(session, &worker->ready);
}

static struct session *create(struct worker *worker, struct stream *stream)
{
	struct session *session = mem_zalloc_aligned(sizeof(*session));
	struct node *node = worker->node;

	stream->owner = session;
	session->stream = stream;
	session->worker = worker;
	session->protocol = 2;
	session->id = ++node->sessions_opened * node->worker_count + worker->index;
	session->created_ns = session->active_ns = worker->now_ns;
	TAILQ_INSERT_TAIL(&worker->sessions, session, link);
	table_insert(&worker->sessions_by_id, hash_bytes(id_key(session)), session, false, id_key);
	return session;
}

static void accept_client(struct stream *stream, uint32_t flags)
{
	struct worker *worker = stream->owner;
	struct node *node = worker->node;

	if (node->session_count++ >= node->settings.max_clients) {
		node->session_count--;
		counter_add(&worker->counters.rejected_connections, 1);
		outbox_append(&stream->out, SPAN("-ERR max number of clients reached\r\n"));
		stream_send(stream);
		stream->ops->close(stream);
		return;
	}

	struct session *session = create(worker, stream);

	session->flags = flags | (stream->secure ? SESSION_SECURE : 0);
	counter_add(&worker->counters.total_connections_received, 1);
	RUN_HOOKS(node, ALL_FEATURES, opened, session);
}

static void on_opened(struct stream *stream)
{
	accept_client(stream, 0);
}

static void on_shard_opened(struct stream *stream)
{
	accept_client(stream, SESSION_SHARD_PORT);
}

struct session *session_replay(struct worker *worker, struct stream *stream,
			       const struct replay_ops *ops, void *owner)
{
	struct session *session = create(worker, stream);

	worker->node->session_count++;
	stream->handler = &session_handler;
	session->replay = ops;
	session->replay_owner = owner;
	session->flags |= SESSION_REPLY_OFF;
	return session;
}

void session_drop(struct session *session, const char *reason)
{
	char peer[ADDRESS_TEXT_MAX];

	logger_print(LOGGER_WARNING, "Closing client id=%lu addr=%s: %s", session->id,
		     address_format(&session->stream->peer, peer), reason);
	session_abort(session);
}

void session_throttle(struct session *session, bool on)
{
	if (UNLIKELY(on != !!(session->flags & SESSION_THROTTLED))) {
		session->flags ^= SESSION_THROTTLED;
		session->stream->ops->pause(session->stream, on);
	}
}

/* The running command's arguments point into the session's input, which must not move. */
static NOINLINE int set_input_aside(struct session *session, struct span bytes)
{
	struct buffer *arrived = &session->worker->batches[0]->arrived;

	if (buffer_try_reserve(arrived, bytes.len))
		return -ENOMEM;
	buffer_append(arrived, bytes);
	if (arrived->len > THROTTLE_BYTES)
		session_throttle(session, true);
	return 0;
}

void session_add_copied_input(struct session *session, struct span bytes)
{
	if (input_add(&session->input, bytes) || input_keep(&session->input))
		session_drop(session, "no memory for its request");
}

static void on_received(struct stream *stream, struct span bytes)
{
	struct session *session = stream->owner;
	struct worker *worker = session->worker;

	counter_add(&worker->counters.total_net_input_bytes, bytes.len);
	counter_add(&worker->counters.total_reads_processed, 1);
	session->received_bytes += bytes.len;
	session->active_ns = worker->now_ns;
	if (UNLIKELY(session->flags & SESSION_CLOSING))
		return;
	if (UNLIKELY(session->flags & SESSION_RUNNING) ? set_input_aside(session, bytes)
						       : input_add(&session->input, bytes))
		session_drop(session, "no memory for its request");
	give_turn(session);
}

void session_feed(struct session *session, struct span bytes)
{
	on_received(session->stream, bytes);
	if (input_keep(&session->input))
		session_drop(session, "no memory for its request");
}

static void on_ended(struct stream *stream, int error)
{
	struct session *session = stream->owner;

	/* Even after a reset, the requests that arrived whole still run. */
	session->flags |= SESSION_ENDED;
	if (error)
		logger_print(LOGGER_VERBOSE, "Client id=%lu: %s", session->id, strerror(-error));
	give_turn(session);
}

static struct iovec offer_room(struct stream *stream)
{
	struct session *session = stream->owner;

	return session->flags & (SESSION_CLOSING | SESSION_RUNNING | SESSION_NEEDS_AUTH)
		       ? (struct iovec){ 0 }
		       : input_room(&session->input);
}

const struct stream_handler session_handler = { on_opened, on_received, on_ended, offer_room };
const struct stream_handler shard_session_handler = { on_shard_opened, on_received, on_ended,
						      offer_room };

void session_hold(struct session *session, uint64_t gate_position)
{
	if (gate_position > node_safe_position(session->worker->node))
		gate_hold(&session->gate, outbox_end(session_outbox(session)), gate_position);
}

void session_wrote(struct session *session)
{
	if (UNLIKELY(session_exceeds_output_limit(session)))
		return;
	give_turn(session);
	/* Its output leaves while it is still in the cache, and not after every publisher's turn.
	 */
	if (UNLIKELY(outbox_end(session_outbox(session)) - session->stream->sendable >
		     HURRIED_BYTES) &&
	    session->queue == &session->worker->ready)
		session_serve_next(session);
	worker_notice(session->worker);
}

void session_resume(struct session *session)
{
	session->flags &= ~SESSION_SUSPENDED;
	session->active_ns = session->worker->now_ns;
	session_wrote(session);
}

void session_suspend_among(struct session *session, struct buffer *ids)
{
	store_u64(buffer_extend(ids, sizeof(uint64_t)), session->id);
	session_suspend(session);
}

void sessions_resume(struct worker *worker, struct buffer *ids)
{
	for (size_t at = 0; at < ids->len; at += sizeof(uint64_t)) {
		struct session *session = worker_session(worker, load_u64(ids->data + at));

		if (session)
			session_resume(session);
	}
	buffer_free(ids);
}

/* A blocked client stops waiting at once, or a push would give it an element that nobody reads. */
void session_mark_closing(struct session *session)
{
	session->flags |= SESSION_CLOSING;
	if (session->flags & SESSION_BLOCKED)
		RUN_HOOKS(session->worker->node, FEATURE_BIT(FEATURE_BLOCKING), reset, session,
			  true);
}

void session_close(struct session *session)
{
	session_mark_closing(session);
	give_turn(session);
	worker_notice(session->worker);
}

void session_abort(struct session *session)
{
	session->flags |= SESSION_ABORTED;
	budget_forget(session);
	session_close(session);
}

static void forget_name(char **name)
{
	mem_free(*name);
	*name = NULL;
}

void session_reset(struct session *session)
{
	session->flags &=
		~(SESSION_REPLY_OFF | SESSION_REPLY_SKIP | SESSION_REPLY_SKIP_NEXT |
		  SESSION_NO_TOUCH | SESSION_NO_EVICT | SESSION_ASKING | SESSION_READS_REPLICA);
	RUN_HOOKS(session->worker->node, ALL_FEATURES, reset, session, false);
	session->db = 0;
	session->protocol = 2;
	forget_name(&session->facts.name);
}

void session_destroy(struct session *session)
{
	struct worker *worker = session->worker;
	struct stream *stream = session->stream;

	session->flags |= SESSION_CLOSING;
	RUN_HOOKS(worker->node, ALL_FEATURES, reset, session, true);
	if (session->replay)
		session->replay->closed(session);
	if (worker->next_to_check == session)
		worker->next_to_check = TAILQ_NEXT(session, link);
	budget_forget(session);
	session_enqueue(session, NULL);
	TAILQ_REMOVE(&worker->sessions, session, link);
	table_remove(&worker->sessions_by_id, hash_bytes(id_key(session)), session, id_key);
	worker->node->session_count--;
	if (session->flags & SESSION_ABORTED)
		stream->ops->abort(stream);
	else
		stream->ops->close(stream);
	input_free(&session->input);
	gate_free(&session->gate);
	forget_name(&session->facts.name);
	forget_name(&session->facts.library_name);
	forget_name(&session->facts.library_version);
	mem_free(session);
}

void sessions_reap(struct worker *worker)
{
	while (!TAILQ_EMPTY(&worker->closed))
		session_destroy(TAILQ_FIRST(&worker->closed));
}
