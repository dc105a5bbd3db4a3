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
	uint32_t input[RTE_THASH_V4_L4_LEN] = { 0 };

	input[offset / 4] = value << (24 - offset % 4 * 8);
	return (uint16_t)rte_softrss(input, RTE_THASH_V4_L4_LEN, steering->key);
}

void steering_init(struct steering *steering, uint32_t local_ip, unsigned lcores,
		   unsigned table_size)
{
	uint32_t local_only[RTE_THASH_V4_L4_LEN] = { 0, rte_be_to_cpu_32(local_ip), 0 };

	for (size_t i = 0; i < sizeof(steering->key); i++)
		steering->key[i] = standard_key[i % sizeof(standard_key)];
	steering->local_share =
		(uint16_t)rte_softrss(local_only, RTE_THASH_V4_L4_LEN, steering->key);
	for (unsigned i = 0; i < 8; i++)
		for (unsigned value = 0; value < 256; value++)
			steering->shares[i][value] =
				share_of_byte(steering, i < 4 ? i : i + 4, value);
	steering->table_mask = (uint16_t)(table_size - 1);
	for (unsigned i = 0; i < table_size; i++)
		steering->owners[i] = (uint8_t)(i % lcores);
}
