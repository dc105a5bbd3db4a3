#include <netinet/icmp6.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "dpdk/dpdk.h"
#include "dpdk/exception.h"
#include "dpdk/tap.h"

#define MAILSLOT_SIZE 512
#define FRAME_BYTES_MAX (RTE_ETHER_HDR_LEN + DPDK_MTU_MAX)

#define TAP_DROPS(X) X(tap_write_failed) X(tap_unsupported) X(tap_no_room)

/*
 * The kernel sees what af_packet sees, and what af_xdp's queues miss. Once it has an address it
 * would answer there too, resetting our connections and exposing its own ports. Setting these to 1
 * on that interface stops it.
 */
static const struct {
	uint8_t family;
	const char *name;
} deafening_settings[] = { { ADDRESS_IPV4, "rp_filter" }, { ADDRESS_IPV6, "disable_ipv6" } };

struct exception {
	struct interface *interface;
	struct mailslot to_kernel;
	int tap_fd;
	char tap_name[IFNAMSIZ];
	int former_settings[COUNT_OF(deafening_settings)]; /* negative if we did not set one */
	pthread_t thread;
	_Atomic bool stopping;
	struct {
		TAP_DROPS(COUNTER_FIELD)
	} drops;
};

static void deliver_to_kernel(struct exception *exception)
{
	struct rte_mbuf *mbufs[LANE_BURST_MAX];
	unsigned count = mailslot_take(&exception->to_kernel, mbufs, LANE_BURST_MAX);

	for (unsigned i = 0; i < count; i++)
		if (write(exception->tap_fd, frame_ether(mbufs[i]), mbufs[i]->data_len) < 0)
			counter_add(&exception->drops.tap_write_failed, 1);
	rte_pktmbuf_free_bulk(mbufs, count);
}

/* NULL unless the frame is TCP. */
static const struct rte_tcp_hdr *find_tcp(const struct rte_mbuf *mbuf)
{
	uint16_t type = frame_ether(mbuf)->ether_type;
	struct datagram datagram = type == RTE_BE16(RTE_ETHER_TYPE_IPV6)
					   ? datagram_of_ipv6(frame_ipv6(mbuf), 0)
					   : datagram_of_ipv4(frame_ip(mbuf), 0);
	size_t offset = (char *)datagram.payload - rte_pktmbuf_mtod(mbuf, char *);
	bool is_tcp = type != RTE_BE16(RTE_ETHER_TYPE_ARP) && datagram.protocol == IPPROTO_TCP;

	return is_tcp && offset + sizeof(struct rte_tcp_hdr) <= mbuf->data_len ? datagram.payload
									       : NULL;
}

/* Lets the answers in, when the kernel opens a connection. */
static void notice_connection(struct interface *interface, const struct rte_mbuf *mbuf)
{
	const struct rte_tcp_hdr *tcp = find_tcp(mbuf);

	if (!tcp || !tcp_asks_to_connect(tcp))
		return;

	uint16_t port = ntohs(tcp->src_port);
	bool ours = port >= interface->source_ports.min && port <= interface->source_ports.max;

	if (!ours)
		atomic_compare_exchange_strong(&interface->port_uses[port], &(uint8_t){ PORT_FREE },
					       PORT_KERNEL_OPENED);
}

/* The lanes claim the addresses and join the groups, and we take no router's advice. */
static bool is_supported_ipv6(const struct subnet *subnet, const struct rte_ipv6_hdr *ip,
			      size_t len)
{
	if (!subnet_has_ipv6(subnet) || len <= sizeof(*ip))
		return false;
	if (ip->proto == IPPROTO_ICMPV6 && *(const uint8_t *)(ip + 1) == ND_NEIGHBOR_SOLICIT)
		return !ipv6_is_unspecified(ip->src_addr);
	return ipv6_equal(ip->src_addr, subnet->v6.address) && !ipv6_is_multicast(ip->dst_addr);
}

static bool is_supported(const struct interface *interface, const char *frame, size_t len)
{
	if (len < RTE_ETHER_HDR_LEN || len > RTE_ETHER_HDR_LEN + interface->port.mtu)
		return false;

	const struct rte_ether_hdr *ether = (const void *)frame;

	if (ether->ether_type == RTE_BE16(RTE_ETHER_TYPE_IPV6))
		return is_supported_ipv6(&interface->subnet, (const void *)(ether + 1),
					 len - RTE_ETHER_HDR_LEN);
	return ether->ether_type == RTE_BE16(RTE_ETHER_TYPE_IPV4) ||
	       ether->ether_type == RTE_BE16(RTE_ETHER_TYPE_ARP);
}

/* Returns whether the frame found room. */
static bool send_from_kernel(struct interface *interface, const void *frame, size_t len)
{
	struct lane *lane = interface->lanes[LANE_FIRST];
	struct rte_mbuf *mbuf = rte_pktmbuf_alloc(lane->queue->pool);

	if (!mbuf)
		return false;
	memcpy(frame_ether(mbuf), frame, len);
	mbuf->pkt_len = mbuf->data_len = len;
	mbuf->hash.usr = INBOX_TO_SEND;
	notice_connection(interface, mbuf);
	return mailslot_post(&lane->inbox, &mbuf, 1) == 0;
}

static void collect_from_kernel(struct exception *exception)
{
	_Alignas(8) char frame[FRAME_BYTES_MAX + 1];

	for (unsigned i = 0; i < LANE_BURST_MAX; i++) {
		ssize_t len = read(exception->tap_fd, frame, sizeof(frame));

		if (len < 0)
			return;
		if (!is_supported(exception->interface, frame, len))
			counter_add(&exception->drops.tap_unsupported, 1);
		else if (!send_from_kernel(exception->interface, frame, len))
			counter_add(&exception->drops.tap_no_room, 1);
	}
}

static void *serve(void *argument)
{
	struct exception *exception = argument;
	struct pollfd watched[] = { { exception->tap_fd, POLLIN },
				    { exception->to_kernel.fd, POLLIN } };

	for (;;) {
		bool idle = mailslot_prepare_wait(&exception->to_kernel);

		if (exception->stopping)
			return NULL;
		poll(watched, COUNT_OF(watched), idle ? -1 : 0);
		mailslot_end_wait(&exception->to_kernel);
		if (watched[0].revents & POLLERR) {
			logger_print(LOGGER_WARNING,
				     "%s was deleted: restart to let the kernel use the DPDK port",
				     exception->tap_name);
			watched[0].fd = -1;
		}
		deliver_to_kernel(exception);
		collect_from_kernel(exception);
	}
}

static int swap_setting(const struct exception *exception, size_t index, int value)
{
	return kernel_swap_setting(exception->interface->device.interface,
				   deafening_settings[index].family, deafening_settings[index].name,
				   value);
}

static void release(struct exception *exception)
{
	if (exception->tap_fd >= 0)
		close(exception->tap_fd);
	for (size_t i = 0; i < COUNT_OF(deafening_settings); i++)
		if (exception->former_settings[i] >= 0)
			swap_setting(exception, i, exception->former_settings[i]);
	mailslot_free(&exception->to_kernel);
	mem_free(exception);
}

static int set_up(struct exception *exception)
{
	const struct interface *interface = exception->interface;

	for (size_t i = 0; i < COUNT_OF(deafening_settings) && *interface->device.interface; i++) {
		if (!subnet_address(&interface->subnet, deafening_settings[i].family).family)
			continue;
		exception->former_settings[i] = swap_setting(exception, i, 1);
		if (exception->former_settings[i] < 0)
			return exception->former_settings[i];
	}
	exception->tap_fd = tap_open(&interface->subnet, interface->port.mac.addr_bytes,
				     interface->port.mtu, exception->tap_name);
	if (exception->tap_fd < 0)
		return exception->tap_fd;

	int result = mailslot_init(&exception->to_kernel, MAILSLOT_SIZE, SOCKET_ID_ANY);

	return result < 0 ? result : -pthread_create(&exception->thread, NULL, serve, exception);
}

struct exception *exception_start(struct interface *interface)
{
	struct exception *exception = mem_alloc(sizeof(*exception));

	*exception = (struct exception){ interface, .tap_fd = -1, .former_settings = { -1, -1 } };

	int result = set_up(exception);

	if (result < 0) {
		release(exception);
		errno = -result;
		return NULL;
	}
	pthread_setname_np(exception->thread, "shrike-tap");
	return exception;
}

void exception_stop(struct exception *exception)
{
	exception->stopping = true;
	eventfd_write(exception->to_kernel.fd, 1);
	pthread_join(exception->thread, NULL);
	release(exception);
}

const char *exception_tap_name(const struct exception *exception)
{
	return exception->tap_name;
}

bool exception_post(struct exception *exception, struct rte_mbuf *mbuf)
{
	return mailslot_post(&exception->to_kernel, &mbuf, 1) == 0;
}

void exception_report(const struct exception *exception, struct tally *tally)
{
	static const char *const names[] = { TAP_DROPS(COUNTER_NAME) NULL };

	tally_add_counters(tally, "dpdk_drop_", names, &exception->drops);
}
