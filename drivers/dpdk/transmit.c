/* From a TCP segment to frames, with the port's offloads or without, and from frames to the port.
 */
#include "dpdk/checksum.h"
#include "dpdk/lane.h"

#define TIME_TO_LIVE 64
#define LINK_AND_IP_BYTES (RTE_ETHER_HDR_LEN + sizeof(struct rte_ipv4_hdr))
/* A port that takes nothing for this long has lost its link, and the frames are stale. */
#define STALL_MAX_NS (100 * NS_PER_MS)

_Static_assert(sizeof(struct route) == sizeof(struct tcp_link), "TCP keeps a route as its link");

void transmit_flush(struct lane *lane)
{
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
		lane->stalled_since_ns = 0;
	}
}

static bool make_room(struct lane *lane)
{
	if (UNLIKELY(lane->outgoing_count == LANE_BURST_MAX))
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

void transmit_write_headers(const struct lane *lane, struct rte_mbuf *mbuf,
			    struct rte_ether_addr to_mac, uint32_t to_ip, uint8_t protocol)
{
	*frame_ether(mbuf) = (struct rte_ether_hdr){ to_mac, lane->interface->port.mac,
						     RTE_BE16(RTE_ETHER_TYPE_IPV4) };
	/* A packet that may not be fragmented needs no identifier (RFC 6864). */
	*frame_ip(mbuf) = (struct rte_ipv4_hdr){
		.version_ihl = RTE_IPV4_VHL_DEF,
		.total_length = htons(mbuf->pkt_len - RTE_ETHER_HDR_LEN),
		.fragment_offset = RTE_BE16(RTE_IPV4_HDR_DF_FLAG),
		.time_to_live = TIME_TO_LIVE,
		.next_proto_id = protocol,
		.src_addr = lane->interface->subnet.address,
		.dst_addr = to_ip,
	};
}

/* Appends the payload, in further mbufs if it is for TSO. */
static bool append_payload(struct lane *lane, struct rte_mbuf *head,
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
static bool add_checksums(const struct lane *lane, struct rte_mbuf *mbuf,
			  const struct tcp_packet *packet)
{
	const struct port *port = &lane->interface->port;
	struct rte_ipv4_hdr *ip = frame_ip(mbuf);
	struct rte_tcp_hdr *tcp = (struct rte_tcp_hdr *)(ip + 1);
	uint16_t len = packet->header_len + packet->payload_len;
	bool cut = packet->payload_len > packet->mss;
	/* With TSO the port adds each piece's own length. */
	uint64_t pseudo =
		checksum_sum_pseudo(ip->src_addr, ip->dst_addr, IPPROTO_TCP, cut ? 0 : len);
	uint64_t flags = 0;

	if (port->plan.tx_offloads & RTE_ETH_TX_OFFLOAD_IPV4_CKSUM)
		flags |= RTE_MBUF_F_TX_IP_CKSUM;
	else
		ip->hdr_checksum = checksum_of(ip, sizeof(*ip));
	if (port->plan.tx_offloads & RTE_ETH_TX_OFFLOAD_TCP_CKSUM) {
		flags |= RTE_MBUF_F_TX_TCP_CKSUM | (cut ? RTE_MBUF_F_TX_TCP_SEG : 0);
		tcp->cksum = checksum_fold(pseudo);
	} else {
		tcp->cksum = checksum_finish(pseudo + checksum_sum(tcp, len));
	}
	if (!flags)
		return true;
	mbuf->ol_flags = flags | RTE_MBUF_F_TX_IPV4;
	mbuf->tx_offload = rte_mbuf_tx_offload(RTE_ETHER_HDR_LEN, sizeof(*ip), packet->header_len,
					       cut ? packet->mss : 0, 0, 0, 0);
	return rte_eth_tx_prepare(port->id, lane->queue->id, &mbuf, 1) == 1;
}

static bool send_whole(struct lane *lane, const struct tcp_packet *packet, struct route route)
{
	struct rte_mbuf *mbuf = make_room(lane) ? transmit_allocate(lane) : NULL;
	uint32_t peer = load_u32(packet->peer->ip);

	if (UNLIKELY(!mbuf))
		return false;
	memcpy(frame_ip(mbuf) + 1, packet->header, sizeof(packet->header));
	mbuf->pkt_len = mbuf->data_len = LINK_AND_IP_BYTES + packet->header_len;
	if (UNLIKELY(!append_payload(lane, mbuf, packet))) {
		rte_pktmbuf_free(mbuf);
		return false;
	}
	transmit_write_headers(lane, mbuf, route.mac, peer, IPPROTO_TCP);
	if (UNLIKELY(!add_checksums(lane, mbuf, packet)))
		LANE_DROP(lane, mbuf, tx_rejected);
	else if (UNLIKELY(!route.version))
		arp_hold(lane, mbuf, peer);
	else
		lane->outgoing[lane->outgoing_count++] = mbuf;
	return true;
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
		arp_refresh_route(lane, &route, load_u32(packet->peer->ip), packet->timed_out);
		memcpy(packet->link, &route, sizeof(route));
	}
	if (UNLIKELY(packet->payload_len > packet->mss && packet->mss < PLAN_TSO_MSS_MIN))
		return send_in_pieces(lane, packet, route);
	return send_whole(lane, packet, route);
}
