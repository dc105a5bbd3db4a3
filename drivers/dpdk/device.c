#include <dirent.h>
#include <linux/ethtool.h>
#include <linux/sockios.h>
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
	device->kind = DEVICE_HARDWARE;
	return rte_pci_addr_parse(device->name, &(struct rte_pci_addr){ 0 }) == 0;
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
	if (device->kind != DEVICE_AF_XDP && device->kind != DEVICE_AF_PACKET)
		return 0;

	struct rte_kvargs *given = rte_kvargs_parse(text + name_len, NULL);
	int result = take_interface(device, rte_kvargs_get(given, "iface"), error);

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
		return "check the address with 'dpdk-devbind.py --status', bind the NIC to "
		       "vfio-pci and reserve huge pages";
	if (device->kind == DEVICE_MEMIF)
		return "start the end with role=server first, and give each pair its own socket=";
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
