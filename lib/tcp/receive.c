/* Arriving segments: the checks of RFC 9293 section 3.10.7.4, and delivery to the handler. */
#include "tcp/tcb.h"

/* For each connection, since a shared limit would let a stranger count our challenges. */
#define CHALLENGE_INTERVAL_NS (100 * NS_PER_MS)
/* After this long a peer's timestamps may have wrapped: RFC 7323 section 5.5. */
#define TIMESTAMP_LIFE_NS (NS_PER_S * 24 * 24 * 3600)
#define QUICK_ACK_SEGMENTS 255

static void challenge(struct tcb *tcb)
{
	if (tcb->tcp->now_ns < tcb->challenge_ns)
		return;
	tcb->challenge_ns = tcb->tcp->now_ns + CHALLENGE_INTERVAL_NS;
	tcb_ack_at_once(tcb);
}

/* Answers to bare ACKs are rationed, or two confused ends would exchange them for ever. */
static void answer_unacceptable(struct tcb *tcb, const struct header *header)
{
	if (header_end(header) == header->seq)
		challenge(tcb);
	else
		tcb_ack_at_once(tcb);
}

static inline bool has_old_timestamp(const struct tcb *tcb, const struct header *header)
{
	return header->timestamps && tcb->timestamps &&
	       seq_before(header->ts_value, tcb->ts_recent) &&
	       tcb->tcp->now_ns - tcb->heard_ns < TIMESTAMP_LIFE_NS;
}

static inline void note_heard(struct tcb *tcb, const struct header *header)
{
	tcb->heard_ns = tcb->tcp->now_ns;
	tcb->keepalive_probes = 0;
	if (header->timestamps && !seq_after(header->seq, tcb->rcv_acked))
		tcb->ts_recent = header->ts_value;
}

/* The handler may close the connection or poll again, so everything is settled before it runs. */
static inline void deliver(struct tcb *tcb, struct span bytes)
{
	tcb->rcv_nxt += bytes.len;
	tcb_schedule(tcb);
	if (LIKELY(!tcb->released))
		tcb->stream.handler->received(&tcb->stream, bytes);
	else
		DROP(tcb->tcp, after_close);
}

static bool is_receiving(const struct tcb *tcb)
{
	return tcb->state == TCB_ESTABLISHED || tcb->state == TCB_FIN_WAIT_1 ||
	       tcb->state == TCB_FIN_WAIT_2;
}

/* Delivers what no longer has a gap before it. */
static void deliver_held(struct tcb *tcb)
{
	struct tcp *tcp = tcb->tcp;
	struct piece *piece;

	while ((piece = reassembly_take(&tcb->reassembly, &tcp->counters.reassembly_bytes,
					tcb->rcv_nxt))) {
		uint32_t known = tcb->rcv_nxt - piece->seq;

		piece->next = tcp->lent[tcp->depth - 1];
		tcp->lent[tcp->depth - 1] = piece;
		if (known < piece->len)
			deliver(tcb, span_skip((struct span){ piece->data, piece->len }, known));
	}
	if (tcb->fin_seen && tcb->fin_seq == tcb->rcv_nxt && is_receiving(tcb))
		tcb_fin_received(tcb);
}

static void hold(struct tcb *tcb, uint32_t seq, struct span bytes)
{
	struct tcp *tcp = tcb->tcp;
	int result = reassembly_add(&tcb->reassembly, &tcp->counters.reassembly_bytes, seq, bytes);

	if (result == -ENOBUFS) {
		DROP(tcp, reassembly_full);
	} else if (result == -EEXIST) {
		DROP(tcp, duplicate);
		tcb->duplicate = (struct seq_range){ seq, seq + bytes.len };
	} else {
		COUNT(tcp, out_of_order);
	}
	tcb->quick_acks = QUICK_ACK_SEGMENTS;
}

/* Takes the payload and FIN of a segment that does not end before `rcv_nxt`. */
static void take_text(struct tcb *tcb, const struct header *header)
{
	uint32_t text_end = header->seq + header->payload.len;
	uint32_t start = seq_max(header->seq, tcb->rcv_nxt), end = seq_min(text_end, tcb->rcv_edge);
	bool urgent = header->seq != tcb->rcv_nxt || end != text_end || tcb->reassembly;

	if (end != text_end) {
		DROP(tcb->tcp, outside_window);
	} else if (header->flags & FLAG_FIN) {
		tcb->fin_seen = true;
		tcb->fin_seq = text_end;
	}
	if (seq_before(start, end)) {
		struct span bytes = { header->payload.data + (start - header->seq), end - start };

		if (start == tcb->rcv_nxt)
			deliver(tcb, bytes);
		else
			hold(tcb, start, bytes);
	}
	deliver_held(tcb);
	if (tcb->state == TCB_CLOSED)
		return;
	/* One ACK for a whole burst is enough, until the path shows that it loses packets. */
	if (tcb->quick_acks) {
		tcb->quick_acks -= !tcb->reassembly;
		tcb->repeat_ack = true;
		urgent |= tcb->rcv_nxt - tcb->rcv_acked > tcb->mss;
	}
	if (urgent)
		tcb_ack_at_once(tcb);
}

static void drop_duplicate(struct tcb *tcb, const struct header *header)
{
	DROP(tcb->tcp, duplicate);
	tcb->duplicate = (struct seq_range){ header->seq, header_end(header) };
	answer_unacceptable(tcb, header);
}

static void receive_text(struct tcb *tcb, const struct header *header)
{
	if (!seq_after(header_end(header), tcb->rcv_nxt)) {
		drop_duplicate(tcb, header);
	} else if (!is_receiving(tcb)) {
		DROP(tcb->tcp, after_fin);
	} else if (tcb->state == TCB_FIN_WAIT_2 && header->payload.len) {
		/* The peer has all that we wrote, and must learn that nobody reads. */
		DROP(tcb->tcp, after_close);
		tcb_reset(tcb, -ECONNRESET);
	} else {
		take_text(tcb, header);
	}
}

/* RFC 5961 section 3, and RFC 1337 for TIME-WAIT. */
static void receive_reset(struct tcb *tcb, const struct header *header)
{
	if (tcb->state == TCB_TIME_WAIT ||
	    !seq_within(header->seq, tcb->rcv_acked, tcb->rcv_edge)) {
		DROP(tcb->tcp, unexpected_reset);
	} else if (header->seq != tcb->rcv_nxt) {
		DROP(tcb->tcp, unexpected_reset);
		challenge(tcb);
	} else {
		COUNT(tcb->tcp, resets_in);
		tcb_end(tcb, tcb_is_opening(tcb) ? -ECONNREFUSED : -ECONNRESET);
	}
}

/* Returns whether the rest of the segment counts, which happens in a simultaneous open. */
static bool receive_syn(struct tcb *tcb, struct header *header)
{
	if (tcb->state != TCB_SYN_RECEIVED || header->seq + 1 != tcb->rcv_nxt) {
		DROP(tcb->tcp, unexpected_syn);
		challenge(tcb); /* RFC 5961 section 4 */
		return false;
	}
	if (!(header->flags & FLAG_ACK)) {
		DROP(tcb->tcp, duplicate);
		tcb_force_segment(tcb);
		return false;
	}
	header->flags &= ~FLAG_SYN;
	header->seq++;
	header->window >>= tcb->snd_scale;
	return true;
}

/* An ACK at either edge of the window counts, even when the window is shut. */
static bool check_sequence(struct tcb *tcb, const struct header *header)
{
	if (has_old_timestamp(tcb, header)) {
		DROP(tcb->tcp, old_timestamp);
	} else if (seq_after(header->seq, tcb->rcv_edge)) {
		DROP(tcb->tcp, outside_window);
	} else if (seq_before(header_end(header), tcb->rcv_nxt)) {
		drop_duplicate(tcb, header);
		return false;
	} else {
		return true;
	}
	answer_unacceptable(tcb, header);
	return false;
}

/* Returns whether to go on to the segment's text. */
static bool receive_ack(struct tcb *tcb, const struct header *header)
{
	if (!(header->flags & FLAG_ACK)) {
		DROP(tcb->tcp, bad_flags);
		return false;
	}
	if (tcb->state == TCB_SYN_RECEIVED && !tcb_establish(tcb, header))
		return false;
	/* RFC 5961 section 5. */
	if (!seq_within(header->ack, tcb->snd_una - tcb->snd_wnd_max, tcb->snd_nxt)) {
		DROP(tcb->tcp, unacceptable_ack);
		challenge(tcb);
		return false;
	}
	note_heard(tcb, header);
	if (tcb->released && seq_after(header->ack, tcb->snd_una))
		tcb_extend_orphan(tcb);
	if (!seq_before(header->ack, tcb->snd_una) && tcb_acknowledge(tcb, header))
		tcb_fin_acknowledged(tcb);
	return tcb->state != TCB_CLOSED;
}

/* Whether a SYN is surely of a new connection, so that TIME-WAIT may end for it (RFC 6191). */
static bool reopens(const struct tcb *tcb, const struct header *header)
{
	if (tcb->state != TCB_TIME_WAIT || header->flags != FLAG_SYN)
		return false;
	if (header->timestamps && (!tcb->timestamps || header->ts_value != tcb->ts_recent))
		return !has_old_timestamp(tcb, header);
	return !seq_before(header->seq, tcb->rcv_nxt);
}

static NOINLINE void receive_in_general(struct tcp *tcp, struct tcb *tcb,
					const struct tcp_segment *segment, struct header *header)
{
	/* Earlier segments may have opened or closed the flow since the burst was looked up. */
	if (!tcb || tcb->state == TCB_CLOSED) {
		struct flow flow = flow_of_segment(segment);

		tcb = flows_find(&tcp->flows, &flow);
	}
	if (tcb && reopens(tcb, header)) {
		tcb_end(tcb, 0);
		tcb = NULL;
	}
	if (!tcb)
		tcb = tcp_admit(tcp, segment, header);
	if (!tcb)
		return;
	if (tcb->state == TCB_SYN_SENT)
		tcb_receive_in_syn_sent(tcb, header);
	else if (header->flags & FLAG_RST)
		receive_reset(tcb, header);
	else if ((!(header->flags & FLAG_SYN) || receive_syn(tcb, header)) &&
		 check_sequence(tcb, header) && receive_ack(tcb, header) &&
		 header_end(header) != header->seq)
		receive_text(tcb, header);
}

/* Whether this is the next segment of an untroubled connection, as nearly every one is. */
static inline bool is_expected(const struct tcb *tcb, const struct header *header)
{
	return tcb->state == TCB_ESTABLISHED && header->flags == FLAG_ACK &&
	       header->seq == tcb->rcv_nxt && header->payload.len <= tcb->rcv_edge - tcb->rcv_nxt &&
	       seq_within(header->ack, tcb->snd_una, tcb->snd_nxt) && !tcb->fin_seen &&
	       !tcb->quick_acks && !has_old_timestamp(tcb, header);
}

static inline void receive(struct tcp *tcp, struct tcb *tcb, const struct tcp_segment *segment)
{
	struct header header;
	int error = header_parse(&header, segment);

	if (UNLIKELY(error)) {
		counter_add(error == -EINVAL ? &tcp->drops.bad_options : &tcp->drops.bad_header, 1);
	} else if (LIKELY(tcb && is_expected(tcb, &header))) {
		note_heard(tcb, &header);
		tcb_acknowledge(tcb, &header);
		if (header.payload.len)
			deliver(tcb, header.payload);
	} else {
		receive_in_general(tcp, tcb, segment, &header);
	}
}

void tcp_input(struct tcp *tcp, const struct tcp_segment *segments, unsigned count)
{
	struct tcb *found[TCP_BURST_MAX];

	ASSERT(tcp->depth && count <= TCP_BURST_MAX);
	counter_add(&tcp->counters.segments_in, count);
	flows_find_burst(&tcp->flows, segments, count, found);
	for (unsigned i = 0; i < count; i++)
		for (size_t at = 0; found[i] && at < TCB_HOT_BYTES; at += CACHE_LINE_BYTES)
			__builtin_prefetch((char *)found[i] + at, 1);
	for (unsigned i = 0; i < count; i++)
		receive(tcp, found[i], &segments[i]);
}
