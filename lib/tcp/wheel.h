/*
 * A timer wheel of several levels. A distant timer fires early, at the start of its coarse slot,
 * and its owner sets it again. So nothing cascades, and a deadline that moves later costs nothing.
 */
#pragma once

#include "base/base.h"

#define NEVER UINT64_MAX
#define WHEEL_LEVELS 4
#define WHEEL_SLOTS 64

struct wheel_link {
	struct wheel_link *next, *previous;
};

struct wheel_timer {
	uint64_t fires_ns; /* NEVER when it is not set */
	struct wheel_link link;
};

struct wheel {
	uint64_t tick;
	uint64_t occupied[WHEEL_LEVELS]; /* a bit for each slot that may hold timers */
	struct wheel_link fired;
	struct wheel_link slots[WHEEL_LEVELS][WHEEL_SLOTS];
};

void wheel_init(struct wheel *wheel, uint64_t now_ns);
void wheel_set(struct wheel *wheel, struct wheel_timer *timer, uint64_t deadline_ns);
void wheel_cancel(struct wheel_timer *timer);

/* Makes the timer fire no more than a tick after the deadline. */
static inline void wheel_fire_by(struct wheel *wheel, struct wheel_timer *timer,
				 uint64_t deadline_ns)
{
	if (UNLIKELY(deadline_ns < timer->fires_ns))
		wheel_set(wheel, timer, deadline_ns);
}

/* Takes out one timer that has fired, or returns NULL. */
struct wheel_timer *wheel_pop(struct wheel *wheel, uint64_t now_ns);
/* No timer fires before this. */
uint64_t wheel_next_ns(const struct wheel *wheel);
