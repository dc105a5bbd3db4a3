#pragma once

#include "base/base.h"

#define SLOT_COUNT 16384

/* Once for the process, before any table is filled. A secret seed defeats chosen collisions. */
void hashing_setup(uint64_t seed);

/* What every table hashes its keys with. */
uint64_t hash_bytes(struct span bytes);

/* Redis Cluster's slot: the CRC16 of the key, or of its {hash tag}. */
unsigned slot_of(struct span key);

/* A key or pattern up to the end of its hash tag; all of it if it has none. */
struct span slot_deciding_prefix(struct span key);

/* hash_bytes() with the key's slot in the low bits, which tables do not use. */
uint64_t hash_key(struct span key);

static inline unsigned hash_slot(uint64_t key_hash)
{
	return key_hash % SLOT_COUNT;
}
