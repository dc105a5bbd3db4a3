/* ARP (RFC 826): answering, asking, announcing, and holding frames until a next hop answers. */
#include "dpdk/lane.h"

#include <rte_arp.h>

#define FRAME_BYTES (RTE_ETHER_HDR_LEN + sizeof(struct rte_arp_hdr))
#define HOLD_MAX_NS NS_PER_S
#define HOLD_CHECK_NS (500 * NS_PER_US)
/* Repeated, since a physical link takes seconds to come up. */
#define ANNOUNCEMENTS 4
#define ANNOUNCE_INTERVAL_NS (2 * NS_PER_S)

static const struct rte_ether_addr broadcast = { { 0xff, 0xff, 0xff, 0xff, 0xff, 0xff } };

static struct rte_arp_hdr *frame_arp(const struct rte_mbuf *mbuf)
{
	return rte_pktmbuf_mtod_offset(mbuf, struct rte_arp_hdr *, RTE_ETHER_HDR_LEN);
}

/* A reply to `to_mac`, or without one a broadcast request. */
static void send_arp(struct lane *lane, const struct rte_ether_addr *to_mac, uint32_t to_ip)
{
	const struct interface *interface = lane->interface;
	struct rte_mbuf *mbuf = transmit_allocate(lane);

	if (!mbuf)
		return;
	mbuf->pkt_len = mbuf->data_len = FRAME_BYTES;
	*frame_ether(mbuf) =
		(struct rte_ether_hdr){ to_mac ? *to_mac : broadcast, interface->port.mac,
					RTE_BE16(RTE_ETHER_TYPE_ARP) };
	*frame_arp(mbuf) = (struct rte_arp_hdr){
		.arp_hardware = RTE_BE16(RTE_ARP_HRD_ETHER),
		.arp_protocol = RTE_BE16(RTE_ETHER_TYPE_IPV4),
		.arp_hlen = RTE_ETHER_ADDR_LEN,
		.arp_plen = sizeof(to_ip),
		.arp_opcode = htons(to_mac ? RTE_ARP_OP_REPLY : RTE_ARP_OP_REQUEST),
		.arp_data = { .arp_sha = interface->port.mac,
			      .arp_sip = interface->subnet.address,
			      .arp_tha = to_mac ? *to_mac : (struct rte_ether_addr){ { 0 } },
			      .arp_tip = to_ip },
	};
	counter_add(to_mac ? &lane->events.arp_replies_sent : &lane->events.arp_requests_sent, 1);
	transmit_frame(lane, mbuf);
}

static bool is_well_formed(const struct rte_mbuf *mbuf)
{
	const struct rte_arp_hdr *arp = frame_arp(mbuf);

	return mbuf->data_len >= FRAME_BYTES && arp->arp_hardware == RTE_BE16(RTE_ARP_HRD_ETHER) &&
	       arp->arp_protocol == RTE_BE16(RTE_ETHER_TYPE_IPV4) &&
	       arp->arp_hlen == RTE_ETHER_ADDR_LEN && arp->arp_plen == sizeof(uint32_t) &&
	       rte_is_valid_assigned_ether_addr(&arp->arp_data.arp_sha);
}

static void warn_of_conflict(const struct lane *lane, const struct rte_ether_addr *other)
{
	if (counter_read(&lane->drops.address_conflict) == 0)
		logger_print(LOGGER_WARNING,
			     "Another host (" RTE_ETHER_ADDR_PRT_FMT ") claims dpdk-address: "
			     "give one of the two a different address",
			     RTE_ETHER_ADDR_BYTES(other));
}

static void accept_arp(struct lane *lane, struct rte_mbuf *mbuf)
{
	struct interface *interface = lane->interface;
	const struct rte_arp_hdr *arp = frame_arp(mbuf);
	const struct rte_arp_ipv4 *says = &arp->arp_data;
	bool to_us = says->arp_tip == interface->subnet.address;

	neighbours_learn(&interface->neighbours, says->arp_sip, &says->arp_sha, lane->now_ns);
	if (to_us && arp->arp_opcode == RTE_BE16(RTE_ARP_OP_REQUEST)) {
		send_arp(lane, &says->arp_sha, says->arp_sip);
		rte_pktmbuf_free(mbuf);
	} else if (!to_us && says->arp_tip != says->arp_sip) {
		LANE_DROP(lane, mbuf, other_address);
	} else if (interface->exception) {
		/* The kernel keeps its own neighbours, from replies and announcements. */
		receive_pass_to_kernel(lane, mbuf);
	} else {
		rte_pktmbuf_free(mbuf);
	}
}

void arp_receive(struct lane *lane, struct rte_mbuf *mbuf)
{
	const struct subnet *subnet = &lane->interface->subnet;
	const struct rte_arp_ipv4 *says = &frame_arp(mbuf)->arp_data;

	if (!is_well_formed(mbuf)) {
		LANE_DROP(lane, mbuf, bad_arp);
	} else if (rte_is_same_ether_addr(&says->arp_sha, &lane->interface->port.mac) ||
		   /* A host that probes for a free address sends from 0.0.0.0 (RFC 5227). */
		   (says->arp_sip && !subnet_allows_host(subnet, says->arp_sip))) {
		LANE_DROP(lane, mbuf, martian_source);
	} else if (says->arp_sip == subnet->address) {
		warn_of_conflict(lane, &says->arp_sha);
		LANE_DROP(lane, mbuf, address_conflict);
	} else {
		accept_arp(lane, mbuf);
	}
}

static void ask_unless_heard(struct lane *lane, uint32_t next_hop, uint64_t within_ns)
{
	if (neighbours_claim_question(&lane->interface->neighbours, next_hop, within_ns,
				      lane->now_ns))
		send_arp(lane, NULL, next_hop);
}

void arp_refresh_route(struct lane *lane, struct route *route, uint32_t peer, bool doubted)
{
	struct neighbours *neighbours = &lane->interface->neighbours;
	uint32_t next_hop = subnet_next_hop(&lane->interface->subnet, peer);
	uint16_t version = neighbours_version(neighbours);

	if (next_hop && (doubted || !route->version))
		ask_unless_heard(lane, next_hop, doubted ? NS_PER_S : NEIGHBOUR_FRESH_NS);
	if (neighbours_find(neighbours, next_hop, &route->mac) || route->version)
		route->version = version;
}

void arp_hold(struct lane *lane, struct rte_mbuf *mbuf, uint32_t peer)
{
	uint32_t next_hop = subnet_next_hop(&lane->interface->subnet, peer);

	if (!next_hop || lane->unresolved_count == LANE_UNRESOLVED_MAX) {
		LANE_DROP(lane, mbuf, unresolved);
		return;
	}
	lane->unresolved[lane->unresolved_count++] =
		(struct unresolved){ mbuf, next_hop, lane->now_ns + HOLD_MAX_NS };
	lane_schedule_chores(lane, lane->now_ns + HOLD_CHECK_NS);
}

/* The answer may have come to any lane, so each looks for itself. */
static void release_resolved(struct lane *lane)
{
	unsigned kept = 0;

	for (unsigned i = 0; i < lane->unresolved_count; i++) {
		struct unresolved held = lane->unresolved[i];

		if (neighbours_find(&lane->interface->neighbours, held.next_hop,
				    &frame_ether(held.mbuf)->dst_addr)) {
			transmit_frame(lane, held.mbuf);
		} else if (lane->now_ns >= held.give_up_ns) {
			LANE_DROP(lane, held.mbuf, unresolved);
		} else {
			ask_unless_heard(lane, held.next_hop, 0);
			lane->unresolved[kept++] = held;
		}
	}
	lane->unresolved_count = kept;
	if (kept)
		lane_schedule_chores(lane, lane->now_ns + HOLD_CHECK_NS);
}

/* Tells the subnet that the address now has our MAC address (RFC 5227 2.3). */
static void announce(struct lane *lane)
{
	if (lane->now_ns >= lane->announce_ns) {
		send_arp(lane, NULL, lane->interface->subnet.address);
		lane->announcements++;
		lane->announce_ns = lane->now_ns + ANNOUNCE_INTERVAL_NS;
	}
	lane_schedule_chores(lane, lane->announce_ns);
}

void arp_run_chores(struct lane *lane)
{
	release_resolved(lane);
	if (lane->index == LANE_FIRST && lane->announcements < ANNOUNCEMENTS)
		announce(lane);
}
