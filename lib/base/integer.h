/* Integers as decimal text. */
#pragma once

#include "base/span.h"

#define INTEGER_TEXT_MAX 20 /* "-9223372036854775808", "18446744073709551615" */

/* Accept only what the writers below produce: no spaces, plus sign, leading zeros or "-0". */
bool integer_parse(struct span text, int64_t *value);
bool integer_parse_unsigned(struct span text, uint64_t *value);

/* Write at most INTEGER_TEXT_MAX bytes, with no terminator, and return their end. */
char *integer_write(char *to, int64_t value);
char *integer_write_long(char *to, uint64_t value);

static inline char *integer_write_unsigned(char *to, uint64_t value)
{
	if (value >= 100)
		return integer_write_long(to, value);
	if (value >= 10)
		*to++ = (char)('0' + value / 10);
	*to = (char)('0' + value % 10);
	return to + 1;
}

static inline struct span integer_text(char text[INTEGER_TEXT_MAX], int64_t value)
{
	return (struct span){ text, (size_t)(integer_write(text, value) - text) };
}
