#include <netdb.h>

#include "dpdk/dpdk.h"
#include "engine/internal.h"
#include "sentinel/sentinel.h"
#include "socket/socket.h"

static struct listen_options options_of(const struct engine_settings *settings)
{
	return (struct listen_options){ .address.port = settings->port,
					.backlog = settings->backlog,
					.handler = &session_handler };
}

static int resolve(const char *name, struct address *address)
{
	struct addrinfo hints = { .ai_family = strchr(name, ':') ? AF_INET6 : AF_INET,
				  .ai_socktype = SOCK_STREAM };
	struct addrinfo *found;
	char numeric[NI_MAXHOST];

	if (strcmp(name, "*") == 0 || strcmp(name, "::*") == 0)
		return address_parse(address, *name == '*' ? "0.0.0.0" : "::", address->port);
	if (getaddrinfo(name, NULL, &hints, &found))
		return -EADDRNOTAVAIL;

	int failed = getnameinfo(found->ai_addr, found->ai_addrlen, numeric, sizeof(numeric), NULL,
				 0, NI_NUMERICHOST);

	freeaddrinfo(found);
	return failed ? -EADDRNOTAVAIL : address_parse(address, numeric, address->port);
}

static bool host_lacks_address(int result)
{
	return result == -EADDRNOTAVAIL || result == -EAFNOSUPPORT || result == -EPROTONOSUPPORT;
}

/* One TCP port, on every address that `bind` names. */
struct service {
	struct network *network;
	struct listen_options options;
	const char *port_setting;
	struct address first; /* of the listeners that were opened */
	bool on_every_ipv4;
};

static bool is_wildcard(const struct address *address)
{
	return memcmp(address->ip, (uint8_t[sizeof(address->ip)]){ 0 }, sizeof(address->ip)) == 0;
}

/* Returns how many listeners it opened, or a negative errno. */
static int listen_on_addresses(const struct bind_list *bind, struct service *service,
			       struct buffer *error)
{
	int opened = 0;

	for (unsigned i = 0; service->options.address.port && i < bind->count; i++) {
		bool optional = bind->words[i][0] == '-';
		const char *name = bind->words[i] + optional;
		struct listen_options options = service->options;
		int result = resolve(name, &options.address);

		if (!result)
			result = service->network->ops->listen(service->network, &options);
		if (!result && opened++ == 0)
			service->first = options.address;
		service->on_every_ipv4 |= !result && options.address.family == ADDRESS_IPV4 &&
					  is_wildcard(&options.address);
		if (!result || (optional && host_lacks_address(result)))
			continue;
		buffer_printf(error, "Cannot listen on %s port %u: %s. ", name,
			      options.address.port, strerror(-result));
		if (result == -EADDRINUSE || result == -EACCES)
			buffer_printf(error, "Choose another `%s`.", service->port_setting);
		else
			buffer_printf(error, "Set `bind` to an address of this host.");
		return result;
	}
	return opened;
}

static int listen_on_path(struct engine *engine, struct buffer *error)
{
	struct listen_options options = options_of(&engine->settings);

	options.address = (struct address){ .family = ADDRESS_UNIX };
	options.path = engine->settings.unix_socket;
	options.permissions = engine->settings.unix_permissions;

	int result = engine->sockets->ops->listen(engine->sockets, &options);

	if (result)
		buffer_printf(error, "Cannot listen on %s: %s. Choose another `unixsocket`.",
			      options.path, strerror(-result));
	return result;
}

static int listen_on_port(struct engine *engine, struct buffer *error)
{
	const struct engine_settings *settings = &engine->settings;
	struct listen_options options = options_of(settings);

	if (settings->port == 0)
		return config_refuse(error, "`dpdk-device` needs a `port` other than 0.");
	engine->kernel_ports[0] = engine->agent_port;
	engine->port = dpdk_network_create(
		&(struct dpdk_options){
			.device = settings->dpdk_device,
			.address = settings->dpdk_address,
			.gateway = settings->dpdk_gateway,
			.eal_args = settings->dpdk_eal_args,
			.lcores = &engine->lcores,
			.connections_max = engine->node->settings.max_clients,
			.exception_path = true,
			.kernel_ports = engine->kernel_ports,
		},
		error);
	if (!engine->port)
		return -EINVAL;

	int result = engine->port->ops->listen(engine->port, &options);

	if (result)
		buffer_printf(error, "Cannot listen on the DPDK port: %s. Choose another `port`.",
			      strerror(-result));
	return result;
}

int engine_listen(struct engine *engine, struct buffer *error)
{
	const struct engine_settings *settings = &engine->settings;

	if (!*settings->dpdk_device && (*settings->dpdk_address || *settings->dpdk_gateway))
		return config_refuse(error, "`dpdk-address` and `dpdk-gateway` need a "
					    "`dpdk-device`. Set it, or remove them.");
	engine->sockets = socket_network_create(engine->lcores.count);
	if (!engine->sockets)
		return config_refuse(error, "Cannot set up sockets: %s.", strerror(errno));

	struct service service = { engine->sockets, options_of(settings), "port" };
	int opened = listen_on_addresses(&settings->bind, &service, error);

	engine->first_listener = service.first;
	if (opened < 0)
		return opened;
	if (*settings->unix_socket && listen_on_path(engine, error))
		return -EINVAL;
	if (*settings->dpdk_device)
		return listen_on_port(engine, error);
	if (!opened && !*settings->unix_socket)
		return config_refuse(error, "Nothing to listen on. Set `port` and `bind`, "
					    "`unixsocket` or `dpdk-device`.");
	return 0;
}

/* The exception path gives the kernel the port's address, so the agent can listen there too. */
static int listen_beside_port(const struct engine *engine, struct service *service,
			      struct sentinel_host *host, struct buffer *error)
{
	const char *subnet = engine->settings.dpdk_address;
	char *ip = mem_strdup((struct span){ subnet, strcspn(subnet, "/") });
	int result = address_parse(&service->options.address, ip, host->port);

	mem_free(ip);
	host->dpdk_address = service->options.address;
	host->dpdk_address.port = engine->settings.port;
	host->kernel_address = engine->first_listener;
	if (host->kernel_address.family && is_wildcard(&host->kernel_address))
		address_parse(&host->kernel_address,
			      host->kernel_address.family == ADDRESS_IPV4 ? "127.0.0.1" : "::1",
			      engine->settings.port);
	if (!result && !service->on_every_ipv4)
		result = service->network->ops->listen(service->network, &service->options);
	if (result)
		return config_refuse(error, "The agent cannot listen on `dpdk-address`: %s.",
				     strerror(-result));
	if (!host->kernel_address.family)
		return config_refuse(error,
				     "The agent reaches its own node through the kernel. Add "
				     "127.0.0.1 to `bind`.");
	return 0;
}

int engine_start_agent(struct engine *engine, struct buffer *error)
{
	const struct engine_settings *settings = &engine->settings;
	bool alone = sentinel_is_alone(engine->node);

	if (alone && (*settings->dpdk_device || *settings->unix_socket))
		return config_refuse(error,
				     "--sentinel serves kernel TCP only. Remove `dpdk-device` "
				     "and `unixsocket`.");
	engine->agent_sockets = socket_network_create(1);
	if (!engine->agent_sockets)
		return config_refuse(error, "Cannot set up sockets: %s.", strerror(errno));

	struct sentinel_host host = { engine->agent_sockets, engine->agent_port };
	struct service service = { host.network, options_of(settings),
				   alone ? "port" : "sentinel-port" };

	service.options.address.port = host.port;
	service.options.handler = &sentinel_handler;

	int opened = listen_on_addresses(&settings->bind, &service, error);

	if (opened < 0 || (engine->port && listen_beside_port(engine, &service, &host, error)))
		return -EINVAL;
	if (!opened && !engine->port)
		return config_refuse(error, "The agent has nothing to listen on. Set `bind`.");
	return sentinel_start(engine->node, &host, error);
}
