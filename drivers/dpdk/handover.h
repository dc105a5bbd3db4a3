/*
 * Tells ThreadSanitizer where DPDK hands memory from one thread to another, which DPDK does in
 * assembly, with x86's own ordering, or in uninstrumented libraries. Other builds get no code.
 */
#pragma once

#include "dpdk/rte.h"

#ifdef __SANITIZE_THREAD__
#include <sanitizer/tsan_interface.h>

/* What a thread did before it gave through `channel` precedes what another does after taking. */
#define handover_give(channel) __tsan_release(channel)
#define handover_take(channel) __tsan_acquire(channel)
/* Leaves the ring's own indexes and cells unchecked, but not what they point to. */
void handover_trust_ring(const struct rte_ring *ring, unsigned size);
/* Makes every mbuf that returns to the pool a handover. Before other threads use any pool. */
void handover_through_pool(const struct rte_mempool *pool);
#else
#define handover_give(channel) ((void)(channel))
#define handover_take(channel) ((void)(channel))
#define handover_trust_ring(ring, size) ((void)(ring))
#define handover_through_pool(pool) ((void)(pool))
#endif
