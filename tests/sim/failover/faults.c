/* Things that go wrong. Each ends by itself, and all have ended soon after `faults_until_ms`. */
#include "world.h"

static uint64_t duration_ms(struct world *world)
{
	return 1 + world_roll(world, world_roll(world, 2) ? 4000 : 400);
}

/* Half of all faults hit the node that an agent takes for the primary. */
static struct node *some_node(struct world *world)
{
	return &world->nodes[world_roll(world, 2) ? world->agents[0].primary
						  : (int)world_roll(world, world->node_count)];
}

static struct agent *some_agent(struct world *world)
{
	return &world->agents[world_roll(world, world->agent_count)];
}

static struct process *some_process(struct world *world)
{
	return world_roll(world, 3) ? &some_node(world)->process : &some_agent(world)->process;
}

static void on_node_restart(struct process *process, UNUSED const struct event *event)
{
	world_trace(process, "node", "starts");
	node_start(CONTAINER_OF(process, struct node, process));
}

static void crash_node(struct world *world)
{
	struct node *node = some_node(world);

	if (!node->process.is_up)
		return;
	world_trace(&node->process, "node", "crashes");
	node_crash(node);
	world->losses++;
	/* It comes back empty or with old data, and with or without its files' later changes. */
	node->saved_head = world_roll(world, 2) ? 0 : world->entries[node->head].parent;
	if (!world_roll(world, 3)) {
		node->saved_epoch = node->saved_head = 0;
		node->follows = node->process.index ? 0 : NOBODY;
	}
	process_later(&node->process, duration_ms(world), on_node_restart);
}

static void on_agent_restart(struct process *process, UNUSED const struct event *event)
{
	agent_start(CONTAINER_OF(process, struct agent, process));
}

static struct agent *stop_agent(struct world *world)
{
	struct agent *agent = some_agent(world);

	if (agent->process.is_up) {
		world_trace(&agent->process, "agent", "crashes");
		agent_crash(agent);
		process_later(&agent->process, duration_ms(world), on_agent_restart);
	}
	return agent;
}

/* Whatever they were writing to disk is lost. */
static void cut_power(struct world *world)
{
	for (int i = 0; i < world->agent_count; i++) {
		if (world->agents[i].process.is_up) {
			agent_crash(&world->agents[i]);
			process_later(&world->agents[i].process, world_roll(world, 200),
				      on_agent_restart);
		}
	}
	if (world_roll(world, 2))
		crash_node(world);
}

static void crash_agent(struct world *world)
{
	stop_agent(world);
}

static void wipe_agent(struct world *world)
{
	struct agent *agent = stop_agent(world);

	world_trace(&agent->process, "agent", "loses its state");
	agent->disk.len = 0;
	agent->primary = 0;
	world->wipes++;
}

static void pause_process(struct world *world)
{
	struct process *process = some_process(world);

	world_trace(process, "process", "pauses");
	process->paused_until_ms = world->now_ms + duration_ms(world);
}

static void cut_one_way(struct world *world)
{
	int from = some_process(world)->host, to = some_process(world)->host;

	if (from != to)
		world->cut_until_ms[from][to] = world->now_ms + duration_ms(world);
}

static void split(struct world *world)
{
	uint64_t side = 1U << some_process(world)->host,
		 until_ms = world->now_ms + duration_ms(world);

	if (world_roll(world, 2))
		side |= random_next(&world->random);
	for (int from = 0; from < 2 * HOSTS_MAX; from++)
		for (int to = 0; to < 2 * HOSTS_MAX; to++)
			if ((side >> from ^ side >> to) & 1)
				world->cut_until_ms[from][to] = until_ms;
}

static void slow_down(struct world *world)
{
	int host = some_process(world)->host;

	world->slow_until_ms[host] = world->now_ms + duration_ms(world);
}

static void plan_failover(struct world *world)
{
	struct agent *agent = some_agent(world);

	if (agent->process.is_up)
		agent_lead(agent);
}

/* What an operator, or a sentinel with old news, might say to any node. */
static void misdirect(struct world *world)
{
	struct node *node = some_node(world);
	int primary = some_node(world)->process.index;

	if (!node->process.is_up || world->now_ms < node->process.paused_until_ms ||
	    !world->promotions)
		return;
	world_trace(&node->process, "node", "is misdirected");
	if (primary == node->process.index)
		member_stand(node->member, false, process_clock_ms(&node->process));
	else
		node_follow(node, primary);
}

static void stand_together(struct world *world)
{
	for (int i = 0; i < world->node_count; i++) {
		struct node *node = &world->nodes[i];

		if (node->process.is_up && world->now_ms >= node->process.paused_until_ms)
			member_stand(node->member, false, process_clock_ms(&node->process));
	}
}

void faults_inject(struct world *world)
{
	static void (*const faults[])(struct world *) = {
		crash_node,  crash_agent,    wipe_agent, pause_process, cut_one_way,
		cut_one_way, split,	     split,	 slow_down,	plan_failover,
		misdirect,   stand_together, cut_power,
	};
	unsigned kind = world_roll(world, COUNT_OF(faults));

	if (world->fault_kinds >> kind & 1)
		faults[kind](world);
}
