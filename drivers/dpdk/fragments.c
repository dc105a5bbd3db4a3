#include "dpdk/fragments.h"
#include "dpdk/pool.h"

#include <rte_ip_frag.h>

/* With up to 8 fragments each, these pin at most 512 of the port's mbufs. */
#define PACKETS_MAX 64
#define BUCKET_ENTRIES 4
#define WAIT_MAX_NS NS_PER_S
#define WHOLE_MBUFS (2 * LANE_BURST_MAX)
#define WHOLE_BYTES_MAX (RTE_LIBRTE_IP_FRAG_MAX_FRAG * RTE_ETHER_MTU + RTE_ETHER_HDR_LEN)

struct fragments {
	struct rte_ip_frag_tbl *table; /* its clock is ours, in nanoseconds */
	struct rte_ip_frag_death_row rejected;
	struct rte_mempool *wholes;
	uint64_t empty_by_ns;
};

struct fragments *fragments_create(void)
{
	struct fragments *fragments = mem_zalloc(sizeof(*fragments));

	fragments->table = rte_ip_frag_table_create(PACKETS_MAX, BUCKET_ENTRIES, PACKETS_MAX,
						    WAIT_MAX_NS, SOCKET_ID_ANY);
	fragments->wholes = pool_create_packed(&(struct pool_shape){
		.name = "reassembled",
		.mbufs = WHOLE_MBUFS,
		.data_bytes = WHOLE_BYTES_MAX + STREAM_OVERREAD_BYTES,
		.numa_node = SOCKET_ID_ANY,
	});
	if (fragments->table && fragments->wholes)
		return fragments;
	fragments_destroy(fragments);
	return NULL;
}

void fragments_destroy(struct fragments *fragments)
{
	if (fragments->table)
		rte_ip_frag_table_destroy(fragments->table);
	rte_mempool_free(fragments->wholes);
	mem_free(fragments);
}

static void drop_rejected(struct lane *lane, struct fragments *fragments)
{
	counter_add(&lane->drops.fragment, fragments->rejected.cnt);
	rte_ip_frag_free_death_row(&fragments->rejected, 0);
}

static struct rte_mbuf *flatten(struct lane *lane, struct rte_mbuf *chain)
{
	struct rte_mbuf *whole =
		chain->pkt_len <= WHOLE_BYTES_MAX
			? rte_pktmbuf_copy(chain, lane->interface->fragments->wholes, 0, UINT32_MAX)
			: NULL;

	counter_add(whole ? &lane->events.reassembled : &lane->drops.fragment,
		    whole ? 1 : chain->nb_segs);
	rte_pktmbuf_free(chain);
	if (!whole)
		return NULL;

	struct rte_ipv4_hdr *ip = frame_ip(whole);

	/* The port's verdict was on the first fragment alone. */
	whole->ol_flags = 0;
	ip->total_length = htons(whole->pkt_len - RTE_ETHER_HDR_LEN);
	ip->fragment_offset = 0;
	ip->hdr_checksum = 0;
	ip->hdr_checksum = checksum_of(ip, rte_ipv4_hdr_len(ip));
	return whole;
}

struct rte_mbuf *fragments_add(struct lane *lane, struct rte_mbuf *fragment)
{
	struct fragments *fragments = lane->interface->fragments;
	struct rte_ipv4_hdr *ip = frame_ip(fragment);

	fragment->l2_len = RTE_ETHER_HDR_LEN;
	fragment->l3_len = rte_ipv4_hdr_len(ip);

	struct rte_mbuf *chain = rte_ipv4_frag_reassemble_packet(
		fragments->table, &fragments->rejected, fragment, lane->now_ns, ip);

	drop_rejected(lane, fragments);
	fragments->empty_by_ns = lane->now_ns + WAIT_MAX_NS + 1;
	lane_schedule_chores(lane, fragments->empty_by_ns);
	return chain ? flatten(lane, chain) : NULL;
}

void fragments_run_chores(struct lane *lane)
{
	struct fragments *fragments = lane->interface->fragments;
	bool found;

	do {
		rte_ip_frag_table_del_expired_entries(fragments->table, &fragments->rejected,
						      lane->now_ns);
		found = fragments->rejected.cnt > 0;
		drop_rejected(lane, fragments);
	} while (found);
	if (lane->now_ns < fragments->empty_by_ns)
		lane_schedule_chores(lane, fragments->empty_by_ns);
}
