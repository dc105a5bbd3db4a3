/* Which lcore owns a flow. */
#include <arpa/inet.h>

#include "unit.h"

#include "dpdk/steering.h"
#include "stream/stream.h"

#include <rte_thash.h>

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

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(steering_is_the_toeplitz_hash_of_rss),
		cmocka_unit_test(ipv6_steering_is_the_toeplitz_hash_too),
		cmocka_unit_test(one_clients_even_ports_spread_over_the_lcores),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
