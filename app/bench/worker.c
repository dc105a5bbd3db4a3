#include <math.h>

#include "worker.h"

/* Enough to keep a server accepting, and too few to overflow its backlog. */
#define GREETINGS_AT_ONCE 64
#define WATCH_INTERVAL_NS (10 * NS_PER_MS)
/* A sleep may overrun by this much, which would count as the server's latency. */
#define SLEEP_MARGIN_NS (2 * NS_PER_MS)

enum phase {
	PHASE_GREETING, /* connecting, authenticating and subscribing */
	PHASE_READY,	/* waiting for the other lcores */
	PHASE_LOADING,
	PHASE_DRAINING, /* waiting for the last replies */
	PHASE_LOADED,	/* waiting for the other lcores, which may still publish */
	PHASE_FLUSHING, /* subscribers have sent a PING, whose reply follows the last message */
	PHASE_ENDED,
};

struct connection {
	struct worker *worker;
	struct stream *stream;
	struct checker checker;
	uint64_t heard_ns; /* when the present wait for bytes began */
	bool opened;
};

struct worker {
	struct run *run;
	const struct plan *plan;
	struct outcome *outcome;
	struct driver *driver;
	unsigned index;
	enum phase phase;

	struct connection *connections; /* those that send load, then the subscribers */
	uint32_t sender_count, count, dialled, turn;
	uint64_t in_flight;

	struct key_cursor cursor;
	uint64_t mix;
	uint64_t quota; /* measured operations still to send */
	uint64_t measure_ns, stop_ns, watch_ns;
	uint64_t held_ns; /* since when the subscribers have been too far behind, or 0 */

	/* At a fixed rate */
	double interval_ns;
	uint64_t first_due_ns, scheduled;
};

/* This lcore's part of a total. */
static uint64_t share_of(const struct worker *worker, uint64_t total)
{
	unsigned lcore_count = worker->plan->lcores.count;

	return total / lcore_count + (worker->index < total % lcore_count);
}

/* Ends the run. Returns where to say why, which only an lcore's first failure should do. */
static struct buffer *fail(struct worker *worker)
{
	worker->phase = PHASE_ENDED;
	worker->run->failed = true;
	return &worker->outcome->error;
}

static void fail_to_connect(struct worker *worker, int error)
{
	buffer_printf(fail(worker), "cannot connect: %s%s", strerror(error),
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

static void send_unmeasured(struct connection *connection, const struct operation *operation)
{
	connection->heard_ns = clock_monotonic_ns();
	queue(connection, (struct pending){ operation });
	stream_send(connection->stream);
}

/* Left to run ahead, publishers would only fill the server's buffers until it drops a subscriber.
 */
static bool may_send(struct worker *worker, uint64_t now_ns)
{
	const struct plan *plan = worker->plan;
	int64_t window = (int64_t)plan->messages_each * plan->connections * plan->depth;

	if (!window || worker->run->undelivered < window)
		return true;
	if (!worker->held_ns)
		worker->held_ns = now_ns;
	return false;
}

static void send_load(struct connection *connection, uint64_t count, uint64_t start_ns,
		      uint64_t now_ns)
{
	struct worker *worker = connection->worker;
	const struct plan *plan = worker->plan;
	bool measured = now_ns >= worker->measure_ns;

	if (measured) {
		count = MIN(count, worker->quota);
		worker->quota -= count;
	}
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

static uint32_t room_in(const struct connection *connection)
{
	return connection->worker->plan->depth - checker_pending(&connection->checker);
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
	send_unmeasured(connection,
			is_subscriber(connection) ? &plan->subscription : &plan->greeting);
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
		fail(worker);
		return;
	}
	connection->heard_ns = now_ns;
	worker->in_flight -= pending - checker_pending(checker);
	if (is_subscriber(connection)) {
		checker->subscribed |= !checker_pending(checker);
		worker->run->undelivered -=
			(int64_t)(counter_read(&checker->results->messages) - messages);
	} else if (worker->phase == PHASE_LOADING && worker->plan->rate == 0 &&
		   may_send(worker, now_ns)) {
		send_load(connection, room_in(connection), now_ns, now_ns);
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
		buffer_printf(fail(worker), "%s, with %u operations unanswered on it",
			      error ? strerror(-error) : "the server closed a connection",
			      checker_pending(&connection->checker));
}

static const struct stream_handler handler = { on_opened, on_received, on_ended };

/* A connection counts as one operation in flight until its greeting takes over. */
static void dial(struct worker *worker, uint64_t now_ns)
{
	while (worker->dialled < worker->count && worker->in_flight < GREETINGS_AT_ONCE) {
		struct connection *connection = &worker->connections[worker->dialled];
		const struct plan *plan = worker->plan;

		connection->stream = worker->driver->ops->connect(worker->driver, &plan->server,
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

static uint64_t capacity_of(const struct worker *worker)
{
	return (uint64_t)worker->sender_count * worker->plan->depth;
}

static struct connection *take_turn(struct worker *worker)
{
	if (++worker->turn == worker->sender_count)
		worker->turn = 0;
	return &worker->connections[worker->turn];
}

static void start_load(struct worker *worker, uint64_t start_ns)
{
	const struct plan *plan = worker->plan;

	worker->phase = PHASE_LOADING;
	worker->measure_ns = start_ns + plan->warm_up_ns;
	if (plan->duration_ns != UNLIMITED)
		worker->stop_ns = worker->measure_ns + plan->duration_ns;
	if (plan->rate > 0) {
		worker->interval_ns = (double)NS_PER_S * plan->lcores.count / plan->rate;
		worker->first_due_ns = start_ns + (uint64_t)(NS_PER_S * worker->index / plan->rate);
	}
}

/* In a closed loop replies prompt the sending, except at the start and after may_send() refuses. */
static bool top_up(struct worker *worker)
{
	if (worker->in_flight == capacity_of(worker))
		return false;

	uint64_t now_ns = clock_monotonic_ns(), before = worker->in_flight;

	for (uint32_t i = 0; i < worker->sender_count && may_send(worker, now_ns); i++) {
		struct connection *connection = take_turn(worker);

		if (room_in(connection))
			send_load(connection, room_in(connection), now_ns, now_ns);
	}
	return worker->in_flight > before;
}

static uint64_t next_due_ns(const struct worker *worker)
{
	return worker->first_due_ns + (uint64_t)((double)worker->scheduled * worker->interval_ns);
}

/* An operation that has to wait for a free connection keeps its place, and its time, in the plan.
 */
static bool send_due(struct worker *worker, uint64_t now_ns)
{
	uint64_t until_ns = MIN(now_ns, worker->stop_ns - 1), before = worker->scheduled;

	while (worker->quota && worker->in_flight < capacity_of(worker) &&
	       next_due_ns(worker) <= until_ns && may_send(worker, now_ns)) {
		struct connection *connection = take_turn(worker);

		if (room_in(connection)) {
			send_load(connection, 1, next_due_ns(worker), now_ns);
			worker->scheduled++;
		}
	}
	return worker->scheduled > before;
}

static void stop_load(struct worker *worker, uint64_t now_ns)
{
	uint64_t end_ns = MIN(now_ns, worker->stop_ns);

	worker->phase = PHASE_DRAINING;
	if (worker->plan->rate > 0 && next_due_ns(worker) < end_ns) {
		double late = ceil((double)(end_ns - next_due_ns(worker)) / worker->interval_ns);

		worker->outcome->unsent = MIN((uint64_t)late, worker->quota);
	}
}

static void watch_for_silence(struct worker *worker, uint64_t now_ns)
{
	uint64_t timeout_ns = worker->plan->timeout_ns;

	worker->watch_ns = now_ns + WATCH_INTERVAL_NS;
	if (worker->phase == PHASE_LOADING && worker->held_ns &&
	    worker->held_ns + timeout_ns < now_ns)
		buffer_printf(fail(worker), "published messages do not reach the subscribers");
	for (uint32_t i = 0; i < worker->dialled && worker->phase != PHASE_ENDED; i++) {
		const struct connection *connection = &worker->connections[i];
		uint32_t pending = checker_pending(&connection->checker);

		if (connection->heard_ns + timeout_ns > now_ns)
			continue;
		if (!connection->opened)
			fail_to_connect(worker, ETIMEDOUT);
		else if (pending)
			buffer_printf(fail(worker),
				      "no reply for %g s (--timeout), with %u operations "
				      "unanswered on a connection",
				      (double)timeout_ns / NS_PER_S, pending);
	}
}

static void flush_subscribers(struct worker *worker)
{
	worker->phase = PHASE_FLUSHING;
	for (uint32_t i = worker->sender_count; i < worker->count; i++)
		send_unmeasured(&worker->connections[i], &worker->plan->ping);
}

/* The work that no reply prompts. Returns whether it sent any load. */
static bool advance(struct worker *worker, uint64_t now_ns)
{
	struct run *run = worker->run;
	unsigned lcore_count = worker->plan->lcores.count;
	bool sent = false;

	switch (worker->phase) {
	case PHASE_GREETING:
		dial(worker, now_ns);
		if (worker->phase == PHASE_GREETING && !worker->in_flight) {
			worker->phase = PHASE_READY;
			if (++run->ready == lcore_count)
				run->start_ns = clock_monotonic_ns();
		}
		break;
	case PHASE_READY:
		if (run->start_ns && run->start_ns <= now_ns)
			start_load(worker, run->start_ns);
		break;
	case PHASE_LOADING:
		sent = worker->plan->rate > 0 ? send_due(worker, now_ns) : top_up(worker);
		if (!worker->quota || now_ns >= worker->stop_ns || run->interrupted)
			stop_load(worker, now_ns);
		break;
	case PHASE_DRAINING:
		if (!worker->in_flight) {
			worker->phase = PHASE_LOADED;
			run->loaded++;
		}
		break;
	case PHASE_LOADED:
		if (run->loaded == lcore_count)
			flush_subscribers(worker);
		break;
	case PHASE_FLUSHING:
		if (!worker->in_flight)
			worker->phase = PHASE_ENDED;
		break;
	case PHASE_ENDED:
		break;
	}
	return sent;
}

/* Under load it spins, since waking a sleeper would cost the server, and a slow one most. */
static void rest(struct worker *worker, struct poller *poller, bool worked, uint64_t now_ns)
{
	uint64_t until_ns = now_ns + NS_PER_MS;

	if (worker->phase == PHASE_LOADING && worker->plan->rate > 0)
		until_ns = MIN(until_ns, next_due_ns(worker) - SLEEP_MARGIN_NS);
	else if (worker->phase == PHASE_LOADING || worker->phase == PHASE_READY)
		until_ns = now_ns;
	poller_rest(poller, worked, now_ns, until_ns);
}

static void loop(struct worker *worker, struct poller *poller)
{
	struct outcome *outcome = worker->outcome;

	for (uint64_t now_ns = clock_monotonic_ns(), began_ns;
	     worker->phase != PHASE_ENDED && !worker->run->failed;) {
		bool worked = poller_poll(poller, now_ns) > 0;

		worked |= advance(worker, now_ns);
		if (now_ns >= worker->watch_ns)
			watch_for_silence(worker, now_ns);
		poller_finish(poller, now_ns);
		rest(worker, poller, worked, now_ns);

		began_ns = now_ns;
		now_ns = clock_monotonic_ns();
		if (worker->phase == PHASE_LOADING && began_ns >= worker->measure_ns)
			*(worked ? &outcome->busy_ns : &outcome->idle_ns) += now_ns - began_ns;
	}
}

/* A DPDK port has no kernel to tell the server, after we exit, that its connections are gone. */
static void hang_up(struct worker *worker, struct poller *poller)
{
	uint64_t now_ns = clock_monotonic_ns();

	worker->phase = PHASE_ENDED;
	for (uint32_t i = 0; i < worker->dialled; i++) {
		struct connection *connection = &worker->connections[i];

		connection->stream->ops->abort(connection->stream);
		checker_free(&connection->checker);
	}
	poller_poll(poller, now_ns);
	poller_finish(poller, now_ns);
}

void worker_main(void *context, unsigned index)
{
	struct run *run = context;
	const struct plan *plan = run->plan;
	struct random seeds = { plan->seed * LCORES_MAX + index };
	struct worker worker = {
		.run = run,
		.plan = plan,
		.outcome = &run->outcomes[index],
		.driver = run->network->drivers[index],
		.index = index,
		.cursor = { { random_next(&seeds) }, index, plan->lcores.count },
		.stop_ns = UNLIMITED,
	};
	struct poller *poller = poller_create(&worker.driver, 1, plan->lcores.share_cpus);

	worker.quota = share_of(&worker, plan->operation_count);
	worker.sender_count = share_of(&worker, plan->connections);
	worker.count = worker.sender_count + share_of(&worker, plan->subscribers);
	worker.connections = mem_zalloc(worker.count * sizeof(*worker.connections));

	poller_attach(poller);
	loop(&worker, poller);
	hang_up(&worker, poller);

	poller_destroy(poller);
	mem_free(worker.connections);
	run->ended++;
}
