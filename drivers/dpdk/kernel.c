#include <fcntl.h>
#include <ifaddrs.h>
#include <net/if_arp.h>
#include <net/route.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "dpdk/kernel.h"

#include <linux/if_tun.h>

/* Higher than DHCP clients use, so that a management NIC's default route wins. */
#define ROUTE_METRIC 30000

static int socket_call(unsigned long call, void *argument)
{
	int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);

	if (fd < 0)
		return -errno;

	int result = ioctl(fd, call, argument) < 0 ? -errno : 0;

	close(fd);
	return result;
}

int kernel_interface_call(const char *interface, unsigned long call, struct ifreq *request)
{
	if (snprintf(request->ifr_name, IFNAMSIZ, "%s", interface) >= IFNAMSIZ)
		return -ENODEV;
	return socket_call(call, request);
}

bool kernel_has_address(uint32_t address, char interface[IFNAMSIZ])
{
	struct ifaddrs *all;
	bool found = false;

	if (getifaddrs(&all) < 0)
		return false;
	for (const struct ifaddrs *one = all; one && !found; one = one->ifa_next) {
		const struct sockaddr_in *its = (const void *)one->ifa_addr;

		found = its && its->sin_family == AF_INET && its->sin_addr.s_addr == address;
		snprintf(interface, IFNAMSIZ, "%s", one->ifa_name);
	}
	freeifaddrs(all);
	return found;
}

struct port_range kernel_ephemeral_ports(void)
{
	FILE *file = fopen("/proc/sys/net/ipv4/ip_local_port_range", "re");
	struct port_range range;
	bool known = file && fscanf(file, "%hu %hu", &range.min, &range.max) == 2;

	if (file)
		fclose(file);
	return known ? range : (struct port_range){ 32768, 60999 };
}

static struct sockaddr socket_address(uint32_t ip)
{
	union {
		struct sockaddr_in inet;
		struct sockaddr any;
	} address = { .inet = { .sin_family = AF_INET, .sin_addr.s_addr = ip } };

	return address.any;
}

static int add_default_route(char *interface, uint32_t gateway)
{
	struct rtentry route = {
		.rt_dst = socket_address(0),
		.rt_genmask = socket_address(0),
		.rt_gateway = socket_address(gateway),
		.rt_flags = RTF_UP | RTF_GATEWAY,
		.rt_metric = ROUTE_METRIC,
		.rt_dev = interface,
	};

	return socket_call(SIOCADDRT, &route);
}

static int configure_tap(char *name, const struct subnet *subnet, const uint8_t mac[6])
{
	struct {
		unsigned long call;
		struct ifreq request;
	} steps[] = {
		{ SIOCSIFHWADDR, { .ifr_hwaddr.sa_family = ARPHRD_ETHER } },
		{ SIOCSIFADDR, { .ifr_addr = socket_address(subnet->address) } },
		{ SIOCSIFNETMASK, { .ifr_netmask = socket_address(subnet->mask) } },
		{ SIOCSIFFLAGS, { .ifr_flags = IFF_UP } },
	};
	int result = 0;

	memcpy(steps[0].request.ifr_hwaddr.sa_data, mac, 6);
	for (size_t i = 0; i < COUNT_OF(steps) && result == 0; i++)
		result = kernel_interface_call(name, steps[i].call, &steps[i].request);
	return result == 0 && subnet->gateway ? add_default_route(name, subnet->gateway) : result;
}

int kernel_open_tap(const struct subnet *subnet, const uint8_t mac[6], char name[IFNAMSIZ])
{
	struct ifreq request = { .ifr_name = "shrike%d", .ifr_flags = IFF_TAP | IFF_NO_PI };
	int fd = open("/dev/net/tun", O_RDWR | O_NONBLOCK | O_CLOEXEC);

	if (fd < 0)
		return -errno;

	int result = ioctl(fd, TUNSETIFF, &request) < 0
			     ? -errno
			     : configure_tap(request.ifr_name, subnet, mac);

	if (result < 0) {
		close(fd);
		return result;
	}
	memcpy(name, request.ifr_name, IFNAMSIZ);
	return fd;
}

int kernel_swap_path_filter(const char *interface, int value)
{
	char path[64], former, digit = (char)('0' + value);

	snprintf(path, sizeof(path), "/proc/sys/net/ipv4/conf/%s/rp_filter", interface);

	int fd = open(path, O_RDWR | O_CLOEXEC);

	if (fd < 0)
		return -errno;

	int result = pread(fd, &former, 1, 0) == 1 && pwrite(fd, &digit, 1, 0) == 1 ? former - '0'
										    : -errno;

	close(fd);
	return result;
}
