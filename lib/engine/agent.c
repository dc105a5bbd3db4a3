/* Wires the sentinel agent to the network. */
#include "engine/internal.h"
#include "sentinel/sentinel.h"

/* Alone, the agent has a node's two ports. In a node, its one port is as secure as its links. */
static int listen_for_agent(const struct engine *engine, const struct sentinel_host *host,
			    struct buffer *error)
{
	const struct node_identity *identity = &engine->node->identity;
	struct service plain = { "port", identity->port, &sentinel_handler };
	struct service secure = { "tls-port", identity->tls_port, &sentinel_handler,
				  .security = LISTEN_TLS };
	struct service embedded = { "sentinel-port", host->port, &sentinel_handler,
				    .security = host->secure ? LISTEN_TLS : LISTEN_PLAIN };

	if (!sentinel_is_alone(engine->node))
		return engine_listen_for_control(engine, host->network, &embedded, error);
	if (plain.port && engine_listen_for_control(engine, host->network, &plain, error))
		return -EINVAL;
	return secure.port ? engine_listen_for_control(engine, host->network, &secure, error) : 0;
}

int engine_start_agent(struct engine *engine, struct buffer *error)
{
	const struct engine_settings *settings = &engine->settings;
	bool alone = sentinel_is_alone(engine->node);

	if (alone && (*settings->dpdk_device || *settings->unix_socket))
		return config_refuse(error,
				     "--sentinel serves kernel TCP only. Remove `dpdk-device` "
				     "and `unixsocket`.");

	struct sentinel_host host = { engine_control_network(engine, error), engine->agent_port,
				      .secure = engine->node->identity.tls_replication };

	if (!host.network || listen_for_agent(engine, &host, error))
		return -EINVAL;
	if (engine->port) {
		host.dpdk_address = engine_dpdk_address(engine, node_peer_port(engine->node));
		host.kernel_address = engine_kernel_address(engine);
		host.kernel_address.port = host.dpdk_address.port;
		if (!host.kernel_address.family)
			return config_refuse(error, "The agent reaches its own node through the "
						    "kernel. Add 127.0.0.1 to `bind`.");
	}
	return sentinel_start(engine->node, &host, error);
}
