#include <fcntl.h>
#include <net/if_arp.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "dpdk/tap.h"

#include <linux/if_tun.h>
#include <linux/rtnetlink.h>

/* Higher than DHCP clients use, so that a management NIC's default route wins. */
#define ROUTE_METRIC 30000

/* A request to the kernel's routing socket. */
struct request {
	struct nlmsghdr header;
	char body[128];
};

/* One family's part of the subnet. */
struct assignment {
	uint8_t domain, ip_bytes, prefix_bits;
	const void *address, *gateway; /* the latter may be NULL */
};

static void append(struct request *request, const void *bytes, size_t len)
{
	memcpy(request->body + request->header.nlmsg_len, bytes, len);
	request->header.nlmsg_len += NLMSG_ALIGN(len);
}

static void append_attribute(struct request *request, uint16_t type, const void *value, size_t len)
{
	append(request, &(struct rtattr){ RTA_LENGTH(len), type }, sizeof(struct rtattr));
	append(request, value, len);
}

static int submit(struct request *request, uint16_t type)
{
	struct {
		struct nlmsghdr header;
		struct nlmsgerr verdict;
	} answer = { 0 };
	int fd = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE);

	if (fd < 0)
		return -errno;
	request->header.nlmsg_len += NLMSG_HDRLEN;
	request->header.nlmsg_type = type;
	request->header.nlmsg_flags = NLM_F_REQUEST | NLM_F_CREATE | NLM_F_APPEND | NLM_F_ACK;

	bool answered = send(fd, request, request->header.nlmsg_len, 0) >= 0 &&
			recv(fd, &answer, sizeof(answer), 0) >= 0;
	int result = answered ? answer.verdict.error : -errno;

	close(fd);
	return result;
}

static int add_default_route(uint32_t index, const struct assignment *assignment)
{
	struct request request = { 0 };
	struct rtmsg route = { .rtm_family = assignment->domain,
			       .rtm_table = RT_TABLE_MAIN,
			       .rtm_protocol = RTPROT_STATIC,
			       .rtm_type = RTN_UNICAST };

	append(&request, &route, sizeof(route));
	append_attribute(&request, RTA_GATEWAY, assignment->gateway, assignment->ip_bytes);
	append_attribute(&request, RTA_OIF, &index, sizeof(index));
	append_attribute(&request, RTA_PRIORITY, &(uint32_t){ ROUTE_METRIC }, sizeof(uint32_t));
	return submit(&request, RTM_NEWROUTE);
}

/* The first lane looks for a duplicate, so the kernel need not, and can listen at once. */
static int assign(uint32_t index, const struct assignment *assignment)
{
	struct request request = { 0 };
	struct ifaddrmsg address = { assignment->domain, assignment->prefix_bits, IFA_F_NODAD,
				     .ifa_index = index };

	append(&request, &address, sizeof(address));
	append_attribute(&request, IFA_LOCAL, assignment->address, assignment->ip_bytes);

	int result = submit(&request, RTM_NEWADDR);

	return result == 0 && assignment->gateway ? add_default_route(index, assignment) : result;
}

static int assign_addresses(uint32_t index, const struct subnet *subnet)
{
	const struct subnet6 *v6 = &subnet->v6;
	const struct assignment assignments[] = {
		{ AF_INET, sizeof(subnet->address), __builtin_popcount(subnet->mask),
		  &subnet->address, subnet->gateway ? &subnet->gateway : NULL },
		{ AF_INET6, IPV6_BYTES, v6->prefix_bits, v6->address,
		  ipv6_is_unspecified(v6->gateway) ? NULL : v6->gateway },
	};
	int result = 0;

	for (size_t i = 0; i < COUNT_OF(assignments) && result == 0; i++)
		if (assignments[i].prefix_bits)
			result = assign(index, &assignments[i]);
	return result;
}

static int configure(const char *name, const struct subnet *subnet, const uint8_t mac[6],
		     unsigned mtu)
{
	struct {
		unsigned long call;
		struct ifreq request;
	} steps[] = {
		{ SIOCSIFHWADDR, { .ifr_hwaddr.sa_family = ARPHRD_ETHER } },
		{ SIOCSIFMTU, { .ifr_mtu = (int)mtu } },
		{ SIOCSIFFLAGS, { .ifr_flags = IFF_UP } },
	};
	int result = 0;

	memcpy(steps[0].request.ifr_hwaddr.sa_data, mac, 6);
	for (size_t i = 0; i < COUNT_OF(steps) && result == 0; i++)
		result = kernel_interface_call(name, steps[i].call, &steps[i].request);
	return result == 0 ? assign_addresses(if_nametoindex(name), subnet) : result;
}

int tap_open(const struct subnet *subnet, const uint8_t mac[6], unsigned mtu, char name[IFNAMSIZ])
{
	struct ifreq request = { .ifr_name = "shrike%d", .ifr_flags = IFF_TAP | IFF_NO_PI };
	int fd = open("/dev/net/tun", O_RDWR | O_NONBLOCK | O_CLOEXEC);

	if (fd < 0)
		return -errno;

	int result = ioctl(fd, TUNSETIFF, &request) < 0
			     ? -errno
			     : configure(request.ifr_name, subnet, mac, mtu);

	if (result < 0) {
		close(fd);
		return result;
	}
	memcpy(name, request.ifr_name, IFNAMSIZ);
	return fd;
}
