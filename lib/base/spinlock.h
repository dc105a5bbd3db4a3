/* For a few instructions' work. It yields in the end, since threads may share a CPU. */
#pragma once

#include <immintrin.h>
#include <sched.h>

#include "base/common.h"

#define SPINLOCK_SPINS_BEFORE_YIELD 256

struct spinlock {
	_Atomic bool held;
};

static inline void spinlock_take(struct spinlock *lock)
{
	for (unsigned spins = 0; atomic_exchange_explicit(&lock->held, true, memory_order_acquire);)
		while (atomic_load_explicit(&lock->held, memory_order_relaxed))
			if (++spins < SPINLOCK_SPINS_BEFORE_YIELD)
				_mm_pause();
			else
				sched_yield();
}

static inline void spinlock_release(struct spinlock *lock)
{
	atomic_store_explicit(&lock->held, false, memory_order_release);
}
