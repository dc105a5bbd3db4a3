/* The ranks of sizes, and each thread's store of free cells, which spares most calls the pool's
 * lock. */
#include "base/cell.h"

#include <pthread.h>

#include "base/heap.h"
#include "base/slab.h"

/*
 * Sizes are two bytes apart up to 128 and four up to 256, and there are sixteen to each doubling up
 * to 2 KiB. Each larger size is the greatest of which a slab holds some number.
 */
#define FINEST_RANKS 64
#define FINE_BITS 8
#define FINE_RANKS 96
#define COARSE_BITS 4
#define COARSE_BYTES_MAX (2 * KIB)
#define COARSE_RANKS_END (FINE_RANKS + 3 * (1 << COARSE_BITS))
#define LARGE_ALIGNMENT 8
/* Less the number of its cells in a slab, this is the rank of a large size. */
#define LARGE_RANK_BASE (COARSE_RANKS_END + SLAB_ROOM_BYTES / COARSE_BYTES_MAX)
#define RANK_COUNT (LARGE_RANK_BASE - SLAB_ROOM_BYTES / CELL_SLAB_SIZE_MAX + 1)

#define STASH_CELLS_MAX 31
#define STASH_BYTES_MAX (16 * KIB)

struct stash {
	uint32_t count, capacity;
	void *cells[STASH_CELLS_MAX];
};

/* One NUMA node's. */
struct pools {
	struct slab_pool by_rank[RANK_COUNT];
};

static struct pools pools[HEAP_NUMA_NODES_MAX];
static _Thread_local struct stash *stashes[HEAP_NUMA_NODES_MAX]; /* each by rank */
static pthread_key_t thread_end;

static unsigned rank_of(size_t size)
{
	size_t last = MAX(size, 1) - 1;

	if (LIKELY(last >> FINE_BITS == 0))
		return MIN(last / 2, last / 4 + FINEST_RANKS / 2);
	if (size > COARSE_BYTES_MAX)
		return LARGE_RANK_BASE -
		       (uint32_t)SLAB_ROOM_BYTES / (uint32_t)roundup(size, LARGE_ALIGNMENT);

	unsigned top = 63 - __builtin_clzll(last);

	return FINE_RANKS + ((top - FINE_BITS - 1) << COARSE_BITS) + (last >> (top - COARSE_BITS));
}

static size_t size_of(unsigned rank)
{
	if (LIKELY(rank < FINE_RANKS))
		return 2 * (size_t)(rank + 1 + (MAX(rank + 1, FINEST_RANKS) - FINEST_RANKS));
	if (rank >= COARSE_RANKS_END)
		return (uint32_t)SLAB_ROOM_BYTES / (uint32_t)(LARGE_RANK_BASE - rank) &
		       -LARGE_ALIGNMENT;

	size_t steps = (1 << COARSE_BITS) + (rank - FINE_RANKS) % (1 << COARSE_BITS) + 1;

	return steps << (FINE_BITS - COARSE_BITS + ((rank - FINE_RANKS) >> COARSE_BITS));
}

void cell_return_stashed(void)
{
	for (unsigned node = 0; node < HEAP_NUMA_NODES_MAX; node++) {
		for (unsigned rank = 0; stashes[node] && rank < RANK_COUNT; rank++) {
			struct stash *stash = &stashes[node][rank];

			if (stash->count)
				slab_return(&pools[node].by_rank[rank], stash->cells, stash->count);
			stash->count = 0;
		}
	}
}

static void free_stashes(UNUSED void *argument)
{
	cell_return_stashed();
	for (unsigned node = 0; node < HEAP_NUMA_NODES_MAX; node++) {
		if (stashes[node])
			slab_memory_return(stashes[node], node);
		stashes[node] = NULL;
	}
}

static void watch_thread_ends(void)
{
	ASSERT(size_of(RANK_COUNT - 1) == CELL_SLAB_SIZE_MAX);
	pthread_key_create(&thread_end, free_stashes);
}

static NOINLINE void create_stashes(unsigned node)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	_Static_assert(RANK_COUNT * sizeof(struct stash) <= SLAB_BYTES, "they take one slab");
	pthread_once(&once, watch_thread_ends);
	pthread_setspecific(thread_end, stashes);
	stashes[node] = slab_memory_take(node, true);
	for (unsigned rank = 0; rank < RANK_COUNT; rank++)
		stashes[node][rank] =
			(struct stash){ .capacity = MIN(STASH_BYTES_MAX / size_of(rank),
							STASH_CELLS_MAX) };
}

static struct stash *stash_of(unsigned node, unsigned rank)
{
	if (UNLIKELY(!stashes[node]))
		create_stashes(node);
	return &stashes[node][rank];
}

static unsigned node_of(const void *cell)
{
	return heap_numa_node_count > 1 ? slab_numa_node(cell) : 0;
}

void *cell_alloc(size_t size)
{
	if (UNLIKELY(size > CELL_SLAB_SIZE_MAX))
		return mem_alloc(size);

	unsigned node = heap_thread.numa_node, rank = rank_of(size);
	struct stash *stash = stash_of(node, rank);

	if (UNLIKELY(stash->count == 0)) {
		stash->count = howmany(stash->capacity, 2);
		slab_take(&pools[node].by_rank[rank], size_of(rank), node, stash->cells,
			  stash->count);
	}
	heap_thread.cell_balance += size_of(rank);
	return stash->cells[--stash->count];
}

void cell_free(void *cell, size_t size)
{
	if (UNLIKELY(size > CELL_SLAB_SIZE_MAX)) {
		mem_free_sized(cell, size);
		return;
	}

	unsigned node = node_of(cell), rank = rank_of(size);
	struct stash *stash = stash_of(node, rank);

	/* The oldest go back, so that none stays here for good and keeps its slab. */
	if (UNLIKELY(stash->count == stash->capacity)) {
		unsigned oldest = howmany(stash->capacity, 2);

		slab_return(&pools[node].by_rank[rank], stash->cells, oldest);
		stash->count -= oldest;
		memmove(stash->cells, stash->cells + oldest, stash->count * sizeof(void *));
	}
	heap_thread.cell_balance -= size_of(rank);
	stash->cells[stash->count++] = cell;
}

size_t cell_rounded(size_t size)
{
	return LIKELY(size <= CELL_SLAB_SIZE_MAX) ? size_of(rank_of(size)) : mem_rounded(size);
}

void *cell_compact(void *cell, size_t size)
{
	if (size > CELL_SLAB_SIZE_MAX)
		return cell;
	return slab_compact(&pools[node_of(cell)].by_rank[rank_of(size)], cell);
}

struct cell_report cell_report(void)
{
	struct cell_report report = { 0 };

	for (unsigned node = 0; node < MAX(heap_numa_node_count, 1); node++) {
		for (unsigned rank = 0; rank < RANK_COUNT; rank++) {
			const struct slab_pool *pool = &pools[node].by_rank[rank];
			size_t spare =
				atomic_load_explicit(&pool->spare_bytes, memory_order_relaxed);

			report.spare_bytes += spare;
			report.winnable_bytes += spare / SLAB_BYTES * SLAB_BYTES;
			report.won_bytes +=
				atomic_load_explicit(&pool->won_bytes, memory_order_relaxed);
		}
	}
	return report;
}
