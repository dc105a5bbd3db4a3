/* What the socket driver's files share. */
#pragma once

#include <netinet/in.h>
#include <sys/epoll.h>
#include <sys/un.h>

#include "socket/socket.h"

/* The most that one connection reads in a poll. */
#define RECEIVE_SHARE_BYTES (64 * KIB)

#define SOCKET_COUNTERS(X) \
	X(accepted) X(accept_failures) X(receives) X(sends) X(sends_blocked) X(closes_timed_out)

struct socket_driver;

/* Something in an lcore's epoll set. */
struct watch {
	void (*ready)(struct socket_driver *driver, struct watch *watch, uint32_t events);
};

TAILQ_HEAD(connections, connection);

struct socket_driver {
	struct driver base;
	struct socket_network *network;
	int epoll_fd;
	uint64_t now_ns;

	/* Received bytes stack up here, and each finish() pops what its poll() pushed. */
	char *arena, *arena_top;
	char *arena_marks[DRIVER_POLL_DEPTH_MAX];
	unsigned depth;

	/* A connection is on one of these three. */
	struct connections owned;
	struct connections closing;  /* in the order of their next check */
	struct connections released; /* an event of an unfinished poll may still point to them */
	STAILQ_HEAD(, connection) changed; /* those that finish() has to look at */

	/* The first lcore accepts for all, and passes sockets to the others through their pipes. */
	struct watch arrivals;
	int arrival_pipe[2];
	uint64_t accept_again_ns; /* UINT64_MAX unless accepting has failed */
	uint64_t next_warning_ns;

	struct {
		SOCKET_COUNTERS(COUNTER_FIELD)
	} counters;
};

struct socket_network {
	struct network base;
	unsigned lcore_count;
	SLIST_HEAD(, listener) listeners;
	unsigned next_lcore;
};

static inline struct socket_driver *socket_driver_of(const struct driver *driver)
{
	return CONTAINER_OF(driver, struct socket_driver, base);
}

/* epoll_ctl(), returning 0 or -errno. */
static inline int socket_watch(struct socket_driver *driver, int operation, int fd,
			       struct watch *watch, uint32_t events)
{
	struct epoll_event event = { .events = events, .data.ptr = watch };

	return epoll_ctl(driver->epoll_fd, operation, fd, &event) ? -errno : 0;
}

/* endpoint.c: the kernel's form of an address, and socket options */

union endpoint {
	struct sockaddr any;
	struct sockaddr_in ipv4;
	struct sockaddr_in6 ipv6;
	struct sockaddr_un local;
};

/* `path` is for ADDRESS_UNIX. Returns a new non-blocking socket of the right family, or -errno. */
int endpoint_open(union endpoint *endpoint, const struct address *address, const char *path);
/* As connect(), from the address that socket_set_source() gave. */
int endpoint_connect(int fd, const union endpoint *peer);
socklen_t endpoint_len(const union endpoint *endpoint);
struct address endpoint_address(const union endpoint *endpoint);
bool endpoint_is_loopback(const struct address *address);
void endpoint_set_option(int fd, int level, int name, int value);
void endpoint_tune_tcp(int fd, unsigned keepalive_s);

/* connection.c */

/* Takes over an accepted socket, and tells the handler. */
void connection_adopt(struct socket_driver *driver, int fd, const struct address *peer,
		      const struct stream_handler *handler);
struct stream *connection_open(struct driver *base, const struct address *peer,
			       const struct stream_handler *handler, void *owner);
void connections_flush(struct socket_driver *driver);
/* When connections_check_closing() next has work. */
uint64_t connections_next_check_ns(const struct socket_driver *driver);
void connections_check_closing(struct socket_driver *driver);
void connections_free_released(struct socket_driver *driver);
void connections_destroy(struct socket_driver *driver);

/* listener.c */

int listener_open(struct network *base, const struct listen_options *options);
void listeners_resume(struct socket_driver *driver);
void listeners_destroy(struct socket_network *network);
int arrivals_open(struct socket_driver *driver);
void arrivals_close(struct socket_driver *driver);
