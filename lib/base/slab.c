#include "base/slab.h"

#include <string.h>

#define WORD_BITS 64
/* Emptying a slab with less than this share of its cells free is not worth the moves. */
#define COMPACT_FREE_SHARE 16

/* A bitmap, unlike a list through the free cells, is refilled from without touching them. */
struct slab {
	LIST_ENTRY(slab) link;
	_Atomic uint16_t used; /* slab_compact() glances at it without the lock */
	uint16_t capacity, size, first_offset;
	uint16_t first_word; /* none before it has a free cell */
	uint8_t grade;	     /* SLAB_GRADES when it is on no list */
	uint8_t numa_node;
	uint32_t reciprocal; /* of the size, times 2^32 and rounded up: exact within a slab */
	uint64_t free[];
};

static struct slab *slab_of(const void *cell)
{
	return (struct slab *)((uintptr_t)cell & ~(uintptr_t)(SLAB_BYTES - 1));
}

static unsigned used_of(const struct slab *slab)
{
	return atomic_load_explicit(&slab->used, memory_order_relaxed);
}

static void add_spare(struct slab_pool *pool, ptrdiff_t bytes)
{
	atomic_store_explicit(&pool->spare_bytes,
			      atomic_load_explicit(&pool->spare_bytes, memory_order_relaxed) +
				      bytes,
			      memory_order_relaxed);
}

static void add_used(struct slab_pool *pool, struct slab *slab, int cells)
{
	unsigned used = used_of(slab) + cells, grade = used * SLAB_GRADES / slab->capacity;

	atomic_store_explicit(&slab->used, used, memory_order_relaxed);
	add_spare(pool, -(ptrdiff_t)cells * slab->size);
	if (grade == slab->grade)
		return;
	if (slab->grade < SLAB_GRADES)
		LIST_REMOVE(slab, link);
	if (grade < SLAB_GRADES)
		LIST_INSERT_HEAD(&pool->partial[grade], slab, link);
	slab->grade = grade;
}

static struct slab *create(struct slab_pool *pool, size_t size, unsigned numa_node)
{
	/* A value that grows passes through many sizes, and touches only a page or two of each. */
	struct slab *slab = slab_memory_take(numa_node, !pool->used);
	size_t words = howmany(SLAB_BYTES / size, WORD_BITS);
	size_t first_offset = roundup(sizeof(*slab) + words * sizeof(uint64_t), CACHE_LINE_BYTES);
	size_t capacity = (SLAB_BYTES - first_offset) / size;

	*slab = (struct slab){ .capacity = capacity,
			       .size = size,
			       .first_offset = first_offset,
			       .grade = SLAB_GRADES,
			       .numa_node = numa_node,
			       .reciprocal = howmany(UINT64_C(1) << 32, size) };
	memset(slab->free, UINT8_MAX, words * sizeof(uint64_t));
	add_spare(pool, (ptrdiff_t)(capacity * size));
	add_used(pool, slab, 0);
	pool->used = true;
	return slab;
}

static struct slab *fullest(const struct slab_pool *pool)
{
	for (int grade = SLAB_GRADES - 1; grade >= 0; grade--)
		if (!LIST_EMPTY(&pool->partial[grade]))
			return LIST_FIRST(&pool->partial[grade]);
	return NULL;
}

/* The lowest free bit is within the capacity while the slab has room. */
static void *take_lowest(struct slab *slab)
{
	while (!slab->free[slab->first_word])
		slab->first_word++;

	uint64_t *word = &slab->free[slab->first_word];
	size_t index = (size_t)slab->first_word * WORD_BITS + __builtin_ctzll(*word);

	*word &= *word - 1;
	return (char *)slab + slab->first_offset + index * slab->size;
}

void slab_take(struct slab_pool *pool, size_t size, unsigned numa_node, void **cells, size_t count)
{
	spinlock_take(&pool->lock);
	while (count) {
		struct slab *slab = fullest(pool) ?: create(pool, size, numa_node);
		int taken = (int)MIN(count, (size_t)slab->capacity - used_of(slab));

		for (int i = 0; i < taken; i++)
			cells[--count] = take_lowest(slab);
		add_used(pool, slab, taken);
	}
	spinlock_release(&pool->lock);
}

static void put_back(struct slab_pool *pool, void *cell)
{
	struct slab *slab = slab_of(cell);
	uint64_t offset = (char *)cell - (char *)slab - slab->first_offset;
	size_t index = offset * slab->reciprocal >> 32, word = index / WORD_BITS;
	uint64_t bit = UINT64_C(1) << index % WORD_BITS;

	ASSERT(!(slab->free[word] & bit));
	slab->free[word] |= bit;
	slab->first_word = MIN(slab->first_word, word);
	add_used(pool, slab, -1);
	/* The only slab with room stays, or one key that comes and goes would take a slab along. */
	if (used_of(slab) || (fullest(pool) == slab && !LIST_NEXT(slab, link)))
		return;
	LIST_REMOVE(slab, link);
	add_spare(pool, -(ptrdiff_t)slab->capacity * slab->size);
	slab_memory_return(slab, slab->numa_node);
}

void slab_return(struct slab_pool *pool, void *const *cells, size_t count)
{
	for (size_t i = 0; i < count; i++)
		prefetch_line(slab_of(cells[i]));
	spinlock_take(&pool->lock);
	for (size_t i = 0; i < count; i++)
		put_back(pool, cells[i]);
	spinlock_release(&pool->lock);
}

/*
 * Each slab in turn is filled from all the others, so after one pass over the cells every slab
 * but one is nearly full, or gone.
 */
void *slab_compact(struct slab_pool *pool, void *cell)
{
	const struct slab *slab = slab_of(cell);

	if ((slab->capacity - used_of(slab)) * COMPACT_FREE_SHARE < slab->capacity)
		return cell;
	spinlock_take(&pool->lock);

	struct slab *target = fullest(pool);
	void *moved = cell;

	if (target && target != slab) {
		moved = memcpy(take_lowest(target), cell, slab->size);
		add_used(pool, target, 1);
		if (used_of(slab) == 1)
			pool->won_bytes += SLAB_BYTES;
		put_back(pool, cell);
	}
	spinlock_release(&pool->lock);
	return moved;
}

unsigned slab_numa_node(const void *cell)
{
	return slab_of(cell)->numa_node;
}
