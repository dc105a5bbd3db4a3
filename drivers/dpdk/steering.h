/*
 * Which lcore owns a flow. Software always decides, with the same Toeplitz hash and table that a
 * port with RSS is given. So RSS saves the hand-over between lcores, and a port that lacks it, or
 * ignores our key, is only slower.
 */
#pragma once

#include "base/base.h"

#define STEERING_KEY_BYTES_MAX 128
#define STEERING_TABLE_MAX 2048

struct steering {
	uint8_t key[STEERING_KEY_BYTES_MAX];
	/* The hash is linear, so it is the XOR of a share from each byte. 16 bits index any table.
	 */
	uint16_t local_share, shares[8][256];
	uint16_t table_mask;
	uint8_t owners[STEERING_TABLE_MAX];
	uint16_t local_share6, shares6[16 + 4][256];
};

/* `table_size` is a power of two. Addresses and ports are in network order. */
void steering_init(struct steering *steering, uint32_t local_ip, unsigned lcores,
		   unsigned table_size);
void steering_add_ipv6(struct steering *steering, const uint8_t *local_ip);

static inline unsigned steering_owner(const struct steering *steering, uint32_t peer_ip,
				      uint16_t peer_port, uint16_t local_port)
{
	uint64_t bytes = peer_ip | (uint64_t)peer_port << 32 | (uint64_t)local_port << 48;
	uint16_t hash = steering->local_share;

#pragma GCC unroll 8
	for (unsigned i = 0; i < 8; i++)
		hash ^= steering->shares[i][(uint8_t)(bytes >> 8 * i)];
	return steering->owners[hash & steering->table_mask];
}

static inline unsigned steering_owner6(const struct steering *steering, const uint8_t *peer_ip,
				       uint16_t peer_port, uint16_t local_port)
{
	uint32_t ports = peer_port | (uint32_t)local_port << 16;
	uint16_t hash = steering->local_share6;

#pragma GCC unroll 16
	for (unsigned i = 0; i < 16; i++)
		hash ^= steering->shares6[i][peer_ip[i]];
#pragma GCC unroll 4
	for (unsigned i = 0; i < 4; i++)
		hash ^= steering->shares6[16 + i][(uint8_t)(ports >> 8 * i)];
	return steering->owners[hash & steering->table_mask];
}
