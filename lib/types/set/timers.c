#include "types/set/timers.h"

#define WAYS 4
#define PAGE_TIMERS 4096

static struct timer *timer_at(const struct timers *timers, size_t place)
{
	return &timers->pages[place / PAGE_TIMERS][place % PAGE_TIMERS];
}

static void put(struct timers *timers, size_t place, struct timer timer)
{
	*timer_at(timers, place) = timer;
	store_u32(timer.record + RECORD_PLACE_OFFSET, place);
}

/* The child of `place` that expires first, or `count` or more if it has none. */
static size_t soonest_child(const struct timers *timers, size_t place)
{
	size_t first = place * WAYS + 1, best = first;

	for (size_t child = first + 1; child < MIN(first + WAYS, timers->count); child++)
		if (timer_at(timers, child)->expiry_ms < timer_at(timers, best)->expiry_ms)
			best = child;
	return best;
}

/* Moves a vacant place up or down until it suits the timer. */
static void settle(struct timers *timers, size_t place, struct timer timer)
{
	while (place && timer.expiry_ms < timer_at(timers, (place - 1) / WAYS)->expiry_ms) {
		put(timers, place, *timer_at(timers, (place - 1) / WAYS));
		place = (place - 1) / WAYS;
	}
	for (;;) {
		size_t child = soonest_child(timers, place);

		if (child >= timers->count || timer_at(timers, child)->expiry_ms >= timer.expiry_ms)
			break;
		put(timers, place, *timer_at(timers, child));
		place = child;
	}
	put(timers, place, timer);
}

/* The first page doubles until it is whole. */
static void grow(struct timers *timers)
{
	size_t page = timers->capacity / PAGE_TIMERS;

	if (timers->capacity % PAGE_TIMERS == 0) {
		timers->pages = mem_realloc(timers->pages, (page + 1) * sizeof(struct timer *));
		timers->pages[page] = NULL;
	}
	timers->capacity += MIN(MAX(timers->capacity, 1), PAGE_TIMERS);
	timers->pages[page] = mem_realloc(timers->pages[page], MIN(timers->capacity, PAGE_TIMERS) *
								       sizeof(struct timer));
}

void timers_add(struct timers *timers, char *record)
{
	if (timers->count == timers->capacity)
		grow(timers);
	settle(timers, timers->count++, (struct timer){ record_expiry_ms(record), record });
}

void timers_update(struct timers *timers, char *record)
{
	settle(timers, load_u32(record + RECORD_PLACE_OFFSET),
	       (struct timer){ record_expiry_ms(record), record });
}

void timers_remove(struct timers *timers, const char *record)
{
	size_t place = load_u32(record + RECORD_PLACE_OFFSET);

	if (place != --timers->count)
		settle(timers, place, *timer_at(timers, timers->count));
	if (timers->count == 0) {
		timers_clear(timers);
	} else if (timers->capacity - timers->count >= 2 * PAGE_TIMERS) {
		timers->capacity -= PAGE_TIMERS;
		mem_free(timers->pages[timers->capacity / PAGE_TIMERS]);
	}
}

void timers_clear(struct timers *timers)
{
	for (size_t page = 0; page * PAGE_TIMERS < timers->capacity; page++)
		mem_free(timers->pages[page]);
	mem_free(timers->pages);
	*timers = (struct timers){ 0 };
}

/* Recurses to the heap's depth, which is at most 16. */
static size_t count_from(const struct timers *timers, size_t place, int64_t time_ms)
{
	if (place >= timers->count || timer_at(timers, place)->expiry_ms >= time_ms)
		return 0;

	size_t count = 1;

	for (size_t way = 1; way <= WAYS; way++)
		count += count_from(timers, place * WAYS + way, time_ms);
	return count;
}

size_t timers_count_before(const struct timers *timers, int64_t time_ms)
{
	return count_from(timers, 0, time_ms);
}
