/* The addresses and gateways that a port may have, and the next hop to a peer. */
#include "unit.h"

#include "dpdk/subnet.h"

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

		assert_refused(subnet_parse(&subnet, addresses[i], "", &error), &error,
			       "dpdk-address");
	}
	for (size_t i = 0; i < COUNT_OF(gateways); i++) {
		struct buffer error = { 0 };

		assert_refused(subnet_parse(&subnet, "192.0.2.5/24", gateways[i], &error), &error,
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
	assert_refused(subnet_parse(&subnet, "2001:db8::5/64", "2001:db8:1::1", &error), &error,
		       "dpdk-gateway");
	assert_refused(subnet_parse(&subnet, "2001:db8::5/64", "192.0.2.1", &error), &error,
		       "dpdk-gateway");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(wrong_addresses_are_refused),
		cmocka_unit_test(only_other_subnets_go_through_the_gateway),
		cmocka_unit_test(each_family_has_its_own_gateway),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
