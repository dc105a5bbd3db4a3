/* Opening a connection, from either side. */
#include "tcp/congestion.h"

#define MSS_ASSUMED_BYTES 536 /* when the peer names none */
#define MSS_MIN_BYTES 64      /* a peer that asks for less would have us send mostly headers */

static uint16_t link_mss(const struct tcp *tcp, const struct address *peer)
{
	return MIN(tcp->config.mtu, UINT16_MAX) - flow_overhead_bytes(peer);
}

struct syn_options tcp_syn_options(const struct tcp *tcp, const struct address *peer, bool scale,
				   bool sack)
{
	return (struct syn_options){ link_mss(tcp, peer), scale ? RECEIVE_SCALE : SCALE_NONE,
				     sack };
}

void tcb_synchronize(struct tcb *tcb, const struct header *syn)
{
	unsigned mss = syn->syn.mss ? MAX(syn->syn.mss, MSS_MIN_BYTES) : MSS_ASSUMED_BYTES;
	bool scaled = syn->syn.scale != SCALE_NONE;

	tcb->state = TCB_SYN_RECEIVED;
	tcb->rcv_nxt = tcb->rcv_acked = syn->seq + 1;
	tcb->rcv_edge = tcb->rcv_nxt + UINT16_MAX;
	tcb->rcv_scale = scaled ? RECEIVE_SCALE : 0;
	tcb->snd_scale = scaled ? syn->syn.scale : 0;
	tcb->snd_wnd = tcb->snd_wnd_max = syn->window;
	tcb->snd_wl1 = syn->seq;
	tcb->sack = syn->syn.sack;
	tcb->timestamps = syn->timestamps;
	tcb->ts_recent = syn->ts_value;
	tcb->mss = tcb->mss_agreed = MIN(mss, link_mss(tcb->tcp, &tcb->stream.peer)) -
				     (syn->timestamps ? TIMESTAMPS_BYTES : 0);
}

void tcb_start_handshake(struct tcb *tcb)
{
	tcb_force_segment(tcb);
	tcb_set_alarm(tcb, ALARM_RETRANSMIT, rtt_timeout_ns(tcb));
}

static void refuse_ack(struct tcb *tcb, const struct header *header)
{
	struct flow flow = { tcb->stream.local, tcb->stream.peer };

	DROP(tcb->tcp, unacceptable_ack);
	tcp_refuse(tcb->tcp, &flow, tcb->link, header);
}

static void announce(struct tcb *tcb)
{
	struct tcp *tcp = tcb->tcp;

	if (tcb->listener) {
		COUNT(tcp, accepted);
		tcb->stream.handler = tcb->listener->handler;
		tcb->stream.owner = tcp->config.driver->owner;
		tcb->released = false;
		tcb_leave_listener(tcb);
	} else {
		COUNT(tcp, connected);
		tcb_ack_soon(tcb);
	}
	/* Its owner wrote to it and closed it while it was still connecting. */
	if (tcb->released)
		tcb->state = TCB_FIN_WAIT_1;
	else
		tcb->stream.handler->opened(&tcb->stream);
}

bool tcb_establish(struct tcb *tcb, const struct header *header)
{
	if (header->ack != tcb->snd_nxt) {
		refuse_ack(tcb, header);
		return false;
	}
	tcb->state = TCB_ESTABLISHED;
	tcb->snd_una = tcb->snd_nxt;
	tcb->segment_owed = false;
	tcb->backoff = tcb->unanswered = 0;
	tcb->alarm_ns = NEVER;
	tcb->heard_ns = tcb->tcp->now_ns;
	tcb->keepalive_s = tcb->tcp->config.driver->keepalive_s;
	if (tcb->syns_sent == 1)
		rtt_sample(tcb, tcb->syn_sent_us);
	else
		rtt_sample_echo(tcb, header);
	congestion_start(tcb);
	tcb_set_timer(tcb);
	announce(tcb);
	return tcb->state != TCB_CLOSED;
}

/* RFC 9293 section 3.10.7.3. Data on a SYN is left for the peer to send again. */
void tcb_receive_in_syn_sent(struct tcb *tcb, const struct header *header)
{
	bool acknowledges = header->flags & FLAG_ACK;

	if (acknowledges && header->ack != tcb->snd_nxt) {
		refuse_ack(tcb, header);
	} else if (header->flags & FLAG_RST && acknowledges) {
		COUNT(tcb->tcp, resets_in);
		tcb_end(tcb, -ECONNREFUSED);
	} else if (header->flags & FLAG_RST) {
		DROP(tcb->tcp, unexpected_reset);
	} else if (!(header->flags & FLAG_SYN)) {
		DROP(tcb->tcp, bad_flags);
	} else {
		tcb_synchronize(tcb, header);
		if (acknowledges)
			tcb_establish(tcb, header);
		else
			tcb_force_segment(tcb);
	}
}

/* RFC 6056 section 3.3.3. */
static bool choose_port(struct tcp *tcp, struct flow *flow)
{
	const struct tcp_config *config = &tcp->config;
	uint32_t range = config->port_max - config->port_min + 1;

	flow->local.port = 0;

	uint64_t offset = tcp_port_offset(tcp, flow);

	for (uint32_t i = 0; i < range; i++) {
		flow->local.port = config->port_min + (offset + tcp->ports_tried++) % range;
		if (!flows_find(&tcp->flows, flow) &&
		    config->ops->port_returns_here(config->context, &flow->local, &flow->peer))
			return true;
	}
	return false;
}

struct stream *tcp_connect(struct tcp *tcp, const struct address *local, const struct address *peer,
			   const struct stream_handler *handler, void *owner)
{
	struct flow flow = { *local, *peer };

	if (peer->family != local->family) {
		errno = EAFNOSUPPORT;
		return NULL;
	}
	if (!choose_port(tcp, &flow)) {
		errno = EADDRNOTAVAIL;
		return NULL;
	}

	struct origins origins = tcp_origins(tcp, &flow);
	struct tcb *tcb = tcb_create(tcp, &flow, origins.seq, origins.timestamp_offset);

	if (!tcb) {
		errno = ENOBUFS;
		return NULL;
	}
	tcb->stream.handler = handler;
	tcb->stream.owner = owner;
	tcb->timestamps = tcb->sack = true;
	tcb->rcv_scale = RECEIVE_SCALE;
	tcb->mss = link_mss(tcp, peer);
	tcb_start_handshake(tcb);
	return &tcb->stream;
}
