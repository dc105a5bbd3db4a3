/* Listening, and dealing accepted sockets to the lcores in turn. */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "socket/internal.h"

#define ACCEPTS_PER_POLL 32
#define ACCEPT_RETRY_NS (50 * NS_PER_MS)
#define WARNING_INTERVAL_NS (10 * NS_PER_S)

struct listener {
	struct watch watch;
	SLIST_ENTRY(listener) link;
	const struct stream_handler *handler;
	int fd;
	struct socket_driver *accepter;
	bool pinned; /* its accepter keeps every connection */
	char *path;  /* of a Unix socket; absolute, since the working directory may change */
};

/* Far smaller than PIPE_BUF, so it crosses a pipe whole. */
struct arrival {
	const struct stream_handler *handler;
	struct address peer;
	int fd;
};

static size_t read_arrivals(struct socket_driver *driver, struct arrival arrivals[ACCEPTS_PER_POLL])
{
	ssize_t len = read(driver->arrival_pipe[0], arrivals, ACCEPTS_PER_POLL * sizeof(*arrivals));

	return len > 0 ? len / sizeof(*arrivals) : 0;
}

static void adopt_arrivals(struct socket_driver *driver, UNUSED struct watch *watch,
			   UNUSED uint32_t events)
{
	struct arrival arrivals[ACCEPTS_PER_POLL];
	size_t count = read_arrivals(driver, arrivals);

	for (size_t i = 0; i < count; i++)
		connection_adopt(driver, arrivals[i].fd, &arrivals[i].peer, arrivals[i].handler);
}

int arrivals_open(struct socket_driver *driver)
{
	if (pipe2(driver->arrival_pipe, O_NONBLOCK | O_CLOEXEC))
		return -errno;
	driver->arrivals.ready = adopt_arrivals;
	return socket_watch(driver, EPOLL_CTL_ADD, driver->arrival_pipe[0], &driver->arrivals,
			    EPOLLIN);
}

void arrivals_close(struct socket_driver *driver)
{
	struct arrival arrivals[ACCEPTS_PER_POLL];

	if (!driver->arrivals.ready)
		return;
	for (size_t count; (count = read_arrivals(driver, arrivals));)
		while (count)
			close(arrivals[--count].fd);
	close(driver->arrival_pipe[0]);
	close(driver->arrival_pipe[1]);
}

/* An lcore so far behind that its pipe is full loses its turn. */
static void deal(struct socket_driver *driver, const struct arrival *arrival)
{
	struct socket_network *network = driver->network;
	struct socket_driver *taker = socket_driver_of(network->base.drivers[network->next_lcore]);

	network->next_lcore = (network->next_lcore + 1) % network->lcore_count;
	if (taker == driver || write(taker->arrival_pipe[1], arrival, sizeof(*arrival)) < 0)
		connection_adopt(driver, arrival->fd, &arrival->peer, arrival->handler);
}

static void watch_listeners(struct socket_driver *driver, uint32_t events)
{
	struct listener *listener;

	SLIST_FOREACH(listener, &driver->network->listeners, link)
		if (listener->accepter == driver)
			socket_watch(driver, EPOLL_CTL_MOD, listener->fd, &listener->watch, events);
}

/* Without a descriptor to spare, a listener stays readable, and watching it would spin. */
static void suspend_listeners(struct socket_driver *driver, int error)
{
	counter_add(&driver->counters.accept_failures, 1);
	watch_listeners(driver, 0);
	driver->accept_again_ns = driver->now_ns + ACCEPT_RETRY_NS;
	if (driver->now_ns < driver->next_warning_ns)
		return;
	driver->next_warning_ns = driver->now_ns + WARNING_INTERVAL_NS;
	logger_print(LOGGER_WARNING, "New connections have to wait: %s%s", strerror(error),
		     error == EMFILE ? ". Raise the limit with ulimit -n" : "");
}

void listeners_resume(struct socket_driver *driver)
{
	watch_listeners(driver, EPOLLIN);
	driver->accept_again_ns = UINT64_MAX;
}

/* Linux gives accept() a new connection's network errors, which must not hold up the others. */
static bool is_connections_own(int error)
{
	return error == ECONNABORTED || error == EPROTO || error == ENOPROTOOPT ||
	       error == EOPNOTSUPP || error == ENETDOWN || error == ENETUNREACH ||
	       error == ENONET || error == EHOSTDOWN || error == EHOSTUNREACH;
}

static void accept_some(struct socket_driver *driver, struct watch *watch, UNUSED uint32_t events)
{
	const struct listener *listener = CONTAINER_OF(watch, struct listener, watch);

	for (int i = 0; i < ACCEPTS_PER_POLL; i++) {
		union endpoint peer = { 0 };
		socklen_t len = sizeof(peer);
		int fd = accept4(listener->fd, &peer.any, &len, SOCK_NONBLOCK | SOCK_CLOEXEC);

		if (fd < 0) {
			if (is_connections_own(errno))
				continue;
			if (errno != EAGAIN)
				suspend_listeners(driver, errno);
			return;
		}

		struct arrival arrival = { listener->handler, endpoint_address(&peer), fd };

		if (listener->pinned)
			connection_adopt(driver, fd, &arrival.peer, arrival.handler);
		else
			deal(driver, &arrival);
	}
}

/* Removes a socket file that nobody listens on, as a crash leaves behind. Nothing else. */
static void remove_stale_file(const struct listen_options *options)
{
	union endpoint endpoint;
	struct stat status;

	if (lstat(options->path, &status) || !S_ISSOCK(status.st_mode))
		return;

	int fd = endpoint_open(&endpoint, &options->address, options->path);

	if (fd < 0)
		return;
	if (connect(fd, &endpoint.any, endpoint_len(&endpoint)) && errno == ECONNREFUSED)
		unlink(options->path);
	close(fd);
}

static int start_listening(struct listener *listener, const union endpoint *endpoint,
			   const struct listen_options *options)
{
	bool has_file = options->address.family == ADDRESS_UNIX;

	if (has_file)
		remove_stale_file(options);
	else
		endpoint_set_option(listener->fd, SOL_SOCKET, SO_REUSEADDR, 1);
	if (options->address.family == ADDRESS_IPV6)
		endpoint_set_option(listener->fd, IPPROTO_IPV6, IPV6_V6ONLY, 1);
	if (bind(listener->fd, &endpoint->any, endpoint_len(endpoint)))
		return -errno;
	if (has_file) {
		listener->path = realpath(options->path, NULL);
		if (options->permissions && chmod(options->path, options->permissions))
			return -errno;
	}
	return listen(listener->fd, (int)MIN(options->backlog, INT_MAX)) ? -errno : 0;
}

static void listener_close(struct listener *listener)
{
	if (listener->path)
		unlink(listener->path);
	free(listener->path);
	close(listener->fd);
	mem_free(listener);
}

int listener_open(struct network *base, const struct listen_options *options)
{
	struct socket_network *network = CONTAINER_OF(base, struct socket_network, base);
	union endpoint endpoint;
	int fd = endpoint_open(&endpoint, &options->address, options->path);

	if (fd < 0)
		return fd;

	struct listener *listener = mem_alloc(sizeof(*listener));

	*listener = (struct listener){
		{ accept_some }, .handler = options->handler, .fd = fd, .pinned = options->pinned
	};
	listener->accepter = socket_driver_of(base->drivers[options->pinned ? options->lcore : 0]);

	int error = start_listening(listener, &endpoint, options);

	if (!error)
		error = socket_watch(listener->accepter, EPOLL_CTL_ADD, fd, &listener->watch,
				     EPOLLIN);
	if (error)
		listener_close(listener);
	else
		SLIST_INSERT_HEAD(&network->listeners, listener, link);
	return error;
}

void listeners_destroy(struct socket_network *network)
{
	for (struct listener *listener; (listener = SLIST_FIRST(&network->listeners));) {
		SLIST_REMOVE_HEAD(&network->listeners, link);
		listener_close(listener);
	}
}
