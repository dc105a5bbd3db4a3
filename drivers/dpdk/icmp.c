/* ICMP (RFC 792): echo, path MTU discovery (RFC 1191), and what concerns the kernel. */
#include <netinet/ip_icmp.h>

#include "dpdk/checksum.h"
#include "dpdk/lane.h"

#define QUOTED_PAYLOAD_MIN_BYTES 8

/* struct icmphdr, at any alignment. */
struct icmp_header {
	uint8_t type, code;
	uint16_t checksum, unused, next_hop_mtu;
} __attribute__((packed));

static void answer_echo(struct lane *lane, struct rte_mbuf *request)
{
	const struct rte_ipv4_hdr *ip = frame_ip(request);
	unsigned len = ip_payload_len(ip);

	/* The kernel can fragment the reply. */
	if (sizeof(*ip) + len > PORT_MTU) {
		receive_pass_to_kernel(lane, request);
		return;
	}

	struct rte_mbuf *reply = transmit_allocate(lane);

	if (reply) {
		struct icmp_header *icmp = memcpy(frame_ip(reply) + 1, ip_payload(ip), len);

		reply->pkt_len = reply->data_len = RTE_ETHER_HDR_LEN + sizeof(*ip) + len;
		transmit_write_headers(lane, reply, frame_ether(request)->src_addr, ip->src_addr,
				       IPPROTO_ICMP);
		frame_ip(reply)->hdr_checksum = checksum_of(frame_ip(reply), sizeof(*ip));
		icmp->type = ICMP_ECHOREPLY;
		icmp->checksum = 0;
		icmp->checksum = checksum_of(icmp, len);
		counter_add(&lane->events.echo_replies_sent, 1);
		transmit_frame(lane, reply);
	}
	rte_pktmbuf_free(request);
}

static void heed_too_big(struct lane *lane, struct rte_mbuf *mbuf,
			 const struct rte_ipv4_hdr *quoted, unsigned quoted_len)
{
	const struct icmp_header *icmp = ip_payload(frame_ip(mbuf));
	const struct rte_tcp_hdr *tcp = ip_payload(quoted);
	enum port_use use = interface_port_use(lane->interface, ntohs(tcp->src_port));
	unsigned owner = use >= PORT_PINNED
				 ? use - PORT_PINNED
				 : steering_owner(&lane->interface->port.steering, quoted->dst_addr,
						  tcp->dst_port, tcp->src_port);
	struct tcp_segment segment = {
		.bytes = tcp,
		.source_ip = &quoted->src_addr,
		.destination_ip = &quoted->dst_addr,
		.len = quoted_len - rte_ipv4_hdr_len(quoted),
		.family = ADDRESS_IPV4,
	};

	if (owner != lane->index) {
		receive_hand_over(lane, owner, &mbuf, 1);
	} else if (tcp_too_big(lane->tcp, &segment, ntohs(icmp->next_hop_mtu))) {
		counter_add(&lane->events.too_big_heeded, 1);
		rte_pktmbuf_free(mbuf);
	} else {
		LANE_DROP(lane, mbuf, other_icmp);
	}
}

/* An error goes to whoever sent the packet that it quotes. */
static void receive_error(struct lane *lane, struct rte_mbuf *mbuf)
{
	const struct icmp_header *icmp = ip_payload(frame_ip(mbuf));
	const struct rte_ipv4_hdr *quoted = (const void *)(icmp + 1);
	unsigned quoted_len = ip_payload_len(frame_ip(mbuf)) - sizeof(*icmp);

	if (quoted_len < sizeof(*quoted) || rte_ipv4_hdr_len(quoted) < sizeof(*quoted) ||
	    quoted_len < rte_ipv4_hdr_len(quoted) + (unsigned)QUOTED_PAYLOAD_MIN_BYTES ||
	    quoted->src_addr != lane->interface->subnet.address) {
		LANE_DROP(lane, mbuf, bad_icmp);
		return;
	}

	const struct rte_tcp_hdr *tcp = ip_payload(quoted);
	enum port_use use = interface_port_use(lane->interface, ntohs(tcp->src_port));

	if (quoted->next_proto_id != IPPROTO_TCP || use == PORT_KERNEL_SERVES ||
	    use == PORT_KERNEL_OPENED)
		receive_pass_to_kernel(lane, mbuf);
	else if (icmp->type == ICMP_DEST_UNREACH && icmp->code == ICMP_FRAG_NEEDED)
		heed_too_big(lane, mbuf, quoted, quoted_len);
	else
		LANE_DROP(lane, mbuf, other_icmp);
}

void icmp_receive(struct lane *lane, struct rte_mbuf *mbuf)
{
	const struct icmp_header *icmp = ip_payload(frame_ip(mbuf));
	unsigned len = ip_payload_len(frame_ip(mbuf));

	if (len < sizeof(*icmp) || checksum_of(icmp, len) != 0)
		LANE_DROP(lane, mbuf, bad_icmp);
	else if (icmp->type == ICMP_ECHO)
		answer_echo(lane, mbuf);
	else if (icmp->type == ICMP_ECHOREPLY)
		receive_pass_to_kernel(lane, mbuf);
	else if (icmp->type == ICMP_DEST_UNREACH || icmp->type == ICMP_TIME_EXCEEDED)
		receive_error(lane, mbuf);
	else
		LANE_DROP(lane, mbuf, other_icmp);
}
