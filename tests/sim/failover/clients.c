/* Clients that try every node, whatever the agents say, and check all that they are shown. */
#include "failover/member_state.h"
#include "world.h"

void clients_check(struct world *world, bool holds, const char *failure)
{
	if (!holds && !world->is_excused)
		world_fail(world, failure);
}

void clients_release(struct node *node)
{
	struct world *world = node->process.world;
	const struct member_outlook *outlook = member_outlook(node->member);
	unsigned passed = 0;

	for (; passed < node->held_count && outlook->is_leading &&
	       world->entries[node->held[passed]].depth <= outlook->confirmed;
	     passed++) {
		uint32_t entry = node->held[passed];

		clients_check(
			world,
			entry_includes(world, MAX(entry, world->seen), MIN(entry, world->seen)),
			"two histories have been acknowledged");
		world->seen = MAX(world->seen, entry);
		world->acknowledged++;
		if (outlook->writes == SERVICE_OPEN)
			world->acknowledged_ms = world->now_ms;
	}
	node->held_count -= passed;
	memmove(node->held, node->held + passed, node->held_count * sizeof(*node->held));
}

static void on_command(struct process *process, UNUSED const struct event *event)
{
	struct node *node = CONTAINER_OF(process, struct node, process);
	struct world *world = process->world;
	const struct member_outlook *outlook = member_outlook(node->member);

	if (node->follows != NOBODY || process_clock_ms(process) >= outlook->lease_until_ms)
		return;
	clients_check(world, outlook->epoch >= world->newest_epoch,
		      "a replaced primary is serving");
	clients_check(world, entry_includes(world, node->head, world->seen),
		      "a primary lacks a write");
	world->was_whole |= outlook->member_count == (uint64_t)world->node_count;
	if (node->held_count == HELD_MAX)
		return;
	if (outlook->writes == SERVICE_OPEN && world_roll(world, 2))
		node_append(node);
	node->held[node->held_count++] = node->head;
	clients_release(node);
}

void clients_visit(struct node *node)
{
	if (node->process.is_up && node->follows == NOBODY)
		process_later(&node->process, world_roll(node->process.world, 50), on_command);
}

/* A loss that is announced must be one that the promise leaves out. */
static void accept_salvage(struct world *world, const struct group_record *record)
{
	for (int i = 0; i < world->node_count; i++) {
		const struct node *node = &world->nodes[i];

		clients_check(world,
			      !node->process.is_up ||
				      !roster_has(&record->members, node->member->self.id),
			      "a member with its data was given up");
	}
	clients_check(world, world->node_count < 3 || !world->was_whole || world->losses > 1,
		      "one failure has lost a group of three");
	world->salvages++;
	world->seen = 0;
}

void clients_hear_of_loss(struct node *node, const char *notice)
{
	struct world *world = node->process.world;
	const struct group_record *record = &node->member->newest;

	if (strstr(notice, "every in-sync node has restarted"))
		accept_salvage(world, record);
	/* A first record that is not the first tells of voters that nobody can remember. */
	if (strstr(notice, "voters have lost their state") ||
	    (strstr(notice, "Elected") && world->promotions &&
	     node->member->epoch <= world->newest_epoch && world->wipes))
		world->is_excused |= world->wipes > 0;
}
