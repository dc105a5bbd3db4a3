/* A kernel interface under af_xdp. */
#include "host/internal.h"

#define INTERFACE "/sys/class/net/%s"

struct nic host_check_xdp(struct host *host, const char *interface, unsigned queues,
			  unsigned lcores)
{
	size_t channels = tree_count(host, INTERFACE "/queues/rx-*", interface);

	if (channels == queues && queues <= lcores) {
		host_found(host, FINDING_OK, "queues", "%s has %u", interface, queues);
	} else {
		/* The kernel keeps whatever arrives on a queue that has no socket. */
		host_found(host, FINDING_FAILURE, "queues",
			   "%s has %zu, queue_count is %u and there are %u lcores", interface,
			   channels, queues, lcores);

		size_t best = MAX(MIN(channels, lcores), 1);

		host_fix(host, "give dpdk-device queue_count=%zu, and: ethtool -L %s combined %zu",
			 best, interface, best);
	}
	return (struct nic){
		.numa_node = (int)tree_number(host, INTERFACE "/device/numa_node", interface),
		.access = NIC_SHARED,
	};
}
