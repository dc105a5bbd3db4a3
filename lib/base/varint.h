/* Unsigned integers in seven-bit groups, lowest first (LEB128). */
#pragma once

#include "base/span.h"

#define VARINT_BYTES_MAX 10

static inline size_t varint_size(uint64_t value)
{
	return (size_t)(70 - __builtin_clzll(value | 1)) / 7;
}

/* Returns the end of what it wrote. */
static inline char *varint_put(char *to, uint64_t value)
{
	for (; value >= 0x80; value >>= 7)
		*to++ = (char)(value | 0x80);
	*to = (char)value;
	return to + 1;
}

/* Only for bytes that varint_put() wrote. Returns the end of what it read. */
static inline const char *varint_get(const char *from, uint64_t *value)
{
	uint64_t result = (uint8_t)*from & 0x7f;

	for (unsigned shift = 7; UNLIKELY(*from++ & 0x80); shift += 7)
		result |= (uint64_t)(*from & 0x7f) << shift;
	*value = result;
	return from;
}

/* For bytes from outside: takes a varint off the front, or returns false if none is there. */
static inline bool varint_take(struct span *input, uint64_t *value)
{
	uint64_t result = 0;

	for (size_t i = 0; i < MIN(input->len, VARINT_BYTES_MAX); i++) {
		result |= (uint64_t)(input->data[i] & 0x7f) << 7 * i;
		if (LIKELY(!(input->data[i] & 0x80))) {
			*value = result;
			*input = span_skip(*input, i + 1);
			return true;
		}
	}
	return false;
}
