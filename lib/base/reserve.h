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

extern _Atomic bool reserve_short;

static inline bool reserve_is_short(void)
{
	return atomic_load(&reserve_short);
}

/* `alarm` runs inside the allocation that failed, on any thread, so it may not allocate. */
void reserve_set_alarm(void (*alarm)(void *context), void *context);

/* Before a job whose size a client chose: whether the heap could give that much just now. */
bool reserve_has_room(size_t size);
