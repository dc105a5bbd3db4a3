/* From a frame to its owner: this lane's TCP, another lane, ARP, ICMP or the kernel. */
#include "dpdk/exception.h"
#include "dpdk/fragments.h"
#include "dpdk/lane.h"

_Static_assert(offsetof(struct route, version) == 6, "keep_segment() builds a route by hand");

/* What a burst turned out to hold. */
struct sorted {
	unsigned segment_count, foreign_count;
	uint64_t owners; /* a bit for each lane that has frames among `foreign` */
	struct tcp_segment segments[LANE_BURST_MAX];
	struct rte_mbuf *foreign[LANE_BURST_MAX];
	uint8_t foreign_owners[LANE_BURST_MAX];
};

void receive_hand_over(struct lane *lane, unsigned owner, struct rte_mbuf **mbufs, unsigned count)
{
	for (unsigned i = 0; i < count; i++)
		mbufs[i]->hash.usr = INBOX_RECEIVED;
	counter_add(&lane->events.steered, count);
	counter_add(&lane->drops.inbox_full,
		    mailslot_post(&lane->interface->lanes[owner]->inbox, mbufs, count));
}

void receive_pass_to_kernel(struct lane *lane, struct rte_mbuf *mbuf)
{
	if (!lane->interface->exception)
		LANE_DROP(lane, mbuf, no_kernel);
	else if (exception_post(lane->interface->exception, mbuf))
		counter_add(&lane->events.to_kernel, 1);
	else
		counter_add(&lane->drops.kernel_busy, 1);
}

static void set_aside(struct sorted *sorted, struct rte_mbuf *mbuf, unsigned owner)
{
	sorted->owners |= UINT64_C(1) << owner;
	sorted->foreign_owners[sorted->foreign_count] = (uint8_t)owner;
	sorted->foreign[sorted->foreign_count++] = mbuf;
}

static void hand_over_foreign(struct lane *lane, const struct sorted *sorted)
{
	FOR_EACH_BIT(owner, sorted->owners) {
		struct rte_mbuf *its[LANE_BURST_MAX];
		unsigned count = 0;

		for (unsigned i = 0; i < sorted->foreign_count; i++)
			if (sorted->foreign_owners[i] == owner)
				its[count++] = sorted->foreign[i];
		receive_hand_over(lane, owner, its, count);
	}
}

/*
 * The GOOD bit is also part of NONE, by which a virtual NIC vouches for data that has no checksum
 * yet. Software has the last word on the rest, since NICs have been wrong about BAD.
 */
static ALWAYS_INLINE bool tcp_checksum_is_good(const struct rte_mbuf *mbuf,
					       const struct datagram *datagram)
{
	return mbuf->ol_flags & RTE_MBUF_F_RX_L4_CKSUM_GOOD || datagram_checksum(datagram) == 0;
}

static inline bool is_for_kernel(const struct interface *interface, const struct rte_tcp_hdr *tcp)
{
	enum port_use use = interface_port_use(interface, ntohs(tcp->dst_port));

	return use == PORT_KERNEL_SERVES ||
	       (use == PORT_KERNEL_OPENED && !tcp_asks_to_connect(tcp));
}

static ALWAYS_INLINE void keep_segment(struct lane *lane, struct sorted *sorted,
				       struct rte_mbuf *mbuf, const struct datagram *datagram)
{
	struct tcp_segment *segment = &sorted->segments[sorted->segment_count++];
	struct loan *loan = &lane->loans[lane->depth - 1];
	/* A struct route, built in a register. The MAC address is followed by the frame's type. */
	uint64_t route = (load_u64(&frame_ether(mbuf)->src_addr) & (UINT64_MAX >> 16)) |
			 (uint64_t)neighbours_version(&lane->interface->neighbours) << 48;

	segment_fill(segment, datagram);
	/* Replies go back the way that the request came, so accepting needs no ARP. */
	store_u64(&segment->link, route);
	loan->mbufs[loan->count++] = mbuf;
}

/* A peer on the same hypervisor may leave its checksum undone, and a TAP cannot say so. */
static NOINLINE void pass_segment_to_kernel(struct lane *lane, struct rte_mbuf *mbuf,
					    struct datagram datagram)
{
	struct rte_tcp_hdr *tcp = datagram.payload;

	if ((mbuf->ol_flags & RTE_MBUF_F_RX_L4_CKSUM_MASK) == RTE_MBUF_F_RX_L4_CKSUM_NONE) {
		tcp->cksum = 0;
		tcp->cksum = datagram_checksum(&datagram);
	}
	receive_pass_to_kernel(lane, mbuf);
}

/* Inlined once for each family. */
static ALWAYS_INLINE void sort_tcp(struct lane *lane, struct sorted *sorted, struct rte_mbuf *mbuf,
				   struct datagram datagram)
{
	const struct interface *interface = lane->interface;
	const struct rte_tcp_hdr *tcp = datagram.payload;

	if (UNLIKELY(datagram.len < sizeof(*tcp))) {
		LANE_DROP(lane, mbuf, bad_length);
		return;
	}

	unsigned owner = interface_owner(interface, datagram.family, datagram.source, tcp->src_port,
					 tcp->dst_port);

	if (UNLIKELY(is_for_kernel(interface, tcp)))
		pass_segment_to_kernel(lane, mbuf, datagram);
	else if (owner != lane->index)
		set_aside(sorted, mbuf, owner);
	else if (UNLIKELY(!tcp_checksum_is_good(mbuf, &datagram)))
		LANE_DROP(lane, mbuf, bad_tcp_checksum);
	else
		keep_segment(lane, sorted, mbuf, &datagram);
}

static bool check_ipv4(struct lane *lane, const struct rte_mbuf *mbuf)
{
	const struct subnet *subnet = &lane->interface->subnet;
	const struct rte_ipv4_hdr *ip = frame_ip(mbuf);
	unsigned room = mbuf->data_len - RTE_ETHER_HDR_LEN;

	if (room < sizeof(*ip) || ntohs(ip->total_length) > room)
		return fail_check(&lane->drops.bad_length);

	unsigned header_len = rte_ipv4_hdr_len(ip);

	if (ip->version_ihl >> 4 != 4 || header_len < sizeof(*ip) ||
	    header_len > ntohs(ip->total_length))
		return fail_check(&lane->drops.bad_ip_header);
	if (!(mbuf->ol_flags & RTE_MBUF_F_RX_IP_CKSUM_GOOD) &&
	    (header_len == sizeof(*ip) ? checksum_of(ip, sizeof(*ip))
				       : checksum_of(ip, header_len)))
		return fail_check(&lane->drops.bad_ip_checksum);
	if (ip->dst_addr != subnet->address || !subnet->address)
		return fail_check(&lane->drops.other_address);
	if (!subnet_allows_peer(subnet, ip->src_addr))
		return fail_check(&lane->drops.martian_source);
	if (ip->next_proto_id != IPPROTO_TCP && ip->next_proto_id != IPPROTO_ICMP)
		return fail_check(&lane->drops.other_protocol);
	return true;
}

static bool is_fragment(const struct rte_ipv4_hdr *ip)
{
	return ip->fragment_offset & RTE_BE16(RTE_IPV4_HDR_MF_FLAG | RTE_IPV4_HDR_OFFSET_MASK);
}

static void sort_ipv4(struct lane *lane, struct sorted *sorted, struct rte_mbuf *mbuf)
{
	if (UNLIKELY(is_fragment(frame_ip(mbuf)))) {
		if (lane->index != LANE_FIRST) {
			set_aside(sorted, mbuf, LANE_FIRST);
			return;
		}
		mbuf = fragments_add(lane, mbuf);
		if (!mbuf)
			return;
	}

	const struct rte_ipv4_hdr *ip = frame_ip(mbuf);

	if (LIKELY(ip->next_proto_id == IPPROTO_TCP)) {
		sort_tcp(lane, sorted, mbuf, datagram_of_ipv4(ip, ip_payload_len(ip)));
	} else {
		struct datagram icmp = datagram_of_ipv4(ip, ip_payload_len(ip));

		icmp_receive(lane, mbuf, &icmp);
	}
}

static NOINLINE void sort_ipv6(struct lane *lane, struct sorted *sorted, struct rte_mbuf *mbuf)
{
	struct datagram datagram;

	if (!ipv6_check(lane, mbuf, &datagram))
		rte_pktmbuf_free(mbuf);
	else if (LIKELY(datagram.protocol == IPPROTO_TCP))
		sort_tcp(lane, sorted, mbuf, datagram);
	else
		icmp_receive(lane, mbuf, &datagram);
}

/* ARP and IPv6 may also be sent to a group. */
static bool check_other_than_ipv4(struct lane *lane, const struct rte_ether_hdr *ether, bool to_us)
{
	const struct subnet *subnet = &lane->interface->subnet;
	const uint8_t *to = ether->dst_addr.addr_bytes;

	if (ether->ether_type == RTE_BE16(RTE_ETHER_TYPE_IPV6) && subnet_has_ipv6(subnet))
		return to_us || (to[0] == 0x33 && to[1] == 0x33) ||
		       fail_check(&lane->drops.other_mac);
	if (ether->ether_type == RTE_BE16(RTE_ETHER_TYPE_ARP) && subnet->address)
		return to_us || rte_is_broadcast_ether_addr(&ether->dst_addr) ||
		       fail_check(&lane->drops.other_mac);
	return fail_check(ether->ether_type == RTE_BE16(RTE_ETHER_TYPE_VLAN)
				  ? &lane->drops.other_vlan
				  : &lane->drops.other_ethertype);
}

/* False, with the reason counted, for a frame to drop. */
static bool check_frame(struct lane *lane, struct rte_mbuf *mbuf)
{
	const struct rte_ether_hdr *ether = frame_ether(mbuf);

	/* Some NICs use only part of a large buffer, and chain the rest. */
	if ((UNLIKELY(mbuf->nb_segs != 1) && rte_pktmbuf_linearize(mbuf) < 0) ||
	    mbuf->data_len < RTE_ETHER_HDR_LEN ||
	    rte_pktmbuf_tailroom(mbuf) < STREAM_OVERREAD_BYTES)
		return fail_check(&lane->drops.bad_length);

	bool to_us = rte_is_same_ether_addr(&ether->dst_addr, &lane->interface->port.mac);

	if (!rte_is_unicast_ether_addr(&ether->src_addr))
		return fail_check(&lane->drops.martian_source);
	if (LIKELY(ether->ether_type == RTE_BE16(RTE_ETHER_TYPE_IPV4)))
		return to_us ? check_ipv4(lane, mbuf) : fail_check(&lane->drops.other_mac);
	return check_other_than_ipv4(lane, ether, to_us);
}

void receive_frames(struct lane *lane, struct rte_mbuf **mbufs, unsigned count)
{
	struct sorted sorted;

	sorted.segment_count = sorted.foreign_count = 0;
	sorted.owners = 0;
	for (unsigned i = 0; i < count; i++) {
		rte_prefetch0(frame_ether(mbufs[i]));
		rte_prefetch0(rte_pktmbuf_mtod_offset(mbufs[i], char *, CACHE_LINE_BYTES));
	}
	for (unsigned i = 0; i < count; i++) {
		if (UNLIKELY(!check_frame(lane, mbufs[i])))
			rte_pktmbuf_free(mbufs[i]);
		else if (LIKELY(frame_ether(mbufs[i])->ether_type == RTE_BE16(RTE_ETHER_TYPE_IPV4)))
			sort_ipv4(lane, &sorted, mbufs[i]);
		else if (frame_ether(mbufs[i])->ether_type == RTE_BE16(RTE_ETHER_TYPE_IPV6))
			sort_ipv6(lane, &sorted, mbufs[i]);
		else
			arp_receive(lane, mbufs[i]);
	}
	hand_over_foreign(lane, &sorted);
	if (sorted.segment_count)
		tcp_input(lane->tcp, sorted.segments, sorted.segment_count);
}
