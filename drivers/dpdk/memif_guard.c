#include <unistd.h>

#include <rte_alarm.h>

#include "dpdk/memif_guard.h"
#include "dpdk/port.h"

#define QUIET_US 20000
#define LOCK_RETRY_US 50
#define RELEASE_CONNECTED_US 50
#define RELEASE_DISCONNECTED_US 5000

struct memif_guard {
	struct queue *queue;
	_Atomic bool stopping;
};

static void lend_queue_until_quiet(struct memif_guard *guard)
{
	struct queue *queue = guard->queue;
	uint64_t bursts;

	queue_unlock(queue);
	do {
		bursts = counter_read(&queue->locked_bursts);
		usleep(QUIET_US);
	} while (bursts != counter_read(&queue->locked_bursts) && !guard->stopping);
	while (!queue_try_lock(queue))
		usleep(LOCK_RETRY_US);
}

/* Starts and ends with the queue locked. */
static void occupy_interrupt_thread(void *argument)
{
	struct memif_guard *guard = argument;
	struct rte_eth_link link = { 0 };

	handover_take(guard);
	rte_eth_link_get_nowait(guard->queue->port_id, &link);
	if (link.link_status)
		lend_queue_until_quiet(guard);
	if (!guard->stopping)
		ASSERT(rte_eal_alarm_set(link.link_status ? RELEASE_CONNECTED_US
							  : RELEASE_DISCONNECTED_US,
					 occupy_interrupt_thread, guard) == 0);
	handover_give(guard);
}

struct memif_guard *memif_guard_start(struct queue *queue)
{
	struct memif_guard *guard = mem_zalloc(sizeof(*guard));

	guard->queue = queue;
	rte_spinlock_lock(&queue->lock);
	handover_give(guard);
	ASSERT(rte_eal_alarm_set(RELEASE_CONNECTED_US, occupy_interrupt_thread, guard) == 0);
	return guard;
}

void memif_guard_stop(struct memif_guard *guard)
{
	guard->stopping = true;
	rte_eal_alarm_cancel(occupy_interrupt_thread, guard);
	handover_take(guard);
	mem_free(guard);
}
