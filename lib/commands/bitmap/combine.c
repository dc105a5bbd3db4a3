/* BITOP's arithmetic, as plain loops that the compiler turns into vectors of each width. */
#include "commands/bitmap/bits.h"

/* Sources are read this much at a time, so that what is known of them stays in the first cache. */
#define STRIP_BYTES (2 * KIB)

static const char zeroes[STRIP_BYTES];

/* Sets each byte of `to`, which may be `left`, to an expression of `a` and `b`. */
#define PASS(to, left, right, len, expression)                    \
	do {                                                      \
		for (size_t byte = 0; byte < (len); byte++) {     \
			char a = (left)[byte], b = (right)[byte]; \
			(to)[byte] = (char)(expression);          \
		}                                                 \
	} while (0)

/* How an operator gathers its later sources: by AND, by XOR, or else by OR. */
static ALWAYS_INLINE void fold(char *to, const char *left, const char *right, size_t len,
			       enum bit_operator operation)
{
	if (operation == BITS_AND)
		PASS(to, left, right, len, a & b);
	else if (operation == BITS_XOR)
		PASS(to, left, right, len, a ^ b);
	else
		PASS(to, left, right, len, a | b);
}

static const char *strip_of(struct span source, size_t at)
{
	return at < source.len ? source.data + at : zeroes;
}

/* No source ends within the strip. */
static ALWAYS_INLINE void combine_strip(char *to, size_t at, size_t len,
					enum bit_operator operation, const struct span *sources,
					size_t count)
{
	const char *first = strip_of(sources[0], at);
	const char *others = count > 1 ? strip_of(sources[1], at) : zeroes;
	const char *repeated = zeroes; /* the bits that several of the others have */
	_Alignas(CACHE_LINE_BYTES) char room[STRIP_BYTES];

	for (size_t i = 2; i < count; i++) {
		const char *next = strip_of(sources[i], at);

		if (next == zeroes && (operation != BITS_AND || others == zeroes))
			continue;
		if (operation == BITS_ONE) {
			PASS(room, others, next, len, repeated[byte] | (a & b));
			repeated = room;
		}
		fold(to, others, next, len, operation);
		others = to;
	}
	if (operation == BITS_NOT)
		PASS(to, first, first, len, ~(a | b));
	else if (count == 1)
		memcpy(to, first, len);
	else if (operation == BITS_DIFF)
		PASS(to, others, first, len, ~a & b);
	else if (operation == BITS_DIFF1)
		PASS(to, others, first, len, a & ~b);
	else if (operation == BITS_ONE)
		PASS(to, others, first, len, (a ^ b) & ~repeated[byte]);
	else
		fold(to, others, first, len, operation == BITS_ANDOR ? BITS_AND : operation);
}

static ALWAYS_INLINE void combine(char *to, size_t len, enum bit_operator operation,
				  const struct span *sources, size_t count)
{
	for (size_t at = 0, end; at < len; at = end) {
		/* In a long string, every strip but the first begins a cache line. */
		end = len - at <= STRIP_BYTES
			      ? len
			      : at + STRIP_BYTES - (uintptr_t)(to + at) % CACHE_LINE_BYTES;
		for (size_t i = 0; i < count; i++)
			if (sources[i].len > at)
				end = MIN(end, sources[i].len);
		combine_strip(to + at, at, end - at, operation, sources, count);
	}
}

#define DEFINE_COMBINE(name, features)                                                         \
	__attribute__((target(features))) static void name(                                    \
		char *to, size_t len, enum bit_operator operation, const struct span *sources, \
		size_t count)                                                                  \
	{                                                                                      \
		combine(to, len, operation, sources, count);                                   \
	}

DEFINE_COMBINE(combine_avx512, "avx512bw")
DEFINE_COMBINE(combine_avx2, "avx2")

void bits_combine(char *to, size_t len, enum bit_operator operation, const struct span *sources,
		  size_t count)
{
	if (__builtin_cpu_supports("avx512bw"))
		combine_avx512(to, len, operation, sources, count);
	else if (__builtin_cpu_supports("avx2"))
		combine_avx2(to, len, operation, sources, count);
	else
		combine(to, len, operation, sources, count);
}
