/* Next hops, by ARP or neighbour discovery: asking, and holding frames until they answer. */
#include "dpdk/lane.h"

#define HOLD_MAX_NS NS_PER_S
#define HOLD_CHECK_NS (500 * NS_PER_US)

static void ask_unless_heard(struct lane *lane, const struct address *next_hop, uint64_t within_ns)
{
	if (!neighbours_claim_question(&lane->interface->neighbours, next_hop, within_ns,
				       lane->now_ns))
		return;
	if (next_hop->family == ADDRESS_IPV4)
		arp_ask(lane, load_u32(next_hop->ip));
	else
		discovery_ask(lane, next_hop->ip);
}

void routes_refresh(struct lane *lane, struct route *route, const struct address *peer,
		    bool doubted)
{
	struct neighbours *neighbours = &lane->interface->neighbours;
	struct address next_hop = subnet_route(&lane->interface->subnet, peer);
	uint16_t version = neighbours_version(neighbours);

	if (next_hop.family && (doubted || !route->version))
		ask_unless_heard(lane, &next_hop, doubted ? NS_PER_S : NEIGHBOUR_FRESH_NS);
	if (neighbours_find(neighbours, &next_hop, &route->mac) || route->version)
		route->version = version;
}

void routes_hold(struct lane *lane, struct rte_mbuf *mbuf, const struct address *peer)
{
	struct address next_hop = subnet_route(&lane->interface->subnet, peer);

	if (!next_hop.family || lane->unresolved_count == LANE_UNRESOLVED_MAX) {
		LANE_DROP(lane, mbuf, unresolved);
		return;
	}
	lane->unresolved[lane->unresolved_count++] =
		(struct unresolved){ mbuf, next_hop, lane->now_ns + HOLD_MAX_NS };
	lane_schedule_chores(lane, lane->now_ns + HOLD_CHECK_NS);
}

/* The answer may have come to any lane, so each looks for itself. */
void routes_run_chores(struct lane *lane)
{
	unsigned kept = 0;

	for (unsigned i = 0; i < lane->unresolved_count; i++) {
		struct unresolved held = lane->unresolved[i];

		if (neighbours_find(&lane->interface->neighbours, &held.next_hop,
				    &frame_ether(held.mbuf)->dst_addr)) {
			transmit_frame(lane, held.mbuf);
		} else if (lane->now_ns >= held.give_up_ns) {
			LANE_DROP(lane, held.mbuf, unresolved);
		} else {
			ask_unless_heard(lane, &held.next_hop, 0);
			lane->unresolved[kept++] = held;
		}
	}
	lane->unresolved_count = kept;
	if (kept)
		lane_schedule_chores(lane, lane->now_ns + HOLD_CHECK_NS);
}

void routes_share_with_kernel(struct lane *lane, struct rte_mbuf *mbuf)
{
	if (lane->interface->exception)
		receive_pass_to_kernel(lane, mbuf);
	else
		rte_pktmbuf_free(mbuf);
}

void routes_warn_of_conflict(const struct lane *lane, const struct rte_ether_addr *rival)
{
	if (counter_read(&lane->drops.address_conflict) == 0)
		logger_print(LOGGER_WARNING,
			     "Another host (" RTE_ETHER_ADDR_PRT_FMT ") claims dpdk-address: "
			     "give one of the two a different address",
			     RTE_ETHER_ADDR_BYTES(rival));
}
