#include "session/input.h"

/* A larger buffer is given back as soon as it is empty. */
#define KEPT_BYTES_MAX (256 * KIB)

/* Enough for the start of the next request, which tells its length, and little to move down. */
#define ROOM_AHEAD_BYTES KIB
/* A client cannot make us set aside much more than it has sent, whatever length it announces. */
#define ROOM_GROWTH_MAX 16
/* For a pipeline of shorter requests. With what is left unread, it stays under KEPT_BYTES_MAX. */
#define PIPELINE_ROOM_BYTES_MAX (192 * KIB)

/* Leaves the unread bytes in the copy, with room for `count` more. */
static int gather(struct input *input, size_t count)
{
	struct buffer *copy = &input->copy;
	struct span borrowed = input->borrowed ? input->unread : SPAN("");
	size_t used = input->borrowed ? copy->len : copy->len - input->unread.len;

	/* Moving the rest down only when it is the smaller part keeps the total cost linear. */
	if (used && used >= copy->len - used) {
		buffer_drop(copy, used);
		used = 0;
	}

	int error = buffer_try_reserve(copy, borrowed.len + count + RESP_OVERREAD_BYTES);

	if (error && input->borrowed)
		return error;
	buffer_append(copy, borrowed);
	input->unread = span_skip(buffer_span(copy), used);
	input->borrowed = false;
	return error;
}

static int gather_or_free(struct input *input, size_t count)
{
	int error = gather(input, count);

	if (error)
		input_free(input);
	return error;
}

struct iovec input_room(struct input *input)
{
	struct buffer *copy = &input->copy;
	size_t have = input->unread.len, needed = input->progress.needed;
	size_t wanted = MIN(2 * input->last_len, PIPELINE_ROOM_BYTES_MAX), reserved = wanted;

	if (needed >= have + INPUT_ROOM_BYTES_MIN) {
		wanted = needed - have + ROOM_AHEAD_BYTES;
		reserved = ROOM_GROWTH_MAX * have >= needed ? wanted : INPUT_ROOM_BYTES_MIN;
	} else if (LIKELY(have == 0 || input->last_len < INPUT_ROOM_BYTES_MIN)) {
		return (struct iovec){ 0 };
	}
	if (gather(input, reserved))
		return (struct iovec){ 0 };
	return (struct iovec){ copy->data + copy->len,
			       MIN(wanted, copy->capacity - copy->len - RESP_OVERREAD_BYTES) };
}

int input_add(struct input *input, struct span bytes)
{
	struct buffer *copy = &input->copy;

	input->last_len = bytes.len;
	if (LIKELY(!input->unread.len)) {
		input->unread = bytes;
		input->borrowed = true;
		return 0;
	}
	if (input->borrowed || bytes.data != copy->data + copy->len) {
		if (gather_or_free(input, bytes.len))
			return -ENOMEM;
		span_copy(copy->data + copy->len, bytes);
	}
	copy->len += bytes.len;
	input->unread.len += bytes.len;
	return 0;
}

int input_keep(struct input *input)
{
	if (input->unread.len)
		return input->borrowed ? gather_or_free(input, 0) : 0;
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
