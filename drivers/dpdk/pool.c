#include "dpdk/pool.h"

#define PAGE_BYTES (4 * KIB)

static void free_zone(struct rte_mempool_memhdr *chunk UNUSED, void *zone)
{
	rte_memzone_free(zone);
}

static bool populate_with_pages(struct rte_mempool *pool)
{
	size_t bytes = pool->size * PAGE_BYTES;
	const struct rte_memzone *zone =
		rte_memzone_reserve_aligned(pool->name, bytes, pool->socket_id, 0, PAGE_BYTES);

	return zone && rte_mempool_populate_iova(pool, zone->addr, RTE_BAD_IOVA, bytes, free_zone,
						 (void *)zone) > 0;
}

/*
 * af_xdp registers a pool with the kernel as one array with no gaps, and a NIC cannot use a frame
 * that crosses a page. Only mbufs of exactly one page satisfy both.
 */
static struct rte_mempool *create_paged(const struct pool_shape *shape)
{
	const unsigned flags = RTE_MEMPOOL_F_NO_SPREAD | RTE_MEMPOOL_F_NO_IOVA_CONTIG;
	struct rte_mempool *pool = rte_mempool_create_empty(
		shape->name, shape->mbufs, PAGE_BYTES - rte_mempool_calc_obj_size(0, flags, NULL),
		shape->cached_mbufs, sizeof(struct rte_pktmbuf_pool_private), shape->numa_node,
		flags);

	if (!pool || !populate_with_pages(pool)) {
		rte_mempool_free(pool);
		return NULL;
	}
	rte_pktmbuf_pool_init(pool, NULL);
	rte_mempool_obj_iter(pool, rte_pktmbuf_init, NULL);
	return pool;
}

/* On small pages DPDK would start each mbuf on a page, where they fight over a few cache sets. */
struct rte_mempool *pool_create_packed(const struct pool_shape *shape)
{
	return rte_mempool_create(
		shape->name, shape->mbufs,
		sizeof(struct rte_mbuf) + RTE_PKTMBUF_HEADROOM + shape->data_bytes,
		shape->cached_mbufs, sizeof(struct rte_pktmbuf_pool_private), rte_pktmbuf_pool_init,
		NULL, rte_pktmbuf_init, NULL, shape->numa_node, RTE_MEMPOOL_F_NO_IOVA_CONTIG);
}

static struct rte_mempool *create(const struct pool_shape *shape, enum device_kind kind)
{
	if (kind == DEVICE_AF_XDP)
		return create_paged(shape);
	if (kind == DEVICE_AF_PACKET || kind == DEVICE_MEMIF)
		return pool_create_packed(shape);
	return rte_pktmbuf_pool_create(shape->name, shape->mbufs, shape->cached_mbufs, 0,
				       RTE_PKTMBUF_HEADROOM + shape->data_bytes, shape->numa_node);
}

struct rte_mempool *pool_create_for_device(const struct pool_shape *shape, enum device_kind kind)
{
	struct rte_mempool *pool = create(shape, kind);
	struct pool_shape anywhere = *shape;

	anywhere.numa_node = SOCKET_ID_ANY;
	return pool ? pool : create(&anywhere, kind);
}
