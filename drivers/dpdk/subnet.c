#include <stdio.h>

#include "dpdk/refuse.h"
#include "dpdk/subnet.h"

#define SEPARATORS " \t,"

static bool next_word(const char **text, struct span *word)
{
	*text += strspn(*text, SEPARATORS);
	*word = (struct span){ *text, strcspn(*text, SEPARATORS) };
	*text += word->len;
	return word->len > 0;
}

static bool parse_ip(struct address *address, struct span word)
{
	char text[INET6_ADDRSTRLEN];

	return snprintf(text, sizeof(text), "%.*s", (int)word.len, word.data) < (int)sizeof(text) &&
	       address_parse(address, text, 0) == 0;
}

static bool parse_with_prefix(struct address *address, uint64_t *bits, struct span word)
{
	const char *slash = memchr(word.data, '/', word.len);
	size_t ip_len = slash ? (size_t)(slash - word.data) : 0;

	return slash && parse_ip(address, (struct span){ word.data, ip_len }) &&
	       integer_parse_unsigned(span_skip(word, ip_len + 1), bits) && *bits >= 1 &&
	       *bits <= (address->family == ADDRESS_IPV4 ? 32 : 128);
}

/* Returns whether a host may have the address. */
static bool take_address(struct subnet *subnet, const struct address *address, unsigned bits)
{
	if (address->family == ADDRESS_IPV6) {
		subnet->v6.prefix_bits = bits;
		memcpy(subnet->v6.address, address->ip, IPV6_BYTES);
		return ipv6_allows_host(address->ip) && !ipv6_is_link_local(address->ip);
	}
	subnet->address = load_u32(address->ip);
	subnet->mask = htonl(UINT32_MAX << (32 - bits));
	return subnet_allows_host(subnet, subnet->address);
}

static int add_address(struct subnet *subnet, struct span word, struct buffer *error)
{
	struct address address;
	uint64_t bits;

	if (!parse_with_prefix(&address, &bits, word))
		return REFUSE(error,
			      "dpdk-address '%.*s' is not valid: write an address and its prefix "
			      "length, as in 192.0.2.5/24 or 2001:db8::5/64",
			      (int)word.len, word.data);
	if (subnet_address(subnet, address.family).family)
		return REFUSE(error,
			      "dpdk-address '%.*s' is one too many: give at most one IPv4 and one "
			      "IPv6 address",
			      (int)word.len, word.data);
	if (!take_address(subnet, &address, bits))
		return REFUSE(
			error,
			"dpdk-address '%.*s' is a network, broadcast, multicast, link-local or "
			"loopback address: choose a host's, as in 192.0.2.5/24",
			(int)word.len, word.data);
	subnet->families[subnet->families[0] ? 1 : 0] = address.family;
	return 0;
}

static bool is_on_link(const struct subnet6 *subnet, const uint8_t *ip)
{
	unsigned bytes = subnet->prefix_bits / 8, bits = subnet->prefix_bits % 8;

	return ipv6_is_link_local(ip) ||
	       (memcmp(ip, subnet->address, bytes) == 0 &&
		(!bits || (ip[bytes] ^ subnet->address[bytes]) >> (8 - bits) == 0));
}

/* Returns whether it is the first of its family, and a neighbour. */
static bool take_gateway(struct subnet *subnet, const struct address *gateway)
{
	if (gateway->family == ADDRESS_IPV6) {
		if (!subnet_has_ipv6(subnet) || !ipv6_is_unspecified(subnet->v6.gateway))
			return false;
		memcpy(subnet->v6.gateway, gateway->ip, IPV6_BYTES);
		return is_on_link(&subnet->v6, gateway->ip) &&
		       subnet_allows_peer6(subnet, gateway->ip);
	}
	if (!subnet->address || subnet->gateway)
		return false;
	subnet->gateway = load_u32(gateway->ip);
	return subnet_contains(subnet, subnet->gateway) &&
	       subnet_allows_peer(subnet, subnet->gateway);
}

int subnet_parse(struct subnet *subnet, const char *addresses, const char *gateways,
		 struct buffer *error)
{
	struct address gateway;
	struct span word;

	*subnet = (struct subnet){ 0 };
	for (const char *rest = addresses; next_word(&rest, &word);)
		if (add_address(subnet, word, error) < 0)
			return -EINVAL;
	if (!subnet->families[0])
		return REFUSE(error, "dpdk-device needs an address: set dpdk-address, "
				     "as in 192.0.2.5/24");
	while (next_word(&gateways, &word))
		if (!parse_ip(&gateway, word) || !take_gateway(subnet, &gateway))
			return REFUSE(
				error,
				"dpdk-gateway '%.*s' is not another host in the subnet of %s: "
				"give the router's address there, with no prefix length and "
				"at most one for each family",
				(int)word.len, word.data, addresses);
	return 0;
}

struct address subnet_address(const struct subnet *subnet, uint8_t family)
{
	if (family == ADDRESS_IPV4 && subnet->address)
		return address_of_ip(family, &subnet->address);
	if (family == ADDRESS_IPV6 && subnet_has_ipv6(subnet))
		return address_of_ip(family, subnet->v6.address);
	return (struct address){ 0 };
}

struct address subnet_route(const struct subnet *subnet, const struct address *peer)
{
	struct address hop;

	if (peer->family == ADDRESS_IPV4)
		hop = address_of_ip(ADDRESS_IPV4,
				    &(uint32_t){ subnet_next_hop(subnet, load_u32(peer->ip)) });
	else
		hop = address_of_ip(ADDRESS_IPV6, is_on_link(&subnet->v6, peer->ip)
							  ? peer->ip
							  : subnet->v6.gateway);
	return address_is_wildcard(&hop) ? (struct address){ 0 } : hop;
}
