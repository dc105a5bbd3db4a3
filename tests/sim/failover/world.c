/* Time, the network, and one run from first boot through faults to recovery. */
#include <inttypes.h>
#include <stdio.h>

#include "world.h"

#define FAULTS_MS 9000
#define RECOVERY_MS 30000
#define STEP_MS 50
#define INDEX_BITS 16

uint64_t world_roll(struct world *world, uint64_t limit)
{
	return random_below(&world->random, limit);
}

void world_trace(const struct process *process, const char *kind, const char *text)
{
	if (process->world->is_verbose)
		printf("%6" PRIu64 " %s %d: %s\n", process->world->now_ms, kind, process->index,
		       text);
}

void world_fail(struct world *world, const char *failure)
{
	if (!world->failure)
		world->failure = failure;
}

uint64_t process_clock_ms(const struct process *process)
{
	return 1 + process->world->now_ms * process->clock_permille / 1000;
}

static void enqueue(struct world *world, uint64_t at_ms, unsigned index)
{
	uint64_t key = at_ms << INDEX_BITS | index;
	unsigned place = world->queued++;

	for (; place && world->queue[(place - 1) / 2] > key; place = (place - 1) / 2)
		world->queue[place] = world->queue[(place - 1) / 2];
	world->queue[place] = key;
}

static uint64_t dequeue(struct world *world)
{
	uint64_t *queue = world->queue, first = queue[0], last = queue[--world->queued];
	unsigned place = 0;

	for (unsigned child; (child = 2 * place + 1) < world->queued; place = child) {
		child += child + 1 < world->queued && queue[child + 1] < queue[child];
		if (queue[child] >= last)
			break;
		queue[place] = queue[child];
	}
	queue[place] = last;
	return first;
}

struct event *process_later(struct process *process, uint64_t delay_ms, event_fn *run)
{
	struct world *world = process->world;
	unsigned index =
		world->spare_count ? world->spare[--world->spare_count] : world->event_count++;

	ASSERT(index < EVENTS_MAX);

	struct event *event = &world->events[index];

	*event = (struct event){ run, process, process->life, .bytes = event->bytes };
	event->bytes.len = 0;
	enqueue(world, world->now_ms + delay_ms, index);
	return event;
}

struct event *process_send(const struct process *from, struct process *to, event_fn *run)
{
	struct world *world = from->world;
	bool is_slow = world->now_ms < world->slow_until_ms[from->host];
	struct event *event = process_later(to, 1 + world_roll(world, is_slow ? 900 : 3), run);

	event->from = from->index;
	if (!to->is_up || world->now_ms < world->cut_until_ms[from->host][to->host])
		event->run = NULL;
	return event;
}

static void run_until(struct world *world, uint64_t until_ms)
{
	while (world->queued && world->queue[0] >> INDEX_BITS <= until_ms) {
		uint64_t key = dequeue(world);
		uint16_t index = key;
		const struct event *event = &world->events[index];

		world->now_ms = key >> INDEX_BITS;
		if (event->run && event->life == event->to->life) {
			if (world->now_ms < event->to->paused_until_ms) {
				enqueue(world, event->to->paused_until_ms + world_roll(world, 3),
					index);
				continue;
			}
			event->run(event->to, event);
		}
		world->spare[world->spare_count++] = index;
	}
	world->now_ms = until_ms;
}

uint32_t entry_append(struct world *world, uint32_t parent)
{
	uint32_t entry = ++world->entry_count;

	ASSERT(entry < ENTRIES_MAX);
	world->entries[entry].parent = parent;
	world->entries[entry].depth = world->entries[parent].depth + 1;
	return entry;
}

bool entry_includes(const struct world *world, uint32_t later, uint32_t earlier)
{
	while (later > earlier)
		later = world->entries[later].parent;
	return later == earlier;
}

static struct process new_process(struct world *world, int index, int host)
{
	return (struct process){ world, index, host,
				 .clock_permille = 955 + 45 * world_roll(world, 3) };
}

static void populate(struct world *world)
{
	static const int node_counts[] = { 2, 2, 3, 3, 3, 3, 4, 5 };
	bool has_witnesses = world_roll(world, 2);

	world->node_count = node_counts[world_roll(world, COUNT_OF(node_counts))];
	world->agent_count = world_roll(world, 8) ? 3 : 5;
	for (int i = 0; i < world->node_count; i++) {
		world->nodes[i] =
			(struct node){ new_process(world, i, i), .follows = i ? 0 : NOBODY };
		node_start(&world->nodes[i]);
	}
	for (int i = 0; i < world->agent_count; i++) {
		world->agents[i] =
			(struct agent){ new_process(world, i, i + has_witnesses * HOSTS_MAX) };
		agent_start(&world->agents[i]);
	}
}

/* One primary takes writes, every node is in its set, and every agent names it. */
static bool has_recovered(const struct world *world)
{
	int primary = world->agents[0].primary;
	const struct node *node = &world->nodes[primary];

	for (int i = 0; i < world->agent_count; i++)
		if (!world->agents[i].process.is_up || world->agents[i].primary != primary)
			return false;
	for (int i = 0; i < world->node_count; i++)
		if (!world->nodes[i].process.is_up || (i != primary && !world->nodes[i].is_linked))
			return false;
	return world->acknowledged_ms + STEP_MS > world->now_ms &&
	       member_outlook(node->member)->is_leading &&
	       member_outlook(node->member)->member_count == (uint64_t)world->node_count;
}

static void step(struct world *world)
{
	run_until(world, world->now_ms + STEP_MS);
	for (int i = 0; i < world->node_count; i++)
		clients_visit(&world->nodes[i]);
}

static void begin(struct world *world, uint64_t seed)
{
	memset(world, 0, offsetof(struct world, entries));
	memset(&world->entry_count, 0,
	       offsetof(struct world, events) - offsetof(struct world, entry_count));
	world->queued = world->spare_count = world->event_count = 0;
	world->random.state = seed;
	world->fault_kinds = random_next(&world->random);
	world->fault_kinds |= random_next(&world->random);
	world->faults_until_ms = FAULTS_MS;
	world->has_slow_disks = !world_roll(world, 4);
	populate(world);
}

static void end(struct world *world)
{
	for (int i = 0; i < world->node_count; i++)
		node_crash(&world->nodes[i]);
	for (int i = 0; i < world->agent_count; i++) {
		agent_crash(&world->agents[i]);
		buffer_free(&world->agents[i].disk);
	}
}

void world_run(struct world *world, uint64_t seed)
{
	begin(world, seed);

	/* Most runs begin with a whole group; the others have faults during first boot. */
	for (bool calm = world_roll(world, 8); calm && world->now_ms < 1000;)
		step(world);
	for (uint64_t rarity = 6 + world_roll(world, 25); world->now_ms < FAULTS_MS; step(world))
		if (!world_roll(world, rarity))
			faults_inject(world);
	while (!world->failure && !has_recovered(world)) {
		step(world);
		if (world->now_ms > FAULTS_MS + RECOVERY_MS)
			world_fail(world, "the group did not recover");
	}
	end(world);
}

/* Every voter has found the primary, and a replica has its data. */
static bool has_met(const struct world *world)
{
	for (int i = 0; i < world->agent_count; i++)
		if (!world->agents[i].has_heard[0])
			return false;
	return world->nodes[1].is_linked;
}

void world_run_orphaned(struct world *world, uint64_t seed)
{
	for (begin(world, seed); world->agent_count != 3 || world->node_count > 3;
	     begin(world, random_next(&world->random)))
		end(world);
	world->faults_until_ms = 0;
	while (!has_met(world))
		run_until(world, world->now_ms + 1);
	for (uint64_t until_ms = world->now_ms + world_roll(world, 400);
	     world->now_ms < until_ms;) {
		run_until(world, world->now_ms + 1);
		if (!world_roll(world, STEP_MS))
			clients_visit(&world->nodes[0]);
	}
	node_crash(&world->nodes[0]);
	agent_crash(&world->agents[0]);
	for (uint64_t died_ms = world->now_ms;
	     !world->failure && world->acknowledged_ms < died_ms + STEP_MS;) {
		step(world);
		if (world->now_ms > RECOVERY_MS)
			world_fail(world, "no replica took over");
	}
	end(world);
}

void world_free(struct world *world)
{
	for (unsigned i = 0; i < EVENTS_MAX; i++)
		buffer_free(&world->events[i].bytes);
	buffer_free(&world->scratch);
	mem_free(world);
}
