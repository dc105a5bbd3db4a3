#include <math.h>

#include "worker.h"

#define WATCH_INTERVAL_NS (10 * NS_PER_MS)
/* A sleep may overrun by this much, which would count as the server's latency. */
#define SLEEP_MARGIN_NS (2 * NS_PER_MS)

/* This lcore's part of a total. */
static uint64_t share_of(const struct worker *worker, uint64_t total)
{
	unsigned lcore_count = worker->plan->lcores.count;

	return total / lcore_count + (worker->index < total % lcore_count);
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

static _Atomic uint64_t *next_start_ns(const struct worker *worker)
{
	return worker->warming_up ? &worker->run->warm_up_start_ns : &worker->run->start_ns;
}

/* The last lcore to get here starts them all. */
static void get_ready(struct worker *worker, bool for_warm_up)
{
	worker->phase = PHASE_READY;
	worker->warming_up = for_warm_up;
	if (++worker->run->ready % worker->plan->lcores.count == 0)
		*next_start_ns(worker) = clock_monotonic_ns();
}

static void start_load(struct worker *worker, uint64_t start_ns)
{
	const struct plan *plan = worker->plan;
	uint64_t duration_ns = worker->warming_up ? plan->warm_up_ns : plan->duration_ns;

	worker->phase = PHASE_LOADING;
	worker->quota = worker->warming_up ? UNLIMITED : share_of(worker, plan->operation_count);
	worker->stop_ns = duration_ns == UNLIMITED ? UNLIMITED : start_ns + duration_ns;
	worker->held_ns = 0;
	if (plan->rate > 0) {
		worker->interval_ns = (double)NS_PER_S * plan->lcores.count / plan->rate;
		worker->first_due_ns =
			start_ns + (uint64_t)((double)(NS_PER_S * worker->index) / plan->rate);
		worker->scheduled = 0;
	}
}

/* In a closed loop replies prompt the sending, except at the start or after a hold. */
static bool top_up(struct worker *worker)
{
	if (worker->in_flight == capacity_of(worker))
		return false;

	uint64_t now_ns = clock_monotonic_ns(), before = worker->in_flight;

	for (uint32_t i = 0; i < worker->sender_count && connections_may_send(worker, now_ns);
	     i++) {
		struct connection *connection = take_turn(worker);

		if (connection_room(connection))
			connection_send_load(connection, connection_room(connection), now_ns,
					     now_ns);
	}
	return worker->in_flight > before;
}

static uint64_t next_due_ns(const struct worker *worker)
{
	return worker->first_due_ns + (uint64_t)((double)worker->scheduled * worker->interval_ns);
}

/* An operation that has to wait for a free connection keeps the time when it fell due. */
static bool send_due(struct worker *worker, uint64_t now_ns)
{
	uint64_t until_ns = MIN(now_ns, worker->stop_ns - 1), before = worker->scheduled;

	while (worker->quota && worker->in_flight < capacity_of(worker) &&
	       next_due_ns(worker) <= until_ns && connections_may_send(worker, now_ns)) {
		struct connection *connection = take_turn(worker);

		if (connection_room(connection)) {
			connection_send_load(connection, 1, next_due_ns(worker), now_ns);
			worker->scheduled++;
		}
	}
	return worker->scheduled > before;
}

static void stop_load(struct worker *worker, uint64_t now_ns)
{
	uint64_t end_ns = MIN(now_ns, worker->stop_ns);

	worker->phase = PHASE_DRAINING;
	if (worker->plan->rate > 0 && !worker->warming_up && next_due_ns(worker) < end_ns) {
		double late = ceil((double)(end_ns - next_due_ns(worker)) / worker->interval_ns);

		worker->outcome->unsent = MIN((uint64_t)late, worker->quota);
	}
}

static void flush_subscribers(struct worker *worker)
{
	worker->phase = PHASE_FLUSHING;
	for (uint32_t i = worker->sender_count; i < worker->count; i++)
		connection_send_unmeasured(&worker->connections[i], &worker->plan->ping);
}

/* The work that no reply prompts. Returns whether it sent any load. */
static bool advance(struct worker *worker, uint64_t now_ns)
{
	struct run *run = worker->run;
	bool sent = false;

	switch (worker->phase) {
	case PHASE_GREETING:
		connections_dial(worker, now_ns);
		if (worker->phase == PHASE_GREETING && !worker->in_flight)
			get_ready(worker, worker->plan->warm_up_ns > 0);
		break;
	case PHASE_READY:
		if (*next_start_ns(worker) && *next_start_ns(worker) <= now_ns)
			start_load(worker, *next_start_ns(worker));
		break;
	case PHASE_LOADING:
		sent = worker->plan->rate > 0 ? send_due(worker, now_ns) : top_up(worker);
		if (!worker->quota || now_ns >= worker->stop_ns || run->interrupted)
			stop_load(worker, now_ns);
		break;
	case PHASE_DRAINING:
		if (!worker->in_flight && worker->warming_up) {
			get_ready(worker, false);
		} else if (!worker->in_flight) {
			worker->phase = PHASE_LOADED;
			run->loaded++;
		}
		break;
	case PHASE_LOADED:
		if (run->loaded == worker->plan->lcores.count)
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
		if (now_ns >= worker->watch_ns) {
			connections_watch(worker, now_ns);
			worker->watch_ns = now_ns + WATCH_INTERVAL_NS;
		}
		poller_finish(poller, now_ns);
		rest(worker, poller, worked, now_ns);

		began_ns = now_ns;
		now_ns = clock_monotonic_ns();
		if (worker->phase == PHASE_LOADING && !worker->warming_up)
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
	};
	struct poller *poller = poller_create(&worker.driver, 1, plan->lcores.share_cpus);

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
