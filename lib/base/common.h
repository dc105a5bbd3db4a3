#pragma once

#include <errno.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <sys/param.h>
#include <sys/queue.h>

#define CACHE_LINE_BYTES 64
#define LCORES_MAX 64

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)
#define GIB ((size_t)1 << 30)

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define CONTAINER_OF(pointer, type, member) \
	((type *)(void *)((char *)(pointer)-offsetof(type, member)))
#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define UNUSED __attribute__((unused))
#define NOINLINE __attribute__((noinline))
#define ALWAYS_INLINE inline __attribute__((always_inline))
#define PRINTF_LIKE(position) __attribute__((format(printf, position, (position) + 1)))

/* Runs the statement once for each set bit of a 64-bit mask, lowest first. */
#define FOR_EACH_BIT(bit, mask)                                         \
	for (uint64_t bit##_left = (mask), bit;                         \
	     bit##_left && ((bit) = __builtin_ctzll(bit##_left), true); \
	     bit##_left &= bit##_left - 1)

/* Guards one of our own invariants, in every build. Never for a client's input. */
#define ASSERT(condition) \
	(LIKELY(condition) ? (void)0 : panic("%s:%d: %s is false", __FILE__, __LINE__, #condition))

/* Logs the reason and aborts. */
_Noreturn void panic(const char *format, ...) PRINTF_LIKE(1) __attribute__((cold));

/* Use this, not the builtin: gcc deletes calls to a function that does nothing but prefetch. */
static ALWAYS_INLINE void prefetch_line(const void *address)
{
	__builtin_prefetch(address);
	__asm__ volatile("");
}

static inline uint32_t load_u32(const void *from)
{
	uint32_t value;

	memcpy(&value, from, sizeof(value));
	return value;
}

static inline uint64_t load_u64(const void *from)
{
	uint64_t value;

	memcpy(&value, from, sizeof(value));
	return value;
}

static inline void store_u32(void *to, uint32_t value)
{
	memcpy(to, &value, sizeof(value));
}

static inline void store_u64(void *to, uint64_t value)
{
	memcpy(to, &value, sizeof(value));
}
