#include "base/slab_memory.h"

#include <linux/mman.h>
#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/background.h"
#include "base/buffer.h"
#include "base/heap.h"
#include "base/spinlock.h"

#define REGION_BYTES (64 * MIB)

struct unused_slab {
	struct unused_slab *next;
};

/* The part of a mapping that has never been touched. */
struct fresh {
	char *next, *end;
};

static struct source {
	_Alignas(CACHE_LINE_BYTES) struct spinlock lock;
	struct fresh dense, sparse;
	/*
	 * A huge page that is just begun would be much of a small heap. So the first region has
	 * small pages, and each huge page's worth of it is joined into one when all is taken.
	 */
	char *first_region;
	struct unused_slab *unused; /* resident */
	struct buffer purged;	    /* the addresses of those that the kernel has taken back */
	size_t taken_count, unused_count;
	size_t idle_count; /* the least that `unused_count` has been since the last purge */
} sources[HEAP_NUMA_NODES_MAX];

static bool map(struct fresh *fresh, size_t bytes, int advice, unsigned numa_node)
{
	size_t alignment = MIN(bytes, HUGE_PAGE_BYTES);
	char *mapped = mmap(NULL, bytes + alignment, PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (mapped == MAP_FAILED)
		return false;

	size_t lead = alignment - (uintptr_t)mapped % alignment;

	*fresh = (struct fresh){ mapped + lead, mapped + lead + bytes };
	munmap(mapped, lead);
	if (lead < alignment)
		munmap(fresh->end, alignment - lead);
	madvise(fresh->next, bytes, advice);
	if (heap_numa_node_count)
		heap_prefer_node(fresh->next, bytes, numa_node);
	return true;
}

/* Near the kernel's limit, it takes what there is. */
static bool refill(struct source *source, struct fresh *fresh, unsigned numa_node)
{
	bool dense = fresh == &source->dense;
	int advice = dense && source->first_region ? MADV_HUGEPAGE : MADV_NOHUGEPAGE;

	if (dense && map(fresh, REGION_BYTES, advice, numa_node)) {
		source->first_region = source->first_region ?: fresh->next;
		return true;
	}
	return map(fresh, HUGE_PAGE_BYTES, advice, numa_node) ||
	       map(fresh, SLAB_BYTES, advice, numa_node);
}

static void *pop_unused(struct source *source)
{
	struct unused_slab *slab = source->unused;

	source->unused = slab->next;
	source->unused_count--;
	source->idle_count = MIN(source->idle_count, source->unused_count);
	return slab;
}

static void join_pages(char *start)
{
	madvise(start, HUGE_PAGE_BYTES, MADV_HUGEPAGE);
	madvise(start, HUGE_PAGE_BYTES, MADV_COLLAPSE);
}

static void *try_take(unsigned numa_node, bool sparse)
{
	struct source *source = &sources[numa_node];
	struct fresh *fresh = sparse ? &source->sparse : &source->dense;
	bool ends_small_pages = false;
	char *slab = NULL;

	spinlock_take(&source->lock);
	if (source->unused) {
		slab = pop_unused(source);
	} else if (source->purged.len) {
		source->purged.len -= sizeof(slab);
		slab = (char *)load_u64(source->purged.data + source->purged.len);
	} else if (fresh->next != fresh->end || refill(source, fresh, numa_node)) {
		slab = fresh->next;
		fresh->next += SLAB_BYTES;
		ends_small_pages = (uintptr_t)fresh->next % HUGE_PAGE_BYTES == 0 &&
				   (uintptr_t)slab - (uintptr_t)source->first_region < REGION_BYTES;
	}
	source->taken_count += !!slab;
	spinlock_release(&source->lock);
	if (ends_small_pages)
		join_pages(slab + SLAB_BYTES - HUGE_PAGE_BYTES);
	return slab;
}

/* The heap maps more than it needs, so it may have room when the kernel has none. */
static bool unmap_some_heap(void)
{
	for (size_t bytes = HUGE_PAGE_BYTES; bytes >= 2 * SLAB_BYTES; bytes /= 2) {
		void *block = heap_alloc(bytes);

		if (block) {
			mem_free(block);
			heap_unmap();
			return true;
		}
	}
	return false;
}

void *slab_memory_take(unsigned numa_node, bool sparse)
{
	for (;;) {
		void *slab = try_take(numa_node, sparse) ?: try_take(numa_node, !sparse);

		if (!slab && unmap_some_heap())
			slab = try_take(numa_node, sparse);
		if (slab)
			return slab;
		if (!reserve_spend(true))
			panic("out of memory allocating a slab");
	}
}

void slab_memory_return(void *slab, unsigned numa_node)
{
	struct source *source = &sources[numa_node];
	struct unused_slab *unused = slab;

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
	pthread_detach(thread_start("purge", keep_purging, NULL));
}

void slab_memory_purge(void)
{
	purge_all(false);
}

static void unmap_fresh(struct fresh *fresh)
{
	if (fresh->next != fresh->end && munmap(fresh->next, fresh->end - fresh->next) == 0)
		fresh->end = fresh->next;
}

static void unmap_idle(struct source *source)
{
	spinlock_take(&source->lock);
	unmap_fresh(&source->dense);
	unmap_fresh(&source->sparse);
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
		unmap_idle(&sources[node]);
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
