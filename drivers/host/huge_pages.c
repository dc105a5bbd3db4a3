/* Reserved huge pages, for DPDK's heap. Each lcore takes its share from its own NUMA node. */
#include "host/internal.h"

#define DRIVER_MB 16 /* on the NIC's node, wherever the lcores are */
#define POOL NODE_FOLDER "%d/hugepages/hugepages-%zukB"
#define STEP_MB 1024 /* as much as shrike-nic-setup takes unasked */

static size_t pool_mb(const struct host *host, int node, size_t page_mb, const char *counter)
{
	long pages = tree_number(host, POOL "/%s", node, page_mb * KIB, counter);

	return pages > 0 ? (size_t)pages * page_mb : 0;
}

static void check_node(struct host *host, const struct nic *nic, int node, size_t needed_mb)
{
	/* A running node holds the pages that it will have again after a restart. */
	const char *counter = nic->access == NIC_IN_USE ? "nr_hugepages" : "free_hugepages";
	size_t usable_mb = pool_mb(host, node, 2, counter) + pool_mb(host, node, 1024, counter);
	size_t reserved_mb = pool_mb(host, node, 2, "nr_hugepages");
	bool is_home = nic->numa_node == node || nic->numa_node < 0;
	/* Other nodes' lcores can borrow, and behind an IOMMU small pages will do. */
	enum finding shortage =
		is_home && nic->access == NIC_PHYSICAL ? FINDING_FAILURE : FINDING_WARNING;
	enum finding finding = usable_mb >= needed_mb ? FINDING_OK : shortage;

	host_found(host, finding, "huge pages", "%zu MB on node %d, for a need of %zu MB",
		   usable_mb, node, needed_mb);
	if (finding == FINDING_OK)
		return;

	size_t wanted_mb = roundup(reserved_mb + needed_mb - usable_mb, STEP_MB);

	if (is_home)
		host_fix(host, "shrike-nic-setup --persist --huge-pages %zu %s", wanted_mb,
			 nic->address);
	else
		host_fix(host, "dpdk-hugepages.py --node %d --pagesize 2M --reserve %zuM", node,
			 wanted_mb);
}

void host_check_huge_pages(struct host *host, const struct lcores *lcores, const struct nic *nic,
			   size_t heap_bytes)
{
	int nodes[LCORES_MAX], last_node = nic->numa_node;

	ASSERT(lcores->count > 0);
	for (unsigned i = 0; i < lcores->count; i++) {
		nodes[i] = host_node_of(host, &lcores->cpus[i]);
		last_node = MAX(last_node, nodes[i]);
	}
	for (int node = 0; node <= last_node; node++) {
		size_t residents = 0;

		for (unsigned i = 0; i < lcores->count; i++)
			residents += nodes[i] == node;

		size_t needed_mb = howmany(heap_bytes * residents / lcores->count, MIB);

		if (residents || node == nic->numa_node)
			check_node(host, nic, node, MAX(needed_mb, DRIVER_MB));
	}
}
