/* The ranks of sizes, and each thread's store of free cells, which spares most calls the pool's
 * lock. */
#include "base/cell.h"

#include <pthread.h>

#include "base/heap.h"
#include "base/slab.h"

/* Sizes are four bytes apart up to 256, and then there are sixteen to each doubling. */
#define FINE_STEP_BYTES 4
#define FINE_BITS 8
#define FINE_RANKS ((1 << FINE_BITS) / FINE_STEP_BYTES)
#define COARSE_BITS 4
#define RANK_COUNT (FINE_RANKS + 4 * (1 << COARSE_BITS) + 2)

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
static _Thread_local bool stashes_borrowed[HEAP_NUMA_NODES_MAX];
static pthread_key_t thread_end;

static unsigned rank_of(size_t size)
{
	size_t last = MAX(size, 1) - 1;

	if (LIKELY(last >> FINE_BITS == 0))
		return last / FINE_STEP_BYTES;

	unsigned top = 63 - __builtin_clzll(last);

	return FINE_RANKS + ((top - FINE_BITS - 1) << COARSE_BITS) + (last >> (top - COARSE_BITS));
}

static size_t size_of(unsigned rank)
{
	if (LIKELY(rank < FINE_RANKS))
		return (size_t)(rank + 1) * FINE_STEP_BYTES;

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
			slab_memory_return(stashes[node], node, stashes_borrowed[node]);
		stashes[node] = NULL;
	}
}

static void watch_thread_ends(void)
{
	ASSERT(rank_of(CELL_SLAB_SIZE_MAX) == RANK_COUNT - 1);
	pthread_key_create(&thread_end, free_stashes);
}

static NOINLINE void create_stashes(unsigned node)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	_Static_assert(RANK_COUNT * sizeof(struct stash) <= SLAB_BYTES, "they take one slab");
	pthread_once(&once, watch_thread_ends);
	pthread_setspecific(thread_end, stashes);
	stashes[node] = slab_memory_take(node, &stashes_borrowed[node]);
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

size_t cell_spare_bytes(void)
{
	size_t bytes = 0;

	for (unsigned node = 0; node < MAX(heap_numa_node_count, 1); node++)
		for (unsigned rank = 0; rank < RANK_COUNT; rank++)
			bytes += atomic_load_explicit(&pools[node].by_rank[rank].spare_bytes,
						      memory_order_relaxed);
	return bytes;
}
