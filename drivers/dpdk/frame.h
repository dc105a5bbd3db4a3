/* The headers of an untagged Ethernet frame, and an IP packet of either version. */
#pragma once

#include "dpdk/checksum.h"
#include "dpdk/rte.h"
#include "dpdk/subnet.h"

#define FRAME_HOP_LIMIT 64

/* A checked packet that has arrived. It points into its frame. */
struct datagram {
	const uint8_t *source, *destination;
	void *payload; /* after any options or extension headers */
	unsigned len;
	uint8_t family; /* enum address_family */
	uint8_t protocol;
};

/* How a packet of ours is addressed. */
struct envelope {
	struct rte_ether_addr to_mac;
	uint8_t family, hop_limit;
	const uint8_t *source, *destination;
};

static inline struct rte_ether_hdr *frame_ether(const struct rte_mbuf *mbuf)
{
	return rte_pktmbuf_mtod(mbuf, struct rte_ether_hdr *);
}

static inline struct rte_ipv4_hdr *frame_ip(const struct rte_mbuf *mbuf)
{
	return rte_pktmbuf_mtod_offset(mbuf, struct rte_ipv4_hdr *, RTE_ETHER_HDR_LEN);
}

static inline struct rte_ipv6_hdr *frame_ipv6(const struct rte_mbuf *mbuf)
{
	return rte_pktmbuf_mtod_offset(mbuf, struct rte_ipv6_hdr *, RTE_ETHER_HDR_LEN);
}

static inline void *ip_payload(const struct rte_ipv4_hdr *ip)
{
	return (char *)ip + rte_ipv4_hdr_len(ip);
}

static inline unsigned ip_payload_len(const struct rte_ipv4_hdr *ip)
{
	return ntohs(ip->total_length) - rte_ipv4_hdr_len(ip);
}

/* Without options or extension headers. */
static inline unsigned ip_header_bytes(uint8_t family)
{
	return family == ADDRESS_IPV4 ? sizeof(struct rte_ipv4_hdr) : sizeof(struct rte_ipv6_hdr);
}

static inline struct datagram datagram_of_ipv4(const struct rte_ipv4_hdr *ip, unsigned payload_len)
{
	return (struct datagram){ (const uint8_t *)&ip->src_addr,
				  (const uint8_t *)&ip->dst_addr,
				  ip_payload(ip),
				  payload_len,
				  ADDRESS_IPV4,
				  ip->next_proto_id };
}

static inline struct datagram datagram_of_ipv6(const struct rte_ipv6_hdr *ip, unsigned payload_len)
{
	return (struct datagram){ ip->src_addr, ip->dst_addr, (void *)(ip + 1),
				  payload_len,	ADDRESS_IPV6, ip->proto };
}

static ALWAYS_INLINE uint64_t pseudo_header_sum(uint8_t family, const uint8_t *source,
						const uint8_t *destination, uint8_t protocol,
						uint16_t len)
{
	if (family == ADDRESS_IPV4)
		return checksum_sum_pseudo(load_u32(source), load_u32(destination), protocol, len);
	return checksum_sum(source, IPV6_BYTES) + checksum_sum(destination, IPV6_BYTES) +
	       checksum_sum_pseudo(0, 0, protocol, len);
}

/* As checksum_of(), with the pseudo-header. */
static ALWAYS_INLINE uint16_t datagram_checksum(const struct datagram *datagram)
{
	return checksum_finish(checksum_sum(datagram->payload, datagram->len) +
			       pseudo_header_sum(datagram->family, datagram->source,
						 datagram->destination, datagram->protocol,
						 datagram->len));
}

/* Writes the Ethernet and IP headers for the mbuf's length. IPv4's checksum is left as zero. */
static ALWAYS_INLINE void frame_write_headers(struct rte_mbuf *mbuf, struct rte_ether_addr from_mac,
					      const struct envelope *envelope, uint8_t protocol)
{
	bool ipv4 = envelope->family == ADDRESS_IPV4;
	unsigned len = mbuf->pkt_len - RTE_ETHER_HDR_LEN;

	*frame_ether(mbuf) =
		(struct rte_ether_hdr){ envelope->to_mac, from_mac,
					htons(ipv4 ? RTE_ETHER_TYPE_IPV4 : RTE_ETHER_TYPE_IPV6) };
	if (ipv4) {
		/* A packet that may not be fragmented needs no identifier (RFC 6864). */
		*frame_ip(mbuf) = (struct rte_ipv4_hdr){
			.version_ihl = RTE_IPV4_VHL_DEF,
			.total_length = htons(len),
			.fragment_offset = RTE_BE16(RTE_IPV4_HDR_DF_FLAG),
			.time_to_live = envelope->hop_limit,
			.next_proto_id = protocol,
			.src_addr = load_u32(envelope->source),
			.dst_addr = load_u32(envelope->destination),
		};
		return;
	}

	struct rte_ipv6_hdr *ip = frame_ipv6(mbuf);

	ip->vtc_flow = RTE_BE32(6 << 28);
	ip->payload_len = htons(len - sizeof(*ip));
	ip->proto = protocol;
	ip->hop_limits = envelope->hop_limit;
	memcpy(ip->src_addr, envelope->source, IPV6_BYTES);
	memcpy(ip->dst_addr, envelope->destination, IPV6_BYTES);
}

static inline bool tcp_asks_to_connect(const struct rte_tcp_hdr *tcp)
{
	return (tcp->tcp_flags & (RTE_TCP_SYN_FLAG | RTE_TCP_ACK_FLAG)) == RTE_TCP_SYN_FLAG;
}
