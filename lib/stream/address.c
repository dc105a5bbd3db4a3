#include <arpa/inet.h>
#include <stdio.h>

#include "stream/address.h"

int address_parse(struct address *address, const char *ip, uint16_t port)
{
	bool ipv6 = strchr(ip, ':');
	struct address parsed = { .family = ipv6 ? ADDRESS_IPV6 : ADDRESS_IPV4, .port = port };

	if (inet_pton(ipv6 ? AF_INET6 : AF_INET, ip, parsed.ip) != 1)
		return -EINVAL;
	*address = parsed;
	return 0;
}

char *address_format(const struct address *address, char text[ADDRESS_TEXT_MAX])
{
	bool ipv6 = address->family == ADDRESS_IPV6;
	char ip[INET6_ADDRSTRLEN] = "?";

	if (ipv6 || address->family == ADDRESS_IPV4)
		inet_ntop(ipv6 ? AF_INET6 : AF_INET, address->ip, ip, sizeof(ip));
	snprintf(text, ADDRESS_TEXT_MAX, ipv6 ? "[%s]:%u" : "%s:%u", ip, address->port);
	return text;
}
