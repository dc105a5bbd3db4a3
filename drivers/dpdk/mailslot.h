/* Packets for one thread, from any other, and the means to wake it. */
#pragma once

#include "dpdk/handover.h"

struct mailslot {
	struct rte_ring *ring;
	int fd; /* readable once a poster has found the reader asleep */
	_Atomic bool asleep;
};

/* Holds one packet less than `size`, a power of two. */
int mailslot_init(struct mailslot *slot, unsigned size, int numa_node);
/* Frees the packets in it too. A zeroed mailslot may be freed. */
void mailslot_free(struct mailslot *slot);

/* Takes all the packets, and returns how many of them it dropped for lack of room. */
unsigned mailslot_post(struct mailslot *slot, struct rte_mbuf **mbufs, unsigned count);

static inline unsigned mailslot_take(struct mailslot *slot, struct rte_mbuf **mbufs, unsigned most)
{
	unsigned count = rte_ring_sc_dequeue_burst(slot->ring, (void **)mbufs, most, NULL);

	if (count)
		handover_take(slot);
	return count;
}

/* The reader calls this before it waits on `fd`. False means that packets are waiting. */
bool mailslot_prepare_wait(struct mailslot *slot);

static inline void mailslot_end_wait(struct mailslot *slot)
{
	atomic_store_explicit(&slot->asleep, false, memory_order_relaxed);
}
