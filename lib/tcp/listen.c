/* Listening ports, and the answers to segments that belong to no connection. */
#include "tcp/tcb.h"

/* Half-open connections get at most one part in this many of the flow table. */
#define HALF_OPEN_SHARE 4
#define COOKIE_PATIENCE_NS (3 * NS_PER_S)

static struct listener *find_listener(const struct tcp *tcp, uint16_t port)
{
	struct listener *listener;

	SLIST_FOREACH(listener, &tcp->listeners, entry)
		if (listener->port == port)
			return listener;
	return NULL;
}

int tcp_listen(struct tcp *tcp, uint16_t port, unsigned backlog,
	       const struct stream_handler *handler)
{
	if (find_listener(tcp, port))
		return -EADDRINUSE;

	struct listener *listener = mem_alloc(sizeof(*listener));

	*listener = (struct listener){
		.handler = handler, .port = port, .backlog = backlog, .cookie_sent_ns = NEVER
	};
	SLIST_INSERT_HEAD(&tcp->listeners, listener, entry);
	return 0;
}

/* A packet that no connection stands behind. If the port refuses it, the peer will ask again. */
struct answer {
	struct tcp_packet packet;
	struct tcp_link link;
	struct outbox nothing;
};

static struct tcp_packet *start_answer(struct answer *answer, const struct flow *flow,
				       struct tcp_link link)
{
	*answer = (struct answer){ .packet = { .local = &flow->local,
					       .peer = &flow->peer,
					       .link = &answer->link,
					       .out = &answer->nothing },
				   .link = link };
	return &answer->packet;
}

/* RFC 9293 section 3.10.7.1. */
void tcp_refuse(struct tcp *tcp, const struct flow *flow, struct tcp_link link,
		const struct header *header)
{
	struct answer answer;
	struct tcp_packet *packet = start_answer(&answer, flow, link);

	if (header->flags & FLAG_RST)
		return;
	if (header->flags & FLAG_ACK)
		header_start(packet, header->ack, 0, FLAG_RST, 0);
	else
		header_start(packet, 0, header_end(header), FLAG_RST | FLAG_ACK, 0);
	if (tcp_transmit(tcp, packet))
		COUNT(tcp, resets_out);
}

/* A segment for a listening port. */
struct arrival {
	struct listener *listener;
	struct flow flow;
	struct tcp_link link;
};

static void send_cookie(struct tcp *tcp, const struct arrival *arrival, struct header syn)
{
	if (!syn.timestamps)
		syn.syn = (struct syn_options){ .mss = syn.syn.mss, .scale = SCALE_NONE };

	struct cookie cookie = tcp_cookie_make(tcp, &arrival->flow, &syn);
	struct answer answer;
	struct tcp_packet *packet = start_answer(&answer, &arrival->flow, arrival->link);

	header_start(packet, cookie.seq, syn.seq + 1, FLAG_SYN | FLAG_ACK, UINT16_MAX);
	if (syn.timestamps)
		header_add_timestamps(packet, cookie.timestamp, syn.ts_value);
	header_add_syn_options(packet, tcp_syn_options(tcp, packet->peer,
						       syn.syn.scale != SCALE_NONE, syn.syn.sack));
	arrival->listener->cookie_sent_ns = tcp->now_ns;
	if (tcp_transmit(tcp, packet))
		COUNT(tcp, cookies_sent);
}

static struct tcb *half_open(struct tcp *tcp, const struct arrival *arrival,
			     const struct header *syn, struct origins origins)
{
	struct tcb *tcb = tcb_create(tcp, &arrival->flow, origins.seq, origins.timestamp_offset);

	if (!tcb) {
		DROP(tcp, table_full);
		return NULL;
	}
	tcb->link = arrival->link;
	tcb->released = true;
	tcb->listener = arrival->listener;
	tcb->listener->half_open++;
	COUNT(tcp, half_open);
	tcb_synchronize(tcb, syn);
	return tcb;
}

static void answer_syn(struct tcp *tcp, const struct arrival *arrival, const struct header *syn)
{
	if (arrival->listener->half_open >= arrival->listener->backlog ||
	    counter_read(&tcp->counters.half_open) >= tcp->config.flows_max / HALF_OPEN_SHARE) {
		send_cookie(tcp, arrival, *syn);
		return;
	}

	struct tcb *tcb = half_open(tcp, arrival, syn, tcp_origins(tcp, &arrival->flow));

	if (tcb)
		tcb_start_handshake(tcb);
}

static bool sent_cookie_within(const struct tcp *tcp, const struct listener *listener,
			       uint64_t period_ns)
{
	return listener->cookie_sent_ns != NEVER &&
	       tcp->now_ns - listener->cookie_sent_ns < period_ns;
}

static struct tcb *redeem_cookie(struct tcp *tcp, const struct arrival *arrival,
				 const struct header *ack)
{
	struct header syn;

	if (!tcp_cookie_open(tcp, &arrival->flow, ack, &syn)) {
		DROP(tcp, bad_cookie);
		/* Only a client's first segment proves its cookie, and a later one may overtake it.
		 */
		if (!sent_cookie_within(tcp, arrival->listener, COOKIE_PATIENCE_NS))
			tcp_refuse(tcp, &arrival->flow, arrival->link, ack);
		return NULL;
	}

	struct origins origins = tcp_origins(tcp, &arrival->flow);

	origins.seq = ack->ack - 1;
	COUNT(tcp, cookies_accepted);
	return half_open(tcp, arrival, &syn, origins);
}

struct tcb *tcp_admit(struct tcp *tcp, const struct tcp_segment *segment,
		      const struct header *header)
{
	struct arrival arrival = { .flow = flow_of_segment(segment), .link = segment->link };

	arrival.listener = find_listener(tcp, arrival.flow.local.port);
	if (!arrival.listener) {
		DROP(tcp, no_listener);
	} else if (header->flags == FLAG_SYN) {
		answer_syn(tcp, &arrival, header);
		return NULL;
	} else if (!(header->flags & (FLAG_ACK | FLAG_RST))) {
		DROP(tcp, bad_flags);
		return NULL;
	} else if (!(header->flags & (FLAG_SYN | FLAG_RST)) &&
		   sent_cookie_within(tcp, arrival.listener, 2 * COOKIE_PERIOD_NS)) {
		return redeem_cookie(tcp, &arrival, header);
	} else {
		DROP(tcp, no_connection);
	}
	tcp_refuse(tcp, &arrival.flow, arrival.link, header);
	return NULL;
}
