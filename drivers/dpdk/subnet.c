#include <stdio.h>

#include "dpdk/refuse.h"
#include "dpdk/subnet.h"

static bool parse_with_prefix(struct subnet *subnet, const char *text)
{
	const char *slash = strchr(text, '/');
	char ip[INET_ADDRSTRLEN];
	uint64_t bits;

	if (!slash || slash - text >= INET_ADDRSTRLEN ||
	    !integer_parse_unsigned(span_of(slash + 1), &bits) || bits < 1 || bits > 32)
		return false;
	snprintf(ip, sizeof(ip), "%.*s", (int)(slash - text), text);
	subnet->mask = htonl(UINT32_MAX << (32 - bits));
	return inet_pton(AF_INET, ip, &subnet->address) == 1;
}

int subnet_parse(struct subnet *subnet, const char *address, const char *gateway,
		 struct buffer *error)
{
	*subnet = (struct subnet){ 0 };
	if (!*address)
		return REFUSE(error, "dpdk-device needs an address: set dpdk-address, "
				     "as in 192.0.2.5/24");
	if (!parse_with_prefix(subnet, address))
		return REFUSE(error,
			      "dpdk-address '%s' is not valid: write an IPv4 address and its "
			      "prefix length, as in 192.0.2.5/24",
			      address);
	if (!subnet_allows_host(subnet, subnet->address))
		return REFUSE(error,
			      "dpdk-address '%s' is a network, broadcast, multicast or loopback "
			      "address: choose a host's, as in 192.0.2.5/24",
			      address);
	if (*gateway && (inet_pton(AF_INET, gateway, &subnet->gateway) != 1 ||
			 !subnet_contains(subnet, subnet->gateway) ||
			 !subnet_allows_peer(subnet, subnet->gateway)))
		return REFUSE(error,
			      "dpdk-gateway '%s' is not another host in the subnet of %s: "
			      "give the router's address there, with no prefix length",
			      gateway, address);
	return 0;
}
