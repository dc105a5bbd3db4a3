/* One lcore's TCP: what its connections share. */
#pragma once

#include "tcp/flows.h"
#include "tcp/reassembly.h"
#include "tcp/wheel.h"

/* Those from `flows` on are levels, which also go down. */
#define TCP_COUNTERS(X)         \
	X(segments_in)          \
	X(segments_out)         \
	X(accepted)             \
	X(connected)            \
	X(retransmits)          \
	X(recoveries)           \
	X(loss_probes)          \
	X(timeouts)             \
	X(window_probes)        \
	X(keepalive_probes)     \
	X(out_of_order)         \
	X(cookies_sent)         \
	X(cookies_accepted)     \
	X(resets_in)            \
	X(resets_out)           \
	X(peers_timed_out)      \
	X(orphans_reset)        \
	X(time_waits_cut_short) \
	X(mtu_reductions)       \
	X(mtu_black_holes)      \
	X(transmits_refused)    \
	X(flows)                \
	X(half_open)            \
	X(orphans)              \
	X(time_waits)           \
	X(reassembly_bytes)

#define TCP_DROPS(X)        \
	X(bad_header)       \
	X(bad_options)      \
	X(bad_flags)        \
	X(no_listener)      \
	X(no_connection)    \
	X(bad_cookie)       \
	X(table_full)       \
	X(old_timestamp)    \
	X(outside_window)   \
	X(duplicate)        \
	X(unexpected_syn)   \
	X(unexpected_reset) \
	X(unacceptable_ack) \
	X(after_fin)        \
	X(after_close)      \
	X(reassembly_full)  \
	X(sack_block)       \
	X(unmatched_too_big)

#define COUNT(tcp, name) counter_add(&(tcp)->counters.name, 1)
#define DROP(tcp, reason) counter_add(&(tcp)->drops.reason, 1)

/* The timestamp option's clock ticks about once a millisecond. */
#define TIMESTAMP_TICK_BITS 20

struct listener {
	SLIST_ENTRY(listener) entry;
	const struct stream_handler *handler;
	uint16_t port;
	unsigned backlog, half_open;
	uint64_t cookie_sent_ns; /* the last time, or NEVER */
};

STAILQ_HEAD(tcb_queue, tcb);

/* Connections that have no owner any more, oldest first. */
struct lingerers {
	TAILQ_HEAD(, tcb) list;
	struct counter *count;
};

struct tcp {
	uint64_t now_ns;
	uint32_t now_us;
	unsigned depth;				   /* of nested polls */
	struct tcb_queue pending;		   /* those that tcp_finish() must look at */
	struct tcb_queue dead;			   /* freed when no poll can still refer to them */
	struct piece *lent[DRIVER_POLL_DEPTH_MAX]; /* what each poll handed to received() */
	struct tcp_config config;
	struct flows flows;
	struct {
		TCP_COUNTERS(COUNTER_FIELD)
	} counters;
	struct {
		TCP_DROPS(COUNTER_FIELD)
	} drops;
	LIST_HEAD(, tcb) all;
	SLIST_HEAD(, listener) listeners;
	struct lingerers orphans, time_waits;
	uint32_t ports_tried;
	struct wheel wheel;
};

static inline uint32_t tcp_timestamp(const struct tcp *tcp, uint32_t offset)
{
	return (uint32_t)(tcp->now_ns >> TIMESTAMP_TICK_BITS) + offset;
}

static inline bool tcp_transmit(struct tcp *tcp, const struct tcp_packet *packet)
{
	bool taken = tcp->config.ops->transmit(tcp->config.context, packet);

	counter_add(LIKELY(taken) ? &tcp->counters.segments_out : &tcp->counters.transmits_refused,
		    1);
	return taken;
}

/* listen.c */

/* Handles a segment that belongs to no connection, and returns one if it is to have the segment. */
struct tcb *tcp_admit(struct tcp *tcp, const struct tcp_segment *segment,
		      const struct header *header);
/* Answers a segment with a reset that its sender will believe. */
void tcp_refuse(struct tcp *tcp, const struct flow *flow, struct tcp_link link,
		const struct header *header);

/* secrets.c: the numbers that an attacker must not be able to guess */

#define COOKIE_PERIOD_NS (64 * NS_PER_S) /* a cookie is good in its own period and the next */

struct origins {
	uint32_t seq, timestamp_offset;
};

struct origins tcp_origins(const struct tcp *tcp, const struct flow *flow);
/* Where the search for a source port starts. */
uint32_t tcp_port_offset(const struct tcp *tcp, const struct flow *flow);

/* A SYN-ACK's sequence number and timestamp, which between them remember the SYN. */
struct cookie {
	uint32_t seq, timestamp;
};

/* Without timestamps, the SYN must offer neither scaling nor SACK: there is no room for them. */
struct cookie tcp_cookie_make(const struct tcp *tcp, const struct flow *flow,
			      const struct header *syn);
/* Rebuilds the SYN from an ACK, if that returns a recent cookie of ours. */
bool tcp_cookie_open(const struct tcp *tcp, const struct flow *flow, const struct header *ack,
		     struct header *syn);
