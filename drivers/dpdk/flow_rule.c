#include "dpdk/flow_rule.h"

#include <rte_flow.h>

const char *flow_rule_add(const struct port *port, uint8_t family, uint16_t tcp_port,
			  uint16_t queue)
{
	const struct rte_flow_item_tcp value = { .hdr.dst_port = htons(tcp_port) };
	const struct rte_flow_item_tcp mask = { .hdr.dst_port = UINT16_MAX };
	const struct rte_flow_item pattern[] = {
		{ RTE_FLOW_ITEM_TYPE_ETH },
		{ family == ADDRESS_IPV4 ? RTE_FLOW_ITEM_TYPE_IPV4 : RTE_FLOW_ITEM_TYPE_IPV6 },
		{ RTE_FLOW_ITEM_TYPE_TCP, .spec = &value, .mask = &mask },
		{ RTE_FLOW_ITEM_TYPE_END },
	};
	const struct rte_flow_action actions[] = {
		{ RTE_FLOW_ACTION_TYPE_QUEUE, &(struct rte_flow_action_queue){ queue } },
		{ RTE_FLOW_ACTION_TYPE_END },
	};
	struct rte_flow_error error = { 0 };

	/* Closing the port removes its rules. */
	if (rte_flow_create(port->id, &(struct rte_flow_attr){ .ingress = 1 }, pattern, actions,
			    &error))
		return NULL;
	return error.message ? error.message : "no reason given";
}
