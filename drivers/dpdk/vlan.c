/* An 802.1Q tag, in software: it comes off and goes on at the port, so no other code sees it. */
#include "dpdk/lane.h"

#define VLAN_ID_MASK 0xfff

unsigned vlan_admit(struct lane *lane, struct rte_mbuf **mbufs, unsigned count)
{
	unsigned kept = 0;

	for (unsigned i = 0; i < count; i++) {
		struct rte_mbuf *mbuf = mbufs[i];
		/* A virtual function may strip the tag unasked. */
		bool had_tag = mbuf->ol_flags & RTE_MBUF_F_RX_VLAN_STRIPPED ||
			       (mbuf->data_len >= RTE_ETHER_HDR_LEN + RTE_VLAN_HLEN &&
				rte_vlan_strip(mbuf) == 0);

		if (had_tag && (mbuf->vlan_tci & VLAN_ID_MASK) == lane->interface->port.vlan)
			mbufs[kept++] = mbuf;
		else
			LANE_DROP(lane, mbuf, other_vlan);
	}
	return kept;
}

void vlan_tag(const struct lane *lane, struct rte_mbuf **mbufs, unsigned count)
{
	for (unsigned i = 0; i < count; i++) {
		mbufs[i]->vlan_tci = lane->interface->port.vlan;

		/* This also lengthens the header that offloads are told of. */
		int result = rte_vlan_insert(&mbufs[i]);

		ASSERT(result == 0); /* our frames are unshared, and have headroom */
	}
}
