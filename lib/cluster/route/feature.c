#include "cluster/route/state.h"
#include "persist/persist.h"

/* Below the kernel's ephemeral ports, with room for ten nodes whose own ports are adjacent. */
#define SHARD_PORTS_BASE 31000
#define SHARD_PORTS_PER_NODE 100
#define LOAD_POLL_NS (10 * NS_PER_MS)

_Static_assert(LCORES_MAX <= SHARD_PORTS_PER_NODE, "neighbours' shard ports must not overlap");

#define SETTINGS_OWNER struct routing
static const struct setting settings[] = {
	SETTING_BOOL("cluster-allow-reads-when-down", reads_when_down,
		     .help = "Whether the node still serves reads of its slots while the cluster "
			     "is down"),
	SETTING_BOOL("cluster-allow-pubsubshard-when-down", shard_pubsub_when_down, .initial = true,
		     .help = "Whether the node still serves its shard channels while the cluster "
			     "is down"),
	SETTING_BOOL("shard-ports", shard_ports, .flags = SETTING_STARTUP_ONLY,
		     .help = "Whether each lcore also has a port of its own, for cluster clients"),
	SETTING_INT("shard-first-port", first_shard_port, .max = UINT16_MAX,
		    .flags = SETTING_STARTUP_ONLY,
		    .help = "The first lcore's port. 0 means 31000 plus 100 times the last digit "
			    "of `port`"),
	{ 0 },
};

static int choose_shard_ports(struct node *node, unsigned lcore_count, struct buffer *error)
{
	const struct routing *routing = routing_of(node);
	int64_t port = node_main_port(node);
	int64_t first = routing->first_shard_port;

	if (!routing->shard_ports)
		return 0;
	if (!port)
		return config_refuse(error, "`shard-ports` needs a `port` or a `tls-port`.");
	if (!first)
		first = SHARD_PORTS_BASE + port % 10 * SHARD_PORTS_PER_NODE;
	if (first + lcore_count - 1 > UINT16_MAX)
		return config_refuse(error,
				     "`shard-first-port` leaves no port for some of the %u lcores.",
				     lcore_count);
	node->identity.shard_port = first;
	node->identity.shard_count = lcore_count;
	return 0;
}

int route_prepare(struct node *node, unsigned lcore_count, struct buffer *error)
{
	node->clustered = cluster_settings(node)->enabled;
	if (node->clustered)
		node->settings.databases = 1;
	return choose_shard_ports(node, lcore_count, error);
}

static int start(struct node *node, UNUSED struct buffer *error)
{
	static const struct cluster_observer observer = { .view_changed = route_view_changed,
							  .present = shards_present };

	cluster_observe(node, &observer);
	if (node->clustered) {
		route_mark_slots(node);
		shards_balance(node);
	}
	return 0;
}

/* Keys that were loaded for an unassigned slot claim it. Those of another's wait to be moved. */
static void account_for_loaded_keys(struct node *node)
{
	const struct database *database = keyspace_peek(node->keyspace, 0);
	const struct cluster_view *view = cluster_view(node);
	struct topology *topology = cluster_lock(node);
	unsigned claimed = 0, foreign = 0;

	for (unsigned slot = 0; database && slot < SLOT_COUNT; slot++) {
		struct cluster_peer *owner = topology->owners[slot];

		if (topology->myself->node.flags & CLUSTER_REPLICA || owner == topology->myself ||
		    view->owners[slot] == view->myself || topology->importing_from[slot] ||
		    !shelf_glance(&database->shelves[slot]).count)
			continue;
		if (owner)
			topology_mark(topology, slot, NULL, owner);
		else
			topology_assign(topology, slot, topology->myself);
		claimed += !owner;
		foreign += !!owner;
	}
	cluster_unlock(node);
	if (claimed)
		logger_print(LOGGER_NOTICE, "Claiming %u unassigned slots that loaded keys are in",
			     claimed);
	if (foreign)
		logger_print(LOGGER_WARNING,
			     "Loaded keys are in %u slots of other nodes. Those are marked as "
			     "importing, for `redis-cli --cluster fix`",
			     foreign);
}

static uint64_t upkeep(struct worker *worker)
{
	if (worker->index != 0 || !worker->node->clustered)
		return UINT64_MAX;
	if (persist_is_loading(worker->node))
		return worker->now_ns + LOAD_POLL_NS;

	struct call call = call_begin(worker);
	bool has_node = call_take_node(&call, CMD_FREEZE);

	if (has_node) {
		/* This empties the slots that were lost during the load. */
		cluster_publish(&call);
		account_for_loaded_keys(worker->node);
	}
	call_end(&call);
	return has_node ? UINT64_MAX : worker->now_ns + LOAD_POLL_NS;
}

const struct feature route_feature = {
	.group = "cluster",
	.commands = COMMAND_TABLES(route_commands),
	.settings = settings,
	.state_size = sizeof(struct routing),
	.start = start,
	.upkeep = upkeep,
	.admit = route_admit,
	.confirm = route_confirm,
};
