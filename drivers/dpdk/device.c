#include <dirent.h>
#include <glob.h>
#include <ifaddrs.h>
#include <linux/ethtool.h>
#include <linux/sockios.h>
#include <netinet/in.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <rte_kvargs.h>
#include <rte_pci.h>

#include "dpdk/device.h"
#include "dpdk/kernel.h"
#include "dpdk/refuse.h"

static const struct {
	const char *prefix;
	enum device_kind kind;
} kinds[] = {
	{ "net_af_xdp", DEVICE_AF_XDP }, { "net_af_packet", DEVICE_AF_PACKET },
	{ "net_memif", DEVICE_MEMIF },	 { "net_bond", DEVICE_BOND },
	{ "net_failsafe", DEVICE_BOND }, { "net_", DEVICE_OTHER_VIRTUAL },
	{ "vmbus:", DEVICE_HARDWARE },	 { "auxiliary:", DEVICE_HARDWARE },
};

static bool find_kind(struct device *device)
{
	for (size_t i = 0; i < COUNT_OF(kinds); i++) {
		if (strncmp(device->name, kinds[i].prefix, strlen(kinds[i].prefix)) == 0) {
			device->kind = kinds[i].kind;
			return true;
		}
	}

	struct rte_pci_addr address;

	device->kind = DEVICE_HARDWARE;
	if (rte_pci_addr_parse(device->name, &address) != 0)
		return false;
	rte_pci_device_name(&address, device->pci_address, sizeof(device->pci_address));
	return true;
}

static bool is_routable(const struct sockaddr *address)
{
	const struct sockaddr_in6 *six = (const void *)address;

	return address &&
	       (address->sa_family == AF_INET ||
		(address->sa_family == AF_INET6 && !IN6_IS_ADDR_LINKLOCAL(&six->sin6_addr)));
}

/* Whether the interface is the NIC's own, or a bond, bridge or VLAN up to three levels above. */
static bool rests_on(const char *interface, const char *pci_address)
{
	char pattern[160];
	glob_t found;

	snprintf(pattern, sizeof(pattern),
		 "/sys/bus/pci/devices/%s/net/{,*/upper_,*/upper_*/upper_,*/upper_*/upper_*/"
		 "upper_}%s",
		 pci_address, interface);

	bool rests = glob(pattern, GLOB_BRACE, NULL, &found) == 0;

	globfree(&found);
	return rests;
}

/* mlx5 starts while the kernel's driver is bound, and takes all of the host's packets from it. */
static int require_spare(const struct device *device, struct buffer *error)
{
	struct ifaddrs *all;
	int result = 0;

	if (getifaddrs(&all) < 0)
		return 0;
	for (const struct ifaddrs *one = all; one && !result; one = one->ifa_next)
		if (is_routable(one->ifa_addr) && rests_on(one->ifa_name, device->pci_address))
			result = REFUSE(
				error,
				"dpdk-device: the host uses %s, with an address on %s: choose "
				"one that shrike-nic-setup lists as spare",
				device->pci_address, one->ifa_name);
	freeifaddrs(all);
	return result;
}

static bool is_veth(const char *interface)
{
	struct ethtool_drvinfo info = { .cmd = ETHTOOL_GDRVINFO };

	return kernel_interface_call(interface, SIOCETHTOOL,
				     &(struct ifreq){ .ifr_data = (char *)&info }) == 0 &&
	       strcmp(info.driver, "veth") == 0;
}

static void add_defaults(struct device *device, const struct rte_kvargs *given)
{
	/*
	 * Busy polling makes a system call in every empty poll, and a veth has nothing to poll. A
	 * zero-copy NIC needs it: without it the driver may block for a second.
	 */
	if (device->kind == DEVICE_AF_XDP && !rte_kvargs_count(given, "busy_budget") &&
	    is_veth(device->interface))
		buffer_printf(&device->arguments, ",busy_budget=0");
	/* The driver's own 512 frames are less than one TCP window. */
	if (device->kind == DEVICE_AF_PACKET && !rte_kvargs_count(given, "framecnt"))
		buffer_printf(&device->arguments, ",framecnt=4096");
}

static int take_interface(struct device *device, const char *name, struct buffer *error)
{
	struct ifreq request = { 0 };

	if (!name)
		return REFUSE(error,
			      "dpdk-device '%s' names no interface: write it as %s,iface=eth1",
			      device->arguments.data, device->name);
	if (kernel_interface_call(name, SIOCGIFFLAGS, &request) < 0)
		return REFUSE(error,
			      "dpdk-device: there is no interface '%s': choose one that "
			      "'ip link' lists",
			      name);
	if (!(request.ifr_flags & IFF_UP))
		return REFUSE(error, "dpdk-device: %s is down: run 'ip link set %s up'", name,
			      name);
	memcpy(device->interface, request.ifr_name, IFNAMSIZ);
	return 0;
}

int device_parse(struct device *device, const char *text, struct buffer *error)
{
	size_t name_len = strcspn(text, ",");

	*device = (struct device){ .name = mem_strdup((struct span){ text, name_len }) };
	buffer_printf(&device->arguments, "%s", text);
	if (!find_kind(device))
		return REFUSE(error,
			      "dpdk-device '%s' is not a device: give a PCI address, as in "
			      "0000:3b:00.0, or a virtual device, as in net_af_xdp0,iface=eth1",
			      text);
	if (*device->pci_address)
		return require_spare(device, error);
	if (device->kind != DEVICE_AF_XDP && device->kind != DEVICE_AF_PACKET)
		return 0;

	struct rte_kvargs *given = rte_kvargs_parse(text + name_len, NULL);
	const char *queues = rte_kvargs_get(given, "queue_count");
	int result = take_interface(device, rte_kvargs_get(given, "iface"), error);

	device->xdp_queues = queues ? (unsigned)strtoul(queues, NULL, 10) : 1;
	if (result == 0)
		add_defaults(device, given);
	rte_kvargs_free(given);
	return result;
}

void device_free(struct device *device)
{
	mem_free(device->name);
	buffer_free(&device->arguments);
}

const char *device_advice(const struct device *device)
{
	if (device->kind == DEVICE_HARDWARE)
		return "add --check to see why; shrike-nic-setup reserves huge pages and binds the "
		       "NIC with dpdk-devbind.py";
	if (device->kind == DEVICE_MEMIF)
		return "start the end with role=server first, and give each pair its own socket=";
	if (device->kind == DEVICE_AF_XDP && geteuid() != 0)
		return "run as root, or add shrike/systemd/af-xdp.conf to the service";
	if (*device->interface && geteuid() != 0)
		return "run as root";
	if (*device->interface)
		return "check its arguments, and that no other program drives the interface";
	return "check its name and arguments in DPDK's guide to network drivers";
}

unsigned device_find_sockets(const struct device *device, int *fds, unsigned most)
{
	DIR *open_files = *device->interface ? opendir("/proc/self/fd") : NULL;
	int wanted = device->kind == DEVICE_AF_XDP ? AF_XDP : AF_PACKET;
	unsigned count = 0;

	if (!open_files)
		return 0;
	for (const struct dirent *file; count < most && (file = readdir(open_files));) {
		int64_t fd;
		int domain;

		if (integer_parse(span_of(file->d_name), &fd) &&
		    getsockopt((int)fd, SOL_SOCKET, SO_DOMAIN, &domain,
			       &(socklen_t){ sizeof(domain) }) == 0 &&
		    domain == wanted)
			fds[count++] = (int)fd;
	}
	closedir(open_files);
	return count;
}
