#include "dpdk/handover.h"

#ifdef __SANITIZE_THREAD__
/* The sanitizer's runtime exports this, but no header declares it. */
void AnnotateBenignRaceSized(const char *file, int line, const volatile void *start, size_t bytes,
			     const char *description);

static struct rte_mempool_ops plain_ops[RTE_MEMPOOL_MAX_OPS_IDX];

void handover_trust_ring(const struct rte_ring *ring, unsigned size)
{
	AnnotateBenignRaceSized(__FILE__, __LINE__, ring, rte_ring_get_memsize(size), "rte_ring");
}

static int give_to_pool(struct rte_mempool *pool, void *const *mbufs, unsigned count)
{
	handover_give(pool);
	return plain_ops[pool->ops_index].enqueue(pool, mbufs, count);
}

static int take_from_pool(struct rte_mempool *pool, void **mbufs, unsigned count)
{
	int result = plain_ops[pool->ops_index].dequeue(pool, mbufs, count);

	handover_take(pool);
	return result;
}

void handover_through_pool(const struct rte_mempool *pool)
{
	struct rte_mempool_ops *ops = rte_mempool_get_ops(pool->ops_index);

	if (ops->enqueue == give_to_pool)
		return;
	plain_ops[pool->ops_index] = *ops;
	ops->enqueue = give_to_pool;
	ops->dequeue = take_from_pool;
}
#endif
