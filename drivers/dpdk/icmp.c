/* ICMP (RFC 792, RFC 4443): echo, path MTU discovery, and what concerns the kernel. */
#include <netinet/icmp6.h>
#include <netinet/ip_icmp.h>

#include "dpdk/lane.h"

#define QUOTED_PAYLOAD_MIN_BYTES 8

/* The start of any message, at any alignment. */
struct icmp_header {
	uint8_t type, code;
	uint16_t checksum;
	uint32_t mtu; /* in "too big"; IPv4 has only the low half */
} __attribute__((packed));

enum message_kind {
	MESSAGE_ECHO,
	MESSAGE_ECHO_REPLY,
	MESSAGE_TOO_BIG,
	MESSAGE_ERROR,
	MESSAGE_DISCOVERY,
	MESSAGE_OTHER,
};

static enum message_kind kind_in_ipv4(const struct icmp_header *icmp)
{
	switch (icmp->type) {
	case ICMP_ECHO:
		return MESSAGE_ECHO;
	case ICMP_ECHOREPLY:
		return MESSAGE_ECHO_REPLY;
	case ICMP_DEST_UNREACH:
		return icmp->code == ICMP_FRAG_NEEDED ? MESSAGE_TOO_BIG : MESSAGE_ERROR;
	case ICMP_TIME_EXCEEDED:
		return MESSAGE_ERROR;
	default:
		return MESSAGE_OTHER;
	}
}

static enum message_kind kind_in_ipv6(const struct icmp_header *icmp)
{
	switch (icmp->type) {
	case ICMP6_ECHO_REQUEST:
		return MESSAGE_ECHO;
	case ICMP6_ECHO_REPLY:
		return MESSAGE_ECHO_REPLY;
	case ICMP6_PACKET_TOO_BIG:
		return MESSAGE_TOO_BIG;
	case ND_NEIGHBOR_SOLICIT:
	case ND_NEIGHBOR_ADVERT:
	case MLD_LISTENER_QUERY:
		return MESSAGE_DISCOVERY;
	default:
		return icmp->type & ICMP6_INFOMSG_MASK ? MESSAGE_OTHER : MESSAGE_ERROR;
	}
}

static uint16_t message_checksum(const struct datagram *datagram)
{
	return datagram->family == ADDRESS_IPV4 ? checksum_of(datagram->payload, datagram->len)
						: datagram_checksum(datagram);
}

struct rte_mbuf *icmp_compose(struct lane *lane, const struct envelope *envelope,
			      struct span hop_options, struct span message)
{
	struct rte_mbuf *mbuf = transmit_allocate(lane);

	if (!mbuf)
		return NULL;

	unsigned headers = RTE_ETHER_HDR_LEN + ip_header_bytes(envelope->family);
	char *start = rte_pktmbuf_append(mbuf, headers + hop_options.len + message.len) + headers;
	struct icmp_header *icmp = (void *)span_copy(start, hop_options);
	struct datagram datagram = { envelope->source,
				     envelope->destination,
				     icmp,
				     message.len,
				     envelope->family,
				     envelope->family == ADDRESS_IPV4 ? IPPROTO_ICMP
								      : IPPROTO_ICMPV6 };

	span_copy((char *)icmp, message);
	icmp->checksum = 0;
	icmp->checksum = message_checksum(&datagram);
	frame_write_headers(mbuf, lane->interface->port.mac, envelope,
			    hop_options.len ? IPPROTO_HOPOPTS : datagram.protocol);
	if (envelope->family == ADDRESS_IPV4)
		frame_ip(mbuf)->hdr_checksum =
			checksum_of(frame_ip(mbuf), sizeof(struct rte_ipv4_hdr));
	return mbuf;
}

static void answer_echo(struct lane *lane, struct rte_mbuf *request, const struct datagram *echo)
{
	struct envelope envelope = { frame_ether(request)->src_addr, echo->family, FRAME_HOP_LIMIT,
				     echo->destination, echo->source };
	struct icmp_header *icmp = echo->payload;

	/* The kernel can fragment the reply. */
	if (ip_header_bytes(echo->family) + echo->len > lane->interface->port.mtu) {
		receive_pass_to_kernel(lane, request);
		return;
	}
	icmp->type = echo->family == ADDRESS_IPV4 ? ICMP_ECHOREPLY : ICMP6_ECHO_REPLY;

	struct rte_mbuf *reply =
		icmp_compose(lane, &envelope, SPAN(""), (struct span){ echo->payload, echo->len });

	if (reply) {
		counter_add(&lane->events.echo_replies_sent, 1);
		transmit_frame(lane, reply);
	}
	rte_pktmbuf_free(request);
}

/* Finds the start of the packet that an error is about. False unless it is from our address. */
static bool find_quoted(const struct subnet *subnet, const struct datagram *error,
			struct datagram *quoted)
{
	const void *start = (const struct icmp_header *)error->payload + 1;
	unsigned len = error->len - sizeof(struct icmp_header);
	unsigned least = ip_header_bytes(error->family);
	unsigned header_len =
		error->family == ADDRESS_IPV4 && len >= least ? rte_ipv4_hdr_len(start) : least;

	if (header_len < least || len < header_len + QUOTED_PAYLOAD_MIN_BYTES)
		return false;
	if (error->family == ADDRESS_IPV4) {
		*quoted = datagram_of_ipv4(start, len - header_len);
		return load_u32(quoted->source) == subnet->address;
	}
	*quoted = datagram_of_ipv6(start, len - header_len);
	return ipv6_equal(quoted->source, subnet->v6.address);
}

static void heed_too_big(struct lane *lane, struct rte_mbuf *mbuf, const struct icmp_header *icmp,
			 const struct datagram *quoted)
{
	const struct rte_tcp_hdr *tcp = quoted->payload;
	unsigned owner = interface_owner(lane->interface, quoted->family, quoted->destination,
					 tcp->dst_port, tcp->src_port);
	uint32_t mtu =
		quoted->family == ADDRESS_IPV4 ? ntohl(icmp->mtu) & UINT16_MAX : ntohl(icmp->mtu);
	struct tcp_segment segment = { 0 };

	segment_fill(&segment, quoted);
	if (owner != lane->index) {
		receive_hand_over(lane, owner, &mbuf, 1);
	} else if (tcp_too_big(lane->tcp, &segment, mtu)) {
		counter_add(&lane->events.too_big_heeded, 1);
		rte_pktmbuf_free(mbuf);
	} else {
		LANE_DROP(lane, mbuf, other_icmp);
	}
}

/* An error goes to whoever sent the packet that it quotes. */
static void receive_error(struct lane *lane, struct rte_mbuf *mbuf, const struct datagram *error,
			  enum message_kind kind)
{
	struct datagram quoted;

	if (!find_quoted(&lane->interface->subnet, error, &quoted)) {
		LANE_DROP(lane, mbuf, bad_icmp);
		return;
	}

	const struct rte_tcp_hdr *tcp = quoted.payload;
	enum port_use use = interface_port_use(lane->interface, ntohs(tcp->src_port));

	if (quoted.protocol != IPPROTO_TCP || use == PORT_KERNEL_SERVES ||
	    use == PORT_KERNEL_OPENED)
		receive_pass_to_kernel(lane, mbuf);
	else if (kind == MESSAGE_TOO_BIG)
		heed_too_big(lane, mbuf, error->payload, &quoted);
	else
		LANE_DROP(lane, mbuf, other_icmp);
}

/* IPv4's were checked with its header. Neighbour discovery has rules of its own. */
static bool check_addresses(struct lane *lane, const struct datagram *datagram)
{
	const struct interface *interface = lane->interface;

	if (datagram->family == ADDRESS_IPV4)
		return true;
	if (!discovery_owns(interface, datagram->destination))
		return fail_check(&lane->drops.other_address);
	return subnet_allows_peer6(&interface->subnet, datagram->source) ||
	       fail_check(&lane->drops.martian_source);
}

void icmp_receive(struct lane *lane, struct rte_mbuf *mbuf, const struct datagram *datagram)
{
	const struct icmp_header *icmp = datagram->payload;

	if (datagram->len < sizeof(*icmp) || message_checksum(datagram) != 0) {
		LANE_DROP(lane, mbuf, bad_icmp);
		return;
	}

	enum message_kind kind =
		datagram->family == ADDRESS_IPV4 ? kind_in_ipv4(icmp) : kind_in_ipv6(icmp);

	if (kind == MESSAGE_DISCOVERY)
		discovery_receive(lane, mbuf, datagram);
	else if (kind == MESSAGE_OTHER)
		LANE_DROP(lane, mbuf, other_icmp);
	else if (!check_addresses(lane, datagram))
		rte_pktmbuf_free(mbuf);
	else if (kind == MESSAGE_ECHO)
		answer_echo(lane, mbuf, datagram);
	else if (kind == MESSAGE_ECHO_REPLY)
		receive_pass_to_kernel(lane, mbuf);
	else
		receive_error(lane, mbuf, datagram, kind);
}
