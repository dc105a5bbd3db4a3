#include <sys/eventfd.h>
#include <unistd.h>

#include "dpdk/mailslot.h"

#include <rte_malloc.h>

int mailslot_init(struct mailslot *slot, unsigned size, int numa_node)
{
	slot->fd = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
	if (slot->fd < 0)
		return -errno;
	slot->ring =
		rte_zmalloc_socket(NULL, rte_ring_get_memsize(size), CACHE_LINE_BYTES, numa_node);
	if (!slot->ring) {
		close(slot->fd);
		return -ENOMEM;
	}
	handover_trust_ring(slot->ring, size);
	return rte_ring_init(slot->ring, "mailslot", size, RING_F_SC_DEQ);
}

void mailslot_free(struct mailslot *slot)
{
	if (!slot->ring)
		return;
	for (struct rte_mbuf *mbuf; mailslot_take(slot, &mbuf, 1);)
		rte_pktmbuf_free(mbuf);
	rte_free(slot->ring);
	close(slot->fd);
}

unsigned mailslot_post(struct mailslot *slot, struct rte_mbuf **mbufs, unsigned count)
{
	handover_give(slot);

	unsigned posted = rte_ring_mp_enqueue_burst(slot->ring, (void **)mbufs, count, NULL);

	rte_pktmbuf_free_bulk(mbufs + posted, count - posted);
	/* Pairs with mailslot_prepare_wait(): it sees the packets, or we see it asleep. */
	rte_smp_mb();
	if (slot->asleep && atomic_exchange(&slot->asleep, false))
		eventfd_write(slot->fd, 1);
	return count - posted;
}

bool mailslot_prepare_wait(struct mailslot *slot)
{
	eventfd_read(slot->fd, &(eventfd_t){ 0 });
	slot->asleep = true;
	rte_smp_mb();
	return rte_ring_empty(slot->ring);
}
