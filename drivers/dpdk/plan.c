#include "dpdk/plan.h"
#include "dpdk/refuse.h"
#include "dpdk/steering.h"

#define HEADERS_BYTES_MAX (RTE_ETHER_HDR_LEN + sizeof(struct rte_ipv6_hdr) + 60)
/* Keeps a packet within the 16-bit IP length, and within ixgbe's 40 descriptors. */
#define TSO_MBUFS_MAX 31
#define TSO_MBUFS_MIN 4
#define KEY_BYTES_USUAL 40
#define TABLE_SIZE_USUAL 512

static bool driver_is(const struct rte_eth_dev_info *info, const char *name)
{
	return info->driver_name && strcmp(info->driver_name, name) == 0;
}

static void plan_offloads(struct plan *plan, const struct rte_eth_dev_info *info)
{
	const uint64_t tso = RTE_ETH_TX_OFFLOAD_TCP_TSO | RTE_ETH_TX_OFFLOAD_MULTI_SEGS;
	const uint64_t tso_needs = tso | RTE_ETH_TX_OFFLOAD_TCP_CKSUM;
	/* A driver that states no limit leaves 0, or ethdev's 65,535. ENA refuses its own limit. */
	unsigned stated = info->tx_desc_lim.nb_seg_max;
	unsigned mbufs = stated ? MIN(stated - 1, TSO_MBUFS_MAX) : TSO_MBUFS_MAX;

	plan->rx_offloads = info->rx_offload_capa &
			    (RTE_ETH_RX_OFFLOAD_IPV4_CKSUM | RTE_ETH_RX_OFFLOAD_TCP_CKSUM);
	plan->tx_offloads = info->tx_offload_capa &
			    (RTE_ETH_TX_OFFLOAD_IPV4_CKSUM | RTE_ETH_TX_OFFLOAD_TCP_CKSUM);
	if ((info->tx_offload_capa & tso_needs) == tso_needs && mbufs >= TSO_MBUFS_MIN) {
		plan->tx_offloads |= tso;
		plan->tso_max_bytes = mbufs * RTE_MBUF_DEFAULT_DATAROOM - HEADERS_BYTES_MAX;
	}
}

static void plan_rss(struct plan *plan, const struct rte_eth_dev_info *info, enum device_kind kind)
{
	/* net_tap lists hash types, but applies them only to rte_flow rules. */
	plan->rss = plan->queues > 1 && (kind == DEVICE_HARDWARE || kind == DEVICE_BOND) &&
		    info->flow_type_rss_offloads & RTE_ETH_RSS_NONFRAG_IPV4_TCP &&
		    info->hash_key_size <= STEERING_KEY_BYTES_MAX;
	plan->table_is_reta = plan->rss && rte_is_power_of_2(info->reta_size) &&
			      info->reta_size <= STEERING_TABLE_MAX &&
			      info->reta_size >= plan->queues;
	plan->table_size = plan->table_is_reta ? info->reta_size : TABLE_SIZE_USUAL;
	if (!plan->rss)
		return;
	plan->rss_key_bytes = info->hash_key_size ? info->hash_key_size : KEY_BYTES_USUAL;
	plan->rss_types = RTE_ETH_RSS_NONFRAG_IPV4_TCP;
}

int plan_port(struct plan *plan, const struct rte_eth_dev_info *info, enum device_kind kind,
	      unsigned lcores, struct buffer *error)
{
	unsigned offered = MIN(info->max_rx_queues, info->max_tx_queues);

	/* The kernel fills every queue that these were opened with, polled or not. */
	if ((kind == DEVICE_AF_XDP || kind == DEVICE_AF_PACKET) && offered > lcores)
		return REFUSE(error,
			      "dpdk-device has %u queues, more than there are lcores: "
			      "ask for at most %u, or add lcores",
			      offered, lcores);
	if (offered == 0)
		return REFUSE(error, "dpdk-device has no queues: check its arguments");

	bool is_em = driver_is(info, "net_e1000_em");

	/*
	 * memif cannot tell how many queues its peer took, and the others would alias the first. em
	 * claims two, but has one set of offload registers and no RSS.
	 */
	*plan = (struct plan){ .queues = kind == DEVICE_MEMIF || is_em ? 1 : MIN(offered, lcores),
			       .buffers_in_powers_of_two = is_em };
	plan_offloads(plan, info);
	plan_rss(plan, info, kind);
	return 0;
}

void plan_add_ipv6(struct plan *plan, const struct rte_eth_dev_info *info)
{
	if (plan->rss)
		plan->rss_types |= info->flow_type_rss_offloads & RTE_ETH_RSS_NONFRAG_IPV6_TCP;
	/* ENA lists an offload that it has for either family, and refuses the other's packets. */
	if (driver_is(info, "net_ena")) {
		plan->tx_offloads &= RTE_ETH_TX_OFFLOAD_IPV4_CKSUM;
		plan->tso_max_bytes = 0;
	}
}

void plan_add_vlan(struct plan *plan, const struct rte_eth_dev_info *info)
{
	plan->rx_offloads |= info->rx_offload_capa & RTE_ETH_RX_OFFLOAD_VLAN_FILTER;
}
