/*
 * Slabs come straight from the kernel. jemalloc adds a page to every large block, so its aligned
 * ones would lie a whole slab apart, and huge pages would make the gaps resident.
 */
#pragma once

#include "base/common.h"

/* Also their alignment, so a cell's address gives its slab. */
#define SLAB_BYTES (64 * KIB)

/* Its bytes are undefined. A `sparse` one, of which little may be used, is kept off huge pages. */
void *slab_memory_take(unsigned numa_node, bool sparse) __attribute__((returns_nonnull));
void slab_memory_return(void *slab, unsigned numa_node);

/* Starts the thread that gives the kernel back what has lain unused for a second, and refills the
 * reserve. */
void slab_memory_start_purging(void);
/* Gives back all that is unused, now. */
void slab_memory_purge(void);
/* The same, with their addresses. */
void slab_memory_unmap(void);

struct slab_memory_report {
	size_t taken_bytes, unused_bytes; /* the second is still resident */
};

struct slab_memory_report slab_memory_report(void);
