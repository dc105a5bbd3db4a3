#include "dpdk/summary.h"
#include "dpdk/exception.h"

static void describe_link(struct buffer *line, const struct interface *interface,
			  const struct dpdk_options *options)
{
	const struct port *port = &interface->port;

	buffer_printf(line, "DPDK port %s is %s at " RTE_ETHER_ADDR_PRT_FMT ": MTU %u, ",
		      interface->device.name, options->address, RTE_ETHER_ADDR_BYTES(&port->mac),
		      port->mtu);
	if (port->vlan)
		buffer_printf(line, "VLAN %u, ", port->vlan);
}

static void describe_work(struct buffer *line, const struct interface *interface)
{
	const struct plan *plan = &interface->port.plan;
	const char *steering = interface->lane_count == 1 ? "no" : plan->rss ? "RSS" : "software";

	buffer_printf(line, "queues %u, lcores %u, %s steering, %s checksums, %s, ", plan->queues,
		      interface->lane_count, steering,
		      plan->tx_offloads & RTE_ETH_TX_OFFLOAD_TCP_CKSUM ? "offloaded" : "software",
		      plan->tso_max_bytes ? "TSO" : "no TSO");
}

void summary_log(const struct interface *interface, const struct dpdk_options *options)
{
	struct buffer line = { 0 };

	describe_link(&line, interface, options);
	describe_work(&line, interface);
	if (options->simd)
		buffer_printf(&line, "%s parser, ", options->simd);
	logger_print(LOGGER_NOTICE, "%s%s pages, gateway %s, TAP %s", line.data,
		     rte_eal_has_hugepages() ? "huge" : "small",
		     *options->gateway ? options->gateway : "none",
		     interface->exception ? exception_tap_name(interface->exception) : "none");
	buffer_free(&line);
}
