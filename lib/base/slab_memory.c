#include "base/slab_memory.h"

#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/heap.h"
#include "base/spinlock.h"

#define HUGE_PAGE_BYTES (2 * MIB)
#define REGION_BYTES (64 * MIB)

struct unused_slab {
	struct unused_slab *next;
};

static struct source {
	_Alignas(CACHE_LINE_BYTES) struct spinlock lock;
	char *fresh, *fresh_end;    /* never touched */
	struct unused_slab *unused; /* resident */
	struct buffer purged;	    /* the addresses of those that the kernel has taken back */
	size_t taken_count, unused_count;
	size_t idle_count; /* the least that `unused_count` has been since the last purge */
} sources[HEAP_NUMA_NODES_MAX];

static bool map_region(struct source *source, unsigned numa_node)
{
	char *mapped = mmap(NULL, REGION_BYTES + HUGE_PAGE_BYTES, PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (mapped == MAP_FAILED)
		return false;
	madvise(mapped, REGION_BYTES + HUGE_PAGE_BYTES, MADV_HUGEPAGE);
	if (heap_numa_node_count)
		heap_prefer_node(mapped, REGION_BYTES + HUGE_PAGE_BYTES, numa_node);
	source->fresh = (char *)roundup((uintptr_t)mapped, HUGE_PAGE_BYTES);
	source->fresh_end = source->fresh + REGION_BYTES;
	return true;
}

static void *pop_unused(struct source *source)
{
	struct unused_slab *slab = source->unused;

	source->unused = slab->next;
	source->unused_count--;
	source->idle_count = MIN(source->idle_count, source->unused_count);
	return slab;
}

static void *borrow(void)
{
	void *slab;

	while (!(slab = mem_try_alloc_uncounted(SLAB_BYTES, SLAB_BYTES)))
		if (!reserve_spend(true))
			panic("out of memory allocating a slab");
	return slab;
}

void *slab_memory_take(unsigned numa_node, bool *borrowed)
{
	struct source *source = &sources[numa_node];
	void *slab = NULL;

	spinlock_take(&source->lock);
	if (source->unused) {
		slab = pop_unused(source);
	} else if (source->purged.len) {
		source->purged.len -= sizeof(slab);
		slab = (void *)load_u64(source->purged.data + source->purged.len);
	} else if (source->fresh != source->fresh_end || map_region(source, numa_node)) {
		slab = source->fresh;
		source->fresh += SLAB_BYTES;
	}
	source->taken_count += !!slab;
	spinlock_release(&source->lock);
	*borrowed = !slab;
	return slab ?: borrow();
}

void slab_memory_return(void *slab, unsigned numa_node, bool borrowed)
{
	struct source *source = &sources[numa_node];
	struct unused_slab *unused = slab;

	if (borrowed) {
		mem_free_uncounted(slab);
		return;
	}
	spinlock_take(&source->lock);
	unused->next = source->unused;
	source->unused = unused;
	source->unused_count++;
	source->taken_count--;
	spinlock_release(&source->lock);
}

static void purge(struct source *source, bool idle_only)
{
	spinlock_take(&source->lock);
	if (!idle_only)
		source->idle_count = source->unused_count;
	while (source->idle_count) {
		source->idle_count--;

		void *slab = pop_unused(source);

		spinlock_release(&source->lock);
		madvise(slab, SLAB_BYTES, MADV_DONTNEED);
		spinlock_take(&source->lock);
		store_u64(buffer_extend(&source->purged, sizeof(slab)), (uintptr_t)slab);
	}
	source->idle_count = source->unused_count;
	spinlock_release(&source->lock);
}

static void purge_all(bool idle_only)
{
	for (unsigned node = 0; node < MAX(heap_numa_node_count, 1); node++)
		purge(&sources[node], idle_only);
}

static void *keep_purging(UNUSED void *argument)
{
	for (;;) {
		sleep(1);
		purge_all(true);
		reserve_refill();
	}
	return NULL;
}

void slab_memory_start_purging(void)
{
	pthread_t thread;

	if (pthread_create(&thread, NULL, keep_purging, NULL))
		panic("cannot start the purging thread");
	pthread_setname_np(thread, "purge");
	pthread_detach(thread);
}

void slab_memory_purge(void)
{
	purge_all(false);
}

static void unmap_purged(struct source *source)
{
	spinlock_take(&source->lock);
	while (source->purged.len) {
		size_t last = source->purged.len - sizeof(void *);

		/* The kernel refuses once the holes have made too many mappings. */
		if (munmap((void *)load_u64(source->purged.data + last), SLAB_BYTES))
			break;
		source->purged.len = last;
	}
	spinlock_release(&source->lock);
}

void slab_memory_unmap(void)
{
	purge_all(false);
	for (unsigned node = 0; node < MAX(heap_numa_node_count, 1); node++)
		unmap_purged(&sources[node]);
}

struct slab_memory_report slab_memory_report(void)
{
	struct slab_memory_report report = { 0 };

	for (unsigned node = 0; node < MAX(heap_numa_node_count, 1); node++) {
		spinlock_take(&sources[node].lock);
		report.taken_bytes += sources[node].taken_count * SLAB_BYTES;
		report.unused_bytes += sources[node].unused_count * SLAB_BYTES;
		spinlock_release(&sources[node].lock);
	}
	return report;
}
