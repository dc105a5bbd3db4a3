/* Joining and leaving a cluster, and changing roles in it. */
#include "cluster/commands/commands.h"
#include "sentinel/place.h"

#define WORD_SHOWN_MAX 128

static bool read_port(struct call *call, uint32_t argument, const char *kind, int64_t *port)
{
	if (integer_parse(call->argv[argument], port))
		return true;
	reply_error(call, "ERR Invalid %s port specified: %.*s", kind,
		    SPAN_ARGS(call->argv[argument], WORD_SHOWN_MAX));
	return false;
}

static bool is_port(int64_t port)
{
	return port > 0 && port <= UINT16_MAX;
}

/* In its usual spelling. */
static bool read_ip(struct span text, char ip[CLUSTER_IP_BYTES])
{
	struct address address;

	if (!cluster_is_word(text, CLUSTER_IP_BYTES))
		return false;
	*span_copy(ip, text) = '\0';
	if (address_parse(&address, ip, 0))
		return false;
	address_ip_text(&address, ip);
	return true;
}

CHANGE_HANDLER(meet)
{
	char ip[CLUSTER_IP_BYTES];
	int64_t port, bus_port = 0;

	if (call->argc > 5) {
		reply_subcommand_error(call);
		return;
	}
	if (!read_port(call, 3, "base", &port) ||
	    (call->argc == 5 && !read_port(call, 4, "bus", &bus_port)))
		return;
	if (call->argc == 4 && is_port(port))
		bus_port = port + BUS_PORT_DISTANCE;
	if (read_ip(call->argv[2], ip) && is_port(port) && is_port(bus_port))
		topology_meet(topology, ip, port, bus_port);
	else
		reply_error(call, "ERR Invalid node address specified: %.*s:%" PRId64,
			    SPAN_ARGS(call->argv[2], WORD_SHOWN_MAX), port);
}

CHANGE_HANDLER(forget)
{
	/* Gossip may have carried the news here first. */
	if (!topology_find(topology, call->argv[2]) && topology_is_banned(topology, call->argv[2]))
		return;

	struct cluster_peer *peer = cluster_argument_peer(call, topology, 2);

	if (!peer)
		return;
	if (peer == topology->myself)
		reply_error(call, "ERR I tried hard but I can't forget myself...");
	else if (peer == topology->myself->primary)
		reply_error(call, "ERR Can't forget my master!");
	else
		topology_forget(topology, peer);
}

CHANGE_HANDLER(replicate)
{
	const struct cluster_peer *myself = topology->myself;
	struct cluster_peer *peer = cluster_argument_peer(call, topology, 2);

	if (!peer)
		return;
	if (peer == myself)
		reply_error(call, "ERR Can't replicate myself");
	else if (peer_is(peer, CLUSTER_REPLICA))
		reply_error(call, "ERR I can only replicate a master, not a replica.");
	else if (peer_is(myself, CLUSTER_PRIMARY) &&
		 (myself->node.slot_count || !cluster_node_is_empty(call->node)))
		reply_error(
			call,
			"ERR To set a master the node must be empty and without assigned slots.");
	else
		topology_follow(topology, peer);
}

static bool can_be_asked(const struct cluster_peer *primary)
{
	return !peer_is(primary, CLUSTER_FAILED) && primary->link &&
	       primary->link->state == BUS_LINK_OPEN;
}

CHANGE_HANDLER(fail_over)
{
	const struct cluster_peer *myself = topology->myself;
	enum failover_mode mode = call->argc == 2		  ? FAILOVER_PLANNED
				  : argument_is(call, 2, "force") ? FAILOVER_FORCE
								  : FAILOVER_TAKEOVER;

	if (call->argc > 3)
		reply_subcommand_error(call);
	else if (mode == FAILOVER_TAKEOVER && !argument_is(call, 2, "takeover"))
		reply_error(call, ERROR_SYNTAX);
	else if (peer_is(myself, CLUSTER_PRIMARY))
		reply_error(call, "ERR You should send CLUSTER FAILOVER to a replica");
	else if (!myself->primary)
		reply_error(call, "ERR I'm a replica but my master is unknown to me");
	else if (mode == FAILOVER_PLANNED && !can_be_asked(myself->primary))
		reply_error(call,
			    "ERR Master is down or failed, please use CLUSTER FAILOVER FORCE");
	else
		topology_fail_over(topology, mode);
}

static void reset_locked(struct call *call, struct topology *topology)
{
	bool hard = call->argc == 3 && argument_is(call, 2, "hard");

	if (call->argc > 3)
		reply_subcommand_error(call);
	else if (call->argc == 3 && !hard && !argument_is(call, 2, "soft"))
		reply_error(call, ERROR_SYNTAX);
	else if (peer_is(topology->myself, CLUSTER_PRIMARY) && !cluster_node_is_empty(call->node))
		reply_error(call,
			    "ERR CLUSTER RESET can't be called with master nodes containing keys");
	else
		topology_reset(topology, hard);
}

static void reset(struct call *call)
{
	if (!cluster_change(call, reset_locked))
		return;
	/* They were a replica's copy. */
	if (!cluster_node_is_empty(call->node)) {
		call_flush(call, -1, false);
		CALL_EFFECT(call, SPAN("FLUSHALL"));
	}
	cluster_reply_once_saved(call, "OK");
}

CHANGE_HANDLER(set_config_epoch)
{
	int64_t epoch;

	if (!argument_integer(call, 2, &epoch))
		return;
	if (epoch < 0)
		reply_error(call, "ERR Invalid config epoch specified: %" PRId64, epoch);
	else if (topology->peer_count > 1)
		reply_error(call,
			    "ERR The user can assign a config epoch only when the node does not "
			    "know any other node.");
	else if (topology->myself->node.config_epoch)
		reply_error(call, "ERR Node config epoch is already non-zero");
	else
		topology_set_config_epoch(topology, epoch);
}

static void bump_epoch(struct call *call)
{
	if (!cluster_is_enabled(call))
		return;

	struct topology *topology = cluster_lock(call->node);
	bool bumped = topology_bump_epoch(topology);
	uint64_t epoch = topology->myself->node.config_epoch;

	cluster_unlock(call->node);
	cluster_publish(call);
	cluster_reply_once_saved(call, "%s %" PRIu64, bumped ? "BUMPED" : "STILL", epoch);
}

static void save_config(struct call *call)
{
	if (!cluster_is_enabled(call))
		return;

	struct topology *topology = cluster_lock(call->node);

	topology->unsaved = topology->unsynced = true;
	cluster_unlock_quietly(call->node);
	cluster_reply_once_saved(call, "OK");
}

const struct command cluster_membership_commands[] = {
	{ "cluster|meet", meet, .arity = -4, CHANGES, .syntax = "ip port [cluster-bus-port]",
	  .summary = "Joins this node's cluster and that node's into one." },
	{ "cluster|forget", forget, .arity = 3, CHANGES, .syntax = "node-id",
	  .summary = "Removes a node from the cluster, and ignores talk of it for a minute." },
	{ "cluster|replicate", replicate, .arity = 3, CHANGES, .syntax = "node-id",
	  .summary = "Makes this node a replica of that one." },
	{ "cluster|failover", fail_over, .arity = -2, CHANGES, .syntax = "[FORCE | TAKEOVER]",
	  .summary = "Has this replica take its primary's place." },
	{ "cluster|reset", reset, .arity = -2,
	  .flags = CMD_ADMIN | CMD_NO_SCRIPT | CMD_STALE | CMD_FREEZE, .syntax = "[HARD | SOFT]",
	  .summary = "Forgets all other nodes and slots; HARD also takes a new id." },
	{ "cluster|set-config-epoch", set_config_epoch, .arity = 3, CHANGES,
	  .syntax = "config-epoch", .summary = "Gives a new node its first epoch." },
	{ "cluster|bumpepoch", bump_epoch, .arity = 2, CHANGES, VARIES,
	  .summary = "Makes this node's epoch the highest, so that its claims to slots win." },
	{ "cluster|saveconfig", save_config, .arity = 2, CHANGES, .summary = "Writes nodes.conf." },
	{ 0 },
};
