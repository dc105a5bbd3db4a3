/*
 * Address space that is held back, untouched, and given up when an allocation fails, so that the
 * work in hand can finish. Until all of it is back the process is short, and should take on nothing
 * that needs more memory.
 */
#pragma once

#include "base/common.h"

#define RESERVE_BYTES (64 * MIB)
/* A job up to this size need not ask for room first. */
#define RESERVE_COVERED_BYTES (2 * MIB)

extern _Atomic size_t reserve_missing_bytes;

static inline bool reserve_is_short(void)
{
	return atomic_load(&reserve_missing_bytes);
}

/* Over half is gone, so even work that was given time to finish must stop. */
static inline bool reserve_is_low(void)
{
	return atomic_load(&reserve_missing_bytes) > RESERVE_BYTES / 2;
}

/* `alarm` runs inside the allocation that failed, on any thread, so it may not allocate. */
void reserve_set_alarm(void (*alarm)(void *context), void *context);

bool reserve_heap_has_room(size_t size);

/* Before a job whose size a client chose: whether the heap could give that much just now. */
static inline bool reserve_has_room(size_t size)
{
	return LIKELY(size <= RESERVE_COVERED_BYTES) || reserve_heap_has_room(size);
}

/* Between the small steps of a job that holds this much so far: whether it may go on. */
static inline bool reserve_lets_grow(size_t held_bytes)
{
	return LIKELY(held_bytes <= RESERVE_COVERED_BYTES || !reserve_is_short()) ||
	       (!reserve_is_low() && reserve_heap_has_room(2 * RESERVE_COVERED_BYTES));
}
