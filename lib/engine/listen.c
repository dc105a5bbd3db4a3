/* The lcores' networks and listeners. */
#include "engine/internal.h"
#include "socket/socket.h"

int engine_open_networks(struct engine *engine, struct buffer *error)
{
	engine->sockets = socket_network_create(engine->lcores.count);
	if (!engine->sockets)
		return config_refuse(error, "Cannot set up sockets: %s.", strerror(errno));
	engine_tls_attach(engine->tls, engine->sockets);
	return engine_open_port(engine, error);
}

int engine_listen_for_lcores(struct engine *engine, const struct service *service,
			     struct buffer *error)
{
	struct bound bound;
	int result = engine_bind(engine, engine->sockets, service, &bound, error);

	if (result)
		return result;
	if (bound.count && !engine->first_listener.family)
		engine->first_listener = bound.addresses[0];
	engine->listener_count += bound.count;
	if (!engine->port || !service->port)
		return 0;

	struct listen_options options = engine_listen_options(engine, service);

	result = engine->port->ops->listen(engine->port, &options);
	if (result)
		return config_refuse(error,
				     "Cannot listen on the DPDK port: %s. Choose another `%s`.",
				     strerror(-result), service->port_setting);
	engine->listener_count++;
	engine->port_listens = true;
	return 0;
}

static int listen_on_path(struct engine *engine, const struct service *service,
			  struct buffer *error)
{
	struct listen_options options = engine_listen_options(engine, service);

	options.address = (struct address){ .family = ADDRESS_UNIX };
	options.path = engine->settings.unix_socket;
	options.permissions = engine->settings.unix_permissions;

	int result = engine->sockets->ops->listen(engine->sockets, &options);

	if (result)
		return config_refuse(error, "Cannot listen on %s: %s. Choose another `unixsocket`.",
				     options.path, strerror(-result));
	engine->listener_count++;
	return 0;
}

int engine_listen(struct engine *engine, struct buffer *error)
{
	struct service service = { "port", engine->settings.port, &session_handler };
	struct service secure = { "tls-port", engine->node->identity.tls_port, &session_handler,
				  .security = LISTEN_TLS };
	int result = engine_listen_for_lcores(engine, &service, error);

	if (!result)
		result = engine_listen_for_lcores(engine, &secure, error);
	if (!result && *engine->settings.unix_socket)
		result = listen_on_path(engine, &service, error);
	return result;
}

int engine_check_listening(const struct engine *engine, struct buffer *error)
{
	if (engine->port && !engine->port_listens)
		return config_refuse(error,
				     "`dpdk-device` needs a `port` or `tls-port` other than 0.");
	if (!engine->listener_count)
		return config_refuse(error, "Nothing to listen on. Set `port` and `bind`, "
					    "`unixsocket` or `dpdk-device`.");
	return 0;
}
