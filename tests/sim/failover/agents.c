/* The host of a voter. It elects no leader: any agent that sees a quorum may act as one. */
#include "failover/message.h"
#include "world.h"

#define POLL_MS 150
#define POLL_LOST_MS 400
#define LEAD_PERIOD_MS 3000

static const char *const node_addresses[HOSTS_MAX] = { "0", "1", "2", "3", "4" };
static const char *const agent_addresses[HOSTS_MAX] = { "a", "b", "c", "d", "e" };

static struct agent *agent_of(struct process *process)
{
	return CONTAINER_OF(process, struct agent, process);
}

static bool suspects(const struct agent *agent)
{
	return agent->process.is_up &&
	       process_clock_ms(&agent->process) > agent->healthy_ms + DOWN_AFTER_MS;
}

static bool has_quorum(const struct agent *agent)
{
	const struct world *world = agent->process.world;

	for (int i = 0; suspects(agent) && i < world->agent_count; i++) {
		const struct agent *other = &world->agents[i];

		if (other != agent && other->primary == agent->primary && suspects(other))
			return true;
	}
	return false;
}

static void poll_node(struct agent *agent, int index);

static void on_follow(struct process *process, const struct event *event)
{
	node_follow(CONTAINER_OF(process, struct node, process), (int)event->value);
}

/* `value` is whom the node follows, plus one; `link` says whether it would answer a PING. */
static void on_reply(struct process *process, const struct event *event)
{
	struct agent *agent = agent_of(process);
	uint64_t now_ms = process_clock_ms(process);

	ASSERT(voter_reply(agent->voter, node_addresses[event->from], buffer_span(&event->bytes),
			   now_ms) == 0);

	const char *primary = voter_primary(agent->voter, now_ms);

	if (primary && *primary - '0' != agent->primary) {
		agent->primary = *primary - '0';
		agent->healthy_ms = now_ms;
	}
	if (event->from == agent->primary && event->link)
		agent->healthy_ms = now_ms;
	if (primary && event->from != agent->primary && (int)event->value - 1 != agent->primary)
		process_send(process, &process->world->nodes[event->from].process, on_follow)
			->value = agent->primary;
	agent->polled_ms[event->from] = 0;
	agent->has_heard[event->from] = true;
	if (agent->is_hurried[event->from])
		poll_node(agent, event->from);
}

/* Two faults that lose a write too seldom for seeds to find, and so are checked where they begin.
 */
static void check_status(const struct node *node, struct span bytes)
{
	struct group_record record;
	struct status status;

	ASSERT(message_read(bytes, MESSAGE_STATUS, &status, &record));
	if (node->is_loading && (status.flags & STATUS_READY))
		world_fail(node->process.world,
			   "a node that is loading offers itself for election");
}

static void check_poll(const struct agent *agent, struct span bytes)
{
	struct group_record claimed, on_disk = { 0 };
	struct voter_state state;
	struct poll poll;

	ASSERT(message_read(bytes, MESSAGE_POLL, &poll, &claimed));
	ASSERT(!agent->disk.len ||
	       message_read(buffer_span(&agent->disk), MESSAGE_VOTER_STATE, &state, &on_disk));
	if (poll.flags & POLL_STORED && !stamp_equal(claimed.stamp, on_disk.stamp))
		world_fail(agent->process.world,
			   "a voter vouches for a record that its disk lacks");
}

static void on_poll(struct process *process, const struct event *event)
{
	struct node *node = CONTAINER_OF(process, struct node, process);
	struct event *reply =
		process_send(process, &process->world->agents[event->from].process, on_reply);

	reply->life = event->value;
	ASSERT(member_poll(node->member, buffer_span(&event->bytes), process_clock_ms(process),
			   &reply->bytes) == 0);
	check_status(node, buffer_span(&reply->bytes));
	reply->value = node->follows + 1;
	reply->link = node->follows != NOBODY || !member_outlook(node->member)->is_fenced;
	clients_release(node);
}

static void poll_node(struct agent *agent, int index)
{
	struct process *process = &agent->process;
	uint64_t now_ms = process_clock_ms(process);

	if (agent->polled_ms[index] && now_ms < agent->polled_ms[index] + POLL_LOST_MS)
		return;

	struct event *event = process_send(process, &process->world->nodes[index].process, on_poll);

	event->value = process->life;
	agent->polled_ms[index] = now_ms;
	agent->is_hurried[index] = false;
	voter_request(agent->voter, node_addresses[index], now_ms, &event->bytes);
	check_poll(agent, buffer_span(&event->bytes));
}

void agent_lead(struct agent *agent)
{
	uint64_t now_ms = process_clock_ms(&agent->process);
	const char *choice = voter_choice(agent->voter, now_ms);

	if (choice && voter_guards(agent->voter)) {
		world_trace(&agent->process, "agent promotes", choice);
		voter_promote(agent->voter, choice, now_ms);
		agent->lead_ms = now_ms + LEAD_PERIOD_MS;
	}
}

static void on_hurry(struct process *process, UNUSED const struct event *event)
{
	struct agent *agent = agent_of(process);
	struct voter_view view = {
		.own_address = agent_addresses[process->index],
		.primary = node_addresses[agent->primary],
		.primary_down = has_quorum(agent),
		.quorum = 2,
		.voter_count = process->world->agent_count,
		.node_count = process->world->node_count,
		.down_after_ms = DOWN_AFTER_MS,
	};

	voter_observe(agent->voter, &view, process_clock_ms(process));
	/* When the faults have ended there is no leader, and the voters have to manage alone. */
	if (view.primary_down && process_clock_ms(process) > agent->lead_ms &&
	    process->world->now_ms < process->world->faults_until_ms &&
	    world_roll(process->world, 2))
		agent_lead(agent);
	for (int i = 0; i < process->world->node_count; i++)
		poll_node(agent, i);
}

static void on_tick(struct process *process, const struct event *event)
{
	on_hurry(process, event);
	process_later(process, POLL_MS + world_roll(process->world, 20), on_tick);
}

static void hurry(void *host)
{
	struct agent *agent = host;

	memset(agent->is_hurried, true, sizeof(agent->is_hurried));
	process_later(&agent->process, 0, on_hurry);
}

static void on_stored(struct process *process, const struct event *event)
{
	struct agent *agent = agent_of(process);

	agent->disk.len = 0;
	buffer_append(&agent->disk, buffer_span(&event->bytes));
	voter_stored(agent->voter);
}

static void store(void *host, struct span state)
{
	struct process *process = &((struct agent *)host)->process;
	struct world *world = process->world;
	bool is_slow = world->now_ms < world->faults_until_ms &&
		       (world->has_slow_disks || !world_roll(world, 4));

	buffer_append(
		&process_later(process, world_roll(world, is_slow ? 700 : 10), on_stored)->bytes,
		state);
}

static void notice(void *host, const char *text)
{
	world_trace(&((struct agent *)host)->process, "agent", text);
}

void agent_start(struct agent *agent)
{
	static const struct voter_ops ops = { store, hurry, notice };
	struct process *process = &agent->process;

	process->is_up = true;
	agent->healthy_ms = process_clock_ms(process);
	memset(agent->polled_ms, 0, sizeof(agent->polled_ms));
	agent->voter = voter_create(&ops, agent, buffer_span(&agent->disk),
				    random_next(&process->world->random));
	process_later(process, world_roll(process->world, POLL_MS), on_tick);
}

void agent_crash(struct agent *agent)
{
	if (!agent->process.is_up)
		return;
	voter_destroy(agent->voter);
	agent->voter = NULL;
	agent->process.is_up = false;
	agent->process.life++;
}
