/*
 * The records of one hash that will expire, as a four-way heap with the soonest at the top. Its
 * cost depends on their number alone. It is kept in pages, so growing never copies much.
 */
#pragma once

#include "types/set/record.h"

struct deadline {
	uint64_t expiry_ms : 48, address : 48;
} __attribute__((packed));

static inline char *deadline_record(struct deadline deadline)
{
	return (char *)(uintptr_t)deadline.address;
}

/* A zeroed struct is an empty heap. */
struct deadlines {
	struct deadline **pages;
	uint32_t count, capacity;
};

/* NULL if there is none. */
static inline const struct deadline *deadlines_soonest(const struct deadlines *deadlines)
{
	return deadlines->count ? deadlines->pages[0] : NULL;
}

void deadlines_add(struct deadlines *deadlines, char *record);
/* After a record's expiry time or address has changed. */
void deadlines_update(struct deadlines *deadlines, char *record);
void deadlines_remove(struct deadlines *deadlines, const char *record);
void deadlines_clear(struct deadlines *deadlines);

/* How many expire before this time. Takes time in proportion to the answer. */
size_t deadlines_count_before(const struct deadlines *deadlines, int64_t time_ms);
