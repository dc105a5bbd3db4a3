/* Wires the cluster bus to the network. */
#include "cluster/cluster.h"
#include "engine/internal.h"

int engine_prepare_bus(struct engine *engine, struct buffer *error)
{
	if (engine->agent_port && cluster_settings(engine->node)->enabled)
		return config_refuse(error, "A cluster fails over by itself, with no agent. Remove "
					    "`cluster-enabled` or the `sentinel` lines.");
	engine->bus_port = cluster_prepare(engine->node, error);
	if (engine->bus_port < 0)
		return -EINVAL;
	engine_reserve_control_port(engine, engine->bus_port);
	return 0;
}

int engine_listen_for_bus(struct engine *engine, struct buffer *error)
{
	struct service service = { "cluster-port", engine->bus_port, &cluster_bus_handler };

	if (!engine->bus_port)
		return 0;
	if (engine->node->identity.tls_cluster)
		service.security = LISTEN_TLS_MUTUAL;
	engine->bus_network = engine_control_network(engine, error);
	if (!engine->bus_network)
		return -EINVAL;
	return engine_listen_for_control(engine, engine->bus_network, &service, error);
}
