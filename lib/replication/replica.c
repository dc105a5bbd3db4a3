/* The list of replicas, what they have acknowledged, and when to give one up. */
#include "replication/state.h"

/* Beyond this many, an acknowledgement is matched to the log less finely. */
#define SENT_POINTS_MAX 4096

static struct node *node_of(const struct replica *replica)
{
	return replica->session->worker->node;
}

static void wake_for_log(struct log_reader *reader)
{
	worker_wake(CONTAINER_OF(reader, struct replica, reader)->session->worker);
}

static void wake_for_copy(struct log_reader *reader)
{
	worker_wake(CONTAINER_OF(reader, struct replica, copy_reader)->session->worker);
}

static bool needs_asking(const struct replica *replica)
{
	return replica->acknowledges && replica->greeting.dialect != DIALECT_SHRIKE;
}

struct replica *replica_create(struct session *session, const struct greeting *greeting,
			       bool acknowledges)
{
	struct worker *worker = session->worker;
	struct replication *state = replication_of(worker->node);
	struct replica *replica = mem_alloc(sizeof(*replica));

	*replica = (struct replica){ .session = session,
				     .greeting = *greeting,
				     .acknowledges = acknowledges,
				     .acked_offset = -1,
				     .synced_offset = -1,
				     .acked_ns = worker->now_ns,
				     .progress_ns = worker->now_ns,
				     .newline_ns = worker->now_ns,
				     .reader.wake = wake_for_log,
				     .copy_reader.wake = wake_for_copy };
	peer_of(session)->replica = replica;
	session->flags |= SESSION_REPLICA | SESSION_REPLY_OFF;
	session_listen(session, FEATURE_REPLICATION, true);
	LIST_INSERT_HEAD(&replication_worker_of(worker)->replicas, replica, lcore_link);
	pthread_mutex_lock(&state->mutex);
	TAILQ_INSERT_TAIL(&state->replicas, replica, link);
	pthread_mutex_unlock(&state->mutex);
	state->replica_count++;
	state->asked_count += needs_asking(replica);
	replication_set_hooks(worker->node);
	worker_schedule(worker, FEATURE_REPLICATION, worker->now_ns + TEND_PERIOD_NS);
	return replica;
}

void replica_destroy(struct replica *replica)
{
	struct node *node = node_of(replica);
	struct replication *state = replication_of(node);

	replica_log(replica, LOGGER_NOTICE, "has gone");
	insync_disconnected(replica->session, &replica->greeting.ticket);
	if (replica->transfer)
		transfer_leave(replica);
	if (replica->reader.segment)
		log_detach(journal_of(node)->log, &replica->reader);
	LIST_REMOVE(replica, lcore_link);
	pthread_mutex_lock(&state->mutex);
	TAILQ_REMOVE(&state->replicas, replica, link);
	pthread_mutex_unlock(&state->mutex);
	state->replica_count--;
	state->asked_count -= needs_asking(replica);
	replication_set_hooks(node);
	replicas_count_good(node);
	buffer_free(&replica->sent_points);
	mem_free(replica);
}

void replica_log(const struct replica *replica, enum logger_level level, const char *format, ...)
{
	struct buffer text = { 0 };
	va_list arguments;

	va_start(arguments, format);
	buffer_vprintf(&text, format, arguments);
	va_end(arguments);
	logger_print(level, "Replica %s:%u %s", replica->greeting.host, replica->greeting.port,
		     text.data);
	buffer_free(&text);
}

static void pass_sent_points(struct replica *replica)
{
	const struct log_point *points = (const struct log_point *)replica->sent_points.data;
	size_t count = replica->sent_points.len / sizeof(*points), passed = 0;
	int64_t acked_offset = replica->acked_offset;

	while (passed < count && (int64_t)points[passed].offset <= acked_offset)
		passed++;
	if (passed == 0)
		return;
	replica->acked_position = points[passed - 1].position;
	buffer_drop(&replica->sent_points, passed * sizeof(*points));
}

void replica_note_sent(struct replica *replica)
{
	struct buffer *points = &replica->sent_points;

	if (!replica->acknowledges)
		return;
	if (points->len == SENT_POINTS_MAX * sizeof(struct log_point))
		points->len -= sizeof(struct log_point);
	*(struct log_point *)buffer_extend(points, sizeof(struct log_point)) =
		replica->reader.point;
	/* Local records move the position alone, and nobody acknowledges them. */
	pass_sent_points(replica);
}

void replica_acknowledge(struct replica *replica, int64_t offset, int64_t synced_offset)
{
	struct worker *worker = replica->session->worker;
	bool was_lagging = replica_lag_s(replica, worker->now_ns);

	if (replica->state == REPLICA_LOADING)
		replica_start_stream(replica);
	if (replica->state != REPLICA_STREAMING)
		return;
	/* It cannot have more than it was sent. */
	offset = MIN(offset, (int64_t)replica->reader.point.offset);
	replica->acked_offset = MAX(offset, replica->acked_offset);
	replica->synced_offset = MIN(synced_offset, offset);
	replica->acked_ns = worker->now_ns;
	pass_sent_points(replica);
	insync_acknowledged(replica->session, &replica->greeting.ticket, replica->acked_position);
	if (was_lagging)
		replicas_count_good(worker->node);
	waits_notify(worker);
}

uint64_t replica_lag_s(const struct replica *replica, uint64_t now_ns)
{
	return elapsed_ns(replica->acked_ns, now_ns) / NS_PER_S;
}

unsigned replicas_count_at(struct node *node, uint64_t offset, bool on_disk)
{
	struct replication *state = replication_of(node);
	const struct replica *replica;
	unsigned count = 0;

	pthread_mutex_lock(&state->mutex);
	TAILQ_FOREACH(replica, &state->replicas, link)
		count += (on_disk ? replica->synced_offset : replica->acked_offset) >=
			 (int64_t)offset;
	pthread_mutex_unlock(&state->mutex);
	return count;
}

bool replicas_lag(struct node *node)
{
	int64_t offset = (int64_t)log_end(journal_of(node)->log).offset;
	const struct replica *replica;

	TAILQ_FOREACH(replica, &replication_of(node)->replicas, link)
		if (replica->acknowledges && replica_is_online(replica) &&
		    replica->acked_offset < offset && !(replica->session->flags & SESSION_CLOSING))
			return true;
	return false;
}

unsigned replicas_good(const struct node *node)
{
	int in_sync = insync_replica_count(node);

	return in_sync < 0 ? replication_of(node)->good_count : (unsigned)in_sync;
}

void replicas_count_good(struct node *node)
{
	struct replication *state = replication_of(node);
	uint64_t now_ns = clock_monotonic_ns();
	const struct replica *replica;
	unsigned count = 0;

	pthread_mutex_lock(&state->mutex);
	TAILQ_FOREACH(replica, &state->replicas, link)
		count += replica_is_online(replica) &&
			 replica_lag_s(replica, now_ns) <= (uint64_t)state->settings.max_lag_s;
	state->good_count = count;
	pthread_mutex_unlock(&state->mutex);
}

/* One that acknowledges must be heard from. Any other must at least take what it is sent. */
static bool is_silent(struct replica *replica)
{
	const struct session *session = replica->session;
	const struct outbox *out = &session->stream->out;
	uint64_t now_ns = session->worker->now_ns, alive_ns;

	if (out->consumed != replica->progress || outbox_len(out) == 0) {
		replica->progress = out->consumed;
		replica->progress_ns = now_ns;
	}
	if (replica->acknowledges && replica_is_online(replica))
		alive_ns = MAX(session->active_ns, replica->acked_ns);
	else
		alive_ns = replica->progress_ns;
	return elapsed_ns(alive_ns, now_ns) > replication_timeout_ns(node_of(replica));
}

/* As in Redis, a limit below the backlog's size would drop replicas that have just resumed. */
static bool is_too_far_behind(struct replica *replica)
{
	const struct node *node = node_of(replica);
	struct output_limit limit = node->settings.output_limits[CLIENT_REPLICA];
	struct log_point end = log_end(journal_of(node)->log), at = replica->reader.point;
	size_t lag = MAX(end.offset - MIN(at.offset, end.offset), end.position - at.position);

	if (replica->state == REPLICA_STREAMING)
		lag += outbox_len(&replica->session->stream->out);
	if (limit.hard_bytes)
		limit.hard_bytes =
			MAX(limit.hard_bytes, replication_of(node)->settings.backlog_bytes);
	return output_limit_is_passed(&limit, lag, replica->session->worker->now_ns,
				      &replica->over_soft_limit_ns);
}

void replica_check(struct replica *replica)
{
	struct session *session = replica->session;
	struct worker *worker = session->worker;

	if (session->flags & SESSION_CLOSING)
		return;
	if (is_silent(replica)) {
		replica_log(replica, LOGGER_WARNING,
			    "is dropped: it is silent beyond repl-timeout");
		session_abort(session);
	} else if (replica->reader.segment && is_too_far_behind(replica)) {
		counter_add(&worker->counters.client_output_buffer_limit_disconnections, 1);
		replica_log(replica, LOGGER_WARNING,
			    "is dropped: it is further behind than client-output-buffer-limit");
		session_abort(session);
	} else if (replica->state <= REPLICA_CUT &&
		   worker->now_ns - replica->newline_ns > NS_PER_S) {
		/* Empty lines keep it from timing out while the copy is prepared. */
		replica->newline_ns = worker->now_ns;
		outbox_append(session_outbox(session), SPAN("\n"));
	}
}
