/* Contiguous bytes that grow. A zeroed struct is an empty buffer. */
#pragma once

#include <stdarg.h>

#include "base/span.h"

struct buffer {
	char *data;
	size_t len, capacity;
};

void buffer_free(struct buffer *buffer);

/* Makes room for `count` more bytes, or returns -ENOMEM and changes nothing. */
int buffer_try_reserve(struct buffer *buffer, size_t count);
void buffer_grow(struct buffer *buffer, size_t count);

/* Makes room for `count` more bytes and returns where they go. The caller advances `len`. */
static inline char *buffer_reserve(struct buffer *buffer, size_t count)
{
	if (UNLIKELY(!buffer->data || buffer->capacity - buffer->len < count))
		buffer_grow(buffer, count);
	return buffer->data + buffer->len;
}

/* Adds `count` undefined bytes and returns them; this also makes a buffer a growable array. */
static inline void *buffer_extend(struct buffer *buffer, size_t count)
{
	char *added = buffer_reserve(buffer, count);

	buffer->len += count;
	return added;
}

static inline void buffer_append(struct buffer *buffer, struct span bytes)
{
	span_copy(buffer_extend(buffer, bytes.len), bytes);
}

static inline struct span buffer_span(const struct buffer *buffer)
{
	return (struct span){ buffer->data ? buffer->data : "", buffer->len };
}

/* These leave a terminator after the text, outside `len`. */
void buffer_printf(struct buffer *buffer, const char *format, ...) PRINTF_LIKE(2);
void buffer_vprintf(struct buffer *buffer, const char *format, va_list arguments);

/* Appends any bytes as one double-quoted word, with escapes that config files read back. */
void buffer_append_quoted(struct buffer *buffer, struct span bytes);

/* Removes the first `count` bytes. */
void buffer_drop(struct buffer *buffer, size_t count);
