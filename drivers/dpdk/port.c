#include "dpdk/port.h"
#include "dpdk/eal.h"
#include "dpdk/memif_guard.h"
#include "dpdk/mtu.h"
#include "dpdk/pool.h"
#include "dpdk/refuse.h"

#define RX_DESCRIPTORS 2048
#define TX_DESCRIPTORS 1024
/* For each queue: its rings, and what waits for ARP, reassembly or the kernel. */
#define MBUFS_PER_QUEUE (RX_DESCRIPTORS + TX_DESCRIPTORS + 2048)
/* For each lcore: its cache, its bursts and its inbox. */
#define MBUFS_PER_LCORE 2048
#define CACHED_MBUFS_MAX 256

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/lsan_interface.h>

/* af_xdp miscounts the users of its UMEM when it closes, and never frees it. */
const char *__lsan_default_suppressions(void)
{
	return "leak:xsk_umem__create";
}
#endif

size_t port_heap_bytes(const struct port *port, const struct device *device, unsigned lcores)
{
	size_t queues = device->kind == DEVICE_MEMIF ? 1 : lcores;

	return (queues * MBUFS_PER_QUEUE + lcores * MBUFS_PER_LCORE + port->backlog_mbufs) *
	       pool_bytes_per_mbuf(mtu_mbuf_bytes(port->mtu));
}

static int find_port(struct port *port, const struct device *device)
{
	struct rte_dev_iterator iterator;

	if (device->kind != DEVICE_HARDWARE && rte_dev_probe(device->arguments.data) < 0)
		return -ENODEV;
	if (rte_eth_iterator_init(&iterator, device->name) < 0)
		return -ENODEV;
	port->id = rte_eth_iterator_next(&iterator);
	port->found = port->id != RTE_MAX_ETHPORTS;
	if (!port->found)
		return -ENODEV;
	rte_eth_iterator_cleanup(&iterator);
	return 0;
}

static int configure(struct port *port, enum device_kind kind)
{
	const struct plan *plan = &port->plan;
	struct rte_eth_conf conf = {
		.rxmode = { .mq_mode = plan->rss ? RTE_ETH_MQ_RX_RSS : RTE_ETH_MQ_RX_NONE,
			    .mtu = mtu_for_ethdev(kind, port->mtu),
			    .offloads = plan->rx_offloads },
		.txmode.offloads = plan->tx_offloads,
		.rx_adv_conf.rss_conf = { .rss_key = plan->rss ? port->steering.key : NULL,
					  .rss_key_len = plan->rss_key_bytes,
					  .rss_hf = plan->rss_types },
	};

	return rte_eth_dev_configure(port->id, plan->queues, plan->queues, &conf);
}

static struct rte_mempool *create_pool(const struct port *port, unsigned queue, unsigned users,
				       enum device_kind kind, const struct lcores *lcores)
{
	/* Steering leaves a pool's mbufs in every lcore's cache, and they must not drain it. */
	struct pool_shape shape = {
		.mbufs = MBUFS_PER_QUEUE + users * MBUFS_PER_LCORE +
			 port->backlog_mbufs / port->plan.queues,
		.cached_mbufs =
			MIN((users + 1) * MBUFS_PER_LCORE / 2 / lcores->count, CACHED_MBUFS_MAX),
		.data_bytes = mtu_mbuf_bytes(port->mtu),
		.numa_node = (int)lcores->numa_nodes[queue],
	};

	if (port->plan.buffers_in_powers_of_two)
		shape.data_bytes = rte_align32pow2(shape.data_bytes);
	snprintf(shape.name, sizeof(shape.name), "mbufs%u", queue);
	return pool_create_for_device(&shape, kind);
}

static int set_up_queue(struct port *port, unsigned id, enum device_kind kind,
			const struct lcores *lcores)
{
	struct queue *queue = &port->queues[id];
	unsigned users = (lcores->count - id - 1) / port->plan.queues + 1;
	uint16_t rx_descriptors = RX_DESCRIPTORS, tx_descriptors = TX_DESCRIPTORS;
	int result = rte_eth_dev_adjust_nb_rx_tx_desc(port->id, &rx_descriptors, &tx_descriptors);

	if (result < 0)
		return result;
	*queue = (struct queue){
		.lock_to_receive = kind == DEVICE_MEMIF,
		.lock_to_transmit = kind == DEVICE_MEMIF || users > 1,
		.port_id = port->id,
		.id = id,
		.fd = -1,
		.pool = create_pool(port, id, users, kind, lcores),
	};
	if (!queue->pool)
		return -ENOMEM;
	handover_through_pool(queue->pool);
	result = rte_eth_rx_queue_setup(port->id, id, rx_descriptors, queue->pool->socket_id, NULL,
					queue->pool);
	if (result < 0)
		return result;
	return rte_eth_tx_queue_setup(port->id, id, tx_descriptors, queue->pool->socket_id, NULL);
}

static void load_redirection_table(const struct port *port)
{
	struct rte_eth_rss_reta_entry64 groups[STEERING_TABLE_MAX / RTE_ETH_RETA_GROUP_SIZE] = {
		0
	};

	ASSERT(port->plan.queues > 0);
	for (unsigned i = 0; i < port->plan.table_size; i++) {
		struct rte_eth_rss_reta_entry64 *group = &groups[i / RTE_ETH_RETA_GROUP_SIZE];

		group->mask |= UINT64_C(1) << i % RTE_ETH_RETA_GROUP_SIZE;
		group->reta[i % RTE_ETH_RETA_GROUP_SIZE] =
			port->steering.owners[i] % port->plan.queues;
	}
	if (rte_eth_dev_rss_reta_update(port->id, groups, port->plan.table_size) < 0)
		logger_print(LOGGER_NOTICE, "The DPDK port keeps its own RSS table: "
					    "flows that it misplaces are steered in software");
}

static void find_queue_sockets(struct port *port, const struct device *device)
{
	int fds[LCORES_MAX + 1];

	if (device_find_sockets(device, fds, COUNT_OF(fds)) == port->plan.queues)
		for (unsigned i = 0; i < port->plan.queues; i++)
			port->queues[i].fd = fds[i];
}

/* mlx5 and ENA ignore the MTU that they are configured with. */
static int set_jumbo_mtu(const struct port *port, const struct device *device)
{
	if (port->mtu <= RTE_ETHER_MTU || !device_is_physical(device))
		return 0;

	int result = rte_eth_dev_set_mtu(port->id, port->mtu);

	return result == -ENOTSUP ? 0 : result;
}

static int start(struct port *port, const struct device *device, const struct lcores *lcores)
{
	int result = configure(port, device->kind);

	for (unsigned i = 0; i < port->plan.queues && result == 0; i++)
		result = set_up_queue(port, i, device->kind, lcores);
	if (result == 0)
		result = set_jumbo_mtu(port, device);
	if (result == 0)
		result = rte_eth_dev_start(port->id);
	if (result < 0)
		return result;
	port->started = true;
	if (port->plan.rx_offloads & RTE_ETH_RX_OFFLOAD_VLAN_FILTER)
		result = rte_eth_dev_vlan_filter(port->id, port->vlan, true);
	if (result < 0)
		return result;
	if (port->plan.table_is_reta)
		load_redirection_table(port);
	if (device->kind == DEVICE_MEMIF)
		port->guard = memif_guard_start(&port->queues[0]);
	find_queue_sockets(port, device);
	return rte_eth_macaddr_get(port->id, &port->mac);
}

static int refuse_device(const struct device *device, int result, struct buffer *error)
{
	return REFUSE(error, "dpdk-device '%s' did not start (%s): %s", device->name,
		      eal_take_complaint(-result),
		      result == -ENOMEM ? EAL_MEMORY_ADVICE : device_advice(device));
}

int port_open(struct port *port, const struct device *device, const struct lcores *lcores,
	      const struct subnet *subnet, struct buffer *error)
{
	struct rte_eth_dev_info info;
	int result = find_port(port, device);

	pthread_mutex_init(&port->statistics_lock, NULL);
	if (result == 0)
		result = rte_eth_dev_info_get(port->id, &info);
	if (result < 0)
		return refuse_device(device, result, error);
	if (device_is_physical(device) && port->mtu > info.max_mtu)
		return REFUSE(error, "dpdk-mtu %u is too large for dpdk-device: set at most %u",
			      port->mtu, info.max_mtu);
	result = plan_port(&port->plan, &info, device->kind, lcores->count, error);
	if (result < 0)
		return result;
	steering_init(&port->steering, subnet->address, lcores->count, port->plan.table_size);
	if (subnet_has_ipv6(subnet)) {
		plan_add_ipv6(&port->plan, &info);
		steering_add_ipv6(&port->steering, subnet->v6.address);
	}
	if (port->vlan)
		plan_add_vlan(&port->plan, &info);
	result = start(port, device, lcores);
	return result < 0 ? refuse_device(device, result, error) : 0;
}

void port_close(struct port *port)
{
	if (port->guard)
		memif_guard_stop(port->guard);
	if (port->started)
		rte_eth_dev_stop(port->id);
	if (port->found)
		rte_eth_dev_close(port->id);
	for (unsigned i = 0; i < port->plan.queues; i++)
		rte_mempool_free(port->queues[i].pool);
}

struct rte_eth_link port_link(struct port *port)
{
	struct rte_eth_link link = { 0 };

	pthread_mutex_lock(&port->statistics_lock);
	rte_eth_link_get_nowait(port->id, &link);
	pthread_mutex_unlock(&port->statistics_lock);
	return link;
}

void port_report(struct port *port, struct tally *tally)
{
	struct rte_eth_stats stats = { 0 };

	pthread_mutex_lock(&port->statistics_lock);
	rte_eth_stats_get(port->id, &stats);
	pthread_mutex_unlock(&port->statistics_lock);

	const struct {
		const char *name;
		uint64_t value;
	} rows[] = {
		{ "mtu", port->mtu },
		{ "queues", port->plan.queues },
		{ "rx_packets", stats.ipackets },
		{ "rx_bytes", stats.ibytes },
		{ "rx_missed", stats.imissed },
		{ "rx_errors", stats.ierrors },
		{ "rx_no_mbuf", stats.rx_nombuf },
		{ "tx_packets", stats.opackets },
		{ "tx_bytes", stats.obytes },
		{ "tx_errors", stats.oerrors },
	};

	for (size_t i = 0; i < COUNT_OF(rows); i++)
		tally_add(tally, "dpdk_", rows[i].name, rows[i].value);
	for (unsigned i = 0; i < port->plan.queues; i++) {
		const struct rte_mempool *pool = port->queues[i].pool;

		tally_add(tally, "dpdk_", "mbufs", pool->size);
		tally_add(tally, "dpdk_", "mbufs_in_use", rte_mempool_in_use_count(pool));
	}
}
