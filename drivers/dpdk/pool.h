/* Pools of mbufs, laid out as their device needs. */
#pragma once

#include "dpdk/device.h"
#include "dpdk/rte.h"

/* The most of DPDK's heap that one mbuf takes. */
static inline size_t pool_bytes_per_mbuf(unsigned data_bytes)
{
	return roundup(data_bytes + KIB / 2, 4 * KIB) + 64;
}

struct pool_shape {
	char name[RTE_MEMPOOL_NAMESIZE];
	unsigned mbufs, cached_mbufs; /* an lcore's cache holds up to half as many again */
	unsigned data_bytes;
	int numa_node; /* preferred; any other will do */
};

/* These return NULL when DPDK's heap is full. */
struct rte_mempool *pool_create_for_device(const struct pool_shape *shape, enum device_kind kind);
/* For packets that no NIC will touch. */
struct rte_mempool *pool_create_packed(const struct pool_shape *shape);
