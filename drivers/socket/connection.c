/* One socket, from its opening to its lingering close. */
#include <linux/sockios.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "socket/internal.h"

/* The most that one connection writes, or reads into its owner's room, at a time. */
#define COPY_SHARE_BYTES MIB
#define SEND_VECTORS_MAX 256
/* By the end of a burst, this much from each connection would have left the cache. */
#define SEND_AT_ONCE_BYTES (16 * KIB)

/* A closed stream's peer may take nothing for this many checks in a row. */
#define CLOSING_CHECK_NS NS_PER_S
#define CLOSING_STALLS_MAX 30

enum connection_state {
	CONNECTING,
	OPEN,
	DEAD,	  /* the owner has been told of an error, and has yet to close */
	CLOSING,  /* the driver's: sends what is left, and discards what arrives */
	SHUT,	  /* all is with the kernel, where a close with input unread would drop it */
	RELEASED, /* the socket is closed */
};

struct connection {
	struct stream stream;
	struct watch watch;
	struct socket_driver *driver;
	STAILQ_ENTRY(connection) changed_link;
	enum connection_state state;
	uint32_t watched; /* epoll events */
	int send_error;	  /* an errno that the next poll reports */
	bool changed, paused, input_ended;
	bool blocked; /* sends no more until epoll says that it may */

	TAILQ_ENTRY(connection) link;
	uint64_t check_ns, checked_progress;
	unsigned stalls;
};

static struct connection *connection_of(struct stream *stream)
{
	return CONTAINER_OF(stream, struct connection, stream);
}

static size_t unsent_bytes(const struct connection *connection)
{
	return connection->stream.sendable - connection->stream.out.consumed;
}

static bool has_owner(const struct connection *connection)
{
	return connection->state < CLOSING;
}

static void mark_changed(struct connection *connection)
{
	if (connection->changed)
		return;
	connection->changed = true;
	STAILQ_INSERT_TAIL(&connection->driver->changed, connection, changed_link);
}

static void unwatch(struct connection *connection)
{
	socket_watch(connection->driver, EPOLL_CTL_DEL, connection->stream.fd, NULL, 0);
}

static void release(struct connection *connection)
{
	struct socket_driver *driver = connection->driver;

	if (connection->state != DEAD)
		unwatch(connection);
	close(connection->stream.fd);
	TAILQ_REMOVE(has_owner(connection) ? &driver->owned : &driver->closing, connection, link);
	TAILQ_INSERT_TAIL(&driver->released, connection, link);
	connection->state = RELEASED;
}

static void reset(struct connection *connection)
{
	struct linger none = { .l_onoff = 1 };

	setsockopt(connection->stream.fd, SOL_SOCKET, SO_LINGER, &none, sizeof(none));
	release(connection);
}

/* Events */

static void fail(struct connection *connection, int error)
{
	if (!has_owner(connection)) {
		release(connection);
		return;
	}
	unwatch(connection);
	connection->state = DEAD;
	connection->stream.handler->ended(&connection->stream, -error);
}

static int take_error(const struct connection *connection)
{
	int error = 0;
	socklen_t len = sizeof(error);

	getsockopt(connection->stream.fd, SOL_SOCKET, SO_ERROR, &error, &len);
	return error ? error : connection->send_error;
}

static void announce(struct connection *connection)
{
	struct stream *stream = &connection->stream;
	union endpoint local = { 0 };
	socklen_t len = sizeof(local);

	getsockname(stream->fd, &local.any, &len);
	stream->local = endpoint_address(&local);
	connection->state = OPEN;
	stream->handler->opened(stream);
}

static void end_input(struct connection *connection)
{
	connection->input_ended = true;
	mark_changed(connection);
	if (connection->send_error)
		fail(connection, connection->send_error);
	else if (has_owner(connection))
		connection->stream.handler->ended(&connection->stream, 0);
}

static void receive(struct connection *connection)
{
	struct socket_driver *driver = connection->driver;
	struct stream *stream = &connection->stream;
	struct iovec room = has_owner(connection) && stream->handler->room
				    ? stream->handler->room(stream)
				    : (struct iovec){ 0 };
	char *bytes = room.iov_len ? room.iov_base : driver->arena_top;
	ssize_t len =
		recv(stream->fd, bytes,
		     room.iov_len ? MIN(room.iov_len, COPY_SHARE_BYTES) : RECEIVE_SHARE_BYTES, 0);

	counter_add(&driver->counters.receives, 1);
	if (len > 0 && has_owner(connection)) {
		if (!room.iov_len)
			driver->arena_top += roundup(len, CACHE_LINE_BYTES);
		stream->handler->received(stream, (struct span){ bytes, len });
	} else if (len == 0) {
		end_input(connection);
	} else if (len < 0 && errno != EAGAIN) {
		fail(connection, errno);
	}
}

static bool wants_input(const struct connection *connection)
{
	return !connection->input_ended && !connection->paused;
}

static void handle_events(UNUSED struct socket_driver *driver, struct watch *watch, uint32_t events)
{
	struct connection *connection = CONTAINER_OF(watch, struct connection, watch);
	bool broken = events & (EPOLLHUP | EPOLLERR);

	if (connection->state == RELEASED || connection->state == DEAD)
		return;
	if (events & EPOLLOUT) {
		connection->blocked = false;
		mark_changed(connection);
	}
	if (UNLIKELY(connection->state == CONNECTING) && !broken) {
		announce(connection);
	} else if (UNLIKELY(broken) &&
		   (connection->input_ended || connection->state == CONNECTING)) {
		int error = take_error(connection);

		fail(connection, error ? error : EPIPE);
	} else if (broken || (events & EPOLLIN && wants_input(connection))) {
		/* A hang-up cannot be masked, so even a paused stream reads what came before it. */
		receive(connection);
	}
}

/* Sending */

static void transmit(struct connection *connection)
{
	struct outbox *out = &connection->stream.out;
	struct iovec vectors[SEND_VECTORS_MAX];
	struct msghdr message = { .msg_iov = vectors };
	int fd = connection->stream.fd;

	if (connection->blocked || connection->send_error)
		return;
	message.msg_iovlen =
		outbox_gather(out, out->consumed, MIN(unsent_bytes(connection), COPY_SHARE_BYTES),
			      vectors, SEND_VECTORS_MAX);

	ssize_t sent = message.msg_iovlen == 1
			       ? send(fd, vectors[0].iov_base, vectors[0].iov_len, MSG_NOSIGNAL)
			       : sendmsg(fd, &message, MSG_NOSIGNAL);

	counter_add(&connection->driver->counters.sends, 1);
	if (sent >= 0) {
		outbox_consume(out, out->consumed + sent);
	} else if (errno != EAGAIN) {
		/* Handlers run only in a poll, and this makes sure of an event there. */
		connection->send_error = errno;
		shutdown(fd, SHUT_RDWR);
		return;
	}
	connection->blocked = unsent_bytes(connection) > 0;
	counter_add(&connection->driver->counters.sends_blocked, connection->blocked);
}

static void update_watch(struct connection *connection)
{
	uint32_t wanted =
		(wants_input(connection) ? EPOLLIN : 0) | (connection->blocked ? EPOLLOUT : 0);

	if (wanted == connection->watched)
		return;
	connection->watched = wanted;
	socket_watch(connection->driver, EPOLL_CTL_MOD, connection->stream.fd, &connection->watch,
		     wanted);
}

static void flush(struct connection *connection)
{
	if (connection->state == RELEASED || connection->state == DEAD)
		return;
	if (unsent_bytes(connection))
		transmit(connection);
	if (UNLIKELY(!has_owner(connection)) && !unsent_bytes(connection)) {
		if (connection->input_ended) {
			release(connection);
			return;
		}
		if (connection->state == CLOSING)
			shutdown(connection->stream.fd, SHUT_WR);
		connection->state = SHUT;
	}
	update_watch(connection);
}

void connections_flush(struct socket_driver *driver)
{
	for (struct connection *connection; (connection = STAILQ_FIRST(&driver->changed));) {
		STAILQ_REMOVE_HEAD(&driver->changed, changed_link);
		connection->changed = false;
		flush(connection);
	}
}

/* Closing */

static void schedule_check(struct connection *connection, struct connections *from)
{
	TAILQ_REMOVE(from, connection, link);
	TAILQ_INSERT_TAIL(&connection->driver->closing, connection, link);
	connection->check_ns = connection->driver->now_ns + CLOSING_CHECK_NS;
}

static void check_closing(struct connection *connection)
{
	int in_kernel = 0;

	ioctl(connection->stream.fd, SIOCOUTQ, &in_kernel);

	uint64_t progress = connection->stream.out.consumed - in_kernel;

	connection->stalls = progress == connection->checked_progress ? connection->stalls + 1 : 0;
	connection->checked_progress = progress;
	if (connection->state == SHUT && in_kernel == 0) {
		release(connection);
	} else if (connection->stalls >= CLOSING_STALLS_MAX) {
		counter_add(&connection->driver->counters.closes_timed_out, 1);
		reset(connection);
	} else {
		schedule_check(connection, &connection->driver->closing);
	}
}

uint64_t connections_next_check_ns(const struct socket_driver *driver)
{
	return TAILQ_EMPTY(&driver->closing) ? UINT64_MAX : TAILQ_FIRST(&driver->closing)->check_ns;
}

void connections_check_closing(struct socket_driver *driver)
{
	while (connections_next_check_ns(driver) <= driver->now_ns)
		check_closing(TAILQ_FIRST(&driver->closing));
}

void connections_free_released(struct socket_driver *driver)
{
	struct connection *next = TAILQ_FIRST(&driver->released);

	TAILQ_INIT(&driver->released);
	while (next) {
		struct connection *connection = next;

		next = TAILQ_NEXT(connection, link);
		outbox_free(&connection->stream.out);
		mem_free(connection);
	}
}

void connections_destroy(struct socket_driver *driver)
{
	connections_flush(driver);
	while (!TAILQ_EMPTY(&driver->owned))
		release(TAILQ_FIRST(&driver->owned));
	while (!TAILQ_EMPTY(&driver->closing))
		release(TAILQ_FIRST(&driver->closing));
	connections_free_released(driver);
}

/* The owner's operations */

static void socket_send(struct stream *stream)
{
	struct connection *connection = connection_of(stream);

	if (unsent_bytes(connection) >= SEND_AT_ONCE_BYTES && connection->state == OPEN)
		transmit(connection);
	mark_changed(connection);
}

static void socket_pause(struct stream *stream, bool paused)
{
	connection_of(stream)->paused = paused;
	mark_changed(connection_of(stream));
}

static void socket_close(struct stream *stream)
{
	struct connection *connection = connection_of(stream);

	if (connection->state == DEAD ||
	    (connection->state == CONNECTING && !unsent_bytes(connection))) {
		release(connection);
		return;
	}
	connection->state = CLOSING;
	schedule_check(connection, &connection->driver->owned);
	/* A peer that is stuck writing would never get round to reading. */
	socket_pause(stream, false);
}

static void socket_abort(struct stream *stream)
{
	reset(connection_of(stream));
}

static const struct stream_ops socket_stream_ops = {
	.send = socket_send,
	.pause = socket_pause,
	.close = socket_close,
	.abort = socket_abort,
};

/* Opening */

/* On failure closes the socket, and sets errno. */
static struct connection *create(struct socket_driver *driver, int fd, const struct address *peer,
				 const struct stream_handler *handler, void *owner, uint32_t events)
{
	struct connection *connection = mem_alloc(sizeof(*connection));

	*connection = (struct connection){
		.stream = { .ops = &socket_stream_ops,
			    .handler = handler,
			    .owner = owner,
			    .peer = *peer,
			    .fd = fd,
			    .loopback = endpoint_is_loopback(peer) },
		.watch = { handle_events },
		.driver = driver,
		.watched = events,
		.blocked = events & EPOLLOUT,
	};

	int error = socket_watch(driver, EPOLL_CTL_ADD, fd, &connection->watch, events);

	if (error) {
		close(fd);
		mem_free(connection);
		errno = -error;
		return NULL;
	}
	if (peer->family != ADDRESS_UNIX)
		endpoint_tune_tcp(fd, driver->base.keepalive_s);
	TAILQ_INSERT_TAIL(&driver->owned, connection, link);
	return connection;
}

void connection_adopt(struct socket_driver *driver, int fd, const struct address *peer,
		      const struct stream_handler *handler)
{
	struct connection *connection =
		create(driver, fd, peer, handler, driver->base.owner, EPOLLIN);

	counter_add(connection ? &driver->counters.accepted : &driver->counters.accept_failures, 1);
	if (connection)
		announce(connection);
}

struct stream *connection_open(struct driver *base, const struct address *peer,
			       const struct stream_handler *handler, void *owner)
{
	union endpoint endpoint;
	int fd = endpoint_open(&endpoint, peer, NULL);

	if (fd < 0) {
		errno = -fd;
		return NULL;
	}
	if (endpoint_connect(fd, &endpoint) && errno != EINPROGRESS) {
		int error = errno;

		close(fd);
		errno = error;
		return NULL;
	}

	struct connection *connection =
		create(socket_driver_of(base), fd, peer, handler, owner, EPOLLOUT);

	return connection ? &connection->stream : NULL;
}
