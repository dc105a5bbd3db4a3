/* Builds the driver from its settings, and takes it apart. */
#include <fnmatch.h>
#include <linux/sockios.h>

#include "dpdk/capture.h"
#include "dpdk/carrier.h"
#include "dpdk/dpdk.h"
#include "dpdk/eal.h"
#include "dpdk/exception.h"
#include "dpdk/flow_rule.h"
#include "dpdk/fragments.h"
#include "dpdk/groups.h"
#include "dpdk/mtu.h"
#include "dpdk/refuse.h"
#include "dpdk/summary.h"

/* Flows outnumber clients by those in TIME-WAIT, and `maxclients` may be raised later. */
#define FLOWS_MIN (128 * 1024)
#define FLOWS_SPARE_PER_LANE (16 * 1024)
#define HEAP_BYTES_PER_FLOW 160
#define HEAP_SPARE_BYTES (24 * MIB)
#define UNPRIVILEGED_PORT_MIN 1024
#define SOURCE_PORTS_MIN 1024
#define BACKLOG_MBUFS_MAX (32 * 1024)
/* For a full ring of resets to leave before the NIC stops. */
#define LAST_FRAMES_US 10000
#define IPV6_MTU_MIN 1280

static struct interface *interface_of(const struct network *network)
{
	return CONTAINER_OF(network, struct interface, network);
}

static void pin_in_hardware(struct interface *interface, uint16_t port, const struct lane *lane)
{
	const char *refusal = NULL;

	for (uint8_t family = ADDRESS_IPV4; family <= ADDRESS_IPV6 && !refusal; family++)
		if (subnet_address(&interface->subnet, family).family)
			refusal = flow_rule_add(&interface->port, family, port, lane->queue->id);
	if (!refusal || interface->refuses_rules)
		return;
	interface->refuses_rules = true;
	logger_print(LOGGER_NOTICE,
		     "The NIC cannot steer TCP port %u to one queue (%s), so the lcores do it",
		     port, refusal);
}

static int interface_listen(struct network *network, const struct listen_options *options)
{
	struct interface *interface = interface_of(network);
	uint16_t port = options->address.port;
	enum port_use use = interface_port_use(interface, port);
	int result = use == PORT_FREE || use == PORT_KERNEL_OPENED ? 0 : -EADDRINUSE;

	ASSERT(!options->pinned || options->lcore < interface->lane_count);
	for (unsigned i = 0; i < interface->lane_count && result == 0; i++)
		if (!options->pinned || i == options->lcore)
			result = tcp_listen(interface->lanes[i]->tcp, port, options->backlog,
					    options->handler);
	if (result < 0)
		return result;
	interface->port_uses[port] =
		options->pinned ? PORT_PINNED + options->lcore : PORT_LISTENING;
	if (options->pinned && interface->port.plan.rss)
		pin_in_hardware(interface, port, interface->lanes[options->lcore]);
	return 0;
}

static void interface_destroy(struct network *network)
{
	struct interface *interface = interface_of(network);

	if (interface->carrier)
		carrier_stop(interface->carrier);
	if (interface->exception)
		exception_stop(interface->exception);
	for (unsigned i = 0; i < interface->lane_count; i++)
		lane_destroy(interface->lanes[i]);
	if (interface->lane_count && device_is_physical(&interface->device))
		rte_delay_us_sleep(LAST_FRAMES_US);
	if (interface->fragments)
		fragments_destroy(interface->fragments);
	capture_free(interface->capture);
	mem_free(interface->capture);
	if (ipv6_is_link_local(interface->discovery.link_local))
		groups_set_filter(interface, false);
	neighbours_free(&interface->neighbours);
	eal_set_quiet(true);
	port_close(&interface->port);
	eal_stop();
	eal_set_quiet(false);
	device_free(&interface->device);
	mem_free(interface);
}

/* The kernel shares our address, so each of us connects from ports of its own. */
static int choose_source_ports(struct interface *interface, bool shared, struct buffer *error)
{
	struct port_range kernel = kernel_ephemeral_ports();
	int below = kernel.min - UNPRIVILEGED_PORT_MIN, above = UINT16_MAX - kernel.max;

	if (MAX(below, above) >= SOURCE_PORTS_MIN)
		interface->source_ports =
			below > above ? (struct port_range){ UNPRIVILEGED_PORT_MIN, kernel.min - 1 }
				      : (struct port_range){ kernel.max + 1, UINT16_MAX };
	else if (!shared)
		interface->source_ports = (struct port_range){ UNPRIVILEGED_PORT_MIN, UINT16_MAX };
	else
		return REFUSE(error, "The kernel leaves dpdk-address too few source ports: run "
				     "sysctl net.ipv4.ip_local_port_range='4096 65535'");
	return 0;
}

/* Keeps a mistake from cutting the host off, or from setting its kernel against our TCP. */
static int check_kernel_addresses(const struct interface *interface,
				  const struct dpdk_options *options, struct buffer *error)
{
	const char *driven = interface->device.interface;
	struct address ipv4 = subnet_address(&interface->subnet, ADDRESS_IPV4);
	struct address ipv6 = subnet_address(&interface->subnet, ADDRESS_IPV6);
	char holder[IFNAMSIZ];

	if (*driven && (kernel_interface_call(driven, SIOCGIFADDR, &(struct ifreq){ 0 }) == 0 ||
			(subnet_has_ipv6(&interface->subnet) && kernel_has_ipv6_on(driven))))
		return REFUSE(error,
			      "dpdk-device: the kernel has an address on %s: choose a spare "
			      "interface, with no IP address",
			      driven);
	if ((options->exception_path || *driven) &&
	    (kernel_has_address(&ipv4, holder) || kernel_has_address(&ipv6, holder)) &&
	    !(options->only_checking && fnmatch("shrike[0-9]*", holder, 0) == 0))
		return REFUSE(error,
			      "dpdk-address '%s' already belongs to %s: choose a free address, or "
			      "remove it from there",
			      options->address, holder);
	return 0;
}

static int read_link_options(struct interface *interface, const struct dpdk_options *options,
			     struct buffer *error)
{
	struct port *port = &interface->port;

	port->mtu = options->mtu ? options->mtu : DPDK_MTU_DEFAULT;
	port->vlan = options->vlan;
	/* Room for a request from every client. A full memif ring holds the sender back instead. */
	if (interface->device.kind != DEVICE_MEMIF)
		port->backlog_mbufs = MIN(options->connections_max, BACKLOG_MBUFS_MAX);
	ASSERT(port->mtu >= DPDK_MTU_MIN && port->mtu <= DPDK_MTU_MAX &&
	       port->vlan <= DPDK_VLAN_MAX);
	if (subnet_has_ipv6(&interface->subnet) && port->mtu < IPV6_MTU_MIN)
		return REFUSE(error, "dpdk-mtu %u is too small for IPv6: set at least %u",
			      port->mtu, IPV6_MTU_MIN);
	return mtu_fit_device(&interface->device, port->mtu, error);
}

static int read_options(struct interface *interface, const struct dpdk_options *options,
			struct buffer *error)
{
	if (subnet_parse(&interface->subnet, options->address, options->gateway, error) < 0 ||
	    device_parse(&interface->device, options->device, error) < 0 ||
	    read_link_options(interface, options, error) < 0 ||
	    check_kernel_addresses(interface, options, error) < 0)
		return -EINVAL;
	return choose_source_ports(interface, options->exception_path, error);
}

static unsigned flows_per_lane(const struct dpdk_options *options)
{
	return MAX(2 * (size_t)options->connections_max, FLOWS_MIN) / options->lcores->count +
	       FLOWS_SPARE_PER_LANE;
}

static size_t heap_bytes(const struct interface *interface, const struct dpdk_options *options)
{
	unsigned lcores = options->lcores->count;

	return port_heap_bytes(&interface->port, &interface->device, lcores) +
	       (size_t)flows_per_lane(options) * lcores * HEAP_BYTES_PER_FLOW +
	       FRAGMENTS_HEAP_BYTES + CAPTURE_HEAP_BYTES + HEAP_SPARE_BYTES;
}

static int start_eal(const struct interface *interface, const struct dpdk_options *options,
		     struct buffer *error)
{
	struct eal_options eal = {
		.device = &interface->device,
		.extra_arguments = options->eal_args,
		.heap_bytes = heap_bytes(interface, options),
	};

	while (!CPU_ISSET(eal.cpu, &options->lcores->cpus[0]))
		eal.cpu++;
	return eal_start(&eal, error);
}

static int create_lanes(struct interface *interface, const struct dpdk_options *options,
			struct buffer *error)
{
	if (subnet_has_ipv6(&interface->subnet))
		discovery_init(interface);
	interface->fragments = fragments_create();

	int result = interface->fragments ? neighbours_init(&interface->neighbours) : -ENOMEM;

	for (unsigned i = 0; i < options->lcores->count && result == 0; i++)
		result = lane_create(interface, options->lcores->numa_nodes[i],
				     flows_per_lane(options));
	if (result == 0 && !(interface->carrier = carrier_start(interface)))
		result = -errno;
	if (result == 0)
		return 0;
	return REFUSE(error, "Cannot set up the DPDK port's lcores (%s): %s", strerror(-result),
		      result == -ENOMEM ? EAL_MEMORY_ADVICE : "raise the limit on open files");
}

static int open_exception_path(struct interface *interface, const uint16_t *kernel_ports,
			       struct buffer *error)
{
	for (const uint16_t *port = kernel_ports; port && *port; port++)
		interface->port_uses[*port] = PORT_KERNEL_SERVES;
	interface->exception = exception_start(interface);
	if (interface->exception)
		return 0;
	if (kernel_ports && *kernel_ports)
		return REFUSE(error,
			      "Cannot share dpdk-address with the kernel through a TAP (%s): "
			      "run as root, with /dev/net/tun present",
			      strerror(errno));
	logger_print(LOGGER_WARNING,
		     "Cannot create a TAP (%s), so the kernel cannot use dpdk-address",
		     strerror(errno));
	return 0;
}

struct network *dpdk_network_create(const struct dpdk_options *options, struct buffer *error)
{
	static const struct network_ops ops = { .listen = interface_listen,
						.destroy = interface_destroy };
	struct interface *interface = mem_zalloc_aligned(sizeof(*interface));

	interface->network.ops = &ops;
	interface->capture = mem_zalloc_aligned(sizeof(*interface->capture));
	capture_init(interface->capture);
	eal_set_quiet(true);
	if (read_options(interface, options, error) < 0 ||
	    start_eal(interface, options, error) < 0 ||
	    port_open(&interface->port, &interface->device, options->lcores, &interface->subnet,
		      error) < 0 ||
	    create_lanes(interface, options, error) < 0 ||
	    (options->exception_path &&
	     open_exception_path(interface, options->kernel_ports, error) < 0)) {
		interface_destroy(&interface->network);
		return NULL;
	}
	eal_set_quiet(false);
	summary_log(interface, options);
	if (device_is_physical(&interface->device) && !rte_eal_has_hugepages())
		logger_print(LOGGER_WARNING,
			     "A NIC is faster on huge pages: keep %zu MB of them free",
			     heap_bytes(interface, options) / MIB + 1);
	return &interface->network;
}

struct address dpdk_address(const struct network *network, unsigned index)
{
	const struct subnet *subnet = &interface_of(network)->subnet;

	return subnet_address(subnet, subnet->families[index]);
}

int dpdk_capture(struct network *network, const char *path, uint64_t bytes_max,
		 struct buffer *error)
{
	struct interface *interface = interface_of(network);

	if (*path)
		return capture_start(interface->capture, &interface->port, path, bytes_max, error);
	capture_stop(interface->capture);
	return 0;
}

int dpdk_check_options(const struct dpdk_options *options, size_t *heap, struct buffer *error)
{
	struct interface *interface = mem_zalloc_aligned(sizeof(*interface));
	int result = read_options(interface, options, error);

	*heap = result == 0 ? heap_bytes(interface, options) : 0;
	device_free(&interface->device);
	mem_free(interface);
	return result;
}

int dpdk_try_port(const struct dpdk_options *options, struct dpdk_trial *trial,
		  struct buffer *error)
{
	struct dpdk_options alone = *options;

	alone.exception_path = false;

	/* Only a poll transmits. */
	struct network *network = dpdk_network_create(&alone, error);

	if (!network)
		return -EINVAL;

	const struct plan *plan = &interface_of(network)->port.plan;

	*trial = (struct dpdk_trial){ plan->queues, plan->rss,
				      plan->tx_offloads & RTE_ETH_TX_OFFLOAD_TCP_CKSUM,
				      plan->tso_max_bytes > 0 };
	interface_destroy(network);
	return 0;
}
