/* A port with jumbo frames and a VLAN tag. */
#include <netinet/ip_icmp.h>

#include "wire.h"

#define MTU 9000
#define VLAN 42
#define TAGGED_BYTES (RTE_ETHER_HDR_LEN + RTE_VLAN_HLEN)

static struct rte_mbuf *tagged(struct rte_mbuf *mbuf, uint16_t tag)
{
	mbuf->vlan_tci = tag;
	assert_int_equal(rte_vlan_insert(&mbuf), 0);
	return mbuf;
}

static void arrive(struct rte_mbuf *mbuf)
{
	if (vlan_admit(wire.interface->lanes[0], &mbuf, 1))
		wire_deliver(mbuf);
}

static const struct rte_ipv4_hdr *sent_behind_tag(uint16_t type)
{
	assert_int_equal(wire.sent_count, 1);

	const struct rte_ether_hdr *ether = frame_ether(wire.sent[0]);
	const struct rte_vlan_hdr *tag = (const void *)(ether + 1);

	assert_int_equal(ether->ether_type, htons(RTE_ETHER_TYPE_VLAN));
	assert_int_equal(tag->vlan_tci, htons(VLAN));
	assert_int_equal(tag->eth_proto, htons(type));
	return (const void *)(tag + 1);
}

static void the_announcement_is_tagged(void **state UNUSED)
{
	wire_run(0);
	sent_behind_tag(RTE_ETHER_TYPE_ARP);
}

static void only_our_vlan_is_heard_at_any_priority(void **state UNUSED)
{
	struct rte_mbuf *stripped = make_syn(5001, LISTENING_PORT);

	arrive(make_syn(5000, LISTENING_PORT));
	arrive(tagged(make_syn(5000, LISTENING_PORT), VLAN + 1));
	arrive(tagged(tagged(make_syn(5000, LISTENING_PORT), VLAN), VLAN));
	assert_int_equal(wire_count("dpdk_drop_other_vlan"), 3);
	assert_int_equal(wire.sent_count, 0);

	arrive(tagged(make_syn(5000, LISTENING_PORT), 5 << 13 | VLAN));
	assert_int_equal(sent_behind_tag(RTE_ETHER_TYPE_IPV4)->dst_addr, PEER_IP);
	wire_forget_sent();
	stripped->ol_flags = RTE_MBUF_F_RX_VLAN | RTE_MBUF_F_RX_VLAN_STRIPPED;
	stripped->vlan_tci = VLAN;
	arrive(stripped);
	sent_behind_tag(RTE_ETHER_TYPE_IPV4);
}

static void a_handshake_offers_jumbo_segments(void **state UNUSED)
{
	const uint8_t option[] = { 2, 4, (MTU - 40) >> 8, (MTU - 40) & 0xff };

	arrive(tagged(make_syn(5000, LISTENING_PORT), VLAN));
	assert_memory_equal((struct rte_tcp_hdr *)ip_payload(sent_behind_tag(RTE_ETHER_TYPE_IPV4)) +
				    1,
			    option, sizeof(option));
}

static void a_jumbo_frame_that_the_nic_chained_is_joined(void **state UNUSED)
{
	static uint8_t echo[MTU - sizeof(struct rte_ipv4_hdr)] = { ICMP_ECHO };

	memset(echo + 8, 'x', sizeof(echo) - 8);
	memcpy(echo + 2, &(uint16_t){ ~rte_raw_cksum(echo, sizeof(echo)) }, 2);

	struct rte_mbuf *head = make_ipv4(IPPROTO_ICMP, echo, sizeof(echo));
	struct rte_mbuf *tail = rte_pktmbuf_copy(head, head->pool, 8192, UINT32_MAX);

	rte_pktmbuf_trim(head, tail->pkt_len);
	rte_pktmbuf_chain(head, tail);
	arrive(tagged(head, VLAN));
	assert_memory_equal((char *)ip_payload(sent_behind_tag(RTE_ETHER_TYPE_IPV4)) + 4, echo + 4,
			    sizeof(echo) - 4);
	assert_int_equal(wire.sent[0]->data_len, TAGGED_BYTES + MTU);
}

static void offloads_are_told_of_the_tag(void **state UNUSED)
{
	static char payload[30000];

	wire_transmit("192.0.2.9", (struct span){ payload, sizeof(payload) }, 8948,
		      CHECKSUM_OFFLOADS);
	sent_behind_tag(RTE_ETHER_TYPE_IPV4);
	rte_mbuf_sanity_check(wire.sent[0], true);
	assert_int_equal(wire.sent[0]->tx_offload,
			 rte_mbuf_tx_offload(TAGGED_BYTES, 20, 32, 8948, 0, 0, 0));
}

static int open_port(void **state UNUSED)
{
	return wire_open(&(struct wire_setup){ "192.0.2.5/24", "", MTU, VLAN });
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(the_announcement_is_tagged),
		TEST(only_our_vlan_is_heard_at_any_priority),
		TEST(a_handshake_offers_jumbo_segments),
		TEST(a_jumbo_frame_that_the_nic_chained_is_joined),
		TEST(offloads_are_told_of_the_tag),
	};

	return cmocka_run_group_tests(tests, open_port, wire_close);
}
