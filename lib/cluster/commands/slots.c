/* Assigning slots, and moving them. */
#include "cluster/commands/commands.h"

#define ID_SHOWN_MAX 128

static bool read_slot(struct call *call, uint32_t argument, unsigned *slot)
{
	int64_t number;

	if (!argument_in_range(call, argument, 0, SLOT_COUNT - 1,
			       "ERR Invalid or out of range slot", &number))
		return false;
	*slot = number;
	return true;
}

static void choose_range(struct call *call, const struct topology *topology, unsigned first,
			 unsigned last, bool adding, uint8_t *chosen)
{
	if (first > last)
		reply_error(call, "ERR start slot number %u is greater than end slot number %u",
			    first, last);
	for (unsigned slot = first; slot <= last && !call_failed(call); slot++) {
		if (adding == (topology->owners[slot] != NULL))
			reply_error(call, "ERR Slot %u is already %s", slot,
				    adding ? "busy" : "unassigned");
		else if (slot_map_has(chosen, slot))
			reply_error(call, "ERR Slot %u specified multiple times", slot);
		slot_map_set(chosen, slot, true);
	}
}

/* `step` is 1 for single slots and 2 for ranges. It changes all of them, or none. */
static void assign_listed(struct call *call, struct topology *topology, uint32_t step, bool adding)
{
	uint8_t chosen[SLOT_MAP_BYTES] = { 0 };
	unsigned first = 0, last = 0;

	if (call->argc % step)
		reply_wrong_arity(call);
	for (uint32_t i = 2; i < call->argc && !call_failed(call); i++)
		read_slot(call, i, &first);
	for (uint32_t i = 2; i < call->argc && !call_failed(call); i += step)
		if (read_slot(call, i, &first) && read_slot(call, i + step - 1, &last))
			choose_range(call, topology, first, last, adding, chosen);
	if (!call_failed(call) && adding && peer_is(topology->myself, CLUSTER_REPLICA))
		reply_error(call, "ERR Please add slots only to masters.");
	for (unsigned slot = 0; slot < SLOT_COUNT && !call_failed(call); slot++) {
		if (!slot_map_has(chosen, slot))
			continue;
		topology_mark(topology, slot, topology->migrating_to[slot], NULL);
		topology_assign(topology, slot, adding ? topology->myself : NULL);
	}
}

CHANGE_HANDLER(add_slots)
{
	assign_listed(call, topology, 1, true);
}

CHANGE_HANDLER(add_slot_ranges)
{
	assign_listed(call, topology, 2, true);
}

CHANGE_HANDLER(delete_slots)
{
	assign_listed(call, topology, 1, false);
}

CHANGE_HANDLER(delete_slot_ranges)
{
	assign_listed(call, topology, 2, false);
}

CHANGE_HANDLER(flush_slots)
{
	if (!cluster_node_is_empty(call->node)) {
		reply_error(call, "ERR DB must be empty to perform CLUSTER FLUSHSLOTS.");
		return;
	}
	for (unsigned slot = 0; slot < SLOT_COUNT; slot++)
		if (topology->owners[slot] == topology->myself)
			topology_assign(topology, slot, NULL);
}

static struct cluster_peer *require_primary(struct call *call, struct cluster_peer *peer)
{
	if (!peer || !peer_is(peer, CLUSTER_REPLICA))
		return peer;
	reply_error(call, "ERR Target node is not a master");
	return NULL;
}

static struct cluster_peer *read_partner(struct call *call, const struct topology *topology)
{
	struct cluster_peer *peer = topology_find(topology, call->argv[4]);

	if (!peer)
		reply_error(call, "ERR I don't know about node %.*s",
			    SPAN_ARGS(call->argv[4], ID_SHOWN_MAX));
	return require_primary(call, peer);
}

static void begin_migration(struct call *call, struct topology *topology, unsigned slot,
			    bool outward)
{
	if (outward != (topology->owners[slot] == topology->myself)) {
		reply_error(call, "ERR I'm %s the owner of hash slot %u",
			    outward ? "not" : "already", slot);
		return;
	}

	struct cluster_peer *partner = read_partner(call, topology);

	if (partner)
		topology_mark(topology, slot, outward ? partner : NULL, outward ? NULL : partner);
}

static void end_migration(struct call *call, struct topology *topology, unsigned slot)
{
	struct cluster_peer *owner =
		require_primary(call, cluster_argument_peer(call, topology, 4));
	bool empty = cluster_slot_is_empty(call->node, slot);

	if (!owner)
		return;
	if (!empty && topology->owners[slot] == topology->myself && owner != topology->myself) {
		reply_error(
			call,
			"ERR Can't assign hashslot %u to a different node while I still hold keys "
			"for this hash slot.",
			slot);
		return;
	}
	if (empty)
		topology_mark(topology, slot, NULL, topology->importing_from[slot]);
	topology_hand_over_slot(topology, slot, owner);
}

static void set_slot_locked(struct call *call, struct topology *topology)
{
	bool names_node = call->argc == 5;
	unsigned slot;

	if (peer_is(topology->myself, CLUSTER_REPLICA))
		reply_error(call, "ERR Please use SETSLOT only with masters.");
	else if (!read_slot(call, 2, &slot))
		return;
	else if (names_node && argument_is(call, 3, "migrating"))
		begin_migration(call, topology, slot, true);
	else if (names_node && argument_is(call, 3, "importing"))
		begin_migration(call, topology, slot, false);
	else if (names_node && argument_is(call, 3, "node"))
		end_migration(call, topology, slot);
	else if (call->argc == 4 && argument_is(call, 3, "stable"))
		topology_mark(topology, slot, NULL, NULL);
	else
		reply_error(call, "ERR Invalid CLUSTER SETSLOT action or number of arguments. Try "
				  "CLUSTER HELP");
}

static bool has_part_in_slot(const struct call *call)
{
	const struct cluster_view *view = cluster_view(call->node);
	uint64_t slot;

	return view && integer_parse_unsigned(call->argv[2], &slot) && slot < SLOT_COUNT &&
	       (view->owners[slot] == view->myself || view->migrating_to[slot] != CLUSTER_NOBODY ||
		view->importing_from[slot] != CLUSTER_NOBODY);
}

static void set_slot(struct call *call)
{
	bool had_part = has_part_in_slot(call);
	unsigned slot;

	/* Valkey tells its replicas, who learn the outcome from gossip too. */
	if (call->flags & CALL_REPLAY) {
		reply_ok(call);
		return;
	}
	if (!cluster_change(call, set_slot_locked) || !read_slot(call, 2, &slot))
		return;
	FOR_EACH_OBSERVER(observer, cluster_of(call->node))
		if (observer->slot_set)
			observer->slot_set(call, slot);
	/* After a crash, gossip would tell it again of a move between two others. */
	if (had_part || has_part_in_slot(call))
		cluster_reply_once_saved(call, "OK");
	else
		reply_ok(call);
}

#define SLOTS .arity = -3, CHANGES, .syntax = "slot [slot ...]"
#define RANGES .arity = -4, CHANGES, .syntax = "start-slot end-slot [start-slot end-slot ...]"

const struct command cluster_slot_commands[] = {
	{ "cluster|addslots", add_slots, SLOTS, .summary = "Takes slots that have no owner." },
	{ "cluster|addslotsrange", add_slot_ranges, RANGES,
	  .summary = "Takes ranges of slots that have no owner." },
	{ "cluster|delslots", delete_slots, SLOTS, .summary = "Forgets who owns these slots." },
	{ "cluster|delslotsrange", delete_slot_ranges, RANGES,
	  .summary = "Forgets who owns these ranges of slots." },
	{ "cluster|flushslots", flush_slots, .arity = 2, CHANGES,
	  .summary = "Gives up every slot of an empty node." },
	{ "cluster|setslot", set_slot, .arity = -4, CHANGES,
	  .syntax = "slot <IMPORTING node-id | MIGRATING node-id | NODE node-id | STABLE>",
	  .summary = "Begins, ends or calls off the move of a slot." },
	{ 0 },
};
