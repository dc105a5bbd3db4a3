#include "worker.h"

/* Enough to keep a server accepting, and too few to overflow its backlog. */
#define GREETINGS_AT_ONCE 64

static void fail_to_connect(struct worker *worker, int error)
{
	buffer_printf(worker_fail(worker), "cannot connect: %s%s", strerror(error),
		      error == ECONNREFUSED ? "; check that the server runs, and --host and --port"
		      : error == EMFILE	    ? "; raise ulimit -n or lower --connections"
					    : "");
}

static ALWAYS_INLINE void queue(struct connection *connection, struct pending pending)
{
	struct worker *worker = connection->worker;

	operation_write(pending.operation, &connection->stream->out, pending.key,
			&worker->cursor.random);
	checker_expect(&connection->checker, pending);
	worker->in_flight++;
}

void connection_send_unmeasured(struct connection *connection, const struct operation *operation)
{
	connection->heard_ns = clock_monotonic_ns();
	queue(connection, (struct pending){ operation });
	stream_send(connection->stream);
}

/* Left to run ahead, publishers would fill the server's buffers until it drops a subscriber. */
bool connections_may_send(struct worker *worker, uint64_t now_ns)
{
	const struct plan *plan = worker->plan;
	int64_t window = (int64_t)plan->messages_each * plan->connections * plan->depth;

	if (!window || worker->run->undelivered < window)
		return true;
	if (!worker->held_ns)
		worker->held_ns = now_ns;
	return false;
}

void connection_send_load(struct connection *connection, uint64_t count, uint64_t start_ns,
			  uint64_t now_ns)
{
	struct worker *worker = connection->worker;
	const struct plan *plan = worker->plan;
	bool measured = !worker->warming_up;

	count = MIN(count, worker->quota);
	worker->quota -= count;
	if (plan->messages_each) {
		worker->run->undelivered += (int64_t)(count * plan->messages_each);
		worker->held_ns = 0;
	}
	if (!checker_pending(&connection->checker))
		connection->heard_ns = now_ns;
	while (count--) {
		const struct operation *operation = &plan->usual;

		worker->mix += plan->mix_sets;
		if (worker->mix >= plan->mix_total) {
			worker->mix -= plan->mix_total;
			operation = &plan->set;
		}
		queue(connection,
		      (struct pending){ operation, keys_next(&plan->keys, &worker->cursor),
					start_ns, measured });
	}
	stream_send(connection->stream);
}

static bool is_subscriber(const struct connection *connection)
{
	return connection >= connection->worker->connections + connection->worker->sender_count;
}

static void on_opened(struct stream *stream)
{
	struct connection *connection = stream->owner;
	const struct plan *plan = connection->worker->plan;

	connection->opened = true;
	connection->worker->in_flight--;
	connection_send_unmeasured(connection, is_subscriber(connection) ? &plan->subscription
									 : &plan->greeting);
}

static void on_received(struct stream *stream, struct span bytes)
{
	struct connection *connection = stream->owner;
	struct worker *worker = connection->worker;
	struct checker *checker = &connection->checker;
	uint32_t pending = checker_pending(checker);
	uint64_t messages = counter_read(&checker->results->messages);
	uint64_t now_ns = clock_monotonic_ns();

	if (worker->phase == PHASE_ENDED)
		return;
	if (checker_receive(checker, bytes, now_ns, &worker->outcome->error) < 0) {
		worker_fail(worker);
		return;
	}
	connection->heard_ns = now_ns;
	worker->in_flight -= pending - checker_pending(checker);
	if (is_subscriber(connection)) {
		checker->subscribed |= !checker_pending(checker);
		worker->run->undelivered -=
			(int64_t)(counter_read(&checker->results->messages) - messages);
	} else if (worker->phase == PHASE_LOADING && worker->plan->rate == 0 &&
		   connections_may_send(worker, now_ns)) {
		connection_send_load(connection, connection_room(connection), now_ns, now_ns);
	}
}

static void on_ended(struct stream *stream, int error)
{
	struct connection *connection = stream->owner;
	struct worker *worker = connection->worker;

	if (worker->phase == PHASE_ENDED)
		return;
	if (!connection->opened)
		fail_to_connect(worker, -error);
	else
		buffer_printf(worker_fail(worker), "%s, with %u operations unanswered on it",
			      error ? strerror(-error) : "the server closed a connection",
			      checker_pending(&connection->checker));
}

static const struct stream_handler handler = { on_opened, on_received, on_ended };

/* A connection counts as one operation in flight until its greeting takes over. */
void connections_dial(struct worker *worker, uint64_t now_ns)
{
	while (worker->dialled < worker->count && worker->in_flight < GREETINGS_AT_ONCE) {
		struct connection *connection = &worker->connections[worker->dialled];
		const struct plan *plan = worker->plan;

		connection->stream = driver_connect(worker->driver, &plan->server, plan->tls,
						    &handler, connection);
		if (!connection->stream) {
			fail_to_connect(worker, errno);
			return;
		}
		connection->worker = worker;
		connection->heard_ns = now_ns;
		checker_init(&connection->checker, is_subscriber(connection) ? 1 : plan->depth,
			     &plan->rules, &worker->outcome->results);
		worker->dialled++;
		worker->in_flight++;
	}
}

void connections_watch(struct worker *worker, uint64_t now_ns)
{
	uint64_t timeout_ns = worker->plan->timeout_ns;

	if (worker->phase == PHASE_LOADING && worker->held_ns &&
	    worker->held_ns + timeout_ns < now_ns)
		buffer_printf(worker_fail(worker),
			      "published messages do not reach the subscribers");
	for (uint32_t i = 0; i < worker->dialled && worker->phase != PHASE_ENDED; i++) {
		const struct connection *connection = &worker->connections[i];
		uint32_t pending = checker_pending(&connection->checker);

		if (connection->heard_ns + timeout_ns > now_ns)
			continue;
		if (!connection->opened)
			fail_to_connect(worker, ETIMEDOUT);
		else if (pending)
			buffer_printf(worker_fail(worker),
				      "no reply for %g s (--timeout), with %u operations "
				      "unanswered on a connection",
				      (double)timeout_ns / NS_PER_S, pending);
	}
}
