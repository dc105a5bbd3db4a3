/* What mem.c needs from an allocator, beside the parts of mem.h that the allocator implements. */
#pragma once

#include "base/mem.h"

void *heap_alloc(size_t size);
void *heap_alloc_aligned(size_t size, size_t alignment);
void *heap_realloc(void *block, size_t size);
/* From now on, freed blocks go back to the kernel with their addresses. Takes no slab's lock. */
void heap_unmap(void);
/* The same, and unused slabs too. */
void heap_reclaim(void);
/* Bytes that the calling thread has allocated less those it has freed, modulo 2^64. */
uint64_t heap_thread_balance(void);
void heap_report(struct mem_report *report);

/* From mem.c: for blocks that do not count in mem_used(). */
void *mem_try_alloc_uncounted(size_t size, size_t alignment);
void mem_free_uncounted(void *block);

/*
 * From reserve.c, after an allocation has failed. Gives up a piece, and returns whether there was
 * one. A caller that can do without the memory gets none of the last half.
 */
bool reserve_spend(bool essential);
/* Takes what is missing, if it can. One thread calls it, at start and then now and again. */
void reserve_refill(void);

/* The rest is for cells, which only jemalloc's build has. */

#define HEAP_NUMA_NODES_MAX 64
#define HUGE_PAGE_BYTES (2 * MIB)

extern unsigned heap_numa_node_count; /* zero on a one-node machine */

struct heap_thread {
	unsigned numa_node;    /* of its next allocations */
	uint64_t cell_balance; /* a part of heap_thread_balance() */
};

extern _Thread_local struct heap_thread heap_thread;

void heap_prefer_node(void *pages, size_t size, unsigned numa_node);
