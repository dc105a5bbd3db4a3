/* From a TCP segment to frames, with the port's offloads or without, and from frames to the port.
 */
#include "dpdk/capture.h"
#include "dpdk/lane.h"

/* A port that takes nothing for this long has lost its link, and the frames are stale. */
#define STALL_MAX_NS (100 * NS_PER_MS)

_Static_assert(sizeof(struct route) == sizeof(struct tcp_link), "TCP keeps a route as its link");

/* What a frame needs once, however often it is offered. */
static void finish_new_frames(struct lane *lane)
{
	const struct interface *interface = lane->interface;
	struct rte_mbuf **frames = lane->outgoing + lane->offered_count;
	unsigned count = lane->outgoing_count - lane->offered_count;

	if (interface->port.vlan)
		vlan_tag(lane, frames, count);
	if (UNLIKELY(capture_is_running(interface->capture)))
		capture_frames(interface->capture, lane->queue, RTE_PCAPNG_DIRECTION_OUT, frames,
			       count);
}

void transmit_flush(struct lane *lane)
{
	finish_new_frames(lane);

	unsigned sent = queue_transmit(lane->queue, lane->outgoing, lane->outgoing_count);

	lane->outgoing_count -= sent;
	if (sent) {
		lane->stalled_since_ns = 0;
		memmove(lane->outgoing, lane->outgoing + sent,
			lane->outgoing_count * sizeof(lane->outgoing[0]));
	} else if (!lane->stalled_since_ns) {
		lane->stalled_since_ns = lane->now_ns;
	} else if (lane->now_ns > lane->stalled_since_ns + STALL_MAX_NS) {
		counter_add(&lane->drops.tx_stalled, lane->outgoing_count);
		rte_pktmbuf_free_bulk(lane->outgoing, lane->outgoing_count);
		lane->outgoing_count = 0;
		lane->waits_for_room = false;
		lane->stalled_since_ns = 0;
	}
	lane->offered_count = lane->outgoing_count;
}

void transmit_drain(struct lane *lane)
{
	while (lane->outgoing_count) {
		lane->now_ns = clock_monotonic_ns();
		transmit_flush(lane);
	}
}

static bool make_room(struct lane *lane)
{
	if (LIKELY(lane->outgoing_count < LANE_BURST_MAX))
		return true;
	if (lane->waits_for_room)
		transmit_drain(lane);
	else
		transmit_flush(lane);
	return lane->outgoing_count < LANE_BURST_MAX;
}

void transmit_frame(struct lane *lane, struct rte_mbuf *mbuf)
{
	if (LIKELY(make_room(lane)))
		lane->outgoing[lane->outgoing_count++] = mbuf;
	else
		LANE_DROP(lane, mbuf, tx_full);
}

struct rte_mbuf *transmit_allocate(struct lane *lane)
{
	struct rte_mbuf *mbuf = rte_pktmbuf_alloc(lane->queue->pool);

	if (UNLIKELY(!mbuf))
		counter_add(&lane->events.tx_no_mbuf, 1);
	return mbuf;
}

/* Appends the payload, in further mbufs if it is for TSO. */
static ALWAYS_INLINE bool append_payload(struct lane *lane, struct rte_mbuf *head,
					 const struct tcp_packet *packet)
{
	struct rte_mbuf *last = head;

	for (uint32_t done = 0; done < packet->payload_len;) {
		if (UNLIKELY(rte_pktmbuf_tailroom(last) == 0)) {
			last = last->next = transmit_allocate(lane);
			if (!last)
				return false;
			head->nb_segs++;
		}

		uint16_t len = MIN(packet->payload_len - done, rte_pktmbuf_tailroom(last));

		outbox_copy(packet->out, packet->position + done, len,
			    rte_pktmbuf_mtod_offset(last, char *, last->data_len));
		last->data_len += len;
		head->pkt_len += len;
		done += len;
	}
	return true;
}

/* Fills in the checksums, or what the port starts them from. False if the port objects. */
static ALWAYS_INLINE bool add_checksums(const struct lane *lane, struct rte_mbuf *mbuf,
					const struct tcp_packet *packet,
					const struct envelope *envelope, uint64_t offloads)
{
	bool ipv4 = envelope->family == ADDRESS_IPV4, cut = packet->payload_len > packet->mss;
	unsigned ip_len = ip_header_bytes(envelope->family);
	struct rte_tcp_hdr *tcp = (void *)((char *)frame_ip(mbuf) + ip_len);
	uint16_t len = packet->header_len + packet->payload_len;
	/* With TSO the port adds each piece's own length. */
	uint64_t pseudo = pseudo_header_sum(envelope->family, envelope->source,
					    envelope->destination, IPPROTO_TCP, cut ? 0 : len);
	uint64_t flags = 0;

	if (ipv4 && offloads & RTE_ETH_TX_OFFLOAD_IPV4_CKSUM)
		flags |= RTE_MBUF_F_TX_IP_CKSUM;
	else if (ipv4)
		frame_ip(mbuf)->hdr_checksum = checksum_of(frame_ip(mbuf), ip_len);
	if (offloads & RTE_ETH_TX_OFFLOAD_TCP_CKSUM) {
		flags |= RTE_MBUF_F_TX_TCP_CKSUM | (cut ? RTE_MBUF_F_TX_TCP_SEG : 0);
		tcp->cksum = checksum_fold(pseudo);
	} else {
		tcp->cksum = checksum_finish(pseudo + checksum_sum(tcp, len));
	}
	if (!flags)
		return true;
	mbuf->ol_flags = flags | (ipv4 ? RTE_MBUF_F_TX_IPV4 : RTE_MBUF_F_TX_IPV6);
	mbuf->tx_offload = rte_mbuf_tx_offload(RTE_ETHER_HDR_LEN, ip_len, packet->header_len,
					       cut ? packet->mss : 0, 0, 0, 0);
	return rte_eth_tx_prepare(lane->queue->port_id, lane->queue->id, &mbuf, 1) == 1;
}

/* A port has one flag for TCP checksums, and some, such as ENA, then take only IPv4's. */
static NOINLINE bool do_without_offloads(const struct lane *lane, struct rte_mbuf *mbuf,
					 const struct tcp_packet *packet, struct envelope envelope)
{
	if (packet->payload_len > packet->mss)
		return false;
	mbuf->ol_flags = 0;
	frame_write_headers(mbuf, lane->interface->port.mac, &envelope, IPPROTO_TCP);
	memcpy((char *)frame_ip(mbuf) + ip_header_bytes(envelope.family), packet->header,
	       packet->header_len);
	return add_checksums(lane, mbuf, packet, &envelope, 0);
}

/* Inlined once for each family. */
static ALWAYS_INLINE bool send_in_family(struct lane *lane, const struct tcp_packet *packet,
					 struct route route, uint8_t family)
{
	const struct port *port = &lane->interface->port;
	struct envelope envelope = { route.mac, family, FRAME_HOP_LIMIT, packet->local->ip,
				     packet->peer->ip };
	struct rte_mbuf *mbuf = make_room(lane) ? transmit_allocate(lane) : NULL;
	unsigned tcp_offset = RTE_ETHER_HDR_LEN + ip_header_bytes(family);

	if (UNLIKELY(!mbuf))
		return false;
	memcpy(rte_pktmbuf_mtod_offset(mbuf, char *, tcp_offset), packet->header,
	       sizeof(packet->header));
	mbuf->pkt_len = mbuf->data_len = tcp_offset + packet->header_len;
	if (UNLIKELY(!append_payload(lane, mbuf, packet))) {
		rte_pktmbuf_free(mbuf);
		return false;
	}
	frame_write_headers(mbuf, port->mac, &envelope, IPPROTO_TCP);
	if (UNLIKELY(!add_checksums(lane, mbuf, packet, &envelope, port->plan.tx_offloads)) &&
	    !do_without_offloads(lane, mbuf, packet, envelope))
		LANE_DROP(lane, mbuf, tx_rejected);
	else if (UNLIKELY(!route.version))
		routes_hold(lane, mbuf, packet->peer);
	else
		lane->outgoing[lane->outgoing_count++] = mbuf;
	return true;
}

static bool send_whole(struct lane *lane, const struct tcp_packet *packet, struct route route)
{
	return packet->peer->family == ADDRESS_IPV4
		       ? send_in_family(lane, packet, route, ADDRESS_IPV4)
		       : send_in_family(lane, packet, route, ADDRESS_IPV6);
}

/* For pieces too small for TSO. If the port fills up midway, TCP sees the rest as lost. */
static NOINLINE bool send_in_pieces(struct lane *lane, const struct tcp_packet *packet,
				    struct route route)
{
	for (uint32_t done = 0; done < packet->payload_len; done += packet->mss) {
		struct tcp_packet piece = *packet;
		struct rte_tcp_hdr *tcp = (struct rte_tcp_hdr *)piece.header;

		piece.position += done;
		piece.payload_len = MIN(packet->payload_len - done, packet->mss);
		tcp->sent_seq = htonl(ntohl(tcp->sent_seq) + done);
		if (done + piece.payload_len < packet->payload_len)
			tcp->tcp_flags &= ~(RTE_TCP_FIN_FLAG | RTE_TCP_PSH_FLAG);
		if (!send_whole(lane, &piece, route)) {
			counter_add(&lane->drops.tx_full, done > 0);
			return done > 0;
		}
	}
	return true;
}

bool transmit_segment(void *context, const struct tcp_packet *packet)
{
	struct lane *lane = context;
	struct route route;

	memcpy(&route, packet->link, sizeof(route));
	if (UNLIKELY(route.version != neighbours_version(&lane->interface->neighbours) ||
		     packet->timed_out)) {
		routes_refresh(lane, &route, packet->peer, packet->timed_out);
		memcpy(packet->link, &route, sizeof(route));
	}
	if (UNLIKELY(packet->payload_len > packet->mss && packet->mss < PLAN_TSO_MSS_MIN))
		return send_in_pieces(lane, packet, route);
	return send_whole(lane, packet, route);
}
