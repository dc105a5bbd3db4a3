/* The heap: jemalloc, with an arena per NUMA node and a running total for `maxmemory`. */
#pragma once

#include "base/span.h"

/* Call once, after any fork and before any thread starts. Tests may leave it out. */
void mem_setup(void);

/* Starts the thread that returns unused slabs to the kernel, on the caller's CPUs. */
void mem_start_purging(void);

/* Makes the calling thread's allocations count in mem_used(), by default from this NUMA node. */
void mem_thread_start(unsigned numa_node);

/* Takes this thread's next allocations from another NUMA node. Free on a one-node machine. */
void mem_place(unsigned numa_node);

/* These draw on the reserve, and abort once that stays empty. Any thread may free any block. */
void *mem_alloc(size_t size) __attribute__((malloc, returns_nonnull));
void *mem_zalloc(size_t size) __attribute__((malloc, returns_nonnull));
void *mem_zalloc_aligned(size_t size) __attribute__((malloc, returns_nonnull)); /* cache line */
void *mem_realloc(void *block, size_t size) __attribute__((returns_nonnull));
char *mem_strdup(struct span text) __attribute__((returns_nonnull)); /* adds a terminator */

/* For sizes that a client chooses: NULL when memory runs out, and the block is left as it was. */
void *mem_try_realloc(void *block, size_t size);

void mem_free(void *block);
/* Faster, for a caller that knows the size that it asked for. Not for aligned blocks. */
void mem_free_sized(void *block, size_t size);

/* What a request for `size` bytes really takes; asking for that much wastes nothing. */
size_t mem_rounded(size_t size);
size_t mem_size(const void *block);

/*
 * Bytes allocated in the process. Exact for the calling thread; another thread's share lags by
 * what it has allocated since its mem_publish(), or by MEM_LAG_BYTES since its mem_used().
 */
#define MEM_LAG_BYTES (32 * KIB)
size_t mem_used(void);
void mem_publish(void);

struct mem_report {
	const char *allocator;
	size_t allocated_bytes, active_bytes, resident_bytes; /* the allocator's view */
	size_t rss_bytes;				      /* the kernel's */
};

/* Slow: asks the allocator and the kernel. */
struct mem_report mem_report(void);
/* Returns unused pages to the kernel. */
void mem_purge(void);
/* The allocator's own statistics page, in pieces. */
void mem_describe(void (*write)(void *context, const char *text), void *context);
