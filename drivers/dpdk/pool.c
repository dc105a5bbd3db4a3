#include <stdio.h>

#include <rte_errno.h>

#include "dpdk/pool.h"

#define CACHE_MBUFS 256
#define PAGE_BYTES (4 * KIB)

static void free_zone(struct rte_mempool_memhdr *chunk UNUSED, void *zone)
{
	rte_memzone_free(zone);
}

static int populate_with_pages(struct rte_mempool *pool, const char *name, int numa_node)
{
	size_t bytes = pool->size * PAGE_BYTES;
	const struct rte_memzone *zone =
		rte_memzone_reserve_aligned(name, bytes, numa_node, 0, PAGE_BYTES);

	if (!zone)
		return -rte_errno;
	return rte_mempool_populate_iova(pool, zone->addr, RTE_BAD_IOVA, bytes, free_zone,
					 (void *)zone);
}

/*
 * af_xdp registers a pool with the kernel as one array with no gaps, and a NIC cannot use a frame
 * that crosses a page. Only mbufs of exactly one page satisfy both.
 */
static struct rte_mempool *create_paged(const char *name, unsigned mbufs, int numa_node)
{
	const unsigned flags = RTE_MEMPOOL_F_NO_SPREAD | RTE_MEMPOOL_F_NO_IOVA_CONTIG;
	unsigned object_bytes = PAGE_BYTES - rte_mempool_calc_obj_size(0, flags, NULL);
	struct rte_mempool *pool =
		rte_mempool_create_empty(name, mbufs, object_bytes, CACHE_MBUFS,
					 sizeof(struct rte_pktmbuf_pool_private), numa_node, flags);

	if (!pool)
		return NULL;

	int result = populate_with_pages(pool, name, numa_node);

	if (result < 0) {
		rte_mempool_free(pool);
		rte_errno = -result;
		return NULL;
	}
	rte_pktmbuf_pool_init(pool, NULL);
	rte_mempool_obj_iter(pool, rte_pktmbuf_init, NULL);
	return pool;
}

static struct rte_mempool *create_on(const char *name, unsigned mbufs, enum device_kind kind,
				     int numa_node)
{
	if (kind == DEVICE_AF_XDP)
		return create_paged(name, mbufs, numa_node);
	return rte_pktmbuf_pool_create(name, mbufs, CACHE_MBUFS, 0, RTE_MBUF_DEFAULT_BUF_SIZE,
				       numa_node);
}

struct rte_mempool *pool_create(unsigned queue, unsigned mbufs, enum device_kind kind,
				int numa_node)
{
	char name[RTE_MEMPOOL_NAMESIZE];

	snprintf(name, sizeof(name), "mbufs%u", queue);

	struct rte_mempool *pool = create_on(name, mbufs, kind, numa_node);

	return pool ? pool : create_on(name, mbufs, kind, SOCKET_ID_ANY);
}
