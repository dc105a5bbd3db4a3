/* The cluster's place in a node: its start and end, and the lock on its topology. */
#include <stdlib.h>

#include "cluster/commands/commands.h"
#include "replication/replication.h"

const struct cluster_settings *cluster_settings(const struct node *node)
{
	return &cluster_of(node)->settings;
}

const struct cluster_view *cluster_view(const struct node *node)
{
	return cluster_of(node)->view;
}

void cluster_observe(struct node *node, const struct cluster_observer *observer)
{
	struct cluster *cluster = cluster_of(node);
	unsigned count = 0;

	while (cluster->observers[count])
		count++;
	ASSERT(count < OBSERVERS_MAX);
	cluster->observers[count] = observer;
}

/* As if the host had been up for a day, so that no time that the topology notes is near 0. */
static int64_t topology_time_ms(uint64_t monotonic_ns)
{
	return (int64_t)(monotonic_ns / NS_PER_MS) + INT64_C(24) * 60 * 60 * MS_PER_S;
}

static void read_own_data(const struct node *node, struct topology *topology)
{
	struct replication_progress progress = replication_progress(node);
	bool has_data = progress.has_synchronised || peer_is(topology->myself, CLUSTER_PRIMARY);

	topology->data.offset = has_data ? progress.offset : 0;
	/* A node that has stood still notices a broken link late, so that moment would not do. */
	if (progress.heard_ns)
		topology->data.primary_heard_ms = topology_time_ms(progress.heard_ns);
	else if (!progress.has_synchronised)
		topology->data.primary_heard_ms = 0;
}

struct topology *cluster_lock(struct node *node)
{
	struct cluster *cluster = cluster_of(node);
	struct topology *topology = cluster->topology;

	pthread_mutex_lock(&cluster->mutex);
	topology->now_ms = topology_time_ms(clock_monotonic_ns());

	int64_t offset_ms = (int64_t)(clock_unix_ns() / NS_PER_MS) - topology->now_ms;

	/* Rounding must not make a past time seem to move. */
	if (labs(offset_ms - topology->unix_offset_ms) > TOPOLOGY_TICK_MS)
		topology->unix_offset_ms = offset_ms;
	if (cluster->bus)
		read_own_data(node, topology);
	return topology;
}

void cluster_unlock_quietly(struct node *node)
{
	pthread_mutex_unlock(&cluster_of(node)->mutex);
}

void cluster_wake_bus(const struct cluster *cluster)
{
	if (cluster->poller)
		poller_wake(cluster->poller);
}

void cluster_unlock(struct node *node)
{
	cluster_unlock_quietly(node);
	cluster_wake_bus(cluster_of(node));
}

static int choose_bus_port(const struct node *node, struct buffer *error)
{
	const struct node_identity *identity = &node->identity;
	int64_t client_port = identity->tls_cluster ? identity->tls_port : identity->port;
	int64_t port = cluster_settings(node)->bus_port;

	if (!client_port)
		return config_refuse(error, "A cluster node needs a `%s` other than 0.",
				     identity->tls_cluster ? "tls-port" : "port");
	if (!port)
		port = client_port + BUS_PORT_DISTANCE;
	if (port > UINT16_MAX)
		return config_refuse(error,
				     "The cluster bus cannot use port %" PRId64
				     ", which is 10000 above "
				     "the clients'. Set `cluster-port`, or choose a lower port.",
				     port);
	return (int)port;
}

static void release(struct node *node)
{
	struct cluster *cluster = cluster_of(node);

	if (!cluster->topology)
		return;
	relay_send(cluster, SIZE_MAX);
	cluster_file_close(cluster);
	topology_destroy(cluster->topology);
	mem_free(cluster->view);
	if (cluster->poller)
		poller_destroy(cluster->poller);
	cluster->poller = NULL;
	cluster->topology = NULL;
	cluster->view = NULL;
}

int cluster_prepare(struct node *node, struct buffer *error)
{
	struct cluster *cluster = cluster_of(node);
	struct random seed;

	cluster->node = node;
	if (!cluster->settings.enabled)
		return 0;
	if (replication_has_primary(node))
		return config_refuse(error,
				     "replicaof directive not allowed in cluster mode. Remove "
				     "it, and use CLUSTER REPLICATE.");

	int port = choose_bus_port(node, error);

	if (port < 0)
		return port;
	cluster->bus_port = port;
	cluster->settings.topology.tls = node->identity.tls_cluster;
	pthread_mutex_init(&cluster->mutex, NULL);
	pthread_mutex_init(&cluster->file_mutex, NULL);
	pthread_mutex_init(&cluster->relay_mutex, NULL);
	STAILQ_INIT(&cluster->outgoing);
	random_secret(&seed, sizeof(seed));
	cluster->topology = topology_create(&cluster->settings.topology, seed,
					    topology_time_ms(clock_monotonic_ns()));
	cluster_apply_settings(node);
	if (cluster_file_open(cluster, error)) {
		release(node);
		return -EINVAL;
	}
	cluster->view = topology_view(cluster->topology);
	memcpy(cluster->filled_slots, cluster->topology->myself->slots, SLOT_MAP_BYTES);

	const struct cluster_node *primary = cluster_followed(cluster->view);

	if (primary)
		replication_start_as_replica(
			node, span_of(primary->ip),
			cluster_node_port(primary, node->identity.tls_replication));
	return port;
}

static int start(struct node *node, UNUSED struct buffer *error)
{
	debug_add_actions(node, cluster_debug_actions);
	if (cluster_view(node))
		relay_start(node);
	return 0;
}

static uint64_t upkeep(struct worker *worker)
{
	if (!cluster_view(worker->node))
		return UINT64_MAX;
	cluster_of(worker->node)->heartbeats_ns[worker->index] = worker->now_ns;
	return worker->now_ns + TOPOLOGY_TICK_MS * NS_PER_MS;
}

static size_t link_bytes(struct node *node)
{
	const struct topology *topology = cluster_lock(node);
	size_t bytes = cluster_of(node)->outgoing_bytes;
	const struct bus_link *link;

	TAILQ_FOREACH(link, &topology->links, entry)
		bytes += sizeof(*link) + link->in.capacity + link_unsent_bytes(link);
	cluster_unlock_quietly(node);
	return bytes;
}

static void info(struct node *node, const char *section, struct buffer *text)
{
	if (cluster_view(node) && strcmp(section, "metrics") == 0)
		cluster_describe(node, cluster_view(node), text);
	else if (strcmp(section, "memory") == 0)
		buffer_printf(text, "mem_cluster_links:%zu\r\n",
			      cluster_view(node) ? link_bytes(node) : 0);
}

static void reset_stats(struct node *node)
{
	if (!cluster_view(node))
		return;
	cluster_lock(node)->counters = (struct bus_counters){ 0 };
	cluster_unlock_quietly(node);
}

static void end_transaction(struct call *call)
{
	cluster_lock(call->node)->in_transaction = false;
	cluster_unlock(call->node);
}

const struct feature cluster_feature = {
	.group = "cluster",
	.commands = COMMAND_TABLES(cluster_membership_commands, cluster_slot_commands,
				   cluster_report_commands, cluster_map_commands),
	.settings = cluster_setting_rows,
	.state_size = sizeof(struct cluster),
	.start = start,
	.stop = release,
	.upkeep = upkeep,
	.admit = relay_admit,
	.info = info,
	.settle = end_transaction,
	.reset_stats = reset_stats,
};
