#include "pipes.h"

#define VECTORS_AT_ONCE 16

struct end {
	struct stream stream;
	bool opened, paused, closed, told_of_close;
};

struct pipe {
	struct end client, server;
	struct buffer requests; /* lent to the server */
	struct pipe *next;
};

struct lane {
	struct driver client, server;
	struct pipes *pipes;
	unsigned index, depth;
	struct pipe *first;
	struct loader *loader;
	bool begun;
};

static void send_later(UNUSED struct stream *stream)
{
}

static void pause_end(struct stream *stream, bool paused)
{
	CONTAINER_OF(stream, struct end, stream)->paused = paused;
}

static void close_end(struct stream *stream)
{
	CONTAINER_OF(stream, struct end, stream)->closed = true;
}

static const struct stream_ops stream_ops = { send_later, pause_end, close_end, close_end };

static struct stream *connect_pipe(struct driver *driver, const struct address *peer,
				   const struct stream_handler *handler, void *owner)
{
	struct lane *lane = CONTAINER_OF(driver, struct lane, client);
	struct pipe *pipe = mem_zalloc(sizeof(*pipe));

	pipe->client.stream = (struct stream){ .ops = &stream_ops,
					       .handler = handler,
					       .owner = owner,
					       .local = *peer,
					       .peer = *peer,
					       .fd = -1,
					       .loopback = true };
	pipe->server.stream = pipe->client.stream;
	pipe->server.stream.handler = lane->pipes->accepter;
	pipe->server.stream.owner = lane->server.owner;
	pipe->next = lane->first;
	lane->first = pipe;
	return &pipe->client.stream;
}

/* Tells an end of its opening and of the other's closing. Returns how many bytes it may be given.
 */
static size_t tend(struct end *end, const struct end *other)
{
	size_t waiting = other->stream.sendable - other->stream.out.consumed;

	if (!end->opened && !end->closed) {
		end->opened = true;
		end->stream.handler->opened(&end->stream);
	}
	if (other->closed && !waiting && !end->closed && !end->told_of_close) {
		end->told_of_close = true;
		end->stream.handler->ended(&end->stream, -ECONNRESET);
	}
	return end->closed || end->paused ? 0 : waiting;
}

static unsigned poll_clients(struct driver *driver, UNUSED uint64_t now_ns)
{
	unsigned events = 0;

	for (struct pipe *pipe = CONTAINER_OF(driver, struct lane, client)->first; pipe;
	     pipe = pipe->next) {
		struct stream *client = &pipe->client.stream;
		struct outbox *replies = &pipe->server.stream.out;
		struct iovec parts[VECTORS_AT_ONCE];
		size_t len = tend(&pipe->client, &pipe->server);
		size_t count =
			len ? outbox_gather(replies, replies->consumed, len, parts, COUNT_OF(parts))
			    : 0;

		len = 0;
		for (size_t i = 0; i < count; len += parts[i++].iov_len)
			client->handler->received(
				client, (struct span){ parts[i].iov_base, parts[i].iov_len });
		if (count)
			outbox_consume(replies, replies->consumed + len);
		events += count;
	}
	return events;
}

/* Requests are copied, as a NIC or the kernel would. */
static void deliver_requests(struct pipe *pipe)
{
	struct stream *server = &pipe->server.stream;
	struct outbox *out = &pipe->client.stream.out;
	size_t len = tend(&pipe->server, &pipe->client);

	if (!len)
		return;

	char *bytes = buffer_reserve(&pipe->requests, len + STREAM_OVERREAD_BYTES);

	outbox_copy(out, out->consumed, len, bytes);
	outbox_consume(out, out->consumed + len);
	server->handler->received(server, (struct span){ bytes, len });
}

static unsigned poll_servers(struct driver *driver, UNUSED uint64_t now_ns)
{
	struct lane *lane = CONTAINER_OF(driver, struct lane, server);

	if (lane->depth++ || !lane->pipes->run)
		return 0;
	if (!lane->begun)
		lane->loader = loader_begin(lane->pipes->run, lane->index);
	lane->begun = true;
	if (lane->loader && !loader_step(lane->loader, false))
		lane->loader = NULL;
	for (struct pipe *pipe = lane->first; pipe; pipe = pipe->next)
		deliver_requests(pipe);
	return lane->loader != NULL;
}

static void finish_clients(UNUSED struct driver *driver, UNUSED uint64_t now_ns)
{
}

static void finish_servers(struct driver *driver, UNUSED uint64_t now_ns)
{
	CONTAINER_OF(driver, struct lane, server)->depth--;
}

static struct driver_wait prepare_wait(UNUSED struct driver *driver, uint64_t now_ns)
{
	return (struct driver_wait){ -1, now_ns + NS_PER_MS };
}

static void report_nothing(UNUSED const struct driver *driver, UNUSED struct tally *tally)
{
}

void pipes_init(struct pipes *pipes, unsigned lcore_count, const struct stream_handler *accepter)
{
	static const struct driver_ops client_ops = { "pipe", .poll = poll_clients,
						      .finish = finish_clients,
						      .connect = connect_pipe };
	static const struct driver_ops server_ops = { "pipe", .poll = poll_servers,
						      .finish = finish_servers,
						      .prepare_wait = prepare_wait,
						      .report = report_nothing };

	*pipes = (struct pipes){ .accepter = accepter };
	for (unsigned i = 0; i < lcore_count; i++) {
		struct lane *lane = mem_zalloc_aligned(sizeof(*lane));

		*lane = (struct lane){ .client.ops = &client_ops,
				       .server.ops = &server_ops,
				       .pipes = pipes,
				       .index = i };
		pipes->clients.drivers[i] = &lane->client;
		pipes->servers.drivers[i] = &lane->server;
	}
}
