/* A driver whose connections are buffers. Whatever it is asked to dial, it reaches nothing. */
#pragma once

#include "stream/stream.h"

#define PIPES_MAX 16

struct pipe {
	struct stream stream;
	struct buffer input, lent, output;
	bool used, opened, closed, hanging_up;
};

struct pipes {
	struct driver driver;
	void (*polling)(struct pipes *pipes); /* optional: runs first in each poll */
	unsigned depth;			      /* a poll from inside a long command does nothing */
	struct pipe all[PIPES_MAX];
};

void pipes_init(struct pipes *pipes);
/* Calls no handler. The driver may be used again. */
void pipes_clear(struct pipes *pipes);
struct pipe *pipes_accept(struct pipes *pipes, const struct stream_handler *handler);
