/* A port with IPv6 alone. */
#include <netinet/icmp6.h>

#include "wire.h"

#define US "2001:db8::5"
#define PEER "2001:db8::9"
#define ROUTER "fe80::1"
#define OUR_GROUP "ff02::1:ff00:5"
#define MLD2_REPORT 143

static void expect_ip(const void *ip, const char *text)
{
	char its[INET6_ADDRSTRLEN];

	assert_string_equal(inet_ntop(AF_INET6, ip, its, sizeof(its)), text);
}

/* The payload of a frame that was sent, after a check of its addresses and checksum. */
static const uint8_t *sent_to(unsigned index, const char *to)
{
	assert_in_range(index + 1, 1, wire.sent_count);

	struct rte_ipv6_hdr ip = *frame_ipv6(wire.sent[index]);
	const uint8_t *payload = (const uint8_t *)(frame_ipv6(wire.sent[index]) + 1);

	assert_int_equal(frame_ether(wire.sent[index])->ether_type, htons(RTE_ETHER_TYPE_IPV6));
	expect_ip(ip.dst_addr, to);
	if (ip.proto == IPPROTO_HOPOPTS) {
		ip.proto = payload[0];
		ip.payload_len = htons(ntohs(ip.payload_len) - 8);
		payload += 8;
	}
	assert_int_equal(rte_ipv6_udptcp_cksum(&ip, payload), 0);
	return payload;
}

static void expect_discovery(unsigned index, const char *to, uint8_t type, uint8_t flags,
			     const char *target)
{
	const uint8_t *message = sent_to(index, to);

	assert_int_equal(frame_ipv6(wire.sent[index])->hop_limits, 255);
	assert_int_equal(message[0], type);
	assert_int_equal(message[4], flags);
	expect_ip(message + 8, target);
	assert_int_equal(wire.sent_count, index + 1);
	wire_forget_sent();
}

static struct rte_mbuf *make_discovery(const char *from, const char *to, uint8_t type,
				       uint8_t flags, const char *target)
{
	uint8_t message[24] = { type, [4] = flags };

	inet_pton(AF_INET6, target, message + 8);
	return make_ipv6(from, to, IPPROTO_ICMPV6, message, sizeof(message));
}

static struct rte_mbuf *make_solicitation(const char *target)
{
	return make_discovery(PEER, OUR_GROUP, ND_NEIGHBOR_SOLICIT, 0, target);
}

static struct rte_mbuf *make_rival(void)
{
	return make_discovery(US, "ff02::1", ND_NEIGHBOR_ADVERT, 0x20, US);
}

static struct rte_mbuf *make_syn6(const char *from, const char *to, uint16_t from_port)
{
	struct rte_tcp_hdr syn = { htons(from_port), htons(LISTENING_PORT), .data_off = 5 << 4,
				   .tcp_flags = RTE_TCP_SYN_FLAG, .rx_win = htons(1000) };

	return make_ipv6(from, to, IPPROTO_TCP, &syn, sizeof(syn));
}

/* Puts an extension header first. Its own first byte is filled in. */
static struct rte_mbuf *extended(struct rte_mbuf *mbuf, uint8_t protocol, const uint8_t header[8])
{
	struct rte_ipv6_hdr *ip = frame_ipv6(mbuf);
	uint8_t *payload = (uint8_t *)(ip + 1);

	rte_pktmbuf_append(mbuf, 8);
	memmove(payload + 8, payload, ntohs(ip->payload_len));
	memcpy(payload, header, 8);
	payload[0] = ip->proto;
	ip->proto = protocol;
	ip->payload_len = htons(ntohs(ip->payload_len) + 8);
	return mbuf;
}

static void the_address_is_checked_and_then_announced(void **state UNUSED)
{
	wire_run(0);
	assert_int_equal(sent_to(0, "ff02::16")[0], MLD2_REPORT);
	expect_ip(sent_to(0, "ff02::16") + 12, OUR_GROUP);
	expect_ip(frame_ipv6(wire.sent[1])->src_addr, "::");
	assert_memory_equal(&frame_ether(wire.sent[1])->dst_addr, "\x33\x33\xff\0\0\5", 6);
	expect_discovery(1, OUR_GROUP, ND_NEIGHBOR_SOLICIT, 0, US);
	wire_deliver(make_solicitation(US));
	expect_discovery(0, PEER, ND_NEIGHBOR_ADVERT, 0x40, US);
	wire_run(NS_PER_S);
	expect_discovery(1, "ff02::1", ND_NEIGHBOR_ADVERT, 0x20, US);
	wire_deliver(make_solicitation(US));
	expect_discovery(0, PEER, ND_NEIGHBOR_ADVERT, 0x60, US);
}

static void a_held_address_is_defended(void **state UNUSED)
{
	expect_drop(make_rival(), "dpdk_drop_address_conflict");
	wire_deliver(make_discovery("::", OUR_GROUP, ND_NEIGHBOR_SOLICIT, 0, US));
	expect_discovery(0, "ff02::1", ND_NEIGHBOR_ADVERT, 0x20, US);
}

static void a_duplicate_is_not_served_until_it_is_free(void **state UNUSED)
{
	struct lane *first = wire.interface->lanes[LANE_FIRST];

	discovery_start_over(first);
	lane_schedule_chores(first, 0);
	for (int i = 0; i < 5; i++) {
		wire_run(NS_PER_S);
		expect_discovery(1, OUR_GROUP, ND_NEIGHBOR_SOLICIT, 0, US);
		expect_drop(make_rival(), "dpdk_drop_address_conflict");
		expect_drop(make_solicitation(US), "dpdk_drop_other_address");
		expect_drop(make_syn6(PEER, US, 5000), "dpdk_drop_address_conflict");
		assert_null(connect_from(0, PEER));
	}
	wire_run(NS_PER_S);
	wire_forget_sent();
	wire_run(NS_PER_S);
	expect_discovery(1, "ff02::1", ND_NEIGHBOR_ADVERT, 0x20, US);
	wire_deliver(make_syn6(PEER, US, 5000));
	sent_to(0, PEER);
}

static void wrong_discovery_is_dropped(void **state UNUSED)
{
	uint8_t endless[32] = { ND_NEIGHBOR_SOLICIT, [24] = ND_OPT_SOURCE_LINKADDR };
	struct rte_mbuf *routed = make_solicitation(US);

	frame_ipv6(routed)->hop_limits--;
	expect_drop(routed, "dpdk_drop_bad_icmp");
	inet_pton(AF_INET6, US, endless + 8);
	expect_drop(make_ipv6(PEER, US, IPPROTO_ICMPV6, endless, sizeof(endless)),
		    "dpdk_drop_bad_icmp");
	expect_drop(make_ipv6(PEER, US, IPPROTO_ICMPV6, endless, 16), "dpdk_drop_bad_icmp");
	expect_drop(make_solicitation("2001:db8:1::5"), "dpdk_drop_other_address");
	expect_drop(make_discovery(ROUTER, "ff02::1", ND_ROUTER_ADVERT, 0, US),
		    "dpdk_drop_other_icmp");
}

static void queries_are_answered_in_their_own_version(void **state UNUSED)
{
	const uint8_t query[28] = { MLD_LISTENER_QUERY }, alert[8] = { 0, 0, 5, 2, 0, 0, 1, 0 };

	wire_deliver(extended(make_ipv6(ROUTER, "ff02::1", IPPROTO_ICMPV6, query, 28),
			      IPPROTO_HOPOPTS, alert));
	assert_int_equal(sent_to(0, "ff02::16")[0], MLD2_REPORT);
	wire_run(NS_PER_S);
	wire_deliver(make_ipv6(ROUTER, "ff02::1", IPPROTO_ICMPV6, query, 24));
	assert_int_equal(sent_to(1, OUR_GROUP)[0], MLD_LISTENER_REPORT);
}

static void a_syn_is_answered_by_the_lane_that_owns_it(void **state UNUSED)
{
	unsigned answers[WIRE_LANES] = { 0 };

	for (unsigned i = 0; i < 32; i++) {
		wire_deliver(make_syn6(PEER, US, 5000 + i));
		assert_int_equal(sent_to(i, PEER)[13], RTE_TCP_SYN_FLAG | RTE_TCP_ACK_FLAG);

		unsigned owner = steering_owner6(&wire.interface->port.steering,
						 frame_ipv6(wire.sent[i])->dst_addr,
						 htons(5000 + i), htons(LISTENING_PORT));

		assert_ptr_equal(wire.sent[i]->pool, wire.interface->lanes[owner]->queue->pool);
		answers[owner]++;
	}
	assert_in_range(answers[0], 8, 24);
}

static void wrong_addresses_are_dropped(void **state UNUSED)
{
	const char *sources[] = { "::", "::1", "::ffff:127.0.0.1", "ff02::1", US };
	const uint8_t echo[8] = { ICMP6_ECHO_REQUEST };

	for (size_t i = 0; i < COUNT_OF(sources); i++) {
		expect_drop(make_syn6(sources[i], US, 5000), "dpdk_drop_martian_source");
		expect_drop(make_ipv6(sources[i], US, IPPROTO_ICMPV6, echo, sizeof(echo)),
			    "dpdk_drop_martian_source");
	}
	expect_drop(make_syn6(PEER, "ff02::1", 5000), "dpdk_drop_other_address");
	expect_drop(make_ipv6(PEER, "ff02::1", IPPROTO_ICMPV6, echo, sizeof(echo)),
		    "dpdk_drop_other_address");

	struct rte_mbuf *ipv4 = make_syn(5000, LISTENING_PORT);

	frame_ip(ipv4)->dst_addr = 0;
	expect_drop(resealed(ipv4), "dpdk_drop_other_address");
}

static struct rte_mbuf *syn_behind(uint8_t protocol, const uint8_t header[8], unsigned times)
{
	struct rte_mbuf *mbuf = make_syn6(PEER, US, 5000);

	while (times--)
		extended(mbuf, protocol, header);
	return mbuf;
}

static void a_few_harmless_extension_headers_are_skipped(void **state UNUSED)
{
	const uint8_t padding[8] = { 0, 0, 1, 4 }, too_long[8] = { 0, 9 };
	const uint8_t needs_action[8] = { 0, 0, 0x80, 4 }, overruns[8] = { 0, 0, 1, 5 };

	expect_drop(syn_behind(IPPROTO_DSTOPTS, padding, 5), "dpdk_drop_bad_extension");
	expect_drop(syn_behind(IPPROTO_HOPOPTS, padding, 2), "dpdk_drop_bad_extension");
	expect_drop(syn_behind(IPPROTO_ROUTING, padding, 1), "dpdk_drop_bad_extension");
	expect_drop(syn_behind(IPPROTO_DSTOPTS, too_long, 1), "dpdk_drop_bad_extension");
	expect_drop(syn_behind(IPPROTO_DSTOPTS, needs_action, 1), "dpdk_drop_bad_extension");
	expect_drop(syn_behind(IPPROTO_DSTOPTS, overruns, 1), "dpdk_drop_bad_extension");
	expect_drop(syn_behind(IPPROTO_FRAGMENT, padding, 1), "dpdk_drop_fragment");
	wire_deliver(extended(syn_behind(IPPROTO_DSTOPTS, padding, 3), IPPROTO_HOPOPTS, padding));
	sent_to(0, PEER);
}

static void connections_wait_for_the_gateway_and_come_back_to_their_lane(void **state UNUSED)
{
	for (unsigned i = 0; i < 20; i++)
		assert_non_null(connect_from(i % WIRE_LANES, "2001:db8:7::7"));
	wire_run(0);
	expect_discovery(0, "ff02::1:ff00:1", ND_NEIGHBOR_SOLICIT, 0, ROUTER);
	wire_deliver(make_discovery(ROUTER, US, ND_NEIGHBOR_ADVERT, 0x60, ROUTER));
	wire_run(NS_PER_MS);
	for (unsigned i = 0; i < 20; i++) {
		const struct rte_tcp_hdr *tcp = (const void *)sent_to(i, "2001:db8:7::7");
		unsigned owner = steering_owner6(&wire.interface->port.steering,
						 frame_ipv6(wire.sent[i])->dst_addr, tcp->dst_port,
						 tcp->src_port);

		assert_ptr_equal(wire.sent[i]->pool, wire.interface->lanes[owner]->queue->pool);
		assert_true(
			rte_is_same_ether_addr(&frame_ether(wire.sent[i])->dst_addr, &peer_mac));
	}
	assert_null(connect_from(0, "192.0.2.9"));
	assert_int_equal(errno, EAFNOSUPPORT);
}

static void offloads_get_the_pseudo_header_that_nics_expect(void **state UNUSED)
{
	static char payload[5000];

	for (unsigned cut = 0; cut < 2; cut++) {
		wire_transmit(PEER, (struct span){ payload, cut ? 5000 : 1428 }, 1428,
			      CHECKSUM_OFFLOADS);

		const struct rte_mbuf *mbuf = wire.sent[cut];
		const struct rte_tcp_hdr *tcp = (const void *)(frame_ipv6(mbuf) + 1);

		assert_int_equal(mbuf->ol_flags, RTE_MBUF_F_TX_IPV6 | RTE_MBUF_F_TX_TCP_CKSUM |
							 (cut ? RTE_MBUF_F_TX_TCP_SEG : 0));
		assert_int_equal(mbuf->tx_offload,
				 rte_mbuf_tx_offload(14, 40, 32, cut ? 1428 : 0, 0, 0, 0));
		assert_int_equal(tcp->cksum, rte_ipv6_phdr_cksum(frame_ipv6(mbuf), mbuf->ol_flags));
	}
}

static uint16_t refuse_offloads(void *queue UNUSED, struct rte_mbuf **mbufs UNUSED,
				uint16_t count UNUSED)
{
	return 0;
}

static void a_checksum_that_the_nic_refuses_is_summed_in_software(void **state UNUSED)
{
	rte_eth_fp_ops[wire.interface->port.id].tx_pkt_prepare = refuse_offloads;
	wire_transmit(PEER, SPAN("hello"), 1428, CHECKSUM_OFFLOADS);
	rte_eth_fp_ops[wire.interface->port.id].tx_pkt_prepare = NULL;
	assert_memory_equal(sent_to(0, PEER) + 32, "hello", 5);
	assert_int_equal(wire.sent[0]->ol_flags, 0);
}

static struct rte_mbuf *make_damaged_icmp(struct random *random)
{
	const uint8_t types[] = { ICMP6_PACKET_TOO_BIG, ICMP6_ECHO_REQUEST, ND_NEIGHBOR_SOLICIT,
				  ND_NEIGHBOR_ADVERT, MLD_LISTENER_QUERY };
	uint8_t message[72] = { types[random_below(random, sizeof(types))], [14] = IPPROTO_TCP };

	inet_pton(AF_INET6, US, message + (message[0] == ICMP6_PACKET_TOO_BIG ? 16 : 8));
	message[4 + random_below(random, sizeof(message) - 4)] = (uint8_t)random_next(random);
	return make_ipv6(PEER, US, IPPROTO_ICMPV6, message, random_below(random, sizeof(message)));
}

static void randomly_damaged_frames_leak_nothing(void **state UNUSED)
{
	struct random random = { 5 };

	for (int i = 0; i < 30000; i++) {
		struct rte_mbuf *mbuf =
			i % 2 ? make_damaged_icmp(&random)
			      : syn_behind(IPPROTO_DSTOPTS, (uint8_t[8]){ 0 }, i % 3);

		if (i % 4 != 1)
			rte_pktmbuf_mtod(mbuf, uint8_t *)[random_below(&random, mbuf->data_len)] ^=
				1 << random_below(&random, 8);
		if (random_below(&random, 8) == 0)
			rte_pktmbuf_trim(mbuf, random_below(&random, mbuf->data_len));
		mbuf->ol_flags = RTE_MBUF_F_RX_L4_CKSUM_GOOD;
		wire_deliver(mbuf);
		wire_forget_sent();
	}
}

static int open_ipv6(void **state UNUSED)
{
	return wire_open(&(struct wire_setup){ US "/64", ROUTER });
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(the_address_is_checked_and_then_announced),
		TEST(a_held_address_is_defended),
		TEST(a_duplicate_is_not_served_until_it_is_free),
		TEST(wrong_discovery_is_dropped),
		TEST(queries_are_answered_in_their_own_version),
		TEST(a_syn_is_answered_by_the_lane_that_owns_it),
		TEST(wrong_addresses_are_dropped),
		TEST(a_few_harmless_extension_headers_are_skipped),
		TEST(connections_wait_for_the_gateway_and_come_back_to_their_lane),
		TEST(offloads_get_the_pseudo_header_that_nics_expect),
		TEST(a_checksum_that_the_nic_refuses_is_summed_in_software),
		TEST(randomly_damaged_frames_leak_nothing),
	};

	return cmocka_run_group_tests(tests, open_ipv6, wire_close);
}
