/* Pools of mbufs, laid out as their device needs. */
#pragma once

#include "dpdk/device.h"
#include "dpdk/rte.h"

/* The most of DPDK's heap that one mbuf takes. */
#define POOL_BYTES_PER_MBUF (4 * KIB + 64)

/* Prefers `numa_node`, and falls back to any. NULL sets rte_errno. */
struct rte_mempool *pool_create(unsigned queue, unsigned mbufs, enum device_kind kind,
				int numa_node);
