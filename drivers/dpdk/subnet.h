/* The port's place in the IPv4 network. Addresses are in network order. */
#pragma once

#include <arpa/inet.h>

#include "base/base.h"

struct subnet {
	uint32_t address, mask;
	uint32_t gateway; /* 0 for none */
};

/* Reads "192.0.2.5/24" and "192.0.2.1" or "". On a mistake, appends the fix to `error`. */
int subnet_parse(struct subnet *subnet, const char *address, const char *gateway,
		 struct buffer *error);

static inline bool subnet_contains(const struct subnet *subnet, uint32_t ip)
{
	return ((ip ^ subnet->address) & subnet->mask) == 0;
}

/* Whether one host on a wire can have this address (RFC 1122 3.2.1.3, RFC 3021). */
static inline bool subnet_allows_host(const struct subnet *subnet, uint32_t ip)
{
	uint32_t first_byte = ntohl(ip) >> 24, host_bits = ntohl(~subnet->mask);
	uint32_t host = ntohl(ip) & host_bits;

	if (first_byte == 0 || first_byte == 127 || first_byte >= 224)
		return false;
	return !subnet_contains(subnet, ip) || host_bits <= 1 || (host != 0 && host != host_bits);
}

static inline bool subnet_allows_peer(const struct subnet *subnet, uint32_t ip)
{
	return ip != subnet->address && subnet_allows_host(subnet, ip);
}

/* 0 when there is no route. */
static inline uint32_t subnet_next_hop(const struct subnet *subnet, uint32_t peer)
{
	return subnet_contains(subnet, peer) ? peer : subnet->gateway;
}
