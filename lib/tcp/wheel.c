#include "tcp/wheel.h"

/* A tick is 131 us, and the levels span 8 ms, 537 ms, 34 s and 37 minutes. */
#define TICK_BITS 17
#define LEVEL_BITS 6

static void list_init(struct wheel_link *list)
{
	list->next = list->previous = list;
}

/* Puts the chain from `first` to `last` at the back of the list. */
static void list_append(struct wheel_link *list, struct wheel_link *first, struct wheel_link *last)
{
	first->previous = list->previous;
	list->previous->next = first;
	last->next = list;
	list->previous = last;
}

void wheel_init(struct wheel *wheel, uint64_t now_ns)
{
	*wheel = (struct wheel){ .tick = now_ns >> TICK_BITS };
	list_init(&wheel->fired);
	for (unsigned level = 0; level < WHEEL_LEVELS; level++)
		for (unsigned slot = 0; slot < WHEEL_SLOTS; slot++)
			list_init(&wheel->slots[level][slot]);
}

void wheel_cancel(struct wheel_timer *timer)
{
	if (timer->fires_ns == NEVER)
		return;
	timer->link.previous->next = timer->link.next;
	timer->link.next->previous = timer->link.previous;
	timer->fires_ns = NEVER;
}

void wheel_set(struct wheel *wheel, struct wheel_timer *timer, uint64_t deadline_ns)
{
	uint64_t now = wheel->tick, due = MAX((deadline_ns >> TICK_BITS), now) + 1;
	unsigned level = 0;

	for (; due - now >= WHEEL_SLOTS && level < WHEEL_LEVELS - 1; level++) {
		due >>= LEVEL_BITS;
		now >>= LEVEL_BITS;
	}
	due = MIN(due, now + WHEEL_SLOTS - 1);
	wheel_cancel(timer);
	timer->fires_ns = due << (TICK_BITS + level * LEVEL_BITS);
	list_append(&wheel->slots[level][due % WHEEL_SLOTS], &timer->link, &timer->link);
	wheel->occupied[level] |= UINT64_C(1) << due % WHEEL_SLOTS;
}

/* The first slot of the level that is still to come, counted from the beginning of time. */
static uint64_t coming_slot(const struct wheel *wheel, unsigned level)
{
	return (wheel->tick >> level * LEVEL_BITS) + 1;
}

/* The level's occupied slots, with the coming one as bit 0. */
static uint64_t occupied_ahead(const struct wheel *wheel, unsigned level)
{
	unsigned turn = coming_slot(wheel, level) % WHEEL_SLOTS;

	return wheel->occupied[level] >> turn | wheel->occupied[level] << -turn % WHEEL_SLOTS;
}

static void advance(struct wheel *wheel, uint64_t tick)
{
	for (unsigned level = 0; level < WHEEL_LEVELS; level++) {
		uint64_t coming = coming_slot(wheel, level);

		FOR_EACH_BIT(ahead, occupied_ahead(wheel, level)) {
			unsigned index = (coming + ahead) % WHEEL_SLOTS;
			struct wheel_link *slot = &wheel->slots[level][index];

			if (coming + ahead > tick >> level * LEVEL_BITS)
				break;
			if (slot->next != slot)
				list_append(&wheel->fired, slot->next, slot->previous);
			list_init(slot);
			wheel->occupied[level] &= ~(UINT64_C(1) << index);
		}
	}
	wheel->tick = tick;
}

struct wheel_timer *wheel_pop(struct wheel *wheel, uint64_t now_ns)
{
	if (now_ns >> TICK_BITS > wheel->tick)
		advance(wheel, now_ns >> TICK_BITS);
	if (wheel->fired.next == &wheel->fired)
		return NULL;

	struct wheel_timer *timer = CONTAINER_OF(wheel->fired.next, struct wheel_timer, link);

	wheel_cancel(timer);
	return timer;
}

uint64_t wheel_next_ns(const struct wheel *wheel)
{
	uint64_t next_ns = wheel->fired.next == &wheel->fired ? NEVER : 0;

	for (unsigned level = 0; level < WHEEL_LEVELS; level++) {
		if (!wheel->occupied[level])
			continue;

		uint64_t slot =
			coming_slot(wheel, level) + __builtin_ctzll(occupied_ahead(wheel, level));

		next_ns = MIN(next_ns, slot << (TICK_BITS + level * LEVEL_BITS));
	}
	return next_ns;
}
