/* RESP, written to an outbox. `protocol` is 2 or 3; RESP2 gets the nearest type that it has. */
#pragma once

#include "stream/outbox.h"

#define ENCODE_HEADER_MAX_BYTES (1 + INTEGER_TEXT_MAX + 2)

static inline char *encode_crlf(char *to)
{
	to[0] = '\r';
	to[1] = '\n';
	return to + 2;
}

static inline char *encode_header_at(char *to, char type, uint64_t count)
{
	*to = type;
	return encode_crlf(integer_write_unsigned(to + 1, count));
}

/* A type byte, a count and CRLF: how arrays, maps, sets, pushes and bulk strings begin. */
static inline void encode_header(struct outbox *out, char type, uint64_t count)
{
	out->cursor = encode_header_at(outbox_reserve(out, ENCODE_HEADER_MAX_BYTES), type, count);
}

static inline void encode_integer(struct outbox *out, int64_t value)
{
	char *at = outbox_reserve(out, ENCODE_HEADER_MAX_BYTES);

	*at = ':';
	out->cursor = encode_crlf(integer_write(at + 1, value));
}

void encode_bulk_across(struct outbox *out, struct span bytes);

static inline void encode_bulk(struct outbox *out, struct span bytes)
{
	if (UNLIKELY((size_t)(out->limit - out->cursor) <
		     bytes.len + ENCODE_HEADER_MAX_BYTES + 2)) {
		encode_bulk_across(out, bytes);
		return;
	}
	out->cursor = encode_crlf(span_copy(encode_header_at(out->cursor, '$', bytes.len), bytes));
}

/* `part` lies within `blob`, and is not copied if it is long. */
void encode_blob(struct outbox *out, struct blob *blob, struct span part);
/* Bare text, with spaces for CR and LF. */
void encode_unbroken(struct outbox *out, struct span text);
/* A status ('+'), error ('-') or other one-line type, of that. */
void encode_line(struct outbox *out, char type, struct span text);
void encode_double(struct outbox *out, unsigned protocol, double value);
/* `format` is three letters, such as "txt". */
void encode_verbatim(struct outbox *out, unsigned protocol, const char *format, struct span text);
