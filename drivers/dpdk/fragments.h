/* IPv4 reassembly, on the first lane: fragments carry no ports to steer by. */
#pragma once

#include "dpdk/lane.h"

#define FRAGMENTS_HEAP_BYTES (4 * MIB)

/* NULL if DPDK's heap is full. */
struct fragments *fragments_create(void);
void fragments_destroy(struct fragments *fragments);

/* Takes a checked fragment. Returns the frame that it completes, in one piece, or NULL. */
struct rte_mbuf *fragments_add(struct lane *lane, struct rte_mbuf *fragment);

/* Drops fragments that have waited too long. */
void fragments_run_chores(struct lane *lane);
