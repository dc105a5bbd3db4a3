/* Frames in and out of the whole driver, including the offloads that no virtual NIC has. */
#include <netinet/ip_icmp.h>

#include "wire.h"

#include <rte_arp.h>

static const struct rte_tcp_hdr *sent_tcp(unsigned index)
{
	assert_in_range(index + 1, 1, wire.sent_count);
	assert_int_equal(frame_ether(wire.sent[index])->ether_type, htons(RTE_ETHER_TYPE_IPV4));
	return ip_payload(frame_ip(wire.sent[index]));
}

static void expect_only_arp(uint16_t operation, uint32_t to_ip)
{
	assert_int_equal(wire.sent_count, 1);

	const struct rte_arp_hdr *arp = (const void *)(frame_ether(wire.sent[0]) + 1);

	assert_int_equal(frame_ether(wire.sent[0])->ether_type, htons(RTE_ETHER_TYPE_ARP));
	assert_int_equal(arp->arp_opcode, htons(operation));
	assert_int_equal(arp->arp_data.arp_sip, OUR_IP);
	assert_int_equal(arp->arp_data.arp_tip, to_ip);
	assert_true(rte_is_same_ether_addr(&arp->arp_data.arp_sha, &wire.interface->port.mac));
	wire_forget_sent();
}

static void the_address_is_announced_at_start(void **state UNUSED)
{
	wire_run(0);
	expect_only_arp(RTE_ARP_OP_REQUEST, OUR_IP);
}

static void arp_is_answered_for_our_address_alone(void **state UNUSED)
{
	wire_deliver(make_arp(RTE_ARP_OP_REQUEST, PEER_IP, OUR_IP, peer_mac));
	expect_only_arp(RTE_ARP_OP_REPLY, PEER_IP);
	expect_drop(make_arp(RTE_ARP_OP_REQUEST, PEER_IP, GATEWAY_IP, peer_mac),
		    "dpdk_drop_other_address");
	expect_drop(make_arp(RTE_ARP_OP_REQUEST, OUR_IP, OUR_IP, peer_mac),
		    "dpdk_drop_address_conflict");
	expect_drop(make_arp(RTE_ARP_OP_REQUEST, PEER_IP, OUR_IP, (struct rte_ether_addr){ { 1 } }),
		    "dpdk_drop_bad_arp");
}

static void a_syn_is_answered_by_the_lane_that_owns_it(void **state UNUSED)
{
	uint64_t steered = wire_count("dpdk_steered");

	for (unsigned i = 0; i < 32; i++) {
		unsigned owner = steering_owner(&wire.interface->port.steering, PEER_IP,
						htons(5000 + i), htons(LISTENING_PORT));

		wire_deliver(make_syn(5000 + i, LISTENING_PORT));
		assert_int_equal(sent_tcp(i)->tcp_flags, RTE_TCP_SYN_FLAG | RTE_TCP_ACK_FLAG);
		assert_int_equal(rte_ipv4_udptcp_cksum(frame_ip(wire.sent[i]), sent_tcp(i)), 0);
		assert_int_equal(rte_ipv4_cksum(frame_ip(wire.sent[i])), 0);
		assert_ptr_equal(wire.sent[i]->pool, wire.interface->lanes[owner]->queue->pool);
	}
	assert_in_range(wire_count("dpdk_steered") - steered, 8, 24);
}

static void a_pinned_port_is_answered_by_its_lane_alone(void **state UNUSED)
{
	struct network *network = &wire.interface->network;

	for (unsigned lane = 0; lane < WIRE_LANES; lane++) {
		struct listen_options options = { .address.port = 7100 + lane,
						  .backlog = 128,
						  .handler = &wire_handler,
						  .pinned = true,
						  .lcore = lane };

		assert_int_equal(network->ops->listen(network, &options), 0);
		assert_int_equal(network->ops->listen(network, &options), -EADDRINUSE);
		for (unsigned i = 0; i < 32; i++) {
			wire_deliver(make_syn(5000 + i, options.address.port));
			assert_int_equal(sent_tcp(i)->tcp_flags,
					 RTE_TCP_SYN_FLAG | RTE_TCP_ACK_FLAG);
			assert_ptr_equal(wire.sent[i]->pool,
					 wire.interface->lanes[lane]->queue->pool);
		}
		wire_forget_sent();
	}
}

static void impossible_sources_are_dropped(void **state UNUSED)
{
	const char *sources[] = { "127.0.0.1", "0.0.0.0",     "224.0.0.1",	"192.0.2.5",
				  "192.0.2.0", "192.0.2.255", "255.255.255.255" };

	for (size_t i = 0; i < COUNT_OF(sources); i++) {
		struct rte_mbuf *mbuf = make_syn(5000, LISTENING_PORT);

		frame_ip(mbuf)->src_addr = inet_addr(sources[i]);
		expect_drop(resealed(mbuf), "dpdk_drop_martian_source");
	}
}

static void each_kind_of_damage_has_its_counter(void **state UNUSED)
{
	const struct {
		unsigned offset;
		uint8_t flip;
		bool reseal;
		const char *counter;
	} cases[] = {
		{ 5, 1, false, "dpdk_drop_other_mac" },
		{ 6, 1, false, "dpdk_drop_martian_source" },
		{ 12, 1, false, "dpdk_drop_other_ethertype" },
		{ 14, 1, false, "dpdk_drop_bad_ip_header" },
		{ 14, 0x20, true, "dpdk_drop_bad_ip_header" },
		{ 16, 1, true, "dpdk_drop_bad_length" },
		{ 17, 8, true, "dpdk_drop_bad_length" },
		{ 22, 1, false, "dpdk_drop_bad_ip_checksum" },
		{ 23, IPPROTO_TCP ^ IPPROTO_UDP, true, "dpdk_drop_other_protocol" },
		{ 23, IPPROTO_TCP ^ IPPROTO_ICMP, true, "dpdk_drop_bad_icmp" },
		{ 33, 1, true, "dpdk_drop_other_address" },
		{ 40, 1, false, "dpdk_drop_bad_tcp_checksum" },
	};

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		struct rte_mbuf *mbuf = make_syn(5000, LISTENING_PORT);

		rte_pktmbuf_mtod(mbuf, uint8_t *)[cases[i].offset] ^= cases[i].flip;
		expect_drop(cases[i].reseal ? resealed(mbuf) : mbuf, cases[i].counter);
	}
}

static void a_checksum_that_the_nic_vouches_for_is_not_summed(void **state UNUSED)
{
	struct rte_mbuf *mbuf = make_syn(5000, LISTENING_PORT);

	((struct rte_tcp_hdr *)ip_payload(frame_ip(mbuf)))->cksum = 0;
	mbuf->ol_flags = RTE_MBUF_F_RX_L4_CKSUM_NONE;
	wire_deliver(mbuf);
	assert_int_equal(sent_tcp(0)->dst_port, htons(5000));
}

static void only_the_kernels_own_ports_are_for_the_kernel(void **state UNUSED)
{
	struct rte_mbuf *answer = make_syn(5000, 40000);

	wire.interface->port_uses[26379] = PORT_KERNEL_SERVES;
	wire.interface->port_uses[40000] = PORT_KERNEL_OPENED;
	expect_drop(make_syn(5000, 26379), "dpdk_drop_no_kernel");
	((struct rte_tcp_hdr *)ip_payload(frame_ip(answer)))->tcp_flags |= RTE_TCP_ACK_FLAG;
	expect_drop(answer, "dpdk_drop_no_kernel");
	wire_deliver(make_syn(5000, 40000));
	wire_deliver(make_syn(5000, 22));
	assert_true(sent_tcp(0)->tcp_flags & sent_tcp(1)->tcp_flags & RTE_TCP_RST_FLAG);
}

static void an_undone_checksum_is_finished_for_the_kernel(void **state UNUSED)
{
	struct rte_mbuf *mbuf = make_syn(5000, 26379);
	struct rte_tcp_hdr *tcp = ip_payload(frame_ip(mbuf));
	uint16_t finished = tcp->cksum;

	wire.interface->port_uses[26379] = PORT_KERNEL_SERVES;
	tcp->cksum = rte_ipv4_phdr_cksum(frame_ip(mbuf), 0);
	mbuf->ol_flags = RTE_MBUF_F_RX_L4_CKSUM_NONE;
	rte_pktmbuf_refcnt_update(mbuf, 1);
	expect_drop(mbuf, "dpdk_drop_no_kernel");
	assert_int_equal(tcp->cksum, finished);
	rte_pktmbuf_free(mbuf);
}

/* A NIC's ring, with this many numbered frames left in it. */
static unsigned ring_left, ring_next;

static uint16_t receive_from_ring(void *queue UNUSED, struct rte_mbuf **mbufs, uint16_t most)
{
	uint16_t count = MIN(most, ring_left);

	ring_left -= count;
	for (unsigned i = 0; i < count; i++)
		mbufs[i] = make_syn(ring_next++, LISTENING_PORT);
	return count;
}

static void a_lane_that_falls_behind_empties_the_ring_in_order(void **state UNUSED)
{
	struct rte_eth_fp_ops *ops = &rte_eth_fp_ops[wire.interface->port.id], former = *ops;
	struct rte_mbuf *mbufs[BACKLOG_BURST];
	struct backlog backlog = { 0 };
	unsigned taken = 0, count;

	assert_int_equal(backlog_init(&backlog, WIRE_LANES, 1024, SOCKET_ID_ANY), 0);
	ops->rx_pkt_burst = receive_from_ring;
	ring_left = 2000;
	while ((count = backlog_receive(&backlog, wire.interface->port.queues, mbufs))) {
		bool behind = taken >= BACKLOG_PATIENCE_BURSTS * BACKLOG_BURST;

		assert_int_equal(ring_next, MIN(taken + (behind ? 1024 : BACKLOG_BURST), 2000));
		for (unsigned i = 0; i < count; i++)
			assert_int_equal(
				((struct rte_tcp_hdr *)ip_payload(frame_ip(mbufs[i])))->src_port,
				htons(taken + i));
		taken += count;
		rte_pktmbuf_free_bulk(mbufs, count);
	}
	assert_int_equal(taken, 2000);
	*ops = former;
	backlog_free(&backlog);
}

static struct rte_mbuf *fragment_of(const struct rte_mbuf *whole, unsigned offset, unsigned len)
{
	const struct rte_ipv4_hdr *ip = frame_ip(whole);
	struct rte_mbuf *part = make_ipv4(ip->next_proto_id, (char *)ip_payload(ip) + offset, len);

	frame_ip(part)->fragment_offset =
		htons(offset / 8 | (offset + len < ip_payload_len(ip) ? RTE_IPV4_HDR_MF_FLAG : 0));
	return resealed(part);
}

static void fragments_are_joined_in_any_order_or_expire(void **state UNUSED)
{
	struct rte_mbuf *whole = make_syn(5000, LISTENING_PORT);
	uint64_t dropped = wire_count("dpdk_drop_fragment");

	wire_deliver(fragment_of(whole, 16, 4));
	wire_deliver(fragment_of(whole, 0, 8));
	assert_int_equal(wire.sent_count, 0);
	wire_deliver(fragment_of(whole, 8, 8));
	assert_int_equal(sent_tcp(0)->tcp_flags, RTE_TCP_SYN_FLAG | RTE_TCP_ACK_FLAG);

	wire_deliver(fragment_of(whole, 0, 8));
	wire_run(2 * NS_PER_S);
	assert_int_equal(wire_count("dpdk_drop_fragment"), dropped + 1);
	rte_pktmbuf_free(whole);
}

static void randomly_damaged_frames_leak_nothing(void **state UNUSED)
{
	struct rte_mbuf *syn = make_syn(5000, LISTENING_PORT);
	struct random random = { 3 };
	uint8_t too_big[4 + 40] = { 0, 0, 4, 0 };

	frame_ip(syn)->src_addr = OUR_IP;
	memcpy(too_big + 4, frame_ip(syn), 40);
	for (int i = 0; i < 30000; i++) {
		uint8_t quoted[sizeof(too_big)];

		memcpy(quoted, too_big, sizeof(quoted));
		quoted[random_below(&random, sizeof(quoted))] = (uint8_t)random_next(&random);

		struct rte_mbuf *mbuf =
			i % 4 == 0   ? make_syn(5000, LISTENING_PORT)
			: i % 4 == 1 ? make_arp(RTE_ARP_OP_REQUEST, PEER_IP, OUR_IP, peer_mac)
			: i % 4 == 2 ? fragment_of(syn, i % 3 * 8, i % 3 == 2 ? 4 : 8)
				     : make_icmp(ICMP_DEST_UNREACH, ICMP_FRAG_NEEDED, quoted,
						 random_below(&random, sizeof(quoted) + 1));

		rte_pktmbuf_mtod(mbuf, uint8_t *)[random_below(&random, mbuf->data_len)] ^=
			1 << random_below(&random, 8);
		if (random_below(&random, 8) == 0)
			rte_pktmbuf_trim(mbuf, random_below(&random, mbuf->data_len));
		mbuf->ol_flags = RTE_MBUF_F_RX_IP_CKSUM_GOOD | RTE_MBUF_F_RX_L4_CKSUM_GOOD;
		wire_deliver(mbuf);
		wire_forget_sent();
	}
	rte_pktmbuf_free(syn);
}

static void connections_wait_for_the_gateway_and_come_back_to_their_lane(void **state UNUSED)
{
	const struct rte_ether_addr router = { { 2, 0, 0, 0, 0, 1 } }, spare = { { 2, 1 } };
	struct port_range ephemeral = kernel_ephemeral_ports();

	for (unsigned i = 0; i < 20; i++)
		assert_non_null(connect_from(i % WIRE_LANES, "198.51.100.7"));
	wire_run(0);
	expect_only_arp(RTE_ARP_OP_REQUEST, GATEWAY_IP);
	wire_deliver(make_arp(RTE_ARP_OP_REPLY, GATEWAY_IP, OUR_IP, router));
	wire_run(NS_PER_MS);
	assert_int_equal(wire.sent_count, 20);
	for (unsigned i = 0; i < 20; i++) {
		unsigned owner =
			steering_owner(&wire.interface->port.steering, inet_addr("198.51.100.7"),
				       htons(7000), sent_tcp(i)->src_port);

		assert_ptr_equal(wire.sent[i]->pool, wire.interface->lanes[owner]->queue->pool);
		assert_not_in_range(ntohs(sent_tcp(i)->src_port), ephemeral.min, ephemeral.max);
		assert_true(rte_is_same_ether_addr(&frame_ether(wire.sent[i])->dst_addr, &router));
	}

	/* Another router takes over the address, and the retransmissions follow it. */
	wire_forget_sent();
	wire_run(900 * NS_PER_MS);
	wire_deliver(make_arp(RTE_ARP_OP_REQUEST, GATEWAY_IP, GATEWAY_IP, spare));
	wire_forget_sent();
	for (int i = 0; i < 30 && !wire.sent_count; i++)
		wire_run(100 * NS_PER_MS);
	assert_true(wire.sent_count > 0);
	assert_true(rte_is_same_ether_addr(&frame_ether(wire.sent[wire.sent_count - 1])->dst_addr,
					   &spare));
}

static void connecting_to_an_impossible_peer_fails_at_once(void **state UNUSED)
{
	assert_null(connect_from(0, "127.0.0.1"));
	assert_int_equal(errno, ENETUNREACH);
	assert_null(connect_from(0, "2001:db8::1"));
	assert_int_equal(errno, EAFNOSUPPORT);
}

static void a_full_neighbour_table_still_learns(void **state UNUSED)
{
	struct neighbours *neighbours = &wire.interface->neighbours;
	struct rte_ether_addr found;
	struct address ip = address_of_ip(ADDRESS_IPV4, &(uint32_t){ 1 });

	neighbours_learn(neighbours, &ip, &peer_mac, wire.now_ns);
	assert_false(neighbours_find(neighbours, &ip, &found));
	for (uint32_t i = 1; i < 3 * NEIGHBOURS_MAX; i++) {
		store_u32(ip.ip, i);
		assert_true(neighbours_claim_question(neighbours, &ip, NS_PER_S, wire.now_ns));
		assert_false(neighbours_claim_question(neighbours, &ip, NS_PER_S, wire.now_ns));
		neighbours_learn(neighbours, &ip, &peer_mac, wire.now_ns);
		assert_true(neighbours_find(neighbours, &ip, &found));
	}
}

static char payload[60000];

static void send_offloaded(uint32_t len, uint16_t mss)
{
	for (size_t i = 0; i < sizeof(payload); i++)
		payload[i] = (char)(i % 251);
	wire_transmit("192.0.2.9", (struct span){ payload, len }, mss, CHECKSUM_OFFLOADS);
}

static void expect_offloaded(unsigned index, uint32_t offset, uint32_t len, uint16_t tso_mss)
{
	static char copy[sizeof(payload)];
	const struct rte_tcp_hdr *tcp = sent_tcp(index);
	const struct rte_mbuf *mbuf = wire.sent[index];

	rte_mbuf_sanity_check(mbuf, true);
	assert_int_equal(mbuf->ol_flags, RTE_MBUF_F_TX_IPV4 | RTE_MBUF_F_TX_IP_CKSUM |
						 RTE_MBUF_F_TX_TCP_CKSUM |
						 (tso_mss ? RTE_MBUF_F_TX_TCP_SEG : 0));
	assert_int_equal(mbuf->tx_offload, rte_mbuf_tx_offload(14, 20, 32, tso_mss, 0, 0, 0));
	assert_int_equal(frame_ip(mbuf)->hdr_checksum, 0);
	assert_int_equal(ip_payload_len(frame_ip(mbuf)), 32 + len);
	assert_int_equal(tcp->cksum, rte_ipv4_phdr_cksum(frame_ip(mbuf), mbuf->ol_flags));
	assert_int_equal(ntohl(tcp->sent_seq), (uint32_t)(FIRST_SEQUENCE + offset));
	assert_int_equal(mbuf->pkt_len, 66 + len);
	assert_memory_equal(rte_pktmbuf_read(mbuf, 66, len, copy), payload + offset, len);
}

static void offloads_get_the_pseudo_header_that_nics_expect(void **state UNUSED)
{
	send_offloaded(1448, 1448);
	expect_offloaded(0, 0, 1448, 0);
	send_offloaded(sizeof(payload), 1448);
	expect_offloaded(1, 0, sizeof(payload), 1448);
	assert_int_equal(wire.sent[1]->nb_segs, 30);
}

static void pieces_too_small_for_tso_are_cut_in_software(void **state UNUSED)
{
	send_offloaded(250, 100);
	assert_int_equal(wire.sent_count, 3);
	for (unsigned i = 0; i < 3; i++) {
		expect_offloaded(i, i * 100, i < 2 ? 100 : 50, 0);
		assert_int_equal(sent_tcp(i)->tcp_flags & RTE_TCP_FIN_FLAG, i == 2);
	}
}

static unsigned resets_taken;

/* Takes one frame in every other burst. */
static uint16_t transmit_slowly(void *queue UNUSED, struct rte_mbuf **mbufs, uint16_t count)
{
	static unsigned bursts;

	if (!count || bursts++ % 2)
		return 0;
	resets_taken += ((struct rte_tcp_hdr *)ip_payload(frame_ip(mbufs[0])))->tcp_flags ==
			(RTE_TCP_RST_FLAG | RTE_TCP_ACK_FLAG);
	rte_pktmbuf_free(mbufs[0]);
	return 1;
}

/* It closes the port, so it comes last. */
static void every_reset_leaves_a_slow_port_at_shutdown(void **state)
{
	for (unsigned i = 0; i < 250; i++) {
		wire_deliver(make_syn(5000 + i, LISTENING_PORT));
		wire_forget_sent();
	}
	assert_int_equal(wire_count("tcp_flows"), 250);
	rte_eth_fp_ops[wire.interface->port.id].tx_pkt_burst = transmit_slowly;
	wire_close(state);
	assert_int_equal(resets_taken, 250);
}

static int open_ipv4(void **state UNUSED)
{
	return wire_open(&(struct wire_setup){ "192.0.2.5/24", "192.0.2.1" });
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(the_address_is_announced_at_start),
		TEST(arp_is_answered_for_our_address_alone),
		TEST(a_syn_is_answered_by_the_lane_that_owns_it),
		TEST(a_pinned_port_is_answered_by_its_lane_alone),
		TEST(impossible_sources_are_dropped),
		TEST(each_kind_of_damage_has_its_counter),
		TEST(a_checksum_that_the_nic_vouches_for_is_not_summed),
		TEST(only_the_kernels_own_ports_are_for_the_kernel),
		TEST(an_undone_checksum_is_finished_for_the_kernel),
		TEST(a_lane_that_falls_behind_empties_the_ring_in_order),
		TEST(fragments_are_joined_in_any_order_or_expire),
		TEST(connections_wait_for_the_gateway_and_come_back_to_their_lane),
		TEST(connecting_to_an_impossible_peer_fails_at_once),
		TEST(a_full_neighbour_table_still_learns),
		TEST(offloads_get_the_pseudo_header_that_nics_expect),
		TEST(pieces_too_small_for_tso_are_cut_in_software),
		TEST(randomly_damaged_frames_leak_nothing),
		cmocka_unit_test(every_reset_leaves_a_slow_port_at_shutdown),
	};

	return cmocka_run_group_tests(tests, open_ipv4, NULL);
}
