/* What the driver works out without a device: addresses, checksums, steering and port plans. */
#include "unit.h"

#include "dpdk/checksum.h"
#include "dpdk/plan.h"
#include "dpdk/steering.h"
#include "dpdk/subnet.h"

#include <rte_thash.h>

#define CHECKSUMS (RTE_ETH_TX_OFFLOAD_IPV4_CKSUM | RTE_ETH_TX_OFFLOAD_TCP_CKSUM)
#define SEGMENTATION (RTE_ETH_TX_OFFLOAD_TCP_TSO | RTE_ETH_TX_OFFLOAD_MULTI_SEGS)

static void expect_error(int result, struct buffer *error, const char *part)
{
	assert_int_equal(result, -EINVAL);
	assert_non_null(strstr(error->data, part));
	buffer_free(error);
}

static void wrong_addresses_are_refused(void **state UNUSED)
{
	const char *addresses[] = { "",
				    "192.0.2.5",
				    "192.0.2.5/0",
				    "192.0.2.5/33",
				    "192.0.2/24",
				    "192.0.2.5/24x",
				    "192.0.2.0/24",
				    "192.0.2.255/24",
				    "224.0.0.1/24",
				    "127.0.0.1/8",
				    "2001:db8::1",
				    "2001:db8::1/129",
				    "fe80::1/64",
				    "ff02::1/64",
				    "::1/128",
				    "::ffff:192.0.2.5/120",
				    "192.0.2.5/24 192.0.2.6/24",
				    "2001:db8::1/64 2001:db8::2/64" };
	const char *gateways[] = { "router",	   "192.0.3.1", "192.0.2.5",	      "192.0.2.255",
				   "192.0.2.1/24", "fe80::1",	"192.0.2.1 192.0.2.2" };
	struct subnet subnet;

	for (size_t i = 0; i < COUNT_OF(addresses); i++) {
		struct buffer error = { 0 };

		expect_error(subnet_parse(&subnet, addresses[i], "", &error), &error,
			     "dpdk-address");
	}
	for (size_t i = 0; i < COUNT_OF(gateways); i++) {
		struct buffer error = { 0 };

		expect_error(subnet_parse(&subnet, "192.0.2.5/24", gateways[i], &error), &error,
			     "dpdk-gateway");
	}
}

static void only_other_subnets_go_through_the_gateway(void **state UNUSED)
{
	struct subnet subnet;

	assert_int_equal(subnet_parse(&subnet, "192.0.2.5/25", "192.0.2.1", NULL), 0);
	assert_int_equal(subnet_next_hop(&subnet, inet_addr("192.0.2.126")),
			 inet_addr("192.0.2.126"));
	assert_int_equal(subnet_next_hop(&subnet, inet_addr("192.0.2.129")),
			 inet_addr("192.0.2.1"));
	assert_false(subnet_allows_peer(&subnet, inet_addr("192.0.2.127")));
	assert_true(subnet_allows_peer(&subnet, inet_addr("198.51.100.255")));
	/* A point-to-point subnet has no broadcast address. */
	assert_int_equal(subnet_parse(&subnet, "192.0.2.0/31", "192.0.2.1", NULL), 0);
}

static bool routes_through(const struct subnet *subnet, const char *peer_ip, const char *hop_ip)
{
	struct address peer, hop;

	address_parse(&peer, peer_ip, 0);
	address_parse(&hop, hop_ip, 0);
	return ipv6_equal(subnet_route(subnet, &peer).ip, hop.ip);
}

static void each_family_has_its_own_gateway(void **state UNUSED)
{
	struct buffer error = { 0 };
	struct subnet subnet;

	assert_int_equal(
		subnet_parse(&subnet, "2001:db8::5/61, 192.0.2.5/24", "192.0.2.1 fe80::1", NULL),
		0);
	assert_int_equal(subnet.families[0], ADDRESS_IPV6);
	assert_true(routes_through(&subnet, "2001:db8:0:7::9", "2001:db8:0:7::9"));
	assert_true(routes_through(&subnet, "2001:db8:0:8::9", "fe80::1"));
	assert_true(routes_through(&subnet, "198.51.100.7", "192.0.2.1"));
	expect_error(subnet_parse(&subnet, "2001:db8::5/64", "2001:db8:1::1", &error), &error,
		     "dpdk-gateway");
	expect_error(subnet_parse(&subnet, "2001:db8::5/64", "192.0.2.1", &error), &error,
		     "dpdk-gateway");
}

static void checksums_match_dpdks_at_every_length_and_alignment(void **state UNUSED)
{
	static uint8_t bytes[UINT16_MAX + 8];
	struct random random = { 1 };

	for (size_t i = 0; i < sizeof(bytes); i++)
		bytes[i] = (uint8_t)random_next(&random);
	for (int round = 0; round < 2; round++) {
		for (size_t len = 0; len <= UINT16_MAX; len += len < 2000 ? 1 : 4099)
			assert_int_equal(checksum_fold(checksum_sum(bytes + len % 7, len)),
					 rte_raw_cksum(bytes + len % 7, len));
		memset(bytes, 0xff, sizeof(bytes)); /* the most carries */
	}
}

static void steering_is_the_toeplitz_hash_of_rss(void **state UNUSED)
{
	static struct steering steering;
	struct random random = { 2 };
	uint32_t local = inet_addr("161.142.100.80");

	/* The first example of Microsoft's RSS specification, whose hash is 0x51ccc178. */
	steering_init(&steering, local, 61, STEERING_TABLE_MAX);
	assert_int_equal(
		steering_owner(&steering, inet_addr("66.9.149.187"), htons(2794), htons(1766)),
		0x51ccc178 % STEERING_TABLE_MAX % 61);
	for (int i = 0; i < 10000; i++) {
		uint32_t input[] = { random_next(&random), ntohl(local), random_next(&random) };

		assert_int_equal(steering_owner(&steering, htonl(input[0]), htons(input[2] >> 16),
						htons(input[2] & UINT16_MAX)),
				 rte_softrss(input, 3, steering.key) % STEERING_TABLE_MAX % 61);
	}
}

static void ipv6_steering_is_the_toeplitz_hash_too(void **state UNUSED)
{
	static struct steering steering;
	struct random random = { 4 };
	struct address local, peer;

	/* The specification's first IPv6 example, whose hash is 0x40207d3d. */
	address_parse(&local, "3ffe:2501:200:3::1", 0);
	address_parse(&peer, "3ffe:2501:200:1fff::7", 0);
	steering_init(&steering, 0, 61, STEERING_TABLE_MAX);
	steering_add_ipv6(&steering, local.ip);
	assert_int_equal(steering_owner6(&steering, peer.ip, htons(2794), htons(1766)),
			 0x40207d3d % STEERING_TABLE_MAX % 61);
	for (int i = 0; i < 1000; i++) {
		uint32_t input[RTE_THASH_V6_L4_LEN] = { [8] = random_next(&random) };

		for (size_t word = 0; word < 4; word++) {
			input[word] = random_next(&random);
			store_u32(peer.ip + 4 * word, htonl(input[word]));
			input[4 + word] = ntohl(load_u32(local.ip + 4 * word));
		}
		assert_int_equal(steering_owner6(&steering, peer.ip, htons(input[8] >> 16),
						 htons(input[8] & UINT16_MAX)),
				 rte_softrss(input, COUNT_OF(input), steering.key) %
					 STEERING_TABLE_MAX % 61);
	}
}

static void one_clients_even_ports_spread_over_the_lcores(void **state UNUSED)
{
	static struct steering steering;

	for (unsigned lcores = 2; lcores <= 16; lcores++) {
		unsigned flows[16] = { 0 };

		steering_init(&steering, inet_addr("192.0.2.5"), lcores, 512);
		for (unsigned i = 0; i < 256 * lcores; i++)
			flows[steering_owner(&steering, inet_addr("192.0.2.9"),
					     htons(40000 + 2 * i), htons(6379))]++;
		for (unsigned i = 0; i < lcores; i++)
			assert_in_range(flows[i], 205, 307);
	}
}

static struct rte_eth_dev_info capable_nic(void)
{
	return (struct rte_eth_dev_info){
		.max_rx_queues = 64,
		.max_tx_queues = 64,
		.hash_key_size = 52,
		.reta_size = 512,
		.flow_type_rss_offloads = RTE_ETH_RSS_IP | RTE_ETH_RSS_TCP,
		.rx_offload_capa = RTE_ETH_RX_OFFLOAD_CHECKSUM | RTE_ETH_RX_OFFLOAD_TCP_LRO,
		.tx_offload_capa = CHECKSUMS | SEGMENTATION | RTE_ETH_TX_OFFLOAD_MBUF_FAST_FREE,
		.tx_desc_lim.nb_seg_max = 255,
	};
}

static struct plan plan_for(struct rte_eth_dev_info info, enum device_kind kind, unsigned lcores)
{
	struct plan plan;

	assert_int_equal(plan_port(&plan, &info, kind, lcores, NULL), 0);
	return plan;
}

static void a_capable_nic_gets_rss_checksums_and_tso(void **state UNUSED)
{
	struct plan plan = plan_for(capable_nic(), DEVICE_HARDWARE, 8);

	assert_int_equal(plan.queues, 8);
	assert_true(plan.rss && plan.table_is_reta);
	assert_int_equal(plan.rss_key_bytes, 52);
	assert_int_equal(plan.rx_offloads,
			 RTE_ETH_RX_OFFLOAD_IPV4_CKSUM | RTE_ETH_RX_OFFLOAD_TCP_CKSUM);
	assert_int_equal(plan.tx_offloads, CHECKSUMS | SEGMENTATION);
	assert_in_range(plan.tso_max_bytes, 60000, UINT16_MAX - 20 - 60);
	assert_false(plan_for(capable_nic(), DEVICE_HARDWARE, 1).rss);
}

static void a_plan_stays_within_the_nics_limits(void **state UNUSED)
{
	struct rte_eth_dev_info info = capable_nic();

	info.max_tx_queues = 2;
	info.reta_size = 0;
	info.hash_key_size = 0;
	info.tx_desc_lim.nb_seg_max = 17;

	struct plan plan = plan_for(info, DEVICE_HARDWARE, 8);

	assert_int_equal(plan.queues, 2);
	assert_true(plan.rss && !plan.table_is_reta);
	assert_int_equal(plan.rss_key_bytes, 40);
	assert_in_range(plan.tso_max_bytes, 15 * 2048, 16 * 2048 - 14 - 20 - 60);

	info.tx_offload_capa = SEGMENTATION;
	info.flow_type_rss_offloads = RTE_ETH_RSS_IPV4;
	plan = plan_for(info, DEVICE_HARDWARE, 8);
	assert_true(!plan.rss && !plan.tx_offloads && !plan.tso_max_bytes);
}

static void what_a_driver_claims_wrongly_is_left_unused(void **state UNUSED)
{
	struct rte_eth_dev_info info = capable_nic();
	struct plan plan = plan_for(info, DEVICE_HARDWARE, 8);

	plan_add_ipv6(&plan, &info);
	assert_int_equal(plan.tx_offloads, CHECKSUMS | SEGMENTATION);
	info.driver_name = "net_ena";
	plan_add_ipv6(&plan, &info);
	assert_int_equal(plan.tx_offloads, RTE_ETH_TX_OFFLOAD_IPV4_CKSUM);
	assert_int_equal(plan.tso_max_bytes, 0);
	info.driver_name = "net_e1000_em";
	assert_int_equal(plan_for(info, DEVICE_HARDWARE, 8).queues, 1);
}

static void virtual_devices_are_steered_in_software(void **state UNUSED)
{
	struct rte_eth_dev_info info = capable_nic();
	struct buffer error = { 0 };

	assert_false(plan_for(info, DEVICE_OTHER_VIRTUAL, 4).rss);
	assert_int_equal(plan_for(info, DEVICE_MEMIF, 4).queues, 1);
	expect_error(plan_port(&(struct plan){ 0 }, &info, DEVICE_AF_PACKET, 4, &error), &error,
		     "at most 4");
}

static void devices_get_defaults_only_for_what_they_leave_out(void **state UNUSED)
{
	const struct {
		const char *text, *arguments;
		enum device_kind kind;
	} cases[] = {
		{ "3b:00.0", "3b:00.0", DEVICE_HARDWARE },
		{ "0000:3b:00.1,safe-mode-support=1", "0000:3b:00.1,safe-mode-support=1",
		  DEVICE_HARDWARE },
		{ "net_bonding0,mode=4", "net_bonding0,mode=4", DEVICE_BOND },
		{ "net_af_xdp0,iface=lo", "net_af_xdp0,iface=lo", DEVICE_AF_XDP },
		{ "net_af_packet0,iface=lo", "net_af_packet0,iface=lo,framecnt=4096",
		  DEVICE_AF_PACKET },
		{ "net_af_packet0,framecnt=8,iface=lo", "net_af_packet0,framecnt=8,iface=lo",
		  DEVICE_AF_PACKET },
	};

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		struct device device;

		assert_int_equal(device_parse(&device, cases[i].text, NULL), 0);
		assert_int_equal(device.kind, cases[i].kind);
		assert_string_equal(device.arguments.data, cases[i].arguments);
		device_free(&device);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(wrong_addresses_are_refused),
		cmocka_unit_test(only_other_subnets_go_through_the_gateway),
		cmocka_unit_test(each_family_has_its_own_gateway),
		cmocka_unit_test(checksums_match_dpdks_at_every_length_and_alignment),
		cmocka_unit_test(steering_is_the_toeplitz_hash_of_rss),
		cmocka_unit_test(ipv6_steering_is_the_toeplitz_hash_too),
		cmocka_unit_test(one_clients_even_ports_spread_over_the_lcores),
		cmocka_unit_test(a_capable_nic_gets_rss_checksums_and_tso),
		cmocka_unit_test(a_plan_stays_within_the_nics_limits),
		cmocka_unit_test(what_a_driver_claims_wrongly_is_left_unused),
		cmocka_unit_test(virtual_devices_are_steered_in_software),
		cmocka_unit_test(devices_get_defaults_only_for_what_they_leave_out),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
