#include "session/input.h"

/* A larger buffer is given back as soon as it is empty. */
#define KEPT_BYTES_MAX (256 * KIB)

/* Leaves the unread bytes, followed by `more`, in the copy. */
static int gather(struct input *input, struct span more)
{
	struct buffer *copy = &input->copy;
	struct span borrowed = input->borrowed ? input->unread : SPAN("");
	size_t used = input->borrowed ? copy->len : copy->len - input->unread.len;

	/* Moving the rest down only when it is the smaller part keeps the total cost linear. */
	if (used && used >= copy->len - used) {
		buffer_drop(copy, used);
		used = 0;
	}
	if (buffer_try_reserve(copy, borrowed.len + more.len + RESP_OVERREAD_BYTES)) {
		input_free(input);
		return -ENOMEM;
	}
	buffer_append(copy, borrowed);
	buffer_append(copy, more);
	input->unread = span_skip(buffer_span(copy), used);
	input->borrowed = false;
	return 0;
}

int input_add(struct input *input, struct span bytes)
{
	if (input->unread.len)
		return gather(input, bytes);
	input->unread = bytes;
	input->borrowed = true;
	return 0;
}

int input_keep(struct input *input)
{
	if (input->unread.len)
		return input->borrowed ? gather(input, SPAN("")) : 0;
	if (UNLIKELY(input->copy.capacity > KEPT_BYTES_MAX))
		input_free(input);
	return 0;
}

void input_trim(struct input *input)
{
	if (input->unread.len == 0)
		input_free(input);
}

void input_free(struct input *input)
{
	buffer_free(&input->copy);
	*input = (struct input){ 0 };
}
