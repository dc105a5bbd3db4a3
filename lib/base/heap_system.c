/* The C library's allocator, for builds in which a sanitizer replaces it. */
#include <malloc.h>
#include <stdlib.h>

#include "base/cell.h"
#include "base/heap.h"

static _Thread_local uint64_t balance;

void mem_setup(void)
{
}

void mem_start_purging(void)
{
}

void mem_thread_start(UNUSED unsigned numa_node)
{
}

void mem_place(UNUSED unsigned numa_node)
{
}

static void *counted(void *block)
{
	balance += malloc_usable_size(block);
	return block;
}

void *heap_alloc(size_t size)
{
	return counted(malloc(size));
}

void *heap_alloc_aligned(size_t size, size_t alignment)
{
	return counted(aligned_alloc(alignment, roundup(size, alignment)));
}

void *heap_realloc(void *block, size_t size)
{
	size_t old_size = mem_size(block);
	void *moved = realloc(block, MAX(size, 1));

	if (moved)
		balance -= old_size;
	return counted(moved);
}

void mem_free(void *block)
{
	balance -= mem_size(block);
	free(block);
}

void mem_free_sized(void *block, size_t size)
{
	ASSERT(!block || mem_size(block) == MAX(size, 1));
	mem_free(block);
}

size_t mem_rounded(size_t size)
{
	return MAX(size, 1);
}

size_t mem_size(const void *block)
{
	return block ? malloc_usable_size((void *)block) : 0;
}

uint64_t heap_thread_balance(void)
{
	return balance;
}

void heap_report(struct mem_report *report)
{
	report->allocator = "libc";
	report->allocated_bytes = report->active_bytes = mem_used();
	report->resident_bytes = report->rss_bytes;
}

void heap_unmap(void)
{
}

void heap_reclaim(void)
{
}

void mem_purge(void)
{
	malloc_trim(0);
}

void mem_describe(void (*write)(void *context, const char *text), void *context)
{
	write(context, "This allocator keeps no statistics.\n");
}

void *cell_alloc(size_t size)
{
	return mem_alloc(size);
}

void cell_free(void *cell, size_t size)
{
	mem_free_sized(cell, size);
}

size_t cell_rounded(size_t size)
{
	return mem_rounded(size);
}

/* Always moves, so that a sanitizer catches any pointer that was kept. */
void *cell_compact(void *cell, size_t size)
{
	void *moved = memcpy(mem_alloc(size), cell, size);

	mem_free(cell);
	return moved;
}

void cell_return_stashed(void)
{
}

/* Not zero, so that a test can lower the thresholds and have cells moved. */
struct cell_report cell_report(void)
{
	return (struct cell_report){ .winnable_bytes = 1 };
}
