/* What is asked of a device, given its kind and what it claims to offer. */
#include "unit.h"

#include "dpdk/plan.h"

#define CHECKSUMS (RTE_ETH_TX_OFFLOAD_IPV4_CKSUM | RTE_ETH_TX_OFFLOAD_TCP_CKSUM)
#define SEGMENTATION (RTE_ETH_TX_OFFLOAD_TCP_TSO | RTE_ETH_TX_OFFLOAD_MULTI_SEGS)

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
	assert_refused(plan_port(&(struct plan){ 0 }, &info, DEVICE_AF_PACKET, 4, &error), &error,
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
		cmocka_unit_test(a_capable_nic_gets_rss_checksums_and_tso),
		cmocka_unit_test(a_plan_stays_within_the_nics_limits),
		cmocka_unit_test(what_a_driver_claims_wrongly_is_left_unused),
		cmocka_unit_test(virtual_devices_are_steered_in_software),
		cmocka_unit_test(devices_get_defaults_only_for_what_they_leave_out),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
