/* How to use a port, decided from what it says that it can do. */
#pragma once

#include "dpdk/device.h"
#include "dpdk/rte.h"

/* i40e treats a smaller segment size as an attack and stops the queue. */
#define PLAN_TSO_MSS_MIN 256

struct plan {
	unsigned queues; /* pairs; lcores beyond them share these to transmit */
	uint64_t rx_offloads, tx_offloads;
	unsigned tso_max_bytes;	       /* of payload; 0 without TSO */
	bool buffers_in_powers_of_two; /* the NIC uses no more of a receive buffer */
	bool rss;
	uint8_t rss_key_bytes;
	uint64_t rss_types;
	unsigned table_size; /* of the steering table */
	bool table_is_reta;  /* the port's redirection table has that size, and takes ours */
};

/* If the port cannot be used with so few lcores, appends the fix to `error`. */
int plan_port(struct plan *plan, const struct rte_eth_dev_info *info, enum device_kind kind,
	      unsigned lcores, struct buffer *error);
void plan_add_ipv6(struct plan *plan, const struct rte_eth_dev_info *info);
/* virtio and virtual functions pass a tag only once it is in their filter. */
void plan_add_vlan(struct plan *plan, const struct rte_eth_dev_info *info);
