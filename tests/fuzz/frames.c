/* Ethernet to TCP: frames for the DPDK driver, which has an echo service on IPv4 and IPv6. */
#include "dpdk/wire.h"
#include "fuzz.h"

#include <netinet/icmp6.h>
#include <netinet/ip_icmp.h>
#include <rte_arp.h>

#define OUR_IPV6 "2001:db8::5"
#define PEER_IPV6 "2001:db8::9"
#define ECHO_PORT 7
#define ECHOES_MAX 8
#define SETTLE_STEP_NS (30 * NS_PER_S)
#define SETTLE_STEPS 20

enum piece_option {
	IS_RAW = 1, /* otherwise lengths and checksums are corrected, and ACKs count from our SYN */
	IS_TAGGED = 2,
	WAIT_SHIFT = 4, /* the other bits are the logarithm of the milliseconds to wait */
};

static struct stream *echoes[ECHOES_MAX];
static uint32_t our_first_sequence;

static void echo_opened(struct stream *stream)
{
	for (unsigned i = 0; i < ECHOES_MAX; i++) {
		if (!echoes[i]) {
			echoes[i] = stream;
			return;
		}
	}
	stream->ops->abort(stream);
}

static void echo_received(struct stream *stream, struct span bytes)
{
	outbox_append(&stream->out, bytes);
	stream_send(stream);
}

static void echo_ended(struct stream *stream, int error)
{
	for (unsigned i = 0; i < ECHOES_MAX; i++)
		if (echoes[i] == stream)
			echoes[i] = NULL;
	(error ? stream->ops->abort : stream->ops->close)(stream);
}

/* What follows the IP header, if the frame is long enough to have one. */
struct transport {
	uint8_t protocol;
	char *bytes;
	size_t len;
	bool is_ipv6;
};

static struct transport transport_of(struct rte_mbuf *mbuf)
{
	uint16_t type = ntohs(frame_ether(mbuf)->ether_type);
	bool is_ipv6 = type == RTE_ETHER_TYPE_IPV6;
	size_t offset = RTE_ETHER_HDR_LEN +
			(is_ipv6 ? sizeof(struct rte_ipv6_hdr) : rte_ipv4_hdr_len(frame_ip(mbuf)));

	if ((!is_ipv6 && type != RTE_ETHER_TYPE_IPV4) || offset > mbuf->data_len ||
	    offset < RTE_ETHER_HDR_LEN + sizeof(struct rte_ipv4_hdr))
		return (struct transport){ 0 };
	return (struct transport){ is_ipv6 ? frame_ipv6(mbuf)->proto
					   : frame_ip(mbuf)->next_proto_id,
				   rte_pktmbuf_mtod_offset(mbuf, char *, offset),
				   mbuf->data_len - offset, is_ipv6 };
}

static void correct(struct rte_mbuf *mbuf)
{
	struct transport transport = transport_of(mbuf);
	bool is_tcp = transport.protocol == IPPROTO_TCP;
	size_t offset =
		is_tcp ? offsetof(struct rte_tcp_hdr, cksum) : offsetof(struct icmphdr, checksum);
	uint16_t checksum = 0;

	if (!transport.bytes)
		return;
	if (transport.is_ipv6) {
		frame_ipv6(mbuf)->payload_len = htons(transport.len);
	} else {
		frame_ip(mbuf)->total_length = htons(mbuf->data_len - RTE_ETHER_HDR_LEN);
		resealed(mbuf);
	}
	if (transport.len < offset + sizeof(checksum) ||
	    (!is_tcp && transport.protocol != (transport.is_ipv6 ? IPPROTO_ICMPV6 : IPPROTO_ICMP)))
		return;
	if (is_tcp) {
		struct rte_tcp_hdr *tcp = (struct rte_tcp_hdr *)transport.bytes;

		tcp->recv_ack = htonl(ntohl(tcp->recv_ack) + our_first_sequence);
	}
	memcpy(transport.bytes + offset, &checksum, sizeof(checksum));
	if (transport.is_ipv6)
		checksum = rte_ipv6_udptcp_cksum(frame_ipv6(mbuf), transport.bytes);
	else if (is_tcp)
		checksum = rte_ipv4_udptcp_cksum(frame_ip(mbuf), transport.bytes);
	else
		checksum = ~rte_raw_cksum(transport.bytes, transport.len);
	memcpy(transport.bytes + offset, &checksum, sizeof(checksum));
}

static void look_at_sent(void)
{
	for (unsigned i = 0; i < wire.sent_count; i++) {
		struct transport transport = transport_of(wire.sent[i]);
		const struct rte_tcp_hdr *tcp = (const struct rte_tcp_hdr *)transport.bytes;

		if (transport.protocol == IPPROTO_TCP && tcp->tcp_flags & RTE_TCP_SYN_FLAG)
			our_first_sequence = ntohl(tcp->sent_seq);
	}
	wire_forget_sent();
}

static void deliver(struct piece piece)
{
	struct rte_mbuf *mbuf = rte_pktmbuf_alloc(wire.interface->port.queues[0].pool);

	ASSERT(mbuf);
	piece.bytes.len = MIN(piece.bytes.len, RTE_ETHER_MAX_LEN);
	span_copy(rte_pktmbuf_append(mbuf, piece.bytes.len), piece.bytes);
	if (piece.options & IS_TAGGED && !vlan_admit(wire.interface->lanes[0], &mbuf, 1))
		return;
	if (!(piece.options & IS_RAW)) {
		frame_ether(mbuf)->dst_addr = wire.interface->port.mac;
		correct(mbuf);
	}
	wire_deliver(mbuf);
}

static void append_frame(struct buffer *seed, uint8_t options, struct rte_mbuf *mbuf)
{
	piece_append(seed, options,
		     (struct span){ rte_pktmbuf_mtod(mbuf, char *), mbuf->data_len });
	rte_pktmbuf_free(mbuf);
}

static void seed_frame(uint8_t options, struct rte_mbuf *mbuf)
{
	struct buffer seed = { 0 };

	append_frame(&seed, options, mbuf);
	fuzz_seed_buffer(&seed);
}

static struct rte_mbuf *make_packet(bool is_ipv6, uint8_t protocol, const void *bytes, size_t len)
{
	return is_ipv6 ? make_ipv6(PEER_IPV6, OUR_IPV6, protocol, bytes, len)
		       : make_ipv4(protocol, bytes, len);
}

/* A handshake, data out of order, and a close. Each segment has options for MSS, SACK and scale. */
static void seed_connection(bool is_ipv6)
{
	static const struct {
		uint8_t flags;
		uint32_t sequence, acknowledged, len;
	} steps[] = { { RTE_TCP_SYN_FLAG },
		      { RTE_TCP_ACK_FLAG, 1, 1, 8 },
		      { RTE_TCP_ACK_FLAG, 17, 1, 8 },
		      { RTE_TCP_ACK_FLAG, 9, 9, 8 },
		      { RTE_TCP_ACK_FLAG | RTE_TCP_FIN_FLAG, 25, 25 },
		      { RTE_TCP_ACK_FLAG, 26, 26 } };
	struct buffer seed = { 0 };

	for (size_t i = 0; i < COUNT_OF(steps); i++) {
		struct {
			struct rte_tcp_hdr header;
			uint8_t options[12], data[8];
		} segment = { { htons(40000), htons(ECHO_PORT), htonl(steps[i].sequence),
				htonl(steps[i].acknowledged), 8 << 4, steps[i].flags, htons(1000) },
			      { 2, 4, 1, 0, 4, 2, 3, 3, 2, 1, 1, 1 } };

		append_frame(&seed, 0,
			     make_packet(is_ipv6, IPPROTO_TCP, &segment,
					 sizeof(segment) - sizeof(segment.data) + steps[i].len));
	}
	fuzz_seed_buffer(&seed);
}

static void seed_icmp(bool is_ipv6, uint8_t type, uint8_t code)
{
	uint8_t message[64] = { type, code };
	size_t len = sizeof(message);

	if (type == ND_NEIGHBOR_SOLICIT || type == ND_NEIGHBOR_ADVERT) {
		inet_pton(AF_INET6, type == ND_NEIGHBOR_SOLICIT ? OUR_IPV6 : PEER_IPV6,
			  message + 8);
		message[24] = type == ND_NEIGHBOR_SOLICIT ? ND_OPT_SOURCE_LINKADDR
							  : ND_OPT_TARGET_LINKADDR;
		message[25] = 1;
		memcpy(message + 26, &peer_mac, sizeof(peer_mac));
		len = 32;
	}
	seed_frame(0, make_packet(is_ipv6, is_ipv6 ? IPPROTO_ICMPV6 : IPPROTO_ICMP, message, len));
}

static void seed_fragments(void)
{
	static const uint8_t halves[2][16] = { { ICMP_ECHO, 0, 0xf7, 0xff } };
	struct buffer seed = { 0 };

	for (unsigned i = 0; i < 2; i++) {
		struct rte_mbuf *mbuf = make_ipv4(IPPROTO_ICMP, halves[i], sizeof(halves[i]));

		frame_ip(mbuf)->fragment_offset = htons(i ? 2 : RTE_IPV4_HDR_MF_FLAG);
		append_frame(&seed, IS_RAW, resealed(mbuf));
	}
	fuzz_seed_buffer(&seed);
}

static void settle(void)
{
	for (unsigned i = 0; i < SETTLE_STEPS; i++) {
		wire_run(SETTLE_STEP_NS);
		wire_forget_sent();
	}
}

static void prepare(void)
{
	static const struct stream_handler echo = { echo_opened, echo_received, echo_ended };
	struct listen_options listener = { .address.port = ECHO_PORT,
					   .backlog = 4,
					   .handler = &echo };

	ASSERT(wire_open(&(struct wire_setup){ "192.0.2.5/24 " OUR_IPV6 "/64", "192.0.2.1" }) == 0);
	ASSERT(wire.interface->network.ops->listen(&wire.interface->network, &listener) == 0);
	settle();
	seed_connection(false);
	seed_connection(true);
	seed_icmp(false, ICMP_ECHO, 0);
	seed_icmp(false, ICMP_DEST_UNREACH, ICMP_FRAG_NEEDED);
	seed_icmp(true, ICMP6_ECHO_REQUEST, 0);
	seed_icmp(true, ICMP6_PACKET_TOO_BIG, 0);
	seed_icmp(true, ND_NEIGHBOR_SOLICIT, 0);
	seed_icmp(true, ND_NEIGHBOR_ADVERT, 0);
	seed_fragments();
	seed_frame(0, make_arp(RTE_ARP_OP_REQUEST, PEER_IP, OUR_IP, peer_mac));

	struct rte_mbuf *tagged = make_syn(40000, ECHO_PORT);

	vlan_tag(wire.interface->lanes[0], &tagged, 1);
	seed_frame(IS_TAGGED, tagged);
}

/* In the end, no mbuf may be left. */
static void run(struct span input)
{
	our_first_sequence = 0;
	for (struct piece piece; piece_next(&input, &piece);) {
		deliver(piece);
		wire_run(NS_PER_MS << (piece.options >> WAIT_SHIFT));
		look_at_sent();
	}
	for (unsigned i = 0; i < ECHOES_MAX; i++)
		if (echoes[i])
			echo_ended(echoes[i], -ECONNRESET);
	settle();
	ASSERT(wire_count("dpdk_mbufs_in_use") == 0);
}

const struct fuzz_target frames_target = { "frames", prepare, run };
