/* ARP (RFC 826): answering, asking and announcing. */
#include "dpdk/lane.h"

#include <rte_arp.h>

#define FRAME_BYTES (RTE_ETHER_HDR_LEN + sizeof(struct rte_arp_hdr))
/* Repeated, since a switch may not forward at once. */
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

static void accept_arp(struct lane *lane, struct rte_mbuf *mbuf)
{
	struct interface *interface = lane->interface;
	const struct rte_arp_hdr *arp = frame_arp(mbuf);
	const struct rte_arp_ipv4 *says = &arp->arp_data;
	bool to_us = says->arp_tip == interface->subnet.address;
	struct address sender = address_of_ip(ADDRESS_IPV4, &(uint32_t){ says->arp_sip });

	neighbours_learn(&interface->neighbours, &sender, &says->arp_sha, lane->now_ns);
	if (to_us && arp->arp_opcode == RTE_BE16(RTE_ARP_OP_REQUEST)) {
		send_arp(lane, &says->arp_sha, says->arp_sip);
		rte_pktmbuf_free(mbuf);
	} else if (!to_us && says->arp_tip != says->arp_sip) {
		LANE_DROP(lane, mbuf, other_address);
	} else {
		routes_share_with_kernel(lane, mbuf);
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
		routes_warn_of_conflict(lane, &says->arp_sha);
		LANE_DROP(lane, mbuf, address_conflict);
	} else {
		accept_arp(lane, mbuf);
	}
}

void arp_ask(struct lane *lane, uint32_t ip)
{
	send_arp(lane, NULL, ip);
}

/* Tells the subnet that the address now has our MAC address (RFC 5227 2.3). */
void arp_run_chores(struct lane *lane)
{
	if (lane->announcements == ANNOUNCEMENTS)
		return;
	if (lane->now_ns >= lane->announce_ns) {
		arp_ask(lane, lane->interface->subnet.address);
		lane->announcements++;
		lane->announce_ns = lane->now_ns + ANNOUNCE_INTERVAL_NS;
	}
	lane_schedule_chores(lane, lane->announce_ns);
}

void arp_start_over(struct lane *lane)
{
	lane->announcements = 0;
	lane->announce_ns = 0;
}
