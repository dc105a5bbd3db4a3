/* An lcore's loop. */
#include "dispatch/internal.h"

#define CHECK_PERIOD_NS (100 * NS_PER_MS)
/* How long an otherwise idle lcore may sleep while a request or chore waits for a lock. */
#define RETRY_NS (100 * NS_PER_US)
#define KEEP_ALIVE_NS NS_PER_MS
#define CHORES_PER_ITERATION 64

struct worker *worker_create(struct node *node, unsigned index, unsigned numa_node)
{
	struct worker *worker = mem_zalloc_aligned(sizeof(*worker));

	worker->node = node;
	worker->index = index;
	worker->numa_node = numa_node;
	worker->now_ns = clock_monotonic_ns();
	worker_read_clock(worker);
	random_secret(&worker->random, sizeof(worker->random));
	worker->command_stats =
		mem_zalloc_aligned(node->commands.count * sizeof(struct command_stats));
	TAILQ_INIT(&worker->sessions);
	TAILQ_INIT(&worker->ready);
	TAILQ_INIT(&worker->later);
	TAILQ_INIT(&worker->gated);
	TAILQ_INIT(&worker->closed);
	STAILQ_INIT(&worker->chores);
	for (int depth = 0; depth < DRIVER_POLL_DEPTH_MAX; depth++)
		worker->batches[depth] = mem_zalloc_aligned(sizeof(struct batch));
	for (int id = 0; id < FEATURE_COUNT; id++)
		if (node->features[id]->worker_state_size)
			worker->state[id] =
				mem_zalloc_aligned(node->features[id]->worker_state_size);
	return worker;
}

void worker_destroy(struct worker *worker)
{
	if (worker->poller)
		poller_destroy(worker->poller);
	for (uint32_t id = 0; id < worker->node->commands.count; id++)
		mem_free(worker->command_stats[id].latency_ns);
	for (int depth = 0; depth < DRIVER_POLL_DEPTH_MAX; depth++)
		mem_free(worker->batches[depth]);
	for (int id = 0; id < FEATURE_COUNT; id++)
		mem_free(worker->state[id]);
	sample_free(worker);
	buffer_free(&worker->key_name);
	mem_free(worker->command_stats);
	mem_free(worker);
}

void worker_set_drivers(struct worker *worker, struct driver *const *drivers, unsigned count,
			bool shares_cpu)
{
	for (unsigned i = 0; i < count; i++) {
		worker->drivers[i] = drivers[i];
		drivers[i]->owner = worker;
		drivers[i]->keepalive_s = worker->node->settings.keepalive_s;
	}
	worker->driver_count = count;
	worker->poller = poller_create(drivers, count, shares_cpu);
}

void worker_wake(struct worker *worker)
{
	if (worker->poller)
		poller_wake(worker->poller);
}

/* The mailbox is a stack that the lcore takes whole, so it has no capacity to run out of. */
void worker_post(struct worker *worker, struct mail *mail)
{
	struct mail *newest = atomic_load_explicit(&worker->mailbox, memory_order_relaxed);

	do
		mail->next = newest;
	while (!atomic_compare_exchange_weak(&worker->mailbox, &newest, mail));
	if (!newest)
		worker_wake(worker);
}

void worker_deliver_all(struct worker *worker)
{
	struct mail *newest = atomic_exchange(&worker->mailbox, NULL), *oldest = NULL;

	for (struct mail *next; newest; newest = next) {
		next = newest->next;
		newest->next = oldest;
		oldest = newest;
	}
	for (struct mail *next; oldest; oldest = next) {
		next = oldest->next;
		oldest->deliver(worker, oldest);
	}
}

/* A command that has frozen this lcore runs on another, and the lcore may be asleep. */
void worker_notice(struct worker *worker)
{
	if (UNLIKELY(atomic_load_explicit(&worker->node->ceiling, memory_order_relaxed) ==
		     PHASE_STILL))
		worker_wake(worker);
}

void worker_add_chore(struct worker *worker, struct chore *chore)
{
	STAILQ_INSERT_TAIL(&worker->chores, chore, link);
	worker_notice(worker);
}

static void deliver_chore(struct worker *worker, struct mail *mail)
{
	worker_add_chore(worker, CONTAINER_OF(mail, struct chore, mail));
}

void worker_post_chore(struct worker *worker, struct chore *chore)
{
	chore->mail.deliver = deliver_chore;
	worker_post(worker, &chore->mail);
}

void worker_schedule(struct worker *worker, enum feature_id feature, uint64_t at_ns)
{
	worker->upkeep_ns[feature] = MIN(worker->upkeep_ns[feature], at_ns);
	worker->next_upkeep_ns = MIN(worker->next_upkeep_ns, at_ns);
	worker_notice(worker);
}

static bool run_chores(struct worker *worker)
{
	int done = 0;

	for (; done < CHORES_PER_ITERATION && !STAILQ_EMPTY(&worker->chores); done++) {
		struct chore *chore = STAILQ_FIRST(&worker->chores);
		struct call call = call_begin(worker);

		STAILQ_REMOVE_HEAD(&worker->chores, link);
		worker->tended = true;

		bool finished = chore->run(&call, chore);

		call_end(&call);
		if (!finished) {
			STAILQ_INSERT_TAIL(&worker->chores, chore, link);
			break;
		}
	}
	return done;
}

static void run_upkeep(struct worker *worker)
{
	worker->tended = true;
	worker_read_clock(worker);
	worker->next_upkeep_ns = UINT64_MAX;
	for (int id = 0; id < FEATURE_COUNT; id++) {
		const struct feature *feature = worker->node->features[id];

		if (worker->upkeep_ns[id] <= worker->now_ns) {
			worker->upkeep_ns[id] = UINT64_MAX;
			if (feature->upkeep)
				worker_schedule(worker, id, feature->upkeep(worker));
		}
		worker->next_upkeep_ns = MIN(worker->next_upkeep_ns, worker->upkeep_ns[id]);
	}
}

static void run_checks(struct worker *worker)
{
	size_t used = mem_used(), peak = worker->node->peak_bytes;

	while (used > peak && !atomic_compare_exchange_weak(&worker->node->peak_bytes, &peak, used))
		;
	sessions_check(worker);
	worker->next_check_ns = worker->now_ns + CHECK_PERIOD_NS;
}

static void make_ready(struct worker *worker, struct session_queue *queue)
{
	while (!TAILQ_EMPTY(queue))
		session_enqueue(TAILQ_FIRST(queue), &worker->ready);
}

/* Receives, executes and transmits: all of an iteration that may also run under a long command. */
static bool serve_burst(struct worker *worker)
{
	uint64_t safe = node_safe_position(worker->node);

	if (UNLIKELY(safe != worker->seen_safe_position)) {
		worker->seen_safe_position = safe;
		make_ready(worker, &worker->gated);
	}
	make_ready(worker, &worker->later);

	bool worked = poller_poll(worker->poller, worker->now_ns);

	worked |= batch_serve(worker);
	if (worker_has_mail(worker) && !worker->restricted) {
		worker_deliver_all(worker);
		batch_serve(worker);
		worked = true;
	}
	RUN_HOOKS(worker->node, node_listeners(worker->node, HOOKS_BURST), burst, worker);
	poller_finish(worker->poller, worker->now_ns);
	return worked;
}

/* When an idle lcore has to run again, short of traffic or mail. */
static uint64_t next_deadline_ns(const struct worker *worker)
{
	if (worker->restricted || !TAILQ_EMPTY(&worker->later) || !STAILQ_EMPTY(&worker->chores))
		return worker->now_ns + RETRY_NS;
	if (!TAILQ_EMPTY(&worker->ready))
		return 0;
	return MIN(worker->next_upkeep_ns, worker->next_check_ns);
}

bool worker_iterate(struct worker *worker)
{
	worker->now_ns = clock_monotonic_ns();
	if (!lock_enter_iteration(worker)) {
		worker->rest_until_ns = worker->now_ns + RETRY_NS;
		return false;
	}

	uint64_t began_ns = worker->now_ns;
	bool worked = serve_burst(worker);

	if (lock_may_run_commands(worker)) {
		if (worker->now_ns >= worker->next_check_ns)
			run_checks(worker);
		sessions_reap(worker);
		worked |= run_chores(worker);
		if (worker->now_ns >= worker->next_upkeep_ns)
			run_upkeep(worker);
	}

	bool tended = worker->tended;

	/* Upkeep and chores change keys too, and may have sent on streams of their own. */
	if (UNLIKELY(tended)) {
		worker->tended = false;
		worked |= serve_burst(worker);
	}
	if (worked || tended)
		counter_add(&worker->lcore_counters.busy_ns, clock_monotonic_ns() - began_ns);
	mem_publish();
	worker->rest_until_ns = next_deadline_ns(worker);
	lock_leave_iteration(worker);
	return worked;
}

void worker_run(struct worker *worker)
{
	poller_attach(worker->poller);
	while (!atomic_load_explicit(&worker->node->stopping, memory_order_relaxed)) {
		bool worked = worker_iterate(worker);

		poller_rest(worker->poller, worked, worker->now_ns, worker->rest_until_ns);
	}
}

void call_keep_alive(struct call *call)
{
	struct worker *worker = call->worker;
	uint64_t now_ns = clock_monotonic_ns();

	/* A woken call holds a claim that sessions spin on; under a freeze they may be half
	 * changed. */
	if (worker->depth || call->flags & CALL_WOKEN || now_ns - worker->now_ns < KEEP_ALIVE_NS ||
	    (worker->has_token && worker->node->ceiling == PHASE_STILL))
		return;

	uint64_t ticks = worker->ticks;

	batch_interrupt(worker);
	worker->now_ns = now_ns;
	worker->depth++;
	worker->restricted = true;
	serve_burst(worker);
	worker->restricted = false;
	worker->depth--;
	worker->ticks = ticks;
}

bool worker_drain(struct worker *worker)
{
	bool more = !TAILQ_EMPTY(&worker->sessions) || worker_has_mail(worker) ||
		    !STAILQ_EMPTY(&worker->chores);

	worker->restricted = false;
	worker->node->token_next = 0;
	worker_deliver_all(worker);
	while (!TAILQ_EMPTY(&worker->sessions))
		session_destroy(TAILQ_FIRST(&worker->sessions));
	run_chores(worker);
	return more;
}
