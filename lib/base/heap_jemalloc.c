#include <jemalloc/jemalloc.h>
#include <numa.h>
#include <numaif.h>
#include <stdio.h>
#include <sys/mman.h>

#include "base/cell.h"
#include "base/heap.h"
#include "base/slab_memory.h"

#define STRING(x) #x
#define EXPANDED(x) STRING(x)

/*
 * One arena, which has the largest blocks too, keeps freed memory reusable by all. Slabs cannot
 * reuse it, so it goes back to the kernel as soon as they do.
 */
const char *malloc_conf = "narenas:1,retain:true,oversize_threshold:0,dirty_decay_ms:1000";

/* A freed block this large goes back to the kernel at once. */
#define PURGED_AT_ONCE_BYTES (8 * MIB)
/* Each of the heap's mappings is larger than the last. A huge page would be most of the first. */
#define FIRST_EXTENTS_BYTES_MAX (3 * MIB)

static extent_hooks_t *plain_hooks, hooks;
static _Atomic bool unmapping;
static unsigned arenas[HEAP_NUMA_NODES_MAX]; /* none is 0, the default one */
unsigned heap_numa_node_count;		     /* while it is zero, the default arena serves */
_Thread_local struct heap_thread heap_thread;

static const uint64_t no_bytes;
static _Thread_local const uint64_t *allocated = &no_bytes, *deallocated = &no_bytes;
static _Thread_local int placement, placements[HEAP_NUMA_NODES_MAX];

static void control_read(const char *name, void *value, size_t size)
{
	if (mallctl(name, value, &size, NULL, 0))
		panic("jemalloc cannot read %s", name);
}

static void control_write(const char *name, void *value, size_t size)
{
	if (mallctl(name, NULL, NULL, value, size))
		panic("jemalloc cannot set %s", name);
}

/* A preference: a full node spills to its neighbour, where a binding would kill us. */
void heap_prefer_node(void *pages, size_t size, unsigned numa_node)
{
	unsigned long nodes = 1UL << numa_node;

	mbind(pages, size, MPOL_PREFERRED, &nodes, HEAP_NUMA_NODES_MAX + 1, 0);
}

static void *extent_map(UNUSED extent_hooks_t *ours, void *wanted, size_t size, size_t alignment,
			bool *zero, bool *commit, unsigned arena)
{
	void *extent =
		plain_hooks->alloc(plain_hooks, wanted, size, alignment, zero, commit, arena);

	if (!extent)
		return NULL;
	/*
	 * Huge pages spare a random lookup its TLB misses. jemalloc's own tables, which alone are
	 * aligned to them, are mostly untouched.
	 */
	if (size > FIRST_EXTENTS_BYTES_MAX && alignment < HUGE_PAGE_BYTES)
		madvise(extent, size, MADV_HUGEPAGE);
	for (unsigned node = 0; arena && node < heap_numa_node_count; node++)
		if (arenas[node] == arena)
			heap_prefer_node(extent, size, node);
	return extent;
}

/*
 * jemalloc keeps the addresses of freed blocks, and never joins those of separate mappings. Near a
 * limit its mappings are small, so they would be of no use to a larger block ever again.
 */
static bool extent_unmap(UNUSED extent_hooks_t *ours, void *extent, size_t size,
			 UNUSED bool committed, UNUSED unsigned arena)
{
	return !unmapping || munmap(extent, size) != 0;
}

static void install_hooks(void)
{
	control_read("arena.0.extent_hooks", &plain_hooks, sizeof(plain_hooks));
	hooks = *plain_hooks;
	hooks.alloc = extent_map;
	hooks.dalloc = extent_unmap;
	control_write("arena.0.extent_hooks", &(extent_hooks_t *){ &hooks }, sizeof(void *));
}

static void create_arena(unsigned node)
{
	if (mallctl("arenas.create", &arenas[node], &(size_t){ sizeof(unsigned) },
		    &(extent_hooks_t *){ &hooks }, sizeof(void *)))
		panic("jemalloc cannot create an arena for NUMA node %u", node);
}

static void set_in_every_arena(const char *setting, size_t value)
{
	char name[sizeof("arena.4294967295.oversize_threshold")];

	for (unsigned i = 0; i <= heap_numa_node_count; i++) {
		snprintf(name, sizeof(name), "arena.%u.%s", i ? arenas[i - 1] : 0, setting);
		control_write(name, &value, sizeof(value));
	}
}

void mem_setup(void)
{
	install_hooks();
	if (numa_available() == 0 && numa_max_node() > 0)
		heap_numa_node_count = MIN(numa_max_node() + 1, HEAP_NUMA_NODES_MAX);
	for (unsigned node = 0; node < heap_numa_node_count; node++)
		create_arena(node);
	set_in_every_arena("oversize_threshold", PURGED_AT_ONCE_BYTES);
	/* Pages go back to the kernel on jemalloc's thread, not in the middle of a command. */
	control_write("background_thread", &(bool){ true }, sizeof(bool));
}

void mem_start_purging(void)
{
	reserve_refill();
	slab_memory_start_purging();
}

void mem_thread_start(unsigned numa_node)
{
	control_read("thread.allocatedp", &allocated, sizeof(allocated));
	control_read("thread.deallocatedp", &deallocated, sizeof(deallocated));
	if (numa_node >= heap_numa_node_count)
		return;
	heap_thread.numa_node = numa_node;
	control_write("thread.arena", &arenas[numa_node], sizeof(unsigned));
	/* A cache for each other node keeps remote blocks out of the thread's own cache. */
	for (unsigned node = 0; node < heap_numa_node_count; node++) {
		unsigned cache;

		if (node == numa_node)
			continue;
		control_read("tcache.create", &cache, sizeof(cache));
		placements[node] = MALLOCX_ARENA(arenas[node]) | MALLOCX_TCACHE(cache);
	}
}

void mem_place(unsigned numa_node)
{
	placement = placements[numa_node % HEAP_NUMA_NODES_MAX];
	heap_thread.numa_node = numa_node < heap_numa_node_count ? numa_node : 0;
}

void *heap_alloc(size_t size)
{
	return LIKELY(!placement) ? malloc(size) : mallocx(size, placement);
}

void *heap_alloc_aligned(size_t size, size_t alignment)
{
	return mallocx(size, placement | MALLOCX_ALIGN(alignment));
}

void *heap_realloc(void *block, size_t size)
{
	return block ? rallocx(block, MAX(size, 1), placement) : heap_alloc(MAX(size, 1));
}

void mem_free(void *block)
{
	if (LIKELY(!placement))
		free(block);
	else if (block)
		dallocx(block, placement);
}

void mem_free_sized(void *block, size_t size)
{
	if (block)
		sdallocx(block, MAX(size, 1), placement);
}

size_t mem_rounded(size_t size)
{
	return nallocx(MAX(size, 1), 0);
}

size_t mem_size(const void *block)
{
	return block ? sallocx(block, 0) : 0;
}

uint64_t heap_thread_balance(void)
{
	return *allocated - *deallocated + heap_thread.cell_balance;
}

void heap_report(struct mem_report *report)
{
	report->allocator = "jemalloc-" EXPANDED(JEMALLOC_VERSION_MAJOR) "." EXPANDED(
		JEMALLOC_VERSION_MINOR) "." EXPANDED(JEMALLOC_VERSION_BUGFIX);
	control_write("epoch", &(uint64_t){ 1 }, sizeof(uint64_t));
	control_read("stats.allocated", &report->allocated_bytes, sizeof(size_t));
	control_read("stats.active", &report->active_bytes, sizeof(size_t));
	control_read("stats.resident", &report->resident_bytes, sizeof(size_t));

	struct slab_memory_report slabs = slab_memory_report();

	report->allocated_bytes +=
		slabs.taken_bytes - MIN(cell_report().spare_bytes, slabs.taken_bytes);
	report->active_bytes += slabs.taken_bytes;
	report->resident_bytes += slabs.taken_bytes + slabs.unused_bytes;
}

static void purge_arenas(void)
{
	control_write("arena." EXPANDED(MALLCTL_ARENAS_ALL) ".purge", NULL, 0);
}

void heap_unmap(void)
{
	/* Near a limit, what a mapping has beyond its block would be missed elsewhere. */
	if (!atomic_exchange(&unmapping, true))
		set_in_every_arena("retain_grow_limit", 2 * HUGE_PAGE_BYTES);
	purge_arenas();
}

void heap_reclaim(void)
{
	slab_memory_unmap();
	heap_unmap();
}

void mem_purge(void)
{
	purge_arenas();
	slab_memory_purge();
}

void mem_describe(void (*write)(void *context, const char *text), void *context)
{
	malloc_stats_print(write, context, NULL);
}
