#include "dpdk/backlog.h"

int backlog_init(struct backlog *backlog, unsigned index, unsigned frames_max, int numa_node)
{
	char name[RTE_RING_NAMESIZE];

	if (frames_max < BACKLOG_BURST)
		return 0;
	snprintf(name, sizeof(name), "backlog%u", index);
	backlog->frames = rte_ring_create(name, frames_max, numa_node,
					  RING_F_SP_ENQ | RING_F_SC_DEQ | RING_F_EXACT_SZ);
	return backlog->frames ? 0 : -ENOMEM;
}

void backlog_free(struct backlog *backlog)
{
	for (void *mbuf; backlog->frames && rte_ring_sc_dequeue(backlog->frames, &mbuf) == 0;)
		rte_pktmbuf_free(mbuf);
	rte_ring_free(backlog->frames);
}

unsigned backlog_catch_up(struct backlog *backlog, struct queue *queue, struct rte_mbuf **mbufs)
{
	unsigned count = BACKLOG_BURST;

	while (count == BACKLOG_BURST && rte_ring_free_count(backlog->frames) >= BACKLOG_BURST) {
		count = queue_receive(queue, mbufs, BACKLOG_BURST);
		rte_ring_sp_enqueue_burst(backlog->frames, (void **)mbufs, count, NULL);
	}
	count = rte_ring_sc_dequeue_burst(backlog->frames, (void **)mbufs, BACKLOG_BURST, NULL);
	if (count < BACKLOG_BURST)
		backlog->full_bursts = 0;
	return count;
}
