#include <netdb.h>

#include "dpdk/dpdk.h"
#include "engine/internal.h"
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

/* Returns how many listeners it opened, or a negative errno. */
static int listen_on_addresses(struct engine *engine, struct buffer *error)
{
	const struct engine_settings *settings = &engine->settings;
	int opened = 0;

	for (unsigned i = 0; settings->port && i < settings->bind.count; i++) {
		bool optional = settings->bind.words[i][0] == '-';
		const char *name = settings->bind.words[i] + optional;
		struct listen_options options = options_of(settings);
		int result = resolve(name, &options.address);

		if (!result)
			result = engine->sockets->ops->listen(engine->sockets, &options);
		opened += !result;
		if (!result || (optional && host_lacks_address(result)))
			continue;
		buffer_printf(error, "Cannot listen on %s port %ld: %s. %s", name, settings->port,
			      strerror(-result),
			      result == -EADDRINUSE || result == -EACCES
				      ? "Choose another `port`."
				      : "Set `bind` to an address of this host.");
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
	engine->port = dpdk_network_create(
		&(struct dpdk_options){
			.device = settings->dpdk_device,
			.address = settings->dpdk_address,
			.gateway = settings->dpdk_gateway,
			.eal_args = settings->dpdk_eal_args,
			.lcores = &engine->lcores,
			.connections_max = engine->node->settings.max_clients,
			.exception_path = true,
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

	int opened = listen_on_addresses(engine, error);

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
