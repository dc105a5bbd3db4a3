#include "base/reserve.h"

#include <pthread.h>
#include <sys/mman.h>

#include "base/heap.h"
#include "base/logger.h"

#define PIECE_BYTES (2 * MIB)
#define PIECE_COUNT (RESERVE_BYTES / PIECE_BYTES)

/* The heap maps more than it needs, so it may have room when the kernel has none. */
struct piece {
	void *start;
	bool from_heap;
};

_Atomic size_t reserve_missing_bytes;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct piece pieces[PIECE_COUNT];
static size_t piece_count;
static void (*raise_alarm)(void *context);
static void *alarm_context;

void reserve_set_alarm(void (*alarm)(void *context), void *context)
{
	pthread_mutex_lock(&lock);
	raise_alarm = alarm;
	alarm_context = context;
	pthread_mutex_unlock(&lock);
}

static void give_up(struct piece piece)
{
	if (piece.from_heap)
		mem_free_uncounted(piece.start);
	else
		munmap(piece.start, PIECE_BYTES);
	heap_unmap();
}

bool reserve_spend(bool essential)
{
	pthread_mutex_lock(&lock);

	bool spent = piece_count > (essential ? 0 : PIECE_COUNT / 2);

	if (spent) {
		give_up(pieces[--piece_count]);
		reserve_missing_bytes += PIECE_BYTES;
		if (raise_alarm)
			raise_alarm(alarm_context);
	}
	pthread_mutex_unlock(&lock);
	return spent;
}

static bool take(struct piece *piece)
{
	piece->start =
		mmap(NULL, PIECE_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	piece->from_heap = piece->start == MAP_FAILED;
	if (piece->from_heap)
		piece->start = mem_try_alloc_uncounted(PIECE_BYTES, CACHE_LINE_BYTES);
	return piece->start;
}

void reserve_refill(void)
{
	bool was_short = reserve_is_short();
	static bool reported;

	if (was_short) {
		if (!reported)
			logger_print(LOGGER_WARNING, "The system has no more memory to give: "
						     "refusing commands that need more");
		reported = true;
		heap_reclaim();
	}
	pthread_mutex_lock(&lock);
	while (piece_count < PIECE_COUNT && take(&pieces[piece_count]))
		piece_count++;
	reserve_missing_bytes = (PIECE_COUNT - piece_count) * PIECE_BYTES;
	pthread_mutex_unlock(&lock);
	if (was_short && !reserve_is_short()) {
		logger_print(LOGGER_WARNING, "There is memory again");
		reported = false;
	}
}

static bool could_allocate(size_t size)
{
	void *block = heap_alloc_aligned(size, CACHE_LINE_BYTES);

	if (!block)
		return false;
	mem_free(block);
	return true;
}

bool reserve_heap_has_room(size_t size)
{
	if (could_allocate(size))
		return true;
	heap_reclaim();
	return could_allocate(size);
}
