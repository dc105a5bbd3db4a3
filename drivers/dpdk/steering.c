#include "dpdk/steering.h"
#include "dpdk/rte.h"

#include <rte_thash.h>

/* The key that Microsoft's RSS specification verifies with, and most NICs start with. */
static const uint8_t standard_key[] = {
	0x6d, 0x5a, 0x56, 0xda, 0x25, 0x5b, 0x0e, 0xc2, 0x41, 0x67, 0x25, 0x3d, 0x43, 0xa3,
	0x8f, 0xb0, 0xd0, 0xca, 0x2b, 0xcb, 0xae, 0x7b, 0x30, 0xb4, 0x77, 0xcb, 0x2d, 0xa3,
	0x80, 0x30, 0xf2, 0x0c, 0x6a, 0x42, 0xb7, 0x3b, 0xbe, 0xac, 0x01, 0xfa,
};

/* The hash's input is the source and destination addresses, then the two ports. */
static uint16_t share_of_byte(const struct steering *steering, unsigned offset, uint32_t value)
{
	uint32_t input[RTE_THASH_V6_L4_LEN] = { 0 };

	input[offset / 4] = value << (24 - offset % 4 * 8);
	return (uint16_t)rte_softrss(input, RTE_THASH_V6_L4_LEN, steering->key);
}

/* Fills in the shares of the peer's address and of the ports, and returns that of ours. */
static uint16_t compute_shares(const struct steering *steering, uint16_t (*shares)[256],
			       const uint8_t *local_ip, unsigned ip_bytes)
{
	uint16_t local_share = 0;

	for (unsigned i = 0; i < ip_bytes; i++)
		local_share ^= share_of_byte(steering, ip_bytes + i, local_ip[i]);
	for (unsigned i = 0; i < ip_bytes + 2 * sizeof(uint16_t); i++)
		for (unsigned value = 0; value < 256; value++)
			shares[i][value] =
				share_of_byte(steering, i < ip_bytes ? i : i + ip_bytes, value);
	return local_share;
}

void steering_add_ipv6(struct steering *steering, const uint8_t *local_ip)
{
	steering->local_share6 =
		compute_shares(steering, steering->shares6, local_ip, sizeof(struct in6_addr));
}

void steering_init(struct steering *steering, uint32_t local_ip, unsigned lcores,
		   unsigned table_size)
{
	for (size_t i = 0; i < sizeof(steering->key); i++)
		steering->key[i] = standard_key[i % sizeof(standard_key)];
	steering->local_share =
		compute_shares(steering, steering->shares, (uint8_t *)&local_ip, sizeof(local_ip));
	steering->table_mask = (uint16_t)(table_size - 1);
	for (unsigned i = 0; i < table_size; i++)
		steering->owners[i] = (uint8_t)(i % lcores);
}
