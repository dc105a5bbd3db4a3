#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/heap.h"
#include "base/reserve.h"

#define RETRY_US 10000
#define FAILURES_MAX 200

static _Atomic int64_t published_bytes;
static _Thread_local uint64_t published_balance;

/* With the reserve gone, another thread may yet be about to free a large copy. */
static NOINLINE void make_room(size_t size, unsigned failures)
{
	if (reserve_spend(true))
		return;
	if (failures > FAILURES_MAX)
		panic("out of memory allocating %zu bytes", size);
	usleep(RETRY_US);
	heap_unmap();
}

void *mem_alloc(size_t size)
{
	void *block;

	for (unsigned failures = 0; UNLIKELY(!(block = heap_alloc(MAX(size, 1)))); failures++)
		make_room(size, failures);
	return block;
}

void *mem_zalloc(size_t size)
{
	return memset(mem_alloc(size), 0, size);
}

void *mem_zalloc_aligned(size_t size)
{
	void *block;

	for (unsigned failures = 0;
	     UNLIKELY(!(block = heap_alloc_aligned(MAX(size, 1), CACHE_LINE_BYTES))); failures++)
		make_room(size, failures);
	return memset(block, 0, size);
}

void *mem_realloc(void *block, size_t size)
{
	void *moved;

	for (unsigned failures = 0; UNLIKELY(!(moved = heap_realloc(block, size))); failures++)
		make_room(size, failures);
	return moved;
}

void *mem_try_realloc(void *block, size_t size)
{
	void *moved = heap_realloc(block, size);

	while (UNLIKELY(!moved) && size <= RESERVE_COVERED_BYTES && reserve_spend(false))
		moved = heap_realloc(block, size);
	return moved;
}

void *mem_try_alloc_uncounted(size_t size, size_t alignment)
{
	uint64_t before = heap_thread_balance();
	void *block = heap_alloc_aligned(size, alignment);

	published_balance += heap_thread_balance() - before;
	return block;
}

void mem_free_uncounted(void *block)
{
	uint64_t before = heap_thread_balance();

	mem_free(block);
	published_balance += heap_thread_balance() - before;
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
