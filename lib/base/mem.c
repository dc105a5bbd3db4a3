#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/heap.h"

static _Atomic int64_t published_bytes;
static _Thread_local uint64_t published_balance;

static void *require(void *block, size_t size)
{
	if (UNLIKELY(!block))
		panic("out of memory allocating %zu bytes", size);
	return block;
}

void *mem_alloc(size_t size)
{
	return require(heap_alloc(MAX(size, 1)), size);
}

void *mem_zalloc(size_t size)
{
	return memset(mem_alloc(size), 0, size);
}

void *mem_zalloc_aligned(size_t size)
{
	return memset(require(heap_alloc_aligned(MAX(size, 1)), size), 0, size);
}

void *mem_realloc(void *block, size_t size)
{
	return require(mem_try_realloc(block, size), size);
}

char *mem_strdup(struct span text)
{
	char *copy = mem_alloc(text.len + 1);

	*span_copy(copy, text) = '\0';
	return copy;
}

void mem_publish(void)
{
	int64_t change = (int64_t)(heap_thread_balance() - published_balance);

	if (change) {
		atomic_fetch_add_explicit(&published_bytes, change, memory_order_relaxed);
		published_balance += change;
	}
}

size_t mem_used(void)
{
	int64_t change = (int64_t)(heap_thread_balance() - published_balance);
	int64_t total = atomic_load_explicit(&published_bytes, memory_order_relaxed) + change;

	if ((size_t)llabs(change) > MEM_LAG_BYTES)
		mem_publish();
	/* One thread may publish a free before another publishes the allocation. */
	return MAX(total, 0);
}

struct mem_report mem_report(void)
{
	struct mem_report report = { 0 };
	FILE *statm = fopen("/proc/self/statm", "re");
	size_t pages;

	if (statm) {
		if (fscanf(statm, "%*s %zu", &pages) == 1)
			report.rss_bytes = pages * sysconf(_SC_PAGESIZE);
		fclose(statm);
	}
	heap_report(&report);
	return report;
}
