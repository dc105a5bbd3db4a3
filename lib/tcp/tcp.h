/*
 * TCP, as a state machine with one instance per lcore. It sees segments and addresses; links, IP,
 * checksums and packet buffers are the driver's. Its connections are streams (stream/driver.h).
 *
 * A driver's poll() is tcp_poll() and then any number of tcp_input(); its finish() is tcp_finish().
 * They nest as a driver's do. Only the instance's own lcore may call, except where noted.
 */
#pragma once

#include "stream/driver.h"

#define TCP_BURST_MAX 64
#define TCP_HEADER_MAX_BYTES 60

/* The driver's own note on how to reach a peer, such as the next hop's MAC address. */
struct tcp_link {
	uint8_t bytes[8];
};

/* A segment that arrived for one of our addresses, with a good checksum. */
struct tcp_segment {
	/*
	 * Header and payload, contiguous and without link padding. They stay valid until the
	 * matching tcp_finish(), and STREAM_OVERREAD_BYTES after them can be read.
	 */
	const void *bytes;
	const void *source_ip, *destination_ip; /* network order, 4 or 16 bytes */
	struct tcp_link link;			/* kept by a connection that this segment opens */
	uint32_t len;
	uint8_t family; /* enum address_family */
};

/* A segment to send. It is valid only during transmit(). */
struct tcp_packet {
	const struct address *local, *peer;
	struct tcp_link *link; /* zeroed on a connection that we open; the driver may write to it */
	struct outbox *out;    /* the payload is outbox_copy(out, position, payload_len, ...) */
	uint64_t position;
	uint32_t payload_len;
	uint16_t mss;	    /* a longer payload is for the port to cut into pieces of this size */
	uint8_t header_len; /* with options */
	bool timed_out;	    /* the peer has stopped answering, so `link` may be stale */
	_Alignas(8) uint8_t header[TCP_HEADER_MAX_BYTES]; /* its checksum is zero */
};

struct tcp_ops {
	/*
	 * Takes a packet, or returns false when the port has no room: a connection then offers it
	 * again in a later tcp_finish(). A refusal holds up every connection, so a packet that
	 * waits for its own next hop is instead taken, and then queued or dropped.
	 * Called from tcp_input(), tcp_finish() and tcp_destroy().
	 */
	bool (*transmit)(void *context, const struct tcp_packet *packet);
	/* Whether we may connect from `local`: would the peer's segments come to this instance? */
	bool (*port_returns_here)(void *context, const struct address *local,
				  const struct address *peer);
};

struct tcp_config {
	const char *name; /* of the flow table: unique in the process, at most 24 characters */
	const struct tcp_ops *ops;
	void *context;
	const struct driver
		*driver;	/* its `owner` and `keepalive_s` are read for each new stream */
	uint8_t secret[16];	/* keys sequence numbers, cookies, ports and the flow table */
	int numa_node;		/* of the flow table; -1 for any */
	unsigned flows_max;	/* in every state; each takes about 100 bytes of DPDK's heap */
	unsigned mtu;		/* of the link, counting the IP header */
	unsigned tso_max_bytes; /* the longest payload that the port can cut up; 0 for no TSO */
	uint16_t port_min, port_max; /* source ports for tcp_connect() */
};

struct tcp;

/* Needs the EAL. NULL sets errno. */
struct tcp *tcp_create(const struct tcp_config *config, uint64_t now_ns);
/* Transmits a reset for every open connection and frees it, calling no handler. */
void tcp_destroy(struct tcp *tcp);

/* Accepts on `port`, with cookies beyond `backlog` half-open connections. May be -EADDRINUSE. */
int tcp_listen(struct tcp *tcp, uint16_t port, unsigned backlog,
	       const struct stream_handler *handler);

/* As driver_ops.connect(). The port of `local` is ignored. */
struct stream *tcp_connect(struct tcp *tcp, const struct address *local, const struct address *peer,
			   const struct stream_handler *handler, void *owner);

/* Begins a poll and runs the timers that are due. Returns how many events it handled. */
unsigned tcp_poll(struct tcp *tcp, uint64_t now_ns);
/* Takes up to TCP_BURST_MAX segments, within a poll. */
void tcp_input(struct tcp *tcp, const struct tcp_segment *segments, unsigned count);
/* Transmits, and ends the latest poll. */
void tcp_finish(struct tcp *tcp, uint64_t now_ns);

/* When to poll again if nothing arrives: 0 for at once, UINT64_MAX for never. */
uint64_t tcp_deadline_ns(const struct tcp *tcp);

/*
 * ICMP says that a packet of ours exceeded `mtu`. `quoted` is the segment that it quotes, so its
 * source is our address, and it has at least 8 bytes. Returns whether it matched data in flight.
 */
bool tcp_too_big(struct tcp *tcp, const struct tcp_segment *quoted, unsigned mtu);

/* Adds the rows tcp_* and tcp_drop_*. From any thread. */
void tcp_report(const struct tcp *tcp, struct tally *tally);
