/* What mem.c needs from an allocator, beside the parts of mem.h that the allocator implements. */
#pragma once

#include "base/mem.h"

void *heap_alloc(size_t size);
void *heap_alloc_aligned(size_t size);
/* Bytes that the calling thread has allocated less those it has freed, modulo 2^64. */
uint64_t heap_thread_balance(void);
void heap_report(struct mem_report *report);

/* The rest is for cells, which only jemalloc's build has. */

#define HEAP_NUMA_NODES_MAX 64

extern unsigned heap_numa_node_count; /* zero on a one-node machine */

struct heap_thread {
	unsigned numa_node;    /* of its next allocations */
	uint64_t cell_balance; /* a part of heap_thread_balance() */
};

extern _Thread_local struct heap_thread heap_thread;

void heap_prefer_node(void *pages, size_t size, unsigned numa_node);
