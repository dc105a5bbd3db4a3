/*
 * A connection's unread bytes. They stay in the driver's buffer when they can be used up within
 * one burst, which is the usual case, and are copied otherwise. A zeroed struct is empty.
 */
#pragma once

#include <sys/uio.h>

#include "base/blob.h"
#include "resp/resp.h"

struct input {
	struct span unread; /* padded for the parser's overread */
	struct buffer copy;
	struct blob *shared; /* has taken over the last copy, which `unread` may still borrow */
	size_t last_len;     /* of the last bytes added */
	bool borrowed;	     /* `unread` is not in `copy` */
	struct resp_progress progress; /* through the first unread request */
};

/* Adds bytes that stay valid until input_keep(). Both return 0 or -ENOMEM. */
int input_add(struct input *input, struct span bytes);
/* Copies what is still borrowed. */
int input_keep(struct input *input);

/* Bytes that must join the copy are best received there, if this many are likely to come. */
#define INPUT_ROOM_BYTES_MIN (16 * KIB)

/* Where such bytes may be written, before they are given to input_add(). */
struct iovec input_room(struct input *input);

#define INPUT_SHARED_BYTES_MIN (64 * KIB)

/*
 * A reference to `bytes` if they fill the copy, or else NULL. It pays for bytes of at least that
 * length. What is unread stays where it is, until input_keep().
 */
struct blob *input_share(struct input *input, struct span bytes);

static inline void input_consume(struct input *input, size_t count)
{
	input->unread = span_skip(input->unread, count);
}

/* Frees the memory of an input with nothing unread. */
void input_trim(struct input *input);
void input_free(struct input *input);
