/* Events, faults, and one run from forming a cluster through its faults to its recovery. */
#include <inttypes.h>
#include <stdio.h>

#include "run.h"

#define FAULTS_MS 15000
#define RECOVERY_MS 60000

uint64_t run_roll(struct run *run, uint64_t limit)
{
	return random_below(&run->world->random, limit);
}

static void describe(const struct node *node)
{
	const struct member_outlook *outlook = member_outlook(node->member);
	struct buffer text = { 0 };

	topology_write(topology_of(node), &text);
	run_trace(node,
		  "epoch %" PRIu64 ", leading %d with %" PRIu64 ", keys %x %x, deals %x %x\n%s",
		  outlook->epoch, outlook->is_leading, outlook->member_count, node_keys(node, 0),
		  node_keys(node, 1), ledger_flags(guard_ledger(node->guard), 0),
		  ledger_flags(guard_ledger(node->guard), 1), text.data);
	buffer_free(&text);
}

void run_check(struct run *run, bool holds, const char *failure)
{
	if (holds || run->failure)
		return;
	FOR_EACH_NODE(node, run)
		if (node->member && run->is_verbose)
			describe(node);
	run->failure = failure;
}

void run_trace(const struct node *node, const char *format, ...)
{
	va_list arguments;

	if (!node->run->is_verbose || node->run->failure)
		return;
	printf("%" PRId64 " node %u: ", node->run->world->now_ms, node->host->index);
	va_start(arguments, format);
	vprintf(format, arguments);
	va_end(arguments);
	printf("\n");
}

static void schedule(struct run *run, struct event *event, int64_t delay_ms)
{
	STAILQ_INSERT_TAIL(&run->wheel[(run->world->now_ms + 1 + delay_ms) % WHEEL_MS], event,
			   entry);
}

struct event *event_later(struct run *run, struct node *to, int64_t delay_ms, event_fn *action,
			  struct span bytes)
{
	struct event *event = mem_alloc(sizeof(*event) + bytes.len);

	*event = (struct event){
		.run = action, .to = to, .life = to ? to->life : 0, .len = bytes.len
	};
	if (bytes.len)
		memcpy(event->bytes, bytes.data, bytes.len);
	schedule(run, event, delay_ms);
	return event;
}

struct event *event_send(struct node *from, struct node *to, event_fn *action, struct span bytes)
{
	struct event *event =
		event_later(from->run, to, (int64_t)run_roll(from->run, 3), action, bytes);

	event->from = from;
	return event;
}

/* Clients reach every node. What a node that is slow has yet to send is lost if it crashes. */
static bool is_held_back(const struct run *run, struct event *event)
{
	if (!event->from || !event->to)
		return false;
	if (run->world->now_ms >= event->from->slow_until_ms || event->to->follows != event->from)
		return event->from->host->side != event->to->host->side;
	if (!event->from->member)
		event->life = 0;
	return event->life;
}

static void run_events(struct run *run)
{
	struct events *due = &run->wheel[run->world->now_ms % WHEEL_MS];

	for (struct event *event; (event = STAILQ_FIRST(due));) {
		struct node *to = event->to;

		STAILQ_REMOVE_HEAD(due, entry);
		if (is_held_back(run, event)) {
			schedule(run, event, (int64_t)run_roll(run, 20));
			continue;
		}
		if (to && to->member && to->life == event->life)
			node_publish(to);
		if (!to || (to->member && to->life == event->life))
			event->run(to, event);
		mem_free(event);
	}
}

static int64_t some_duration_ms(struct run *run)
{
	return 1 + (int64_t)run_roll(run, run_roll(run, 2) ? 3500 : 400);
}

/* It comes back empty, and sometimes without its epoch file. */
static void crash(struct node *node, UNUSED const struct event *event)
{
	struct run *run = node->run;

	if (!run->has_faults || !node_is_expendable(node))
		return;
	run_trace(node, "crashes");
	host_crash(node->host);
	node->restart_ms = run->world->now_ms + some_duration_ms(run);
	node->saved_epoch *= run_roll(run, 2);
}

static void rejoin(UNUSED struct node *nobody, const struct event *event)
{
	event->from->host->side = 0;
}

static void cut_off(struct node *node, int64_t duration_ms)
{
	run_trace(node, "is cut off for %" PRId64 " ms", duration_ms);
	node->host->side = 1 + run_roll(node->run, 2);
	event_later(node->run, NULL, duration_ms, rejoin, SPAN(""))->from = node;
}

/* Its replicas miss its last words, and so may everybody else. */
static void break_node(struct node *node)
{
	struct run *run = node->run;
	unsigned kind = run_roll(run, 8);

	if (kind < 2)
		node->slow_until_ms = run->world->now_ms + 200;
	else if (kind < 6)
		cut_off(node, some_duration_ms(run));
	if (kind < 4 || kind == 6)
		event_later(run, node, (int64_t)run_roll(run, kind == 6 ? 3 : 60), crash, SPAN(""));
	else if (kind == 7)
		FOR_EACH_NODE(replica, run)
			if (replica->follows == node && replica->member &&
			    topology_of(replica)->myself->primary)
				topology_fail_over(host_command(replica->host),
						   run_roll(run, 2) || !node_is_in_set(replica)
							   ? FAILOVER_PLANNED
							   : FAILOVER_FORCE);
}

void run_tempt_fate(struct node *node, struct node *other)
{
	if (node->run->has_faults && !run_roll(node->run, 16))
		break_node(run_roll(node->run, 2) ? node : other);
}

static void ticked(struct world *world)
{
	struct run *run = world->extension;

	run_events(run);
	FOR_EACH_NODE(node, run) {
		if (node->member) {
			node_tick(node);
		} else if (node->restart_ms && world->now_ms >= node->restart_ms) {
			run_trace(node, "starts");
			host_start(node->host);
		}
	}
	if (run->has_faults && !run_roll(run, 2500))
		break_node(&run->nodes[run_roll(run, world->host_count)]);
	if (run->has_clients) {
		clients_tick(run);
		tool_tick(run);
	}
}

/* Every replica is in its primary's set. */
static bool shards_are_whole(struct run *run)
{
	FOR_EACH_NODE(node, run) {
		uint64_t size = 1;

		if (!node->member || node->follows)
			continue;
		FOR_EACH_NODE(replica, run)
			size += replica->member && replica->follows == node;
		if (!node_may_write(node) ||
		    (size > 1 && member_outlook(node->member)->member_count != size))
			return false;
	}
	return true;
}

static bool is_at_rest(struct world *world)
{
	struct run *run = world->extension;

	if (run->failure)
		return true;
	FOR_EACH_NODE(node, run)
		if (!node->member && node->restart_ms)
			return false;
	for (unsigned key = 0; run->has_clients && key < KEY_COUNT; key++)
		if (world->now_ms - run->clients[key].read_ms > 300)
			return false;
	return shards_are_whole(run) && tool_is_done(run) && world_is_settled(world);
}

bool run_recover(struct run *run)
{
	run->has_faults = run->moves_slots = false;
	run_check(run, world_run_until(run->world, is_at_rest, RECOVERY_MS) >= 0,
		  "the cluster did not recover");
	return !run->failure;
}

bool run_faults(struct run *run)
{
	run->has_clients = run->has_faults = run->moves_slots = true;
	run->world->latency_ms_max = run_roll(run, 2) ? 2 : 40;
	for (int64_t elapsed_ms = 0; elapsed_ms < FAULTS_MS && !run->failure;
	     elapsed_ms += TOPOLOGY_TICK_MS)
		world_run(run->world, TOPOLOGY_TICK_MS);
	return run_recover(run);
}

struct run *run_create(uint64_t seed, unsigned primaries, unsigned replicas_each,
		       int64_t timeout_ms)
{
	struct run *run = mem_zalloc(sizeof(*run));

	memset(buffer_extend(&run->log, sizeof(struct log_entry)), 0, sizeof(struct log_entry));
	for (unsigned i = 0; i < WHEEL_MS; i++)
		STAILQ_INIT(&run->wheel[i]);
	run->world = world_create(seed, timeout_ms);
	run->world->extension = run;
	run->world->started = node_started;
	run->world->stopping = node_stopping;
	run->world->ticked = ticked;
	run->world->skips_saving = primaries * (1 + replicas_each) == HOSTS_MAX;
	run_check(run, world_form(run->world, primaries, replicas_each) >= 0,
		  "the cluster did not form");
	run_recover(run);
	return run;
}

void run_destroy(struct run *run)
{
	world_destroy(run->world);
	for (unsigned i = 0; i < WHEEL_MS; i++) {
		for (struct event *event = STAILQ_FIRST(&run->wheel[i]), *next; event;
		     event = next) {
			next = STAILQ_NEXT(event, entry);
			mem_free(event);
		}
	}
	for (unsigned i = 0; i < HOSTS_MAX; i++)
		buffer_free(&run->nodes[i].votes);
	for (unsigned key = 0; key < KEY_COUNT; key++)
		buffer_free(&run->clients[key].possible);
	for (size_t i = 0; i < run->log.len / sizeof(struct log_entry); i++)
		buffer_free(&entry_at(run, i)->note);
	buffer_free(&run->log);
	mem_free(run);
}
