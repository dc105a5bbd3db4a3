/* The port's place in the IPv4 and IPv6 networks. Addresses are in network order. */
#pragma once

#include <arpa/inet.h>

#include "stream/address.h"

#define IPV6_BYTES 16

struct subnet6 {
	unsigned prefix_bits; /* 0 without IPv6 */
	uint8_t address[IPV6_BYTES];
	uint8_t gateway[IPV6_BYTES]; /* zero for none */
};

struct subnet {
	uint32_t address, mask; /* 0 without IPv4 */
	uint32_t gateway;	/* 0 for none */
	struct subnet6 v6;
	uint8_t families[2]; /* enum address_family, in the order given */
};

/*
 * Reads "192.0.2.5/24 2001:db8::5/64" and "192.0.2.1 fe80::1": at most one word for each family,
 * and perhaps no gateway. On a mistake, appends the fix to `error`.
 */
int subnet_parse(struct subnet *subnet, const char *addresses, const char *gateways,
		 struct buffer *error);

/* Our address in that family. Zeroed if we have none. */
struct address subnet_address(const struct subnet *subnet, uint8_t family);
/* The peer itself, or its gateway. Zeroed when there is no route. */
struct address subnet_route(const struct subnet *subnet, const struct address *peer);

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

static inline bool subnet_has_ipv6(const struct subnet *subnet)
{
	return subnet->v6.prefix_bits != 0;
}

static inline bool ipv6_equal(const uint8_t *a, const uint8_t *b)
{
	return memcmp(a, b, IPV6_BYTES) == 0;
}

static inline bool ipv6_is_unspecified(const uint8_t *ip)
{
	return (load_u64(ip) | load_u64(ip + 8)) == 0;
}

static inline bool ipv6_is_multicast(const uint8_t *ip)
{
	return ip[0] == 0xff;
}

static inline bool ipv6_is_link_local(const uint8_t *ip)
{
	return ip[0] == 0xfe && (ip[1] & 0xc0) == 0x80;
}

/* ::/64 holds the unspecified, loopback and IPv4-mapped addresses, none of which is on a wire. */
static inline bool ipv6_allows_host(const uint8_t *ip)
{
	return load_u64(ip) != 0 && !ipv6_is_multicast(ip);
}

static inline bool subnet_allows_peer6(const struct subnet *subnet, const uint8_t *ip)
{
	return ipv6_allows_host(ip) && !ipv6_equal(ip, subnet->v6.address);
}

static inline struct address address_of_ip(uint8_t family, const void *ip)
{
	struct address address = { .family = family };

	memcpy(address.ip, ip, family == ADDRESS_IPV4 ? sizeof(uint32_t) : IPV6_BYTES);
	return address;
}
