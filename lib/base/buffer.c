#include <stdio.h>

#include "base/buffer.h"
#include "base/mem.h"

#define CAPACITY_MIN_BYTES 64

void buffer_free(struct buffer *buffer)
{
	mem_free(buffer->data);
	*buffer = (struct buffer){ 0 };
}

static int make_room(struct buffer *buffer, size_t count, void *(*reallocate)(void *, size_t))
{
	if (buffer->data && buffer->capacity - buffer->len >= count)
		return 0;
	if (count > SIZE_MAX - buffer->len)
		return -ENOMEM;

	size_t wanted = MAX(buffer->len + count, buffer->capacity + buffer->capacity / 2);
	size_t capacity = mem_rounded(MAX(wanted, CAPACITY_MIN_BYTES));
	char *data = capacity ? reallocate(buffer->data, capacity) : NULL;

	if (!data)
		return -ENOMEM;
	buffer->data = data;
	buffer->capacity = capacity;
	return 0;
}

int buffer_try_reserve(struct buffer *buffer, size_t count)
{
	return make_room(buffer, count, mem_try_realloc);
}

void buffer_grow(struct buffer *buffer, size_t count)
{
	if (make_room(buffer, count, mem_realloc))
		panic("out of memory growing a buffer by %zu bytes", count);
}

void buffer_vprintf(struct buffer *buffer, const char *format, va_list arguments)
{
	char *end = buffer_reserve(buffer, 1);
	size_t room = buffer->capacity - buffer->len;
	va_list again;

	va_copy(again, arguments);

	size_t len = vsnprintf(end, room, format, arguments);

	if (len >= room)
		vsnprintf(buffer_reserve(buffer, len + 1), len + 1, format, again);
	va_end(again);
	buffer->len += len;
}

void buffer_printf(struct buffer *buffer, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	buffer_vprintf(buffer, format, arguments);
	va_end(arguments);
}

void buffer_append_quoted(struct buffer *buffer, struct span bytes)
{
	static const char letters[] = { ['\a'] = 'a', ['\b'] = 'b', ['\t'] = 't', ['\n'] = 'n',
					['\r'] = 'r', ['"'] = '"',  ['\\'] = '\\' };

	buffer_append(buffer, SPAN("\""));
	for (size_t i = 0; i < bytes.len; i++) {
		uint8_t byte = bytes.data[i];

		if (byte < sizeof(letters) && letters[byte])
			buffer_printf(buffer, "\\%c", letters[byte]);
		else if (byte < ' ' || byte > '~')
			buffer_printf(buffer, "\\x%02x", byte);
		else
			*(char *)buffer_extend(buffer, 1) = (char)byte;
	}
	buffer_printf(buffer, "\"");
}

void buffer_drop(struct buffer *buffer, size_t count)
{
	buffer->len -= count;
	if (buffer->len)
		memmove(buffer->data, buffer->data + count, buffer->len);
}
