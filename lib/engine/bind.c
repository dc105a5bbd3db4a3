/* One TCP port, on every kernel address that `bind` names. */
#include <netdb.h>

#include "engine/internal.h"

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

struct listen_options engine_listen_options(const struct engine *engine,
					    const struct service *service)
{
	return (struct listen_options){ .address.port = service->port,
					.backlog = engine->settings.backlog,
					.handler = service->handler,
					.pinned = service->pinned,
					.lcore = service->lcore,
					.security = service->security };
}

static int refuse(const struct service *service, const char *name, int result, struct buffer *error)
{
	buffer_printf(error, "Cannot listen on %s port %u: %s. ", name, service->port,
		      strerror(-result));
	if (result == -EADDRINUSE || result == -EACCES)
		buffer_printf(error, "Choose another `%s`.", service->port_setting);
	else
		buffer_printf(error, "Set `bind` to an address of this host.");
	return result;
}

int engine_bind(const struct engine *engine, struct network *network, const struct service *service,
		struct bound *bound, struct buffer *error)
{
	const struct bind_list *bind = &engine->settings.bind;

	*bound = (struct bound){ 0 };
	for (unsigned i = 0; service->port && i < bind->count; i++) {
		bool optional = bind->words[i][0] == '-';
		const char *name = bind->words[i] + optional;
		struct listen_options options = engine_listen_options(engine, service);
		int result = resolve(name, &options.address);

		if (!result)
			result = network->ops->listen(network, &options);
		if (!result)
			bound->addresses[bound->count++] = options.address;
		else if (!optional || !host_lacks_address(result))
			return refuse(service, name, result, error);
	}
	return 0;
}
