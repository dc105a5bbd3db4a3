/* The flow table, which finds a connection by its two ends. */
#pragma once

#include "tcp/tcp.h"

struct flow {
	struct address local, peer;
};

/* A flow without padding, to be hashed and compared, in a size that rte_hash has SIMD code for. */
struct flow_key {
	uint64_t local_ip[2], peer_ip[2];
	uint64_t ports, family;
};

struct flows {
	struct rte_hash *table;
	uint64_t seeds[sizeof(struct flow_key) / sizeof(uint64_t)];
};

/* The flow of a segment that has arrived, from its addresses and first four bytes. */
struct flow flow_of_segment(const struct tcp_segment *segment);
struct flow_key flow_key(const struct address *local, const struct address *peer);

/* What the IP and TCP headers take from a packet, without options. */
static inline unsigned flow_overhead_bytes(const struct address *peer)
{
	return peer->family == ADDRESS_IPV4 ? 40 : 60;
}

int flows_init(struct flows *flows, const struct tcp_config *config);
void flows_free(struct flows *flows);

struct tcb;

int flows_add(struct flows *flows, const struct flow *flow, struct tcb *tcb);
void flows_remove(struct flows *flows, const struct address *local, const struct address *peer);
struct tcb *flows_find(const struct flows *flows, const struct flow *flow);
/* Sets each of `found` to the segment's connection, or NULL. */
void flows_find_burst(const struct flows *flows, const struct tcp_segment *segments, unsigned count,
		      struct tcb **found);
