#include "pipes.h"

static void ignore_send(UNUSED struct stream *stream)
{
}

static void ignore_pause(UNUSED struct stream *stream, UNUSED bool paused)
{
}

static void close_pipe(struct stream *stream)
{
	struct pipe *pipe = CONTAINER_OF(stream, struct pipe, stream);

	ASSERT(!pipe->closed);
	pipe->closed = true;
}

static struct stream *dial(struct driver *driver, const struct address *peer,
			   const struct stream_handler *handler, void *owner)
{
	static const struct stream_ops ops = { ignore_send, ignore_pause, close_pipe, close_pipe };
	struct pipes *pipes = CONTAINER_OF(driver, struct pipes, driver);

	for (struct pipe *pipe = pipes->all; pipe < pipes->all + PIPES_MAX; pipe++) {
		if (pipe->used)
			continue;
		pipe->used = true;
		pipe->stream = (struct stream){ .ops = &ops,
						.handler = handler,
						.owner = owner,
						.local = *peer,
						.peer = *peer,
						.fd = -1,
						.loopback = true };
		return &pipe->stream;
	}
	errno = EMFILE;
	return NULL;
}

struct pipe *pipes_accept(struct pipes *pipes, const struct stream_handler *handler)
{
	struct address peer;

	address_parse(&peer, "127.0.0.1", 1);

	struct stream *stream = dial(&pipes->driver, &peer, handler, pipes->driver.owner);

	ASSERT(stream);
	return CONTAINER_OF(stream, struct pipe, stream);
}

/* Returns whether anything happened. */
static bool poll_pipe(struct pipe *pipe)
{
	struct stream *stream = &pipe->stream;

	if (!pipe->opened) {
		pipe->opened = true;
		stream->handler->opened(stream);
	} else if (pipe->input.len) {
		pipe->lent = pipe->input;
		pipe->input = (struct buffer){ 0 };
		buffer_reserve(&pipe->lent, STREAM_OVERREAD_BYTES);
		stream->handler->received(stream, buffer_span(&pipe->lent));
	} else if (pipe->hanging_up) {
		pipe->hanging_up = false;
		stream->handler->ended(stream, -ECONNRESET);
	} else {
		return false;
	}
	return true;
}

static unsigned poll_pipes(struct driver *driver, UNUSED uint64_t now_ns)
{
	struct pipes *pipes = CONTAINER_OF(driver, struct pipes, driver);
	unsigned events = 0;

	if (++pipes->depth > 1)
		return 0;
	if (pipes->polling)
		pipes->polling(pipes);
	for (struct pipe *pipe = pipes->all; pipe < pipes->all + PIPES_MAX; pipe++)
		events += pipe->used && !pipe->closed && poll_pipe(pipe);
	return events;
}

static void transmit(struct driver *driver, UNUSED uint64_t now_ns)
{
	struct pipes *pipes = CONTAINER_OF(driver, struct pipes, driver);

	if (--pipes->depth)
		return;
	for (struct pipe *pipe = pipes->all; pipe < pipes->all + PIPES_MAX; pipe++) {
		struct outbox *out = &pipe->stream.out;
		size_t len = pipe->stream.sendable - out->consumed;

		buffer_free(&pipe->lent);
		if (len == 0)
			continue;
		outbox_copy(out, out->consumed, len, buffer_extend(&pipe->output, len));
		outbox_consume(out, pipe->stream.sendable);
	}
}

static struct driver_wait never_wait(UNUSED struct driver *driver, UNUSED uint64_t now_ns)
{
	return (struct driver_wait){ .fd = -1 };
}

static void report_nothing(UNUSED const struct driver *driver, UNUSED struct tally *tally)
{
}

void pipes_init(struct pipes *pipes)
{
	static const struct driver_ops ops = { .name = "pipes",
					       .poll = poll_pipes,
					       .finish = transmit,
					       .prepare_wait = never_wait,
					       .connect = dial,
					       .report = report_nothing };

	*pipes = (struct pipes){ .driver.ops = &ops };
}

void pipes_clear(struct pipes *pipes)
{
	for (struct pipe *pipe = pipes->all; pipe < pipes->all + PIPES_MAX; pipe++) {
		outbox_free(&pipe->stream.out);
		buffer_free(&pipe->input);
		buffer_free(&pipe->output);
		*pipe = (struct pipe){ 0 };
	}
}
