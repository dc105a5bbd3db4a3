#include "types/set/deadlines.h"

#define WAYS 4
#define PAGE_DEADLINES 4096

static struct deadline *deadline_at(const struct deadlines *deadlines, size_t place)
{
	return &deadlines->pages[place / PAGE_DEADLINES][place % PAGE_DEADLINES];
}

static void put(struct deadlines *deadlines, size_t place, struct deadline deadline)
{
	*deadline_at(deadlines, place) = deadline;
	store_u32(deadline_record(deadline) + RECORD_PLACE_OFFSET, place);
}

/* The child of `place` that expires first, or `count` or more if it has none. */
static size_t soonest_child(const struct deadlines *deadlines, size_t place)
{
	size_t first = place * WAYS + 1, best = first;

	for (size_t child = first + 1; child < MIN(first + WAYS, deadlines->count); child++)
		if (deadline_at(deadlines, child)->expiry_ms <
		    deadline_at(deadlines, best)->expiry_ms)
			best = child;
	return best;
}

/* Moves a vacant place up or down until it suits the deadline. */
static void settle(struct deadlines *deadlines, size_t place, struct deadline deadline)
{
	while (place &&
	       deadline.expiry_ms < deadline_at(deadlines, (place - 1) / WAYS)->expiry_ms) {
		put(deadlines, place, *deadline_at(deadlines, (place - 1) / WAYS));
		place = (place - 1) / WAYS;
	}
	for (;;) {
		size_t child = soonest_child(deadlines, place);

		if (child >= deadlines->count ||
		    deadline_at(deadlines, child)->expiry_ms >= deadline.expiry_ms)
			break;
		put(deadlines, place, *deadline_at(deadlines, child));
		place = child;
	}
	put(deadlines, place, deadline);
}

/* The first page takes each of the heap's sizes in turn until it is whole. */
static void grow(struct deadlines *deadlines)
{
	size_t page = deadlines->capacity / PAGE_DEADLINES;

	if (deadlines->capacity % PAGE_DEADLINES == 0) {
		deadlines->pages =
			mem_realloc(deadlines->pages, (page + 1) * sizeof(struct deadline *));
		deadlines->pages[page] = NULL;
	}

	size_t wanted = mem_rounded((deadlines->capacity + 1) * sizeof(struct deadline));

	deadlines->capacity = page ? deadlines->capacity + PAGE_DEADLINES
				   : MIN(wanted / sizeof(struct deadline), PAGE_DEADLINES);
	deadlines->pages[page] =
		mem_realloc(deadlines->pages[page],
			    MIN(deadlines->capacity, PAGE_DEADLINES) * sizeof(struct deadline));
}

void deadlines_add(struct deadlines *deadlines, char *record)
{
	if (deadlines->count == deadlines->capacity)
		grow(deadlines);
	settle(deadlines, deadlines->count++,
	       (struct deadline){ record_expiry_ms(record), (uintptr_t)record });
}

void deadlines_update(struct deadlines *deadlines, char *record)
{
	settle(deadlines, load_u32(record + RECORD_PLACE_OFFSET),
	       (struct deadline){ record_expiry_ms(record), (uintptr_t)record });
}

void deadlines_remove(struct deadlines *deadlines, const char *record)
{
	size_t place = load_u32(record + RECORD_PLACE_OFFSET);

	if (place != --deadlines->count)
		settle(deadlines, place, *deadline_at(deadlines, deadlines->count));
	if (deadlines->count == 0) {
		deadlines_clear(deadlines);
	} else if (deadlines->capacity - deadlines->count >= 2 * PAGE_DEADLINES) {
		deadlines->capacity -= PAGE_DEADLINES;
		mem_free(deadlines->pages[deadlines->capacity / PAGE_DEADLINES]);
	}
}

void deadlines_clear(struct deadlines *deadlines)
{
	for (size_t page = 0; page * PAGE_DEADLINES < deadlines->capacity; page++)
		mem_free(deadlines->pages[page]);
	mem_free(deadlines->pages);
	*deadlines = (struct deadlines){ 0 };
}

/* Recurses to the heap's depth, which is at most 16. */
static size_t count_from(const struct deadlines *deadlines, size_t place, int64_t time_ms)
{
	if (place >= deadlines->count ||
	    (int64_t)deadline_at(deadlines, place)->expiry_ms >= time_ms)
		return 0;

	size_t count = 1;

	for (size_t way = 1; way <= WAYS; way++)
		count += count_from(deadlines, place * WAYS + way, time_ms);
	return count;
}

size_t deadlines_count_before(const struct deadlines *deadlines, int64_t time_ms)
{
	return count_from(deadlines, 0, time_ms);
}
