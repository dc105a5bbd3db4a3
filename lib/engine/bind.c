/* One TCP port, on every kernel address that `bind` names. */
#include "engine/internal.h"
#include "stream/resolve.h"

#define RESOLVED_MAX 16

/* A name stands for an IPv4 address. */
static int resolve(const char *name, struct address *address)
{
	struct address found[RESOLVED_MAX];

	if (strcmp(name, "*") == 0 || strcmp(name, "::*") == 0)
		return address_parse(address, *name == '*' ? "0.0.0.0" : "::", address->port);
	for (int i = 0, count = address_resolve(name, address->port, found, RESOLVED_MAX);
	     i < count; i++) {
		if (found[i].family == (strchr(name, ':') ? ADDRESS_IPV6 : ADDRESS_IPV4)) {
			*address = found[i];
			return 0;
		}
	}
	return -EADDRNOTAVAIL;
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
