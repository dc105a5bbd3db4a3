/* A lock for short sections. Its holder never waits for a slot, so any hook may take one. */
#pragma once

#include <emmintrin.h>
#include <sched.h>

#include "base/base.h"

#define LATCH_SPINS_BEFORE_YIELD 128

struct latch {
	_Atomic bool taken;
};

static inline void latch_take(struct latch *latch)
{
	while (UNLIKELY(atomic_exchange_explicit(&latch->taken, true, memory_order_acquire))) {
		for (unsigned spins = 0; atomic_load_explicit(&latch->taken, memory_order_relaxed);
		     spins++) {
			if (spins < LATCH_SPINS_BEFORE_YIELD)
				_mm_pause();
			else
				sched_yield(); /* The holder may share this CPU. */
		}
	}
}

/* Gives up after about this many pauses. */
static inline bool latch_try(struct latch *latch, unsigned spins)
{
	for (; spins; spins--, _mm_pause())
		if (!atomic_load_explicit(&latch->taken, memory_order_relaxed) &&
		    !atomic_exchange_explicit(&latch->taken, true, memory_order_acquire))
			return true;
	return false;
}

static inline void latch_release(struct latch *latch)
{
	atomic_store_explicit(&latch->taken, false, memory_order_release);
}
