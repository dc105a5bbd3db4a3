#include <fcntl.h>
#include <ifaddrs.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "dpdk/kernel.h"

int kernel_interface_call(const char *interface, unsigned long call, struct ifreq *request)
{
	if (snprintf(request->ifr_name, IFNAMSIZ, "%s", interface) >= IFNAMSIZ)
		return -ENODEV;

	int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);

	if (fd < 0)
		return -errno;

	int result = ioctl(fd, call, request) < 0 ? -errno : 0;

	close(fd);
	return result;
}

static struct address address_of(const struct ifaddrs *entry)
{
	const void *any = entry->ifa_addr;

	if (any && entry->ifa_addr->sa_family == AF_INET)
		return address_of_ip(ADDRESS_IPV4, &((const struct sockaddr_in *)any)->sin_addr);
	if (any && entry->ifa_addr->sa_family == AF_INET6)
		return address_of_ip(ADDRESS_IPV6, &((const struct sockaddr_in6 *)any)->sin6_addr);
	return (struct address){ 0 };
}

/* Finds the first of the kernel's addresses that `matches`, and names its interface. */
static bool find_address(bool (*matches)(const struct ifaddrs *entry, const void *wanted),
			 const void *wanted, char interface[IFNAMSIZ])
{
	struct ifaddrs *all;
	bool found = false;

	if (getifaddrs(&all) < 0)
		return false;
	for (const struct ifaddrs *one = all; one && !found; one = one->ifa_next) {
		found = matches(one, wanted);
		snprintf(interface, IFNAMSIZ, "%s", one->ifa_name);
	}
	freeifaddrs(all);
	return found;
}

static bool is_address(const struct ifaddrs *entry, const void *wanted)
{
	const struct address *address = wanted;
	struct address its = address_of(entry);

	return its.family == address->family && memcmp(its.ip, address->ip, sizeof(its.ip)) == 0;
}

bool kernel_has_address(const struct address *address, char interface[IFNAMSIZ])
{
	return address->family && find_address(is_address, address, interface);
}

static bool is_ipv6_on(const struct ifaddrs *entry, const void *interface)
{
	struct address its = address_of(entry);

	return its.family == ADDRESS_IPV6 && !ipv6_is_link_local(its.ip) &&
	       strcmp(entry->ifa_name, interface) == 0;
}

bool kernel_has_ipv6_on(const char *interface)
{
	return find_address(is_ipv6_on, interface, (char[IFNAMSIZ]){ 0 });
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

int kernel_swap_setting(const char *interface, uint8_t family, const char *name, int value)
{
	char path[96], former, digit = (char)('0' + value);

	snprintf(path, sizeof(path), "/proc/sys/net/ipv%d/conf/%s/%s",
		 family == ADDRESS_IPV4 ? 4 : 6, interface, name);

	int fd = open(path, O_RDWR | O_CLOEXEC);

	if (fd < 0)
		return -errno;

	int result = pread(fd, &former, 1, 0) == 1 && pwrite(fd, &digit, 1, 0) == 1 ? former - '0'
										    : -errno;

	close(fd);
	return result;
}
