/* Borrowed bytes: a pointer and a length, with no terminator. */
#pragma once

#include "base/common.h"

struct span {
	const char *data;
	size_t len;
};

#define SPAN(literal) ((struct span){ "" literal, sizeof(literal) - 1 })

/* For "%.*s": at most `most` bytes of a span. */
#define SPAN_ARGS(span, most) (int)MIN((span).len, (size_t)(most)), (span).data

static inline struct span span_of(const char *text)
{
	return (struct span){ text, strlen(text) };
}

static inline struct span span_skip(struct span span, size_t count)
{
	/* An empty span's data may be NULL, and C11 lets nothing be added to that, not even zero.
	 */
	return (struct span){ count ? span.data + count : span.data, span.len - count };
}

static inline bool span_equal(struct span a, struct span b)
{
	if (a.len != b.len)
		return false;
	/* Most keys are this long, and two overlapping words beat a call. */
	if (a.len >= 8 && a.len <= 16)
		return load_u64(a.data) == load_u64(b.data) &&
		       load_u64(a.data + a.len - 8) == load_u64(b.data + a.len - 8);
	return a.len == 0 || memcmp(a.data, b.data, a.len) == 0;
}

/* Byte order, a prefix first. */
static inline int span_compare(struct span a, struct span b)
{
	size_t shared = MIN(a.len, b.len);
	int order = shared ? memcmp(a.data, b.data, shared) : 0;

	return order ? order : (a.len > b.len) - (a.len < b.len);
}

static inline char ascii_lower(char c)
{
	return c >= 'A' && c <= 'Z' ? (char)(c | 0x20) : c;
}

/* Whether the span is this keyword, in any case. `lower` is in lower case. */
static inline bool span_is(struct span span, const char *lower)
{
	if (span.len != strlen(lower))
		return false;
	for (size_t i = 0; i < span.len; i++)
		if (ascii_lower(span.data[i]) != lower[i])
			return false;
	return true;
}

/* Copies the bytes, which must not overlap their destination, and returns the end of the copy. */
static inline char *span_copy(char *to, struct span from)
{
	if (from.len >= 16 && from.len <= 32) {
		memcpy(to, from.data, 16);
		memcpy(to + from.len - 16, from.data + from.len - 16, 16);
	} else if (from.len) {
		memcpy(to, from.data, from.len);
	}
	return to + from.len;
}
