#include "session/input.h"

#include "base/mem.h"

/* A larger buffer is given back as soon as it is empty. */
#define KEPT_BYTES_MAX (256 * KIB)

/* Enough for the start of the next request, which tells its length, and little to move down. */
#define ROOM_AHEAD_BYTES KIB
/* A client cannot make us set aside much more than it has sent, whatever length it announces. */
#define ROOM_GROWTH_MAX 16
/* For a pipeline of shorter requests. With what is left unread, it stays under KEPT_BYTES_MAX. */
#define PIPELINE_ROOM_BYTES_MAX (192 * KIB)

/* Beyond a shared value: the rest of its request, and the room ahead. */
#define SHARED_SPARE_BYTES (2 * KIB)

static bool is_snug(const struct buffer *copy, size_t len)
{
	return copy->capacity <= mem_rounded(len + SHARED_SPARE_BYTES);
}

static void stop_sharing(struct input *input)
{
	if (UNLIKELY(input->shared))
		blob_release(input->shared);
	input->shared = NULL;
}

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
	stop_sharing(input);
	return error;
}

/* The same in a copy with no room to spare, so that its value may keep it. */
static int gather_snugly(struct input *input, size_t count)
{
	struct buffer old = input->copy, *copy = &input->copy;
	size_t len = input->unread.len + count + RESP_OVERREAD_BYTES;

	if (old.capacity >= len && is_snug(&old, len))
		return gather(input, count);
	*copy = (struct buffer){ 0 };
	if (buffer_try_reserve(copy, len)) {
		*copy = old;
		return -ENOMEM;
	}
	input->borrowed = true;
	gather(input, count);
	buffer_free(&old);
	return 0;
}

static int gather_or_free(struct input *input, size_t count)
{
	int error = gather(input, count);

	if (error)
		input_free(input);
	return error;
}

static int gather_for_long_argument(struct input *input, size_t count)
{
	size_t have = input->unread.len, needed = input->progress.needed;

	if (ROOM_GROWTH_MAX * MAX(have, input->last_len) < needed)
		return gather(input, INPUT_ROOM_BYTES_MIN);
	/* A new copy that is longer by a fixed share keeps the total cost linear. */
	if (needed >= INPUT_SHARED_BYTES_MIN && count >= have / 4)
		return gather_snugly(input, count);
	return gather(input, count);
}

struct iovec input_room(struct input *input)
{
	struct buffer *copy = &input->copy;
	size_t have = input->unread.len, needed = input->progress.needed;
	size_t wanted = MIN(2 * input->last_len, PIPELINE_ROOM_BYTES_MAX);
	int error;

	if (needed >= have + INPUT_ROOM_BYTES_MIN) {
		wanted = needed - have + ROOM_AHEAD_BYTES;
		error = gather_for_long_argument(input, wanted);
	} else if (needed > have && needed >= INPUT_SHARED_BYTES_MIN) {
		/* The end of a long request, whose copy may just fit it. */
		wanted = MAX(wanted, INPUT_ROOM_BYTES_MIN);
		error = gather(input, needed - have);
	} else if (LIKELY(have == 0 || input->last_len < INPUT_ROOM_BYTES_MIN)) {
		return (struct iovec){ 0 };
	} else {
		error = gather(input, wanted);
	}
	if (error)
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

struct blob *input_share(struct input *input, struct span bytes)
{
	struct buffer *copy = &input->copy;

	if (input->borrowed || (uintptr_t)bytes.data - (uintptr_t)copy->data >= copy->len ||
	    !is_snug(copy, bytes.len))
		return NULL;
	input->shared = blob_around(copy->data, bytes);
	input->borrowed = true;
	*copy = (struct buffer){ 0 };
	return blob_retain(input->shared);
}

int input_keep(struct input *input)
{
	if (input->unread.len)
		return input->borrowed ? gather_or_free(input, 0) : 0;
	stop_sharing(input);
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
	stop_sharing(input);
	*input = (struct input){ 0 };
}
