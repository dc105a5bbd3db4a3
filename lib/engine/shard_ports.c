#include "engine/internal.h"

int engine_listen_on_shard_ports(struct engine *engine, struct buffer *error)
{
	const struct node_identity *identity = &engine->node->identity;
	int result = 0;

	for (unsigned lcore = 0; !result && lcore < identity->shard_count; lcore++)
		result = engine_listen_for_lcores(
			engine,
			&(struct service){ .port_setting = "shard-first-port",
					   .port = identity->shard_port + lcore,
					   .handler = &shard_session_handler,
					   .pinned = true,
					   .lcore = lcore,
					   .security =
						   identity->tls_port ? LISTEN_TLS : LISTEN_PLAIN },
			error);
	return result;
}
