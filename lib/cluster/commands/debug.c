/* Faults on the bus, for tests. */
#include "cluster/commands/commands.h"

static void drop_packets(struct call *call)
{
	int64_t type;

	if (!cluster_is_enabled(call) ||
	    !argument_in_range(call, 2, BUS_EVERY_TYPE, UINT16_MAX, NULL, &type))
		return;
	cluster_lock(call->node)->ignored_type = (int)type;
	cluster_unlock_quietly(call->node);
	reply_ok(call);
}

static void drop_links(struct topology *topology, const struct cluster_peer *only, bool outbound,
		       bool inbound)
{
	FOR_EACH_PEER(peer, topology) {
		if (outbound && (!only || peer == only))
			topology_drop_link(topology, peer->link);
		if (inbound && (!only || peer == only))
			topology_drop_link(topology, peer->inbound_link);
	}
}

static void kill_links(struct call *call)
{
	bool both = argument_is(call, 3, "all"), outbound = both || argument_is(call, 3, "to");
	bool inbound = both || argument_is(call, 3, "from");

	if (!cluster_is_enabled(call))
		return;
	if (!argument_is(call, 2, "kill") || (!outbound && !inbound)) {
		reply_error(call, ERROR_SYNTAX);
		return;
	}

	struct topology *topology = cluster_lock(call->node);
	const struct cluster_peer *only =
		argument_is(call, 4, "all") ? NULL : cluster_argument_peer(call, topology, 4);

	if (!call_failed(call)) {
		drop_links(topology, only, outbound, inbound);
		reply_ok(call);
	}
	cluster_unlock(call->node);
}

const struct debug_action cluster_debug_actions[] = {
	{ "drop-cluster-packet-filter", drop_packets, 1, 1, .syntax = "<type>",
	  .summary = "Ignores bus messages of this type; -2 is every type, and -1 none." },
	{ "clusterlink", kill_links, 3, 3, .syntax = "KILL <TO | FROM | ALL> <node-id | ALL>",
	  .summary = "Closes connections of the bus." },
	{ 0 },
};
