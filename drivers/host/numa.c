/* Where the lcores are, beside the NIC. */
#include <stdlib.h>

#include "host/internal.h"

int host_node_of(const struct host *host, const cpu_set_t *cpus)
{
	int cpu = 0;

	while (!CPU_ISSET(cpu, cpus))
		cpu++;

	glob_t found = tree_glob(host, NODE_FOLDER "*/cpu%d", cpu);
	const char *number =
		found.gl_pathc ? found.gl_pathv[0] + strlen(host->root) + strlen(NODE_FOLDER) : "0";
	int node = (int)strtol(number, NULL, 10);

	globfree(&found);
	return node;
}

static void check_distance(struct host *host, const struct lcores *lcores, int nic_node)
{
	unsigned remote = 0;

	for (unsigned i = 0; i < lcores->count; i++)
		remote += host_node_of(host, &lcores->cpus[i]) != nic_node;
	if (!remote) {
		host_found(host, FINDING_OK, "NUMA", "the NIC and the lcores are on node %d",
			   nic_node);
		return;
	}
	host_found(host, FINDING_WARNING, "NUMA",
		   "the NIC is on node %d, and %u of %u lcores are not", nic_node, remote,
		   lcores->count);
	host_fix(host, "choose lcores among CPUs %s",
		 tree_line(host, NODE_FOLDER "%d/cpulist", nic_node).chars);
}

void host_check_lcores(struct host *host, const struct lcores *lcores, const struct nic *nic)
{
	/* On a NIC of their own, lcores never sleep. */
	bool polling = nic && nic->address;

	if (polling && lcores->share_cpus) {
		host_found(host, FINDING_WARNING, "lcores", "some share a CPU, yet never sleep");
		host_fix(host, "give each a CPU of its own, as in: lcores 2-9");
	} else if (polling && lcores->count >= tree_count(host, NODE_FOLDER "*/cpu[0-9]*")) {
		host_found(host, FINDING_WARNING, "lcores",
			   "they leave no CPU to the kernel, the disk and the agent");
		host_fix(host, "leave CPU 0 out of lcores");
	} else {
		host_found(host, FINDING_OK, "lcores", "%u", lcores->count);
	}
	if (nic && nic->numa_node >= 0)
		check_distance(host, lcores, nic->numa_node);
}
