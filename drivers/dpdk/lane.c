/* One lcore's driver: polling, finishing, sleeping and connecting. */
#include <stdio.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "dpdk/capture.h"
#include "dpdk/carrier.h"
#include "dpdk/exception.h"
#include "dpdk/fragments.h"
#include "dpdk/lane.h"

#define INBOX_SIZE 2048
/* Where nothing can wake us, the nap is this share of the time that the port has been silent. */
#define NAP_DIVISOR 8
#define NAP_MIN_NS (20 * NS_PER_US)
#define NAP_MAX_NS (2 * NS_PER_MS)

_Static_assert(BACKLOG_BURST == LANE_BURST_MAX, "a lane takes what its backlog gives");

static struct lane *lane_of(const struct driver *driver)
{
	return CONTAINER_OF(driver, struct lane, driver);
}

static void lane_attach(struct driver *driver UNUSED)
{
	/* This gives the thread its own cache in each mbuf pool. */
	if (rte_lcore_id() == LCORE_ID_ANY && rte_thread_register() < 0)
		panic("DPDK has no room for another lcore");
}

static void run_chores(struct lane *lane)
{
	const struct subnet *subnet = &lane->interface->subnet;

	lane->chores_ns = UINT64_MAX;
	routes_run_chores(lane);
	if (lane->index != LANE_FIRST)
		return;
	fragments_run_chores(lane);
	if (subnet->address)
		arp_run_chores(lane);
	if (subnet_has_ipv6(subnet))
		discovery_run_chores(lane);
}

/* The cable may now lead to another switch, and neighbours have had time to forget us. */
static void start_over(struct lane *lane)
{
	arp_start_over(lane);
	discovery_start_over(lane);
	lane_schedule_chores(lane, 0);
}

static unsigned poll_inbox(struct lane *lane)
{
	struct rte_mbuf *mbufs[LANE_BURST_MAX];
	unsigned count = mailslot_take(&lane->inbox, mbufs, LANE_BURST_MAX), received = 0;

	for (unsigned i = 0; i < count; i++) {
		if (mbufs[i]->hash.usr == INBOX_RECEIVED) {
			mbufs[received++] = mbufs[i];
		} else if (mbufs[i]->hash.usr == INBOX_TO_SEND) {
			counter_add(&lane->events.from_kernel, 1);
			transmit_frame(lane, mbufs[i]);
		} else {
			rte_pktmbuf_free(mbufs[i]);
			start_over(lane);
		}
	}
	if (received)
		receive_frames(lane, mbufs, received);
	return count;
}

static unsigned poll_queue(struct lane *lane)
{
	const struct interface *interface = lane->interface;
	struct rte_mbuf *mbufs[LANE_BURST_MAX];
	unsigned count = backlog_receive(&lane->backlog, lane->queue, mbufs);

	if (!count)
		return 0;
	lane->last_packet_ns = lane->now_ns;
	if (UNLIKELY(capture_is_running(interface->capture)))
		capture_frames(interface->capture, lane->queue, RTE_PCAPNG_DIRECTION_IN, mbufs,
			       count);
	receive_frames(lane, mbufs, interface->port.vlan ? vlan_admit(lane, mbufs, count) : count);
	return count;
}

static unsigned lane_poll(struct driver *driver, uint64_t now_ns)
{
	struct lane *lane = lane_of(driver);

	ASSERT(lane->depth < DRIVER_POLL_DEPTH_MAX);
	lane->depth++;
	lane->now_ns = now_ns;

	unsigned events = tcp_poll(lane->tcp, now_ns);

	events += poll_inbox(lane);
	if (lane->receives)
		events += poll_queue(lane);
	if (UNLIKELY(now_ns >= lane->chores_ns))
		run_chores(lane);
	return events;
}

static int watch(const struct lane *lane, int operation, int fd)
{
	return epoll_ctl(lane->wait_fd, operation, fd, &(struct epoll_event){ .events = EPOLLIN });
}

static bool has_queue_socket(const struct lane *lane)
{
	return lane->receives && lane->queue->fd >= 0;
}

/* A watched socket costs the kernel a wake-up for every packet, so it is watched only in sleep. */
static void end_wait(struct lane *lane)
{
	lane->waited = false;
	mailslot_end_wait(&lane->inbox);
	if (has_queue_socket(lane))
		watch(lane, EPOLL_CTL_DEL, lane->queue->fd);
}

static void lane_finish(struct driver *driver, uint64_t now_ns)
{
	struct lane *lane = lane_of(driver);

	lane->now_ns = now_ns;
	tcp_finish(lane->tcp, now_ns);
	if (lane->outgoing_count) {
		lane->last_packet_ns = now_ns;
		transmit_flush(lane);
	}

	struct loan *loan = &lane->loans[--lane->depth];

	if (loan->count)
		rte_pktmbuf_free_bulk(loan->mbufs, loan->count);
	loan->count = 0;
	if (UNLIKELY(lane->waited))
		end_wait(lane);
}

static struct driver_wait lane_prepare_wait(struct driver *driver, uint64_t now_ns)
{
	const struct driver_wait keep_polling = { .fd = -1 };
	struct lane *lane = lane_of(driver);
	uint64_t until_ns = MIN(tcp_deadline_ns(lane->tcp), lane->chores_ns);

	if (device_is_physical(&lane->interface->device) || until_ns <= now_ns)
		return keep_polling;
	lane->waited = true;
	if (!mailslot_prepare_wait(&lane->inbox))
		return keep_polling;

	bool wakes = !lane->receives ||
		     (has_queue_socket(lane) && watch(lane, EPOLL_CTL_ADD, lane->queue->fd) == 0);

	if (!wakes || lane->outgoing_count) {
		uint64_t nap_ns = (now_ns - MIN(now_ns, lane->last_packet_ns)) / NAP_DIVISOR;

		until_ns = MIN(until_ns, now_ns + MIN(MAX(nap_ns, NAP_MIN_NS), NAP_MAX_NS));
	}
	return (struct driver_wait){ lane->wait_fd, until_ns };
}

static bool can_reach(const struct interface *interface, const struct address *peer)
{
	const struct subnet *subnet = &interface->subnet;

	if (!subnet_route(subnet, peer).family)
		return false;
	if (peer->family == ADDRESS_IPV4)
		return subnet_allows_peer(subnet, load_u32(peer->ip));
	return subnet_allows_peer6(subnet, peer->ip) && !interface_lost_ipv6(interface);
}

static struct stream *lane_connect(struct driver *driver, const struct address *peer,
				   const struct stream_handler *handler, void *owner)
{
	struct lane *lane = lane_of(driver);
	struct address local = subnet_address(&lane->interface->subnet, peer->family);

	if (!local.family) {
		errno = EAFNOSUPPORT;
		return NULL;
	}
	if (!can_reach(lane->interface, peer)) {
		errno = ENETUNREACH;
		return NULL;
	}
	return tcp_connect(lane->tcp, &local, peer, handler, owner);
}

static bool port_returns_here(void *context, const struct address *local,
			      const struct address *peer)
{
	const struct lane *lane = context;

	return interface_port_use(lane->interface, local->port) == PORT_FREE &&
	       interface_owner(lane->interface, peer->family, peer->ip, htons(peer->port),
			       htons(local->port)) == lane->index;
}

static void lane_report(const struct driver *driver, struct tally *tally)
{
	static const char *const event_names[] = { LANE_EVENTS(COUNTER_NAME) NULL };
	static const char *const drop_names[] = { LANE_DROPS(COUNTER_NAME) NULL };
	const struct lane *lane = lane_of(driver);

	if (lane->index == LANE_FIRST) {
		carrier_report(lane->interface->carrier, tally);
		port_report(&lane->interface->port, tally);
		capture_report(lane->interface->capture, tally);
	}
	tally_add_counters(tally, "dpdk_", event_names, &lane->events);
	tally_add_counters(tally, "dpdk_drop_", drop_names, &lane->drops);
	if (lane->index == LANE_FIRST && lane->interface->exception)
		exception_report(lane->interface->exception, tally);
	tcp_report(lane->tcp, tally);
}

static const struct driver_ops lane_ops = {
	.name = "dpdk",
	.attach = lane_attach,
	.poll = lane_poll,
	.finish = lane_finish,
	.prepare_wait = lane_prepare_wait,
	.connect = lane_connect,
	.report = lane_report,
};

static struct tcp *create_tcp(struct lane *lane, int numa_node, unsigned flows_max)
{
	static const struct tcp_ops ops = { .transmit = transmit_segment,
					    .port_returns_here = port_returns_here };
	char name[16];
	struct tcp_config config = {
		.name = name,
		.ops = &ops,
		.context = lane,
		.driver = &lane->driver,
		.numa_node = numa_node,
		.flows_max = flows_max,
		.mtu = lane->interface->port.mtu,
		.tso_max_bytes = lane->interface->port.plan.tso_max_bytes,
		.port_min = lane->interface->source_ports.min,
		.port_max = lane->interface->source_ports.max,
	};

	snprintf(name, sizeof(name), "flows%u", lane->index);
	random_secret(config.secret, sizeof(config.secret));
	return tcp_create(&config, lane->now_ns);
}

int lane_create(struct interface *interface, unsigned numa_node, unsigned flows_max)
{
	unsigned index = interface->lane_count++, queues = interface->port.plan.queues;
	struct lane *lane = mem_zalloc_aligned(sizeof(*lane));
	int heap_node = (int)numa_node;

	interface->lanes[index] = lane;
	interface->network.drivers[index] = &lane->driver;
	lane->driver.ops = &lane_ops;
	lane->interface = interface;
	lane->index = index;
	lane->queue = &interface->port.queues[index % queues];
	lane->receives = index < queues;
	lane->now_ns = clock_monotonic_ns();
	lane->wait_fd = epoll_create1(EPOLL_CLOEXEC);
	if (lane->wait_fd < 0)
		return -errno;
	/* Huge pages may be reserved on other nodes only. */
	lane->tcp = create_tcp(lane, heap_node, flows_max);
	if (!lane->tcp)
		lane->tcp = create_tcp(lane, heap_node = SOCKET_ID_ANY, flows_max);
	if (!lane->tcp)
		return -ENOMEM;

	int result = mailslot_init(&lane->inbox, INBOX_SIZE, heap_node);

	if (result == 0 && lane->receives)
		result = backlog_init(&lane->backlog, index, interface->port.backlog_mbufs / queues,
				      heap_node);
	if (result < 0)
		return result;
	return watch(lane, EPOLL_CTL_ADD, lane->inbox.fd) < 0 ? -errno : 0;
}

void lane_destroy(struct lane *lane)
{
	lane->waits_for_room = true;
	if (lane->tcp)
		tcp_destroy(lane->tcp);
	transmit_drain(lane);
	for (unsigned i = 0; i < lane->unresolved_count; i++)
		rte_pktmbuf_free(lane->unresolved[i].mbuf);
	backlog_free(&lane->backlog);
	mailslot_free(&lane->inbox);
	if (lane->wait_fd >= 0)
		close(lane->wait_fd);
	mem_free(lane);
}
