/* What cells come from: for each size and NUMA node, a pool of slabs under one lock. */
#pragma once

#include <sys/queue.h>

#include "base/slab_memory.h"
#include "base/spinlock.h"

#define SLAB_GRADES 4
/* What the header leaves of a slab whose cells are large. */
#define SLAB_ROOM_BYTES (SLAB_BYTES - CACHE_LINE_BYTES)

struct slab_pool {
	_Alignas(CACHE_LINE_BYTES) struct spinlock lock;
	bool used; /* from then on it has a slab */
	_Atomic size_t spare_bytes, won_bytes;
	LIST_HEAD(, slab) partial[SLAB_GRADES]; /* those with room, from the emptiest */
};

/* Fills `cells` from the fullest slabs, the lowest address last. */
void slab_take(struct slab_pool *pool, size_t size, unsigned numa_node, void **cells, size_t count);
void slab_return(struct slab_pool *pool, void *const *cells, size_t count);
void *slab_compact(struct slab_pool *pool, void *cell);
unsigned slab_numa_node(const void *cell);
