#include <linux/ethtool.h>
#include <linux/sockios.h>
#include <semaphore.h>

#include "dpdk/carrier.h"

#define CHECK_INTERVAL_NS (100 * NS_PER_MS)
/* A NIC negotiates for some seconds after it starts. */
#define PATIENCE_CHECKS (15 * NS_PER_S / CHECK_INTERVAL_NS)

#define CARRIER_COUNTERS(X) X(link_up) X(link_speed_mbps) X(link_losses)

struct carrier {
	struct interface *interface;
	pthread_t thread;
	sem_t stop;
	bool announcement_owed;
	struct {
		CARRIER_COUNTERS(COUNTER_FIELD)
	} counters;
};

static struct rte_eth_link read_link(struct interface *interface)
{
	struct ethtool_value kernel = { ETHTOOL_GLINK, .data = true };
	struct rte_eth_link link = port_link(&interface->port);

	/* af_xdp and af_packet always claim a link, and virtual devices make up their speed. */
	if (*interface->device.interface) {
		int result = kernel_interface_call(interface->device.interface, SIOCETHTOOL,
						   &(struct ifreq){ .ifr_data = (char *)&kernel });

		link.link_status = result != -ENODEV && kernel.data;
	}
	if (!device_is_physical(&interface->device) || !link.link_status ||
	    link.link_speed == RTE_ETH_SPEED_NUM_UNKNOWN)
		link.link_speed = 0;
	return link;
}

static void note_link(struct carrier *carrier, struct rte_eth_link link)
{
	counter_set(&carrier->counters.link_up, link.link_status);
	counter_set(&carrier->counters.link_speed_mbps, link.link_speed);
}

static void log_change(struct rte_eth_link link)
{
	if (!link.link_status)
		logger_print(LOGGER_WARNING, "The DPDK port's link is down");
	else if (link.link_speed)
		logger_print(LOGGER_NOTICE, "The DPDK port's link is up at %u Mbit/s",
			     link.link_speed);
	else
		logger_print(LOGGER_NOTICE, "The DPDK port's link is up");
}

static bool ask_to_announce(struct lane *lane)
{
	struct rte_mbuf *note = rte_pktmbuf_alloc(lane->queue->pool);

	if (!note)
		return false;
	note->hash.usr = INBOX_LINK_UP;
	return mailslot_post(&lane->inbox, &note, 1) == 0;
}

/* When its interface goes down, an af_packet socket has an error that keeps lcores awake. */
static void clear_socket_errors(const struct port *port)
{
	for (unsigned i = 0; i < port->plan.queues; i++)
		if (port->queues[i].fd >= 0)
			getsockopt(port->queues[i].fd, SOL_SOCKET, SO_ERROR, &(int){ 0 },
				   &(socklen_t){ sizeof(int) });
}

static void check_link(struct carrier *carrier)
{
	struct rte_eth_link link = read_link(carrier->interface);

	if (link.link_status != counter_read(&carrier->counters.link_up)) {
		log_change(link);
		counter_add(&carrier->counters.link_losses, !link.link_status);
		carrier->announcement_owed = link.link_status;
	}
	note_link(carrier, link);
	if (!link.link_status)
		clear_socket_errors(&carrier->interface->port);
	if (carrier->announcement_owed)
		carrier->announcement_owed =
			!ask_to_announce(carrier->interface->lanes[LANE_FIRST]);
}

static bool wait_for_next_check(struct carrier *carrier)
{
	uint64_t until_ns = clock_monotonic_ns() + CHECK_INTERVAL_NS;
	struct timespec until = { (time_t)(until_ns / NS_PER_S), (long)(until_ns % NS_PER_S) };

	return sem_clockwait(&carrier->stop, CLOCK_MONOTONIC, &until) < 0;
}

static void *watch(void *argument)
{
	struct carrier *carrier = argument;

	for (uint64_t checks = 1; wait_for_next_check(carrier); checks++) {
		check_link(carrier);
		if (checks == PATIENCE_CHECKS && !counter_read(&carrier->counters.link_up) &&
		    carrier->interface->device.kind != DEVICE_MEMIF)
			logger_print(
				LOGGER_WARNING,
				"The DPDK port has no link: check its cable and its switch port");
	}
	return NULL;
}

struct carrier *carrier_start(struct interface *interface)
{
	struct carrier *carrier = mem_zalloc(sizeof(*carrier));

	carrier->interface = interface;
	sem_init(&carrier->stop, 0, 0);
	note_link(carrier, read_link(interface));

	int error = pthread_create(&carrier->thread, NULL, watch, carrier);

	if (error) {
		mem_free(carrier);
		errno = error;
		return NULL;
	}
	pthread_setname_np(carrier->thread, "shrike-link");
	return carrier;
}

void carrier_stop(struct carrier *carrier)
{
	sem_post(&carrier->stop);
	pthread_join(carrier->thread, NULL);
	sem_destroy(&carrier->stop);
	mem_free(carrier);
}

void carrier_report(const struct carrier *carrier, struct tally *tally)
{
	static const char *const names[] = { CARRIER_COUNTERS(COUNTER_NAME) NULL };

	tally_add_counters(tally, "dpdk_", names, &carrier->counters);
}
