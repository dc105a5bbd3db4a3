/*
 * Frames taken from a NIC's ring before their turn. When thousands of clients ask at once, a ring
 * of 2,048 overflows, and each lost request waits 200 ms or more for its client to send it again.
 */
#pragma once

#include "dpdk/port.h"

#define BACKLOG_BURST 64
/* After this many full bursts in a row, the lcore is falling behind. */
#define BACKLOG_PATIENCE_BURSTS 4

struct backlog {
	struct rte_ring *frames; /* NULL if it has no room at all */
	unsigned full_bursts;
};

int backlog_init(struct backlog *backlog, unsigned index, unsigned frames_max, int numa_node);
/* Frees the frames in it too. A zeroed backlog may be freed. */
void backlog_free(struct backlog *backlog);

unsigned backlog_catch_up(struct backlog *backlog, struct queue *queue, struct rte_mbuf **mbufs);

/* The queue's next BACKLOG_BURST frames at most, in order. */
static inline unsigned backlog_receive(struct backlog *backlog, struct queue *queue,
				       struct rte_mbuf **mbufs)
{
	if (UNLIKELY(backlog->full_bursts == BACKLOG_PATIENCE_BURSTS))
		return backlog_catch_up(backlog, queue, mbufs);

	unsigned count = queue_receive(queue, mbufs, BACKLOG_BURST);

	backlog->full_bursts =
		count == BACKLOG_BURST && backlog->frames ? backlog->full_bursts + 1 : 0;
	return count;
}
