/*
 * The contract between a network driver and its user. Each lcore has its own instance of each
 * driver, and only that lcore touches the instance and its streams, except where noted.
 *
 * An lcore repeats: poll(), which makes the handlers' calls; its own work, which may send on or
 * close any stream; then finish(), which transmits.
 */
#pragma once

#include "stats/stats.h"
#include "stream/address.h"
#include "stream/outbox.h"

/* A long command polls again inside its own burst. Each finish() ends the latest poll(). */
#define DRIVER_POLL_DEPTH_MAX 2
/* This many bytes after the end of received data may be read, for the sake of SIMD loads. */
#define STREAM_OVERREAD_BYTES 64

struct stream;

/* Called only from poll(). A handler may call any stream operation, on any stream. */
struct stream_handler {
	/* Accepted or connected. On an accepted stream, `owner` starts as the listener's. */
	void (*opened)(struct stream *stream);
	/* The next bytes, valid until this poll's finish(), even if the stream closes sooner. */
	void (*received)(struct stream *stream, struct span bytes);
	/*
	 * Nothing more will arrive. With error 0 the peer has half-closed and may still read;
	 * a negative errno, which may follow a half-close, means the stream is dead. Either way it
	 * stays allocated, and may be written to, until its owner closes or aborts it.
	 */
	void (*ended)(struct stream *stream, int error);
	/*
	 * May be NULL, or give no room. A driver that has to copy the next bytes anyway may put
	 * them here, and then passes them to received() at once.
	 */
	struct iovec (*room)(struct stream *stream);
};

struct stream_ops {
	/* `sendable` has advanced. The bytes leave in the next finish(), or are consumed at once.
	 */
	void (*send)(struct stream *stream);
	/* Asks the peer to hold back, or lets it go on. Bytes in flight may still be delivered. */
	void (*pause)(struct stream *stream, bool paused);
	/*
	 * These give the stream back to the driver, and no handler is called for it again. close()
	 * first delivers what is sendable, for as long as the peer keeps taking it; abort() drops
	 * it and resets the connection.
	 */
	void (*close)(struct stream *stream);
	void (*abort)(struct stream *stream);
	/* Only on a secure stream: the user that the peer's certificate logs in, or NULL. */
	const char *(*certified_user)(const struct stream *stream);
};

/* The driver allocates it, as part of its own record of the connection. */
struct stream {
	struct outbox out;
	uint64_t sendable; /* the driver sends `out` up to this position */
	const struct stream_ops *ops;
	const struct stream_handler *handler;
	void *owner;
	struct address local, peer;
	int fd;	       /* -1 without a kernel socket */
	bool loopback; /* the kernel vouches that the peer is on this host */
	bool secure;   /* TLS carries it: opened() follows the handshake, and the bytes are plain */
};

/* Lets the driver send the outbox up to `position`. */
static inline void stream_send_until(struct stream *stream, uint64_t position)
{
	if (position > stream->sendable && !outbox_is_spoiled(&stream->out)) {
		stream->sendable = position;
		stream->ops->send(stream);
	}
}

static inline void stream_send(struct stream *stream)
{
	stream_send_until(stream, outbox_end(&stream->out));
}

enum listen_security {
	LISTEN_PLAIN,
	LISTEN_TLS,	   /* asks for a certificate as `tls-auth-clients` says */
	LISTEN_TLS_MUTUAL, /* always needs one */
};

struct listen_options {
	struct address address; /* a DPDK port has one address, and takes only the port from this */
	const char *path;	/* with ADDRESS_UNIX */
	unsigned permissions;	/* of `path`; 0 leaves them to the umask */
	unsigned backlog;
	const struct stream_handler *handler;
	bool pinned; /* every connection goes to `lcore` */
	unsigned lcore;
	enum listen_security security; /* other than plain, only on a network that has TLS */
};

/* How an idle lcore may wait for a driver. */
struct driver_wait {
	int fd;		   /* readable when there is work; -1 if the driver has none */
	uint64_t until_ns; /* poll again by this monotonic time; 0 forbids sleep */
};

struct driver;

struct driver_ops {
	const char *name;
	/* Runs once on the lcore's own thread, before its first poll(). May be NULL. */
	void (*attach)(struct driver *driver);
	/* Returns how many events it handled, 0 when idle. Never blocks. */
	unsigned (*poll)(struct driver *driver, uint64_t now_ns);
	/* Transmits, and takes back the bytes that the matching poll() lent. */
	void (*finish)(struct driver *driver, uint64_t now_ns);
	/* The lcore is idle and would like to sleep; its next call will be poll(). */
	struct driver_wait (*prepare_wait)(struct driver *driver, uint64_t now_ns);
	/* Starts to connect: the handler later gets opened() or ended(). NULL sets errno. */
	struct stream *(*connect)(struct driver *driver, const struct address *peer,
				  const struct stream_handler *handler, void *owner);
	/* The same through TLS, where a failed handshake gives -EPROTO. NULL without that layer. */
	struct stream *(*connect_secure)(struct driver *driver, const struct address *peer,
					 const struct stream_handler *handler, void *owner);
	/* Adds the driver's counters. From any thread. */
	void (*report)(const struct driver *driver, struct tally *tally);
};

struct driver {
	const struct driver_ops *ops;
	void *owner;	      /* what accepted streams start with; set by the user */
	unsigned keepalive_s; /* idle time before probing a new stream's peer; 0 for never */
};

/* Either may be written to at once: the bytes wait for the connection, and for the handshake. */
static inline struct stream *driver_connect(struct driver *driver, const struct address *peer,
					    bool secure, const struct stream_handler *handler,
					    void *owner)
{
	if (secure && !driver->ops->connect_secure) {
		errno = EPROTONOSUPPORT;
		return NULL;
	}
	return (secure ? driver->ops->connect_secure : driver->ops->connect)(driver, peer, handler,
									     owner);
}

struct network;

struct network_ops {
	/* Accepts on every lcore, spreading the connections, or on one. Before the lcores start. */
	int (*listen)(struct network *network, const struct listen_options *options);
	/* After the lcores stop: resets or closes what is still open, calling no handler. */
	void (*destroy)(struct network *network);
};

/* A driver's instances for all the lcores. */
struct network {
	const struct network_ops *ops;
	struct driver *drivers[LCORES_MAX];
};
