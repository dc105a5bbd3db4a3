#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "dpdk/exception.h"

#define MAILSLOT_SIZE 512
#define FRAME_BYTES_MAX (RTE_ETHER_HDR_LEN + PORT_MTU)

#define TAP_DROPS(X) X(tap_write_failed) X(tap_unsupported) X(tap_no_room)

struct exception {
	struct interface *interface;
	struct mailslot to_kernel;
	int tap_fd;
	char tap_name[IFNAMSIZ];
	int former_path_filter; /* negative if we did not set one */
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

/* Lets the answers in, when the kernel opens a connection. */
static void notice_connection(struct interface *interface, const struct rte_mbuf *mbuf)
{
	const struct rte_ipv4_hdr *ip = frame_ip(mbuf);
	const struct rte_tcp_hdr *tcp = ip_payload(ip);

	if (frame_ether(mbuf)->ether_type != RTE_BE16(RTE_ETHER_TYPE_IPV4) ||
	    mbuf->data_len < RTE_ETHER_HDR_LEN + rte_ipv4_hdr_len(ip) + sizeof(*tcp) ||
	    ip->next_proto_id != IPPROTO_TCP || !tcp_asks_to_connect(tcp))
		return;

	uint16_t port = ntohs(tcp->src_port);
	bool ours = port >= interface->source_ports.min && port <= interface->source_ports.max;

	if (!ours)
		atomic_compare_exchange_strong(&interface->port_uses[port], &(uint8_t){ PORT_FREE },
					       PORT_KERNEL_OPENED);
}

static bool is_supported(const struct rte_ether_hdr *ether, size_t len)
{
	return len >= RTE_ETHER_HDR_LEN && len <= FRAME_BYTES_MAX &&
	       (ether->ether_type == RTE_BE16(RTE_ETHER_TYPE_IPV4) ||
		ether->ether_type == RTE_BE16(RTE_ETHER_TYPE_ARP));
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
	union {
		struct rte_ether_hdr ether;
		char bytes[FRAME_BYTES_MAX + 1];
	} frame;

	for (unsigned i = 0; i < LANE_BURST_MAX; i++) {
		ssize_t len = read(exception->tap_fd, &frame, sizeof(frame));

		if (len < 0)
			return;
		if (!is_supported(&frame.ether, len))
			counter_add(&exception->drops.tap_unsupported, 1);
		else if (!send_from_kernel(exception->interface, &frame, len))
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

static void release(struct exception *exception)
{
	if (exception->tap_fd >= 0)
		close(exception->tap_fd);
	if (exception->former_path_filter >= 0)
		kernel_swap_path_filter(exception->interface->device.interface,
					exception->former_path_filter);
	mailslot_free(&exception->to_kernel);
	mem_free(exception);
}

static int set_up(struct exception *exception)
{
	const struct interface *interface = exception->interface;

	/*
	 * The kernel sees what af_packet sees, and what af_xdp's queues miss. Once it has the
	 * address it would answer there too, resetting our connections and exposing its own ports.
	 */
	if (*interface->device.interface) {
		exception->former_path_filter =
			kernel_swap_path_filter(interface->device.interface, 1);
		if (exception->former_path_filter < 0)
			return exception->former_path_filter;
	}
	exception->tap_fd = kernel_open_tap(&interface->subnet, interface->port.mac.addr_bytes,
					    exception->tap_name);
	if (exception->tap_fd < 0)
		return exception->tap_fd;

	int result = mailslot_init(&exception->to_kernel, MAILSLOT_SIZE, SOCKET_ID_ANY);

	return result < 0 ? result : -pthread_create(&exception->thread, NULL, serve, exception);
}

struct exception *exception_start(struct interface *interface)
{
	struct exception *exception = mem_alloc(sizeof(*exception));

	*exception = (struct exception){ interface, .tap_fd = -1, .former_path_filter = -1 };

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
