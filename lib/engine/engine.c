#include "cluster/cluster.h"
#include "cluster/lossless/lossless.h"
#include "cluster/route/route.h"
#include "commands/commands.h"
#include "commands/server/server.h"
#include "dispatch/rename.h"
#include "engine/internal.h"
#include "metrics/metrics.h"
#include "persist/aof/aof.h"
#include "persist/image/image.h"
#include "persist/journal.h"
#include "persist/migrate/migrate.h"
#include "persist/persist.h"
#include "persist/snapshot.h"
#include "replication/insync/insync.h"
#include "replication/replication.h"
#include "script/script.h"
#include "sentinel/sentinel.h"

static const struct feature *const features[FEATURE_COUNT] = {
	[FEATURE_ACL] = &acl_feature,
	[FEATURE_ROUTE] = &route_feature,
	[FEATURE_EVICTION] = &eviction_feature,
	[FEATURE_JOURNAL] = &journal_feature,
	[FEATURE_IMAGE] = &image_feature,
	[FEATURE_PERSIST] = &persist_feature,
	[FEATURE_REPLICATION] = &replication_feature,
	[FEATURE_INSYNC] = &insync_feature,
	[FEATURE_MIGRATE] = &migrate_feature,
	[FEATURE_PUBSUB] = &pubsub_feature,
	[FEATURE_SCRIPT] = &script_feature,
	[FEATURE_CONNECTION] = &connection_feature,
	[FEATURE_TRANSACTION] = &transaction_feature,
	[FEATURE_BLOCKING] = &blocking_feature,
	[FEATURE_TRACKING] = &tracking_feature,
	[FEATURE_MONITOR] = &monitor_feature,
	[FEATURE_NOTIFY] = &notify_feature,
	[FEATURE_EXPIRY] = &expiry_feature,
	[FEATURE_DEFRAG] = &defrag_feature,
	[FEATURE_SNAPSHOT] = &snapshot_feature,
	[FEATURE_AOF] = &aof_feature,
	[FEATURE_SENTINEL] = &sentinel_feature,
	[FEATURE_CLUSTER] = &cluster_feature,
	[FEATURE_LOSSLESS] = &lossless_feature,
	[FEATURE_SERVER] = &server_feature,
	[FEATURE_PORT] = &port_feature,
	[FEATURE_SLOWLOG] = &slowlog_feature,
	[FEATURE_LATENCY] = &latency_feature,
	[FEATURE_HOTKEYS] = &hotkeys_feature,
	[FEATURE_DEBUG] = &debug_feature,
	[FEATURE_KEY] = &key_feature,
	[FEATURE_STRING] = &string_feature,
	[FEATURE_BITMAP] = &bitmap_feature,
	[FEATURE_HYPERLOGLOG] = &hyperloglog_feature,
	[FEATURE_HASH] = &hash_feature,
	[FEATURE_SET] = &set_feature,
	[FEATURE_LIST] = &list_feature,
	[FEATURE_ZSET] = &zset_feature,
	[FEATURE_GEO] = &geo_feature,
	[FEATURE_STREAM] = &stream_feature,
	[FEATURE_SORT] = &sort_feature,
};

struct engine *engine_create(void)
{
	uint64_t seed;

	random_secret(&seed, sizeof(seed));
	hashing_setup(seed);
	mem_thread_start(0);

	struct engine *engine = mem_zalloc(sizeof(*engine));

	engine->node = node_create(features);
	config_add(engine->node->config, engine_setting_rows, &engine->settings);
	engine->tls = engine_tls_create(engine->node);
	config_add(engine->node->config, engine_cpu_rows, &engine->cpu_lists);
	config_add(engine->node->config, rename_setting_rows, &engine->node->commands);
	config_add(engine->node->config, oom_settings, &server_of(engine->node)->oom);
	return engine;
}

struct node *engine_node(struct engine *engine)
{
	return engine->node;
}

void engine_add_network(struct engine *engine, struct network *network)
{
	engine->added = network;
}

static void run_lcore(void *context, unsigned index)
{
	const struct node *node = context;

	worker_run(node->workers[index]);
}

int engine_start(struct engine *engine, struct buffer *error)
{
	struct node *node = engine->node;

	node->identity.port = engine->settings.port;
	if (engine_tls_start(engine->tls, error))
		return -EINVAL;
	engine->agent_port = sentinel_port(node, error);
	if (engine->agent_port < 0)
		return -EINVAL;
	if (sentinel_is_embedded(node))
		insync_expect_voters(node);
	if (sentinel_is_alone(node))
		return engine_start_agent(engine, error) ? -EINVAL
							 : engine_start_metrics(engine, error);

	int result = engine_place_threads(engine, error);

	if (result)
		return result;
	mem_start_purging();
	node->identity.unix_socket = engine->settings.unix_socket;
	engine_reserve_control_port(engine, engine->agent_port);
	engine_reserve_control_port(engine, engine->settings.metrics_port);
	result = route_prepare(node, engine->lcores.count, error);
	if (!result)
		result = engine_prepare_bus(engine, error);
	if (!result)
		result = node_start(node, &engine->lcores, error);
	if (!result)
		result = engine_open_networks(engine, error);
	if (!result)
		result = engine_listen(engine, error);
	if (!result)
		result = engine_check_listening(engine, error);
	if (!result)
		result = engine_listen_on_shard_ports(engine, error);
	if (!result)
		result = engine_listen_for_bus(engine, error);
	if (!result && engine->agent_port)
		result = engine_start_agent(engine, error);
	if (!result)
		result = engine_start_metrics(engine, error);
	if (result)
		return result;
	for (unsigned lcore = 0; lcore < engine->lcores.count; lcore++) {
		struct driver *drivers[POLLER_DRIVERS_MAX];
		unsigned count = 0;

		if (engine->port)
			drivers[count++] = engine->port->drivers[lcore];
		else if (engine->added)
			drivers[count++] = engine->added->drivers[lcore];
		drivers[count++] = engine->sockets->drivers[lcore];
		worker_set_drivers(node->workers[lcore], drivers, count, engine->lcores.share_cpus);
	}
	if (engine->bus_network)
		cluster_start_bus(node, engine->bus_network);
	mem_publish();
	node->identity.startup_bytes = mem_used();
	engine->threads = lcores_start(&engine->lcores, run_lcore, node);
	return 0;
}

static void close_network(struct network **network)
{
	if (*network)
		(*network)->ops->destroy(*network);
	*network = NULL;
}

void engine_join(struct engine *engine)
{
	if (engine->threads)
		lcores_join(engine->threads);
	engine->threads = NULL;
	sentinel_wait(engine->node);
	cluster_wait(engine->node);
	metrics_stop(engine->metrics);
}

void engine_wait(struct engine *engine)
{
	engine_join(engine);
	node_finish(engine->node);
	metrics_destroy(engine->metrics);
	engine->metrics = NULL;
	while (engine->control_network_count)
		close_network(&engine->control_networks[--engine->control_network_count]);
	close_network(&engine->port);
	close_network(&engine->sockets);
}

void engine_destroy(struct engine *engine)
{
	node_stop(engine->node);
	engine_wait(engine);
	node_destroy(engine->node);
	engine_tls_destroy(engine->tls);
	mem_free(engine);
}
