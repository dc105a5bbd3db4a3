/*
 * A member that has lost its files learns that it is one from the first poll that reaches it, and
 * waits only `voter-wait` for that. The usual link may take seconds to find that a host is back,
 * so while a node is silent a second one is dialled over and over, to carry one poll.
 */
#include "sentinel/agent.h"

#define KNOCK_MS 20
#define SILENCE_MS (3 * VOTER_POLL_PERIOD_MS)
/* The kernel of a node that is only busy accepts every connection. */
#define OPEN_MS 1000

static void knock_changed(void *owner, struct link *link)
{
	struct instance *node = owner;

	node->group->due_ms = 0;
	if (!link->open)
		return;
	probe_log_in(node, link);
	voting_introduce(node, link);
}

static bool is_silent(const struct instance *node)
{
	return !node->commands.open || node->group->agent->now_ms - node->status_ms > SILENCE_MS;
}

void knock_step(struct instance *node)
{
	struct link *knock = &node->knock;

	if (!group_is_lossless(node->group) || node->refused_us || !is_silent(node)) {
		link_close(knock);
	} else if (group_reached(node->group,
				 knock->dialled_ms + (knock->open ? OPEN_MS : KNOCK_MS))) {
		knock->owner = node;
		knock->changed = knock_changed;
		probe_dial(node, knock);
		group_schedule(node->group, knock->dialled_ms + KNOCK_MS);
	}
}
