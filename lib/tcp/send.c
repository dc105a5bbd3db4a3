/* Decides what a connection sends, and builds the segments. */
#include "tcp/congestion.h"

/* Long enough for a reply to carry the ACK, and short enough not to stall a peer that uses Nagle.
 */
#define ACK_DELAY_NS NS_PER_MS
/* One connection's share of a tcp_finish(). */
#define TURN_BYTES (64 * KIB)

static inline uint32_t receive_window(const struct tcb *tcb)
{
	if (UNLIKELY(tcb->paused))
		return tcb->rcv_edge - tcb->rcv_nxt;
	return tcb->rcv_scale ? RECEIVE_WINDOW_BYTES : UINT16_MAX;
}

/* Starts a packet without payload. */
static ALWAYS_INLINE void start_packet(struct tcb *tcb, struct tcp_packet *packet, uint32_t seq,
				       uint8_t flags)
{
	uint32_t window = receive_window(tcb);

	packet->local = &tcb->stream.local;
	packet->peer = &tcb->stream.peer;
	packet->link = &tcb->link;
	packet->out = &tcb->stream.out;
	packet->position = tcb->stream.out.consumed;
	packet->payload_len = 0;
	packet->mss = tcb->mss;
	packet->timed_out = tcb->unanswered || tcb->keepalive_probes > 1;
	header_start(packet, seq, tcb->rcv_nxt, flags,
		     flags & FLAG_SYN ? MIN(window, UINT16_MAX) : window >> tcb->rcv_scale);
	if (LIKELY(tcb->timestamps))
		header_add_timestamps(packet, tcp_timestamp(tcb->tcp, tcb->ts_offset),
				      tcb->ts_recent);
}

static ALWAYS_INLINE bool transmit(struct tcb *tcb, const struct tcp_packet *packet)
{
	if (UNLIKELY(!tcp_transmit(tcb->tcp, packet)))
		return false;
	tcb->rcv_edge = tcb->rcv_nxt + receive_window(tcb);
	tcb->rcv_acked = tcb->rcv_nxt;
	tcb->ack_owed = false;
	tcb->ack_due_ns = NEVER;
	return true;
}

static bool send_syn(struct tcb *tcb)
{
	struct tcp_packet packet;

	start_packet(tcb, &packet, tcb->snd_una,
		     tcb->state == TCB_SYN_SENT ? FLAG_SYN : FLAG_SYN | FLAG_ACK);
	header_add_syn_options(
		&packet, tcp_syn_options(tcb->tcp, &tcb->stream.peer, tcb->rcv_scale, tcb->sack));
	if (!transmit(tcb, &packet))
		return false;
	tcb->segment_owed = false;
	tcb->syn_sent_us = tcb->tcp->now_us;
	tcb->syns_sent = MIN(tcb->syns_sent + 1, UINT8_MAX);
	return true;
}

static bool send_reset(struct tcb *tcb)
{
	struct tcp_packet packet;

	start_packet(tcb, &packet, tcb->snd_nxt, FLAG_RST | FLAG_ACK);
	if (!transmit(tcb, &packet))
		return false;
	COUNT(tcb->tcp, resets_out);
	tcb->reset_owed = false;
	return true;
}

/* An old sequence number, which the peer has to answer: a window probe or a keepalive. */
static bool send_poke(struct tcb *tcb)
{
	struct tcp_packet packet;

	start_packet(tcb, &packet, tcb->snd_una - 1, FLAG_ACK);
	/* The peer discards it, acknowledgment and all, so it settles nothing that we owe. */
	tcb->poke_owed = !tcp_transmit(tcb->tcp, &packet);
	return !tcb->poke_owed;
}

/* Only bare ACKs carry SACK blocks, so that data segments keep one size. */
static bool send_ack(struct tcb *tcb)
{
	struct seq_range blocks[SACK_BLOCKS_MAX] = { tcb->duplicate };
	unsigned count = tcb->duplicate.start != tcb->duplicate.end;
	struct tcp_packet packet;

	start_packet(tcb, &packet, tcb->snd_nxt, FLAG_ACK);
	if (tcb->sack) {
		count +=
			reassembly_blocks(tcb->reassembly, blocks + count, SACK_BLOCKS_MAX - count);
		header_add_sacks(&packet, blocks, count);
	}
	if (!transmit(tcb, &packet))
		return false;
	tcb->duplicate.end = tcb->duplicate.start;
	/* If the last ACK of a flight is lost, a sender in recovery waits for its timeout. */
	if (tcb->repeat_ack)
		tcb_set_deadline(tcb, &tcb->ack_due_ns, ACK_DELAY_NS);
	tcb->repeat_ack = false;
	return true;
}

void tcb_ack_at_once(struct tcb *tcb)
{
	if (!send_ack(tcb))
		tcb_ack_soon(tcb);
}

/* The sequence number after the last sendable byte stands for the FIN. */
static ALWAYS_INLINE bool send_range(struct tcb *tcb, struct seq_range range)
{
	uint64_t position = tcb->stream.out.consumed + (range.start - tcb->snd_una);
	uint64_t left = tcb->stream.sendable - position;
	uint32_t len = range.end - range.start;
	struct tcp_packet packet;

	start_packet(tcb, &packet, range.start,
		     FLAG_ACK | (len >= left ? FLAG_PSH : 0) | (len > left ? FLAG_FIN : 0));
	packet.position = position;
	packet.payload_len = MIN(len, left);
	if (!transmit(tcb, &packet))
		return false;
	tcb->segment_owed = false;
	return true;
}

/* How much of `wanted` goes in the next packet: all of it, or else whole segments. */
static inline uint32_t packet_len(const struct tcb *tcb, uint64_t wanted, uint32_t room)
{
	uint32_t most = MIN(room, MAX(tcb->tcp->config.tso_max_bytes, tcb->mss));

	return LIKELY(wanted <= most) ? wanted : most - most % tcb->mss;
}

static inline uint32_t sending_room(const struct tcb *tcb)
{
	return MAX(congestion_room(tcb), tcb->segment_owed ? tcb->mss : 0U);
}

enum progress {
	PROGRESS_SENT,
	PROGRESS_BLOCKED, /* by a window, or for want of anything to send */
	PROGRESS_REFUSED,
};

static NOINLINE enum progress send_lost(struct tcb *tcb, size_t *sent_bytes)
{
	struct seq_range range = scoreboard_first_lost(&tcb->board);
	uint32_t len = packet_len(tcb, range.end - range.start, sending_room(tcb));

	if (!len) {
		tcb->cwnd_limited = true;
		return PROGRESS_BLOCKED;
	}
	range.end = range.start + len;
	if (!send_range(tcb, range))
		return PROGRESS_REFUSED;
	COUNT(tcb->tcp, retransmits);
	scoreboard_resent(&tcb->board, range, tcb->tcp->now_us);
	*sent_bytes += len;
	return PROGRESS_SENT;
}

/* Later segments never put the alarm off, or a trickle of them could hide a dead path. */
static inline void await_new_data(struct tcb *tcb, uint32_t outstanding_before)
{
	if (UNLIKELY(tcb->alarm == ALARM_PERSIST))
		tcb->backoff = tcb->unanswered = 0;
	if (!outstanding_before ||
	    (outstanding_before <= tcb->mss && tcb_outstanding(tcb) > tcb->mss &&
	     tcb->alarm == ALARM_LOSS_PROBE))
		tcb_await_ack(tcb);
}

static inline enum progress send_new(struct tcb *tcb, uint64_t unsent, size_t *sent_bytes)
{
	uint32_t outstanding = tcb_outstanding(tcb);
	uint32_t window = tcb_window_room(tcb), room = sending_room(tcb);
	uint32_t len = packet_len(tcb, unsent, MIN(window, room));

	/* A sliver of window is used only when no ACK is on its way to widen it. */
	if (UNLIKELY(!len) && !outstanding)
		len = MIN(window, room);
	tcb->cwnd_limited = !len && room < window;
	if (UNLIKELY(!len)) {
		if (!outstanding && tcb->alarm_ns == NEVER)
			tcb_set_alarm(tcb, ALARM_PERSIST, rtt_timeout_ns(tcb));
		return PROGRESS_BLOCKED;
	}

	struct seq_range range = { tcb->snd_nxt, tcb->snd_nxt + len };

	if (!send_range(tcb, range))
		return PROGRESS_REFUSED;
	tcb->snd_nxt = range.end;
	scoreboard_sent(&tcb->board, range, tcb->tcp->now_us);
	await_new_data(tcb, outstanding);
	*sent_bytes += len;
	return PROGRESS_SENT;
}

static inline bool send_data(struct tcb *tcb)
{
	for (size_t sent_bytes = 0; sent_bytes < TURN_BYTES;) {
		enum progress progress = PROGRESS_BLOCKED;
		uint64_t unsent = tcb_unsent(tcb);

		if (UNLIKELY(tcb->board.lost_bytes))
			progress = send_lost(tcb, &sent_bytes);
		else if (unsent)
			progress = send_new(tcb, unsent, &sent_bytes);
		if (progress == PROGRESS_REFUSED)
			return false;
		if (progress == PROGRESS_BLOCKED) {
			tcb->segment_owed = false;
			return true;
		}
	}
	tcb_schedule(tcb);
	return true;
}

/* Deals with what no data segment has acknowledged. */
static inline bool settle_ack(struct tcb *tcb)
{
	uint32_t unacknowledged = tcb->rcv_nxt - tcb->rcv_acked;

	if (tcb->ack_owed || unacknowledged > tcb->mss)
		return send_ack(tcb);
	if (unacknowledged && tcb->ack_due_ns == NEVER)
		tcb_set_deadline(tcb, &tcb->ack_due_ns, ACK_DELAY_NS);
	return true;
}

bool tcb_output(struct tcb *tcb)
{
	if (UNLIKELY(tcb->state == TCB_CLOSED))
		return !tcb->reset_owed || send_reset(tcb);
	if (UNLIKELY(tcb_is_opening(tcb)))
		return tcb->segment_owed ? send_syn(tcb) : settle_ack(tcb);
	if (UNLIKELY(tcb->poke_owed) && !send_poke(tcb))
		return false;
	return send_data(tcb) && settle_ack(tcb);
}
