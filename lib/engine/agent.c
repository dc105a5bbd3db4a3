/* Wires the sentinel agent to the network. */
#include "engine/internal.h"
#include "sentinel/sentinel.h"

int engine_start_agent(struct engine *engine, struct buffer *error)
{
	const struct engine_settings *settings = &engine->settings;
	bool alone = sentinel_is_alone(engine->node);

	if (alone && (*settings->dpdk_device || *settings->unix_socket))
		return config_refuse(error,
				     "--sentinel serves kernel TCP only. Remove `dpdk-device` "
				     "and `unixsocket`.");

	struct sentinel_host host = { engine_control_network(engine, error), engine->agent_port };
	struct service service = { alone ? "port" : "sentinel-port", host.port, &sentinel_handler };

	if (!host.network || engine_listen_for_control(engine, host.network, &service, error))
		return -EINVAL;
	if (engine->port) {
		host.dpdk_address = engine_dpdk_address(engine, settings->port);
		host.kernel_address = engine_kernel_address(engine);
		if (!host.kernel_address.family)
			return config_refuse(error, "The agent reaches its own node through the "
						    "kernel. Add 127.0.0.1 to `bind`.");
	}
	return sentinel_start(engine->node, &host, error);
}
