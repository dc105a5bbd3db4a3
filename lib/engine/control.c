/* The control threads' networks and listeners, which are the kernel's. */
#include "dpdk/dpdk.h"
#include "engine/internal.h"
#include "socket/socket.h"

void engine_reserve_control_port(struct engine *engine, uint16_t port)
{
	unsigned count = 0;

	while (engine->kernel_ports[count])
		count++;
	ASSERT(count < CONTROL_PORTS_MAX && !engine->port);
	engine->kernel_ports[count] = port;
}

struct network *engine_control_network(struct engine *engine, struct buffer *error)
{
	struct network *network = socket_network_create(1);

	ASSERT(engine->control_network_count < CONTROL_PORTS_MAX);
	if (!network) {
		config_refuse(error, "Cannot set up sockets: %s.", strerror(errno));
		return NULL;
	}
	engine->control_networks[engine->control_network_count++] = network;
	engine_tls_attach(engine->tls, network);
	return network;
}

struct address engine_dpdk_address(const struct engine *engine, uint16_t port)
{
	if (!engine->port)
		return (struct address){ 0 };

	struct address address = dpdk_address(engine->port, 0);

	address.port = port;
	return address;
}

static bool covers(const struct bound *bound, const struct address *address)
{
	for (unsigned i = 0; i < bound->count; i++) {
		const struct address *listener = &bound->addresses[i];

		if (listener->family == address->family &&
		    (address_is_wildcard(listener) ||
		     memcmp(listener->ip, address->ip, sizeof(address->ip)) == 0))
			return true;
	}
	return false;
}

int engine_listen_for_control(const struct engine *engine, struct network *network,
			      const struct service *service, struct buffer *error)
{
	struct listen_options options = engine_listen_options(engine, service);
	struct bound bound;
	int result = engine_bind(engine, network, service, &bound, error);

	if (result)
		return result;
	if (!engine->port)
		return bound.count ? 0
				   : config_refuse(error,
						   "`%s` has no address to listen on. Set `bind`.",
						   service->port_setting);

	/* The exception path gives the kernel the port's addresses. */
	for (unsigned i = 0; i < DPDK_ADDRESSES_MAX && !result; i++) {
		options.address = dpdk_address(engine->port, i);
		options.address.port = service->port;
		if (options.address.family && !covers(&bound, &options.address))
			result = network->ops->listen(network, &options);
	}
	if (result)
		return config_refuse(
			error, "Cannot listen on `dpdk-address` port %u: %s. Choose another `%s`.",
			service->port, strerror(-result), service->port_setting);
	return 0;
}

struct address engine_kernel_address(const struct engine *engine)
{
	struct address address = engine->first_listener;

	if (address.family && address_is_wildcard(&address))
		address_parse(&address, address.family == ADDRESS_IPV4 ? "127.0.0.1" : "::1",
			      address.port);
	return address;
}
