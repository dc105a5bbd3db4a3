#include "loader.h"

/* Enough to keep a server accepting, and too few to overflow its backlog. */
#define GREETINGS_AT_ONCE 64

void connections_fail_to_open(struct loader *loader, int error)
{
	buffer_printf(loader_fail(loader), "cannot connect: %s%s", strerror(error),
		      error == ECONNREFUSED ? "; check that the server runs, and --host and --port"
		      : error == EMFILE	    ? "; raise ulimit -n or lower --connections"
					    : "");
}

static ALWAYS_INLINE void queue(struct connection *connection, struct pending pending)
{
	struct loader *loader = connection->loader;

	operation_write(pending.operation, &connection->stream->out, pending.key,
			&loader->cursor.random);
	checker_expect(&connection->checker, pending);
	connection->client->client_pending++;
	loader->in_flight++;
}

void connection_send_unmeasured(struct connection *connection, const struct operation *operation)
{
	connection->heard_ns = clock_monotonic_ns();
	queue(connection, (struct pending){ operation });
	stream_send(connection->stream);
}

/* Left to run ahead, publishers would fill the server's buffers until it drops a subscriber. */
bool connections_may_send(struct loader *loader, uint64_t now_ns)
{
	const struct plan *plan = loader->plan;
	int64_t window = (int64_t)plan->messages_each * plan->connections * plan->depth;

	if (!window || loader->run->undelivered < window)
		return true;
	if (!loader->held_ns)
		loader->held_ns = now_ns;
	return false;
}

void connection_send_load(struct connection *connection, uint64_t count, uint64_t start_ns,
			  uint64_t now_ns)
{
	struct loader *loader = connection->loader;
	const struct plan *plan = loader->plan;
	struct connection *client = connection->client;
	struct routes *routes = &loader->routes;
	bool measured = !loader->warming_up;

	count = MIN(count, loader->quota);
	loader->quota -= count;
	connection->allowance -= count;
	if (plan->messages_each) {
		loader->run->undelivered += (int64_t)(count * plan->messages_each);
		loader->held_ns = 0;
	}
	for (struct connection *each = client; each < client + routes->count; each++)
		if (!checker_pending(&each->checker))
			each->heard_ns = now_ns;
	while (count--) {
		const struct operation *operation = &plan->usual;
		uint64_t key = keys_next(&plan->keys, &loader->cursor);

		loader->mix += plan->mix_sets;
		if (loader->mix >= plan->mix_total) {
			loader->mix -= plan->mix_total;
			operation = &plan->set;
		}
		queue(client + routes_find(routes, key),
		      (struct pending){ operation, key, start_ns, measured });
	}
	for (uint32_t i = 0; i < routes->count; i++)
		stream_send(client[i].stream);
}

static bool is_subscriber(const struct connection *connection)
{
	return connection >= connection->loader->connections + connection->loader->sender_count;
}

static void on_opened(struct stream *stream)
{
	struct connection *connection = stream->owner;
	const struct plan *plan = connection->loader->plan;

	connection->opened = true;
	connection->allowance = plan->connection_life;
	connection->loader->in_flight--;
	connection_send_unmeasured(connection, is_subscriber(connection) && !plan->queue
						       ? &plan->subscription
						       : &plan->greeting);
}

/* A queue's consumer keeps a pipeline of pops waiting. */
static void note_messages(struct connection *connection, uint64_t count)
{
	struct loader *loader = connection->loader;
	const struct plan *plan = loader->plan;
	struct checker *checker = &connection->checker;

	loader->run->undelivered -= (int64_t)count;
	if (!checker->subscribed && !checker_pending(checker)) {
		checker->subscribed = true;
		count = plan->depth;
	}
	if (!plan->queue)
		return;
	while (count--)
		operation_write(&plan->pop, &connection->stream->out, 0, &loader->cursor.random);
	stream_send(connection->stream);
}

static void dial(struct connection *connection, uint64_t now_ns);

/* A reset leaves no TIME-WAIT behind, which would use up the ports within a second or two. */
static void redial(struct connection *connection, uint64_t now_ns)
{
	connection->stream->ops->abort(connection->stream);
	connection->opened = false;
	dial(connection, now_ns);
}

static void on_received(struct stream *stream, struct span bytes)
{
	struct connection *connection = stream->owner;
	struct loader *loader = connection->loader;
	struct checker *checker = &connection->checker;
	uint32_t pending = checker_pending(checker);
	uint64_t messages = counter_read(&checker->results->messages);
	uint64_t now_ns = clock_monotonic_ns();

	if (loader->phase == PHASE_ENDED)
		return;
	if (checker_receive(checker, bytes, now_ns, &loader->outcome->error) < 0) {
		loader_fail(loader);
		return;
	}
	connection->heard_ns = now_ns;
	loader->in_flight -= pending - checker_pending(checker);
	connection->client->client_pending -= pending - checker_pending(checker);
	if (is_subscriber(connection)) {
		note_messages(connection, counter_read(&checker->results->messages) - messages);
	} else if (!connection->allowance && !checker_pending(checker)) {
		redial(connection, now_ns);
	} else if (loader->phase == PHASE_LOADING && loader->plan->rate == 0 &&
		   connections_may_send(loader, now_ns)) {
		connection_send_load(connection, connection_room(connection), now_ns, now_ns);
	}
}

static void on_ended(struct stream *stream, int error)
{
	struct connection *connection = stream->owner;
	struct loader *loader = connection->loader;

	if (loader->phase == PHASE_ENDED)
		return;
	if (!connection->opened)
		connections_fail_to_open(loader, -error);
	else
		buffer_printf(loader_fail(loader), "%s, with %u operations unanswered on it",
			      error ? strerror(-error) : "the server closed a connection",
			      checker_pending(&connection->checker));
}

static const struct stream_handler handler = { on_opened, on_received, on_ended };

/* A connection counts as one operation in flight until its greeting takes over. */
static void dial(struct connection *connection, uint64_t now_ns)
{
	struct loader *loader = connection->loader;
	const struct address *server = &loader->routes.endpoints[connection - connection->client];

	connection->stream =
		driver_connect(loader->driver, server, loader->plan->tls, &handler, connection);
	if (!connection->stream)
		connections_fail_to_open(loader, errno);
	connection->heard_ns = now_ns;
	loader->in_flight++;
}

void connections_dial(struct loader *loader, uint64_t now_ns)
{
	const struct plan *plan = loader->plan;

	while (loader->phase == PHASE_GREETING && loader->dialled < loader->count &&
	       loader->in_flight < GREETINGS_AT_ONCE) {
		struct connection *connection = &loader->connections[loader->dialled];

		connection->loader = loader;
		connection->client = connection - loader->dialled++ % loader->routes.count;
		checker_init(&connection->checker, is_subscriber(connection) ? 1 : plan->depth,
			     &plan->rules, &loader->outcome->results);
		dial(connection, now_ns);
	}
}

void connections_watch(struct loader *loader, uint64_t now_ns)
{
	uint64_t timeout_ns = loader->plan->timeout_ns;

	if ((loader->phase == PHASE_LOADING ||
	     (loader->phase == PHASE_FLUSHING && loader->plan->queue)) &&
	    loader->held_ns && loader->held_ns + timeout_ns < now_ns)
		buffer_printf(loader_fail(loader), "messages do not reach the subscribers");
	for (uint32_t i = 0; i < loader->dialled && loader->phase != PHASE_ENDED; i++) {
		const struct connection *connection = &loader->connections[i];
		uint32_t pending = checker_pending(&connection->checker);

		if (connection->heard_ns + timeout_ns > now_ns)
			continue;
		if (!connection->opened)
			connections_fail_to_open(loader, ETIMEDOUT);
		else if (pending)
			buffer_printf(loader_fail(loader),
				      "no reply for %g s (--timeout), with %u operations "
				      "unanswered on a connection",
				      (double)timeout_ns / NS_PER_S, pending);
	}
}
