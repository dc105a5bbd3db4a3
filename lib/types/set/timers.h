/*
 * The records of one hash that will expire, as a four-way heap with the soonest at the top. Its
 * cost depends on their number alone. It is kept in pages, so growing never copies much.
 */
#pragma once

#include "types/set/record.h"

struct timer {
	int64_t expiry_ms;
	char *record;
};

/* A zeroed struct is an empty heap. */
struct timers {
	struct timer **pages;
	uint32_t count, capacity;
};

/* NULL if there is none. */
static inline const struct timer *timers_soonest(const struct timers *timers)
{
	return timers->count ? timers->pages[0] : NULL;
}

void timers_add(struct timers *timers, char *record);
/* After a record's expiry time has changed. */
void timers_update(struct timers *timers, char *record);
void timers_remove(struct timers *timers, const char *record);
void timers_clear(struct timers *timers);

/* How many expire before this time. Takes time in proportion to the answer. */
size_t timers_count_before(const struct timers *timers, int64_t time_ms);
