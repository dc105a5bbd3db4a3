/* The ethdev: its queues, its mbufs and its statistics. */
#pragma once

#include <pthread.h>

#include "dpdk/handover.h"
#include "dpdk/plan.h"
#include "dpdk/steering.h"
#include "dpdk/subnet.h"
#include "stream/stream.h"

struct queue {
	_Alignas(CACHE_LINE_BYTES) rte_spinlock_t lock;
	bool lock_to_receive, lock_to_transmit;
	uint16_t port_id, id;
	int fd; /* readable when packets wait; -1 if there is no such thing */
	struct rte_mempool *pool;
	struct counter locked_bursts; /* that brought packets, with `lock_to_receive` */
};

struct port {
	uint16_t id;
	unsigned mtu, vlan;	/* the latter is 0 for no tag */
	unsigned backlog_mbufs; /* spare, shared out among the queues' pools */
	bool found, started;
	struct rte_ether_addr mac;
	struct plan plan;
	struct steering steering;
	struct memif_guard *guard;
	pthread_mutex_t statistics_lock;
	struct queue queues[LCORES_MAX];
};

/* The most of DPDK's heap that a port takes. */
size_t port_heap_bytes(const struct port *port, const struct device *device, unsigned lcores);

/*
 * `port` starts zeroed, but for its MTU, VLAN and backlog. On failure, appends the fix to `error`.
 * Either way the caller closes it.
 */
int port_open(struct port *port, const struct device *device, const struct lcores *lcores,
	      const struct subnet *subnet, struct buffer *error);
void port_close(struct port *port);

/* From any thread. */
struct rte_eth_link port_link(struct port *port);
void port_report(struct port *port, struct tally *tally);

static inline bool queue_try_lock(struct queue *queue)
{
	if (!rte_spinlock_trylock(&queue->lock))
		return false;
	handover_take(queue);
	return true;
}

static inline void queue_unlock(struct queue *queue)
{
	handover_give(queue);
	rte_spinlock_unlock(&queue->lock);
}

/* Only the queue's own lcore receives. */
static inline unsigned queue_receive(struct queue *queue, struct rte_mbuf **mbufs, unsigned most)
{
	if (!queue->lock_to_receive)
		return rte_eth_rx_burst(queue->port_id, queue->id, mbufs, most);
	if (!queue_try_lock(queue))
		return 0;

	unsigned count = rte_eth_rx_burst(queue->port_id, queue->id, mbufs, most);

	counter_add(&queue->locked_bursts, count > 0);
	queue_unlock(queue);
	return count;
}

/* Returns how many it took. It never waits for an lcore that shares the queue. */
static inline unsigned queue_transmit(struct queue *queue, struct rte_mbuf **mbufs, unsigned count)
{
	if (queue->lock_to_transmit && !queue_try_lock(queue))
		return 0;

	unsigned sent = rte_eth_tx_burst(queue->port_id, queue->id, mbufs, count);

	if (queue->lock_to_transmit)
		queue_unlock(queue);
	return sent;
}
