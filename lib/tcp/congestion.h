/* What a connection knows of its path: the round trip (RFC 6298) and NewReno's window (RFC 5681).
 */
#pragma once

#include "tcp/tcb.h"

#define RTO_INITIAL_NS NS_PER_S
#define RTO_MARGIN_MIN_NS (200 * NS_PER_MS) /* the longest that peers commonly delay an ACK */
#define RTO_MAX_NS (60 * NS_PER_S)
#define BACKOFF_MAX 10
#define CWND_INITIAL_SEGMENTS 10 /* RFC 6928 */
#define CWND_INITIAL_BYTES 14600
#define CWND_MAX_SEGMENTS 2048

static inline uint32_t rtt_smoothed_us(const struct tcb *tcb)
{
	return tcb->srtt_us_x8 / 8;
}

static inline void rtt_smooth(struct tcb *tcb, uint32_t rtt_us)
{
	rtt_us = MIN(MAX(rtt_us, 1), RTO_MAX_NS / NS_PER_US);
	if (UNLIKELY(!tcb->srtt_us_x8)) {
		tcb->srtt_us_x8 = 8 * rtt_us;
		tcb->rttvar_us_x4 = 2 * rtt_us;
	} else {
		int32_t error_us = rtt_us - rtt_smoothed_us(tcb);

		tcb->srtt_us_x8 += error_us;
		tcb->rttvar_us_x4 += MAX(error_us, -error_us) - tcb->rttvar_us_x4 / 4;
	}
	/* Karn's rule: only a new measurement undoes the backing off. */
	tcb->backoff = tcb->loss_probes = 0;
}

/* Measures by a segment that was sent only once. */
static inline void rtt_sample(struct tcb *tcb, uint32_t sent_us)
{
	uint32_t rtt_us = tcb->tcp->now_us - sent_us;

	tcb->min_rtt_us = MIN(tcb->min_rtt_us, rtt_us);
	rtt_smooth(tcb, rtt_us);
}

/* Measures by the echoed timestamp, which is coarse but tells one copy from another. */
static inline void rtt_sample_echo(struct tcb *tcb, const struct header *header)
{
	if (!tcb->timestamps || !header->timestamps)
		return;

	uint32_t ticks = tcp_timestamp(tcb->tcp, tcb->ts_offset) - header->ts_echo;
	uint64_t rtt_ns = (uint64_t)ticks << TIMESTAMP_TICK_BITS;

	if (rtt_ns <= RTO_MAX_NS)
		rtt_smooth(tcb, rtt_ns / NS_PER_US);
}

static inline uint64_t rtt_timeout_ns(const struct tcb *tcb)
{
	uint64_t margin_ns = MAX(tcb->rttvar_us_x4 * NS_PER_US, RTO_MARGIN_MIN_NS);
	uint64_t timeout_ns =
		tcb->srtt_us_x8 ? rtt_smoothed_us(tcb) * NS_PER_US + margin_ns : RTO_INITIAL_NS;

	return MIN(timeout_ns << tcb->backoff, RTO_MAX_NS);
}

static inline void rtt_back_off(struct tcb *tcb)
{
	tcb->backoff = MIN(tcb->backoff + 1, BACKOFF_MAX);
}

static inline void congestion_start(struct tcb *tcb)
{
	tcb->cwnd = MIN(CWND_INITIAL_SEGMENTS * tcb->mss, MAX(2 * tcb->mss, CWND_INITIAL_BYTES));
	tcb->ssthresh = UINT32_MAX;
}

/* Counts bytes, not ACKs (RFC 3465). A window that is not being used does not grow. */
static inline void congestion_grow(struct tcb *tcb, uint32_t acked)
{
	if (LIKELY(!tcb->cwnd_limited))
		return;
	if (tcb->cwnd < tcb->ssthresh) {
		tcb->cwnd = MIN(tcb->cwnd + acked, tcb->ssthresh);
	} else {
		tcb->acked_bytes += acked;
		if (tcb->acked_bytes >= tcb->cwnd) {
			tcb->acked_bytes -= tcb->cwnd;
			tcb->cwnd += tcb->mss;
		}
	}
	tcb->cwnd = MIN(tcb->cwnd, (uint32_t)CWND_MAX_SEGMENTS * tcb->mss);
}

static inline void congestion_halve(struct tcb *tcb)
{
	tcb->cwnd = tcb->ssthresh = MAX(tcb->cwnd / 2, 2U * tcb->mss);
	tcb->acked_bytes = 0;
}

/* The window less RFC 6675's "pipe". Without SACK, a duplicate ACK stands for one segment. */
static inline uint32_t congestion_room(const struct tcb *tcb)
{
	uint32_t pipe = tcb_outstanding(tcb) - tcb->board.sacked_bytes - tcb->board.lost_bytes;

	pipe -= MIN(pipe, (uint32_t)tcb->duplicate_acks * tcb->mss);
	return tcb->cwnd - MIN(tcb->cwnd, pipe);
}
