/* Wires the Prometheus endpoint to the network. */
#include "metrics/metrics.h"
#include "engine/internal.h"

int engine_start_metrics(struct engine *engine, struct buffer *error)
{
	struct service service = { "metrics-port", engine->settings.metrics_port,
				   &metrics_handler };

	if (!service.port)
		return 0;

	struct network *network = engine_control_network(engine, error);

	if (!network || engine_listen_for_control(engine, network, &service, error))
		return -EINVAL;
	engine->metrics = metrics_start(engine->node, network);
	return 0;
}
