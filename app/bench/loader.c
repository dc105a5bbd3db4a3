#include <math.h>

#include "loader.h"

#define WATCH_INTERVAL_NS (10 * NS_PER_MS)
/* A sleep may overrun by this much, which would count as the server's latency. */
#define SLEEP_MARGIN_NS (2 * NS_PER_MS)

/* This lcore's part of a total. */
static uint64_t share_of(const struct loader *loader, uint64_t total)
{
	unsigned lcore_count = loader->plan->lcores.count;

	return total / lcore_count + (loader->index < total % lcore_count);
}

static uint64_t capacity_of(const struct loader *loader)
{
	return (uint64_t)loader->client_count * loader->plan->depth;
}

static struct connection *take_turn(struct loader *loader)
{
	if (++loader->turn == loader->sender_count)
		loader->turn = 0;
	return &loader->connections[loader->turn];
}

static _Atomic uint64_t *next_start_ns(const struct loader *loader)
{
	return loader->warming_up ? &loader->run->warm_up_start_ns : &loader->run->start_ns;
}

/* 0 if it is not known. */
static uint64_t server_cpu_ns(const struct plan *plan)
{
	struct timespec used;

	if (!plan->has_server_clock || clock_gettime(plan->server_clock, &used))
		return 0;
	return used.tv_sec * NS_PER_S + used.tv_nsec;
}

static void start_greeting(struct loader *loader)
{
	loader->phase = PHASE_GREETING;
	loader->client_count = share_of(loader, loader->plan->connections);
	loader->sender_count = loader->client_count * loader->routes.count;
	loader->count = loader->sender_count + share_of(loader, loader->plan->subscribers);
	loader->connections = mem_zalloc(loader->count * sizeof(*loader->connections));
}

/* The last lcore to get here starts them all. */
static void get_ready(struct loader *loader, bool for_warm_up)
{
	loader->phase = PHASE_READY;
	loader->warming_up = for_warm_up;
	if (++loader->run->ready % loader->plan->lcores.count == 0) {
		loader->run->server_began_ns = server_cpu_ns(loader->plan);
		*next_start_ns(loader) = clock_monotonic_ns();
	}
}

static void start_load(struct loader *loader, uint64_t start_ns)
{
	const struct plan *plan = loader->plan;
	uint64_t duration_ns = loader->warming_up ? plan->warm_up_ns : plan->duration_ns;

	loader->phase = PHASE_LOADING;
	loader->quota = loader->warming_up ? UNLIMITED : share_of(loader, plan->operation_count);
	loader->stop_ns = duration_ns == UNLIMITED ? UNLIMITED : start_ns + duration_ns;
	loader->held_ns = 0;
	if (plan->rate > 0) {
		loader->interval_ns = (double)NS_PER_S * plan->lcores.count / plan->rate;
		loader->first_due_ns =
			start_ns + (uint64_t)((double)(NS_PER_S * loader->index) / plan->rate);
		loader->scheduled = 0;
	}
}

/* In a closed loop replies prompt the sending, except at the start or after a hold. */
static bool top_up(struct loader *loader)
{
	if (loader->in_flight == capacity_of(loader))
		return false;

	uint64_t now_ns = clock_monotonic_ns(), before = loader->in_flight;

	for (uint32_t i = 0; i < loader->sender_count && connections_may_send(loader, now_ns);
	     i++) {
		struct connection *connection = take_turn(loader);

		if (connection_room(connection))
			connection_send_load(connection, connection_room(connection), now_ns,
					     now_ns);
	}
	return loader->in_flight > before;
}

static uint64_t next_due_ns(const struct loader *loader)
{
	return loader->first_due_ns + (uint64_t)((double)loader->scheduled * loader->interval_ns);
}

/* An operation that has to wait for a free connection keeps the time when it fell due. */
static bool send_due(struct loader *loader, uint64_t now_ns)
{
	uint64_t until_ns = MIN(now_ns, loader->stop_ns - 1), before = loader->scheduled;

	while (loader->quota && loader->in_flight < capacity_of(loader) &&
	       next_due_ns(loader) <= until_ns && connections_may_send(loader, now_ns)) {
		struct connection *connection = take_turn(loader);

		if (connection_room(connection)) {
			connection_send_load(connection, 1, next_due_ns(loader), now_ns);
			loader->scheduled++;
		}
	}
	return loader->scheduled > before;
}

static void stop_load(struct loader *loader, uint64_t now_ns)
{
	uint64_t end_ns = MIN(now_ns, loader->stop_ns);

	loader->phase = PHASE_DRAINING;
	if (loader->plan->rate > 0 && !loader->warming_up && next_due_ns(loader) < end_ns) {
		double late = ceil((double)(end_ns - next_due_ns(loader)) / loader->interval_ns);

		loader->outcome->unsent = MIN((uint64_t)late, loader->quota);
	}
}

static void flush_subscribers(struct loader *loader, uint64_t now_ns)
{
	loader->phase = PHASE_FLUSHING;
	loader->held_ns = now_ns;
	for (uint32_t i = loader->sender_count; !loader->plan->queue && i < loader->count; i++)
		connection_send_unmeasured(&loader->connections[i], &loader->plan->ping);
}

/* The work that no reply prompts. Returns whether it sent any load. */
static bool advance(struct loader *loader, uint64_t now_ns)
{
	struct run *run = loader->run;
	bool sent = false;

	switch (loader->phase) {
	case PHASE_ROUTING:
		if (routes_discover(loader, now_ns))
			start_greeting(loader);
		break;
	case PHASE_GREETING:
		connections_dial(loader, now_ns);
		if (loader->phase == PHASE_GREETING && !loader->in_flight)
			get_ready(loader, loader->plan->warm_up_ns > 0);
		break;
	case PHASE_READY:
		if (*next_start_ns(loader) && *next_start_ns(loader) <= now_ns)
			start_load(loader, *next_start_ns(loader));
		break;
	case PHASE_LOADING:
		sent = loader->plan->rate > 0 ? send_due(loader, now_ns) : top_up(loader);
		if (!loader->quota || now_ns >= loader->stop_ns || run->interrupted)
			stop_load(loader, now_ns);
		break;
	case PHASE_DRAINING:
		if (!loader->in_flight && loader->warming_up) {
			get_ready(loader, false);
		} else if (!loader->in_flight) {
			loader->phase = PHASE_LOADED;
			if (++run->loaded == loader->plan->lcores.count)
				run->server_ended_ns = server_cpu_ns(loader->plan);
		}
		break;
	case PHASE_LOADED:
		if (run->loaded == loader->plan->lcores.count)
			flush_subscribers(loader, now_ns);
		break;
	case PHASE_FLUSHING:
		if (!loader->in_flight && (!loader->plan->queue || run->undelivered <= 0))
			loader->phase = PHASE_ENDED;
		break;
	case PHASE_ENDED:
		break;
	}
	return sent;
}

/* Under load it spins, since waking a sleeper would cost the server, and a slow one most. */
static void rest(struct loader *loader, bool worked, uint64_t now_ns)
{
	uint64_t until_ns = now_ns + NS_PER_MS;

	if (loader->phase == PHASE_LOADING && loader->plan->rate > 0)
		until_ns = MIN(until_ns, next_due_ns(loader) - SLEEP_MARGIN_NS);
	else if (loader->phase == PHASE_LOADING || loader->phase == PHASE_READY)
		until_ns = now_ns;
	poller_rest(loader->poller, worked, now_ns, until_ns);
}

/* A DPDK port has no kernel to tell the server, after we exit, that its connections are gone. */
static void hang_up(struct loader *loader)
{
	uint64_t now_ns = clock_monotonic_ns();

	loader->phase = PHASE_ENDED;
	routes_free(&loader->routes);
	for (uint32_t i = 0; i < loader->dialled; i++) {
		struct connection *connection = &loader->connections[i];

		if (connection->stream)
			connection->stream->ops->abort(connection->stream);
		checker_free(&connection->checker);
	}
	poller_poll(loader->poller, now_ns);
	poller_finish(loader->poller, now_ns);
	poller_destroy(loader->poller);
	loader->run->ended++;
	mem_free(loader->connections);
	mem_free(loader);
}

struct loader *loader_begin(struct run *run, unsigned index)
{
	const struct plan *plan = run->plan;
	struct random seeds = { plan->seed * LCORES_MAX + index };
	struct loader *loader = mem_alloc(sizeof(*loader));

	*loader = (struct loader){
		.run = run,
		.plan = plan,
		.outcome = &run->outcomes[index],
		.driver = run->network->drivers[index],
		.index = index,
		.cursor = { { random_next(&seeds) }, index, plan->lcores.count },
	};
	loader->poller = poller_create(&loader->driver, 1, plan->lcores.share_cpus);
	poller_attach(loader->poller);
	return loader;
}

bool loader_step(struct loader *loader, bool may_rest)
{
	struct outcome *outcome = loader->outcome;
	uint64_t now_ns = clock_monotonic_ns(), before_ns = loader->stepped_ns;

	if (loader->phase == PHASE_ENDED || loader->run->failed) {
		hang_up(loader);
		return false;
	}

	bool worked = poller_poll(loader->poller, now_ns) > 0;

	worked |= advance(loader, now_ns);
	if (now_ns >= loader->watch_ns) {
		connections_watch(loader, now_ns);
		loader->watch_ns = now_ns + WATCH_INTERVAL_NS;
	}
	poller_finish(loader->poller, now_ns);
	if (may_rest)
		rest(loader, worked, now_ns);

	loader->stepped_ns = clock_monotonic_ns();
	if (loader->phase == PHASE_LOADING && !loader->warming_up) {
		outcome->idle_ns += now_ns - before_ns;
		*(worked ? &outcome->busy_ns : &outcome->idle_ns) += loader->stepped_ns - now_ns;
	}
	return true;
}
