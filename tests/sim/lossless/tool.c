/* What `redis-cli --cluster reshard` and `fix` send, and what nodes do. An error stops either. */
#include "run.h"

#define PATIENCE_MS 800
#define BATCH_KEYS 2

static void add(struct tool *tool, enum verb verb, struct node *node, struct node *other)
{
	tool->steps[tool->count++] = (struct step){ verb, node, other };
}

static bool is_primary(const struct node *node)
{
	return node->member && peer_is(topology_of(node)->myself, CLUSTER_PRIMARY);
}

static bool owns(const struct node *node, unsigned slot)
{
	return topology_of(node)->owners[slot] == topology_of(node)->myself;
}

static void note_doubt(void *context, struct span key)
{
	*(unsigned *)context |= 1U << (key.data[0] - '0');
}

static unsigned listed_keys(const struct node *node, unsigned slot)
{
	unsigned keys = node_keys(node, slot);

	ledger_visit_doubts(guard_ledger(node->guard), slot, note_doubt, &keys);
	return keys;
}

static void tell_others(struct run *run, struct node *owner, const struct node *told)
{
	FOR_EACH_NODE(node, run)
		if (is_primary(node) && node != owner && node != told)
			add(&run->tool, SET_NODE, node, owner);
}

static void plan_move(struct run *run, struct node *source, struct node *target)
{
	add(&run->tool, SET_IMPORTING, target, source);
	add(&run->tool, SET_MIGRATING, source, target);
	add(&run->tool, MOVE_KEYS, source, target);
	add(&run->tool, SET_NODE, target, target);
	add(&run->tool, SET_NODE, source, target);
	tell_others(run, target, source);
}

/* Who has the slot or keys in it, and who has marked it. */
struct findings {
	struct node *owner, *migrating, *importing;
	unsigned holders, migrating_count, importing_count;
};

static struct findings inspect(struct run *run, unsigned slot)
{
	struct findings found = { 0 };

	FOR_EACH_NODE(node, run) {
		if (!is_primary(node))
			continue;
		if (owns(node, slot) || listed_keys(node, slot)) {
			found.holders++;
			if (!found.owner ||
			    __builtin_popcount(listed_keys(node, slot)) >
				    __builtin_popcount(listed_keys(found.owner, slot)))
				found.owner = node;
		}
		if (topology_of(node)->migrating_to[slot]) {
			found.migrating = node;
			found.migrating_count++;
		} else if (topology_of(node)->importing_from[slot]) {
			found.importing = node;
			found.importing_count++;
		}
	}
	return found;
}

static bool is_in_order(const struct findings *found, unsigned slot)
{
	return found->holders == 1 && owns(found->owner, slot) && !found->migrating &&
	       !found->importing;
}

/* The node with the most keys takes the slot at once, and only then is sent the others' keys. */
static void plan_gathering(struct run *run, const struct findings *found)
{
	struct tool *tool = &run->tool;
	struct node *owner = found->owner;

	if (found->holders > 1 || !owns(owner, tool->slot)) {
		add(tool, SET_STABLE, owner, NULL);
		add(tool, CLAIM_SLOT, owner, NULL);
	} else if (found->migrating == owner) {
		add(tool, SET_STABLE, owner, NULL);
	}
	FOR_EACH_NODE(node, run) {
		if (node == owner || !is_primary(node))
			continue;
		if (owns(node, tool->slot) || listed_keys(node, tool->slot)) {
			add(tool, DELETE_SLOT, node, NULL);
			add(tool, SET_NODE, node, owner);
			add(tool, SET_IMPORTING, node, owner);
		} else if (!topology_of(node)->migrating_to[tool->slot] &&
			   !topology_of(node)->importing_from[tool->slot]) {
			continue;
		}
		add(tool, MOVE_KEYS, node, owner);
		add(tool, SET_STABLE, node, NULL);
	}
	tell_others(run, owner, NULL);
}

static struct node *some_primary(struct run *run)
{
	for (;;) {
		struct node *node = &run->nodes[run_roll(run, run->world->host_count)];

		if (is_primary(node))
			return node;
	}
}

/* The tool stops if a primary that has slots does not answer, or refuses to count its keys. */
static bool sees_every_shard(struct run *run)
{
	FOR_EACH_NODE(node, run) {
		const struct node *primary = node->follows ? node->follows : node;

		if (node->member && (!node_may_read(primary) || !topology_of(primary)->up))
			return false;
	}
	return true;
}

static void plan(struct run *run)
{
	struct tool *tool = &run->tool;
	unsigned slot = run_roll(run, DATA_SLOTS);
	struct findings found = inspect(run, slot);
	struct node *target = some_primary(run);

	tool->count = tool->next = 0;
	tool->slot = slot;
	tool->is_fixing = !is_in_order(&found, slot);
	run->totals.fixes += tool->is_fixing;
	if (!found.owner)
		found.owner = target;
	if (!tool->is_fixing && run->moves_slots && target != found.owner)
		plan_move(run, found.owner, target);
	else if (found.holders == 1 && found.migrating_count == 1 && found.importing_count == 1)
		plan_move(run, found.migrating, found.importing);
	else if (tool->is_fixing)
		plan_gathering(run, &found);
}

bool tool_is_done(struct run *run)
{
	for (unsigned slot = 0; slot < DATA_SLOTS; slot++) {
		struct findings found = inspect(run, slot);

		if (!is_in_order(&found, slot))
			return false;
	}
	return run->tool.next == run->tool.count;
}

static void assign(struct node *node, unsigned slot, struct cluster_peer *owner)
{
	topology_mark(topology_of(node), slot, topology_of(node)->migrating_to[slot], NULL);
	topology_assign(topology_of(node), slot, owner);
}

static bool set_node(struct node *node, unsigned slot, struct cluster_peer *owner)
{
	struct topology *topology = topology_of(node);

	if (node_keys(node, slot) && owns(node, slot) && owner != topology->myself)
		return false;
	if (!node_keys(node, slot))
		topology_mark(topology, slot, NULL, topology->importing_from[slot]);
	topology_hand_over_slot(topology, slot, owner);
	node_publish(node);
	guard_slot_assigned(node->guard, node, slot);
	return true;
}

static bool execute(struct node *node, const struct step *step, unsigned slot)
{
	struct topology *topology = host_command(node->host);
	struct cluster_peer *other = step->other && step->other->member
					     ? host_peer(node->host, step->other->host)
					     : NULL;
	bool is_outward = step->verb == SET_MIGRATING;

	if (step->other && (!other || !peer_is(other, CLUSTER_PRIMARY)))
		return false;
	if (step->verb == SET_NODE)
		return set_node(node, slot, other);
	if (step->verb == DELETE_SLOT || step->verb == CLAIM_SLOT) {
		assign(node, slot, NULL);
	} else if (!other || is_outward == owns(node, slot)) {
		topology_mark(topology, slot, is_outward ? other : NULL, is_outward ? NULL : other);
	} else {
		return false;
	}
	if (step->verb == CLAIM_SLOT) {
		assign(node, slot, topology->myself);
		topology_bump_epoch(topology);
	}
	node_publish(node);
	return true;
}

static unsigned some_of(struct run *run, unsigned keys)
{
	while (__builtin_popcount(keys) > BATCH_KEYS)
		keys &= ~(1U << run_roll(run, KEY_COUNT));
	return keys;
}

static void commanded(struct node *node, const struct event *event)
{
	struct tool *tool = &node->run->tool;
	const struct step *step = &tool->steps[tool->next];
	struct held reply = { .run = tool_answered, .link = event->link };

	if (tool->order != event->link)
		return;
	if (!node_may_write(node) || node->move.order) {
		tool->due_ms = 0;
	} else if (step->verb != MOVE_KEYS) {
		reply.value = execute(node, step, tool->slot);
		run_trace(node, "verb %d on slot %u: %d", step->verb, tool->slot, (int)reply.value);
		node_reply(node, reply);
		run_tempt_fate(node, step->other ? step->other : node);
	} else if (listed_keys(node, tool->slot)) {
		migrate_begin(node, (struct move){ event->link, step->other, .slot = tool->slot,
						   .keys = some_of(node->run,
								   listed_keys(node, tool->slot)),
						   .replaces = tool->is_fixing });
	} else {
		reply.value = reply.keys = true;
		node_reply(node, reply);
	}
}

static void send_next(struct run *run)
{
	struct tool *tool = &run->tool;
	bool has_more = tool->next < tool->count;

	tool->order = has_more ? ++run->serial : 0;
	tool->due_ms = run->world->now_ms + (has_more ? PATIENCE_MS : (int64_t)run_roll(run, 200));
	if (has_more)
		event_later(run, tool->steps[tool->next].node, (int64_t)run_roll(run, 12),
			    commanded, SPAN(""))
			->link = tool->order;
}

/* With MOVE_KEYS, `keys` says that there was none left. */
void tool_answered(UNUSED struct node *nobody, const struct event *event)
{
	struct run *run = event->from->run;
	struct tool *tool = &run->tool;

	if (tool->order != event->link)
		return;
	if (!event->value)
		tool->count = tool->next;
	else if (tool->steps[tool->next].verb != MOVE_KEYS || event->keys)
		run->totals.moves += ++tool->next == tool->count && !tool->is_fixing;
	send_next(run);
}

void tool_tick(struct run *run)
{
	struct tool *tool = &run->tool;

	if (run->world->now_ms < tool->due_ms)
		return;
	tool->count = tool->next = 0;
	if (sees_every_shard(run))
		plan(run);
	send_next(run);
}
