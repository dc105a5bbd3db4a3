/* Opens the DPDK port from its settings, and starts and stops its capture. */
#include "dpdk/dpdk.h"
#include "engine/internal.h"

struct capture_state {
	char *path;
	int64_t bytes_max;
	struct network *port;
};

static int apply_capture(void *context, struct buffer *error)
{
	const struct node *node = context;
	const struct capture_state *capture = node->state[FEATURE_PORT];

	if (capture->port)
		return dpdk_capture(capture->port, capture->path, capture->bytes_max, error);
	return *capture->path ? config_refuse(error, "`dpdk-capture` needs a `dpdk-device`. On "
						     "kernel sockets, use tcpdump.")
			      : 0;
}

#define SETTINGS_OWNER struct capture_state

static const struct setting rows[] = {
	SETTING_TEXT("dpdk-capture", path, .flags = SETTING_PROTECTED, .apply = apply_capture,
		     .help = "A `.pcapng` file to overwrite with the DPDK port's packets; empty "
			     "stops the capture"),
	SETTING_BYTES("dpdk-capture-max-size", bytes_max, .min = 64 * KIB, .initial = 100 * MIB,
		      .help = "The size at which the next capture stops"),
	{ 0 },
};

const struct feature port_feature = { .settings = rows,
				      .state_size = sizeof(struct capture_state) };

int engine_check_portless(const struct engine_settings *settings, struct buffer *error)
{
	if (*settings->dpdk_address || *settings->dpdk_gateway || settings->dpdk_vlan ||
	    settings->dpdk_mtu != DPDK_MTU_DEFAULT)
		return config_refuse(error, "`dpdk-address` and the other `dpdk-` settings need a "
					    "`dpdk-device`. Set it, or remove them.");
	return 0;
}

struct dpdk_options engine_dpdk_options(const struct engine *engine)
{
	const struct engine_settings *settings = &engine->settings;

	return (struct dpdk_options){
		.device = settings->dpdk_device,
		.address = settings->dpdk_address,
		.gateway = settings->dpdk_gateway,
		.eal_args = settings->dpdk_eal_args,
		.lcores = &engine->lcores,
		.connections_max = engine->node->settings.max_clients,
		.exception_path = true,
		.kernel_ports = engine->kernel_ports,
		.mtu = settings->dpdk_mtu,
		.vlan = settings->dpdk_vlan,
		.simd = engine->node->identity.parser_name,
	};
}

static int open_port(struct engine *engine, struct buffer *error)
{
	struct dpdk_options options = engine_dpdk_options(engine);

	engine->port = dpdk_network_create(&options, error);
	if (!engine->port)
		return -EINVAL;
	engine_tls_attach(engine->tls, engine->port);
	return 0;
}

int engine_open_port(struct engine *engine, struct buffer *error)
{
	struct capture_state *capture = engine->node->state[FEATURE_PORT];
	int result = *engine->settings.dpdk_device
			     ? open_port(engine, error)
			     : engine_check_portless(&engine->settings, error);

	capture->port = engine->port;
	return result ? result : apply_capture(engine->node, error);
}
