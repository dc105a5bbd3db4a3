/*
 * The MAC addresses of next hops, shared by the lcores. Connections keep their own copy, so the
 * table is off the hot path. Only our own questions add to it, so no sender can flood it.
 */
#pragma once

#include "dpdk/rte.h"
#include "stream/address.h"

#define NEIGHBOURS_MAX 4096
#define NEIGHBOUR_ASK_INTERVAL_NS (100 * NS_PER_MS)
#define NEIGHBOUR_FRESH_NS (30 * NS_PER_S)

struct neighbours {
	_Atomic uint16_t version; /* changes when any MAC address does; never 0 */
	struct neighbour_table *table;
};

int neighbours_init(struct neighbours *neighbours);
void neighbours_free(struct neighbours *neighbours);

/* Leaves `mac` alone if the neighbour is unknown. */
bool neighbours_find(struct neighbours *neighbours, const struct address *ip,
		     struct rte_ether_addr *mac);

/*
 * Whether the caller should ask for its MAC address now: the neighbour has not been heard for
 * `trusted_ns`, and nobody has just asked.
 */
bool neighbours_claim_question(struct neighbours *neighbours, const struct address *ip,
			       uint64_t trusted_ns, uint64_t now_ns);

/* Ignores an address that we never asked about. */
void neighbours_learn(struct neighbours *neighbours, const struct address *ip,
		      const struct rte_ether_addr *mac, uint64_t now_ns);

static inline uint16_t neighbours_version(const struct neighbours *neighbours)
{
	return atomic_load_explicit(&neighbours->version, memory_order_relaxed);
}
