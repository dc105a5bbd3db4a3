/* Checks an arriving IPv6 packet, and finds the payload behind its extension headers (RFC 8200). */
#include "dpdk/lane.h"

#define EXTENSIONS_MAX 4
#define EXTENSION_UNIT_BYTES 8
#define OPTION_PAD1 0
/* Options with either of these bits in their type may not be skipped. We know of none. */
#define OPTION_ACTION_MASK 0xc0

static bool options_can_be_skipped(const uint8_t *header, unsigned len)
{
	unsigned at = 2;

	while (at < len) {
		if (header[at] == OPTION_PAD1)
			at++;
		else if (header[at] & OPTION_ACTION_MASK || at + 1 == len)
			return false;
		else
			at += 2 + header[at + 1];
	}
	return at == len;
}

static bool is_extension(uint8_t protocol)
{
	return protocol == IPPROTO_HOPOPTS || protocol == IPPROTO_ROUTING ||
	       protocol == IPPROTO_FRAGMENT || protocol == IPPROTO_DSTOPTS;
}

static bool extension_can_be_skipped(uint8_t protocol, const uint8_t *header, unsigned len,
				     bool is_first)
{
	if (protocol == IPPROTO_ROUTING)
		return header[3] == 0; /* no segments are left */
	return (is_first || protocol == IPPROTO_DSTOPTS) && options_can_be_skipped(header, len);
}

static bool skip_extensions(struct lane *lane, struct datagram *datagram)
{
	for (unsigned count = 0; is_extension(datagram->protocol); count++) {
		uint8_t *header = datagram->payload;

		if (datagram->protocol == IPPROTO_FRAGMENT)
			return fail_check(&lane->drops.fragment);
		if (count == EXTENSIONS_MAX || datagram->len < EXTENSION_UNIT_BYTES)
			return fail_check(&lane->drops.bad_extension);

		unsigned len = (header[1] + 1) * EXTENSION_UNIT_BYTES;

		if (len > datagram->len ||
		    !extension_can_be_skipped(datagram->protocol, header, len, count == 0))
			return fail_check(&lane->drops.bad_extension);
		datagram->protocol = header[0];
		datagram->payload = header + len;
		datagram->len -= len;
	}
	return true;
}

/* TCP is for our one address. Neighbours also talk to groups and link-local addresses. */
static bool check_tcp_addresses(struct lane *lane, const struct datagram *datagram)
{
	const struct interface *interface = lane->interface;

	if (!ipv6_equal(datagram->destination, interface->subnet.v6.address))
		return fail_check(&lane->drops.other_address);
	if (!subnet_allows_peer6(&interface->subnet, datagram->source))
		return fail_check(&lane->drops.martian_source);
	return !interface_lost_ipv6(interface) || fail_check(&lane->drops.address_conflict);
}

bool ipv6_check(struct lane *lane, const struct rte_mbuf *mbuf, struct datagram *datagram)
{
	const struct rte_ipv6_hdr *ip = frame_ipv6(mbuf);
	unsigned room = mbuf->data_len - RTE_ETHER_HDR_LEN;

	if (room < sizeof(*ip) || ntohs(ip->payload_len) > room - sizeof(*ip))
		return fail_check(&lane->drops.bad_length);
	if (ntohl(ip->vtc_flow) >> 28 != 6)
		return fail_check(&lane->drops.bad_ip_header);
	*datagram = datagram_of_ipv6(ip, ntohs(ip->payload_len));
	if (UNLIKELY(datagram->protocol != IPPROTO_TCP) && !skip_extensions(lane, datagram))
		return false;
	if (LIKELY(datagram->protocol == IPPROTO_TCP))
		return check_tcp_addresses(lane, datagram);
	return datagram->protocol == IPPROTO_ICMPV6 || fail_check(&lane->drops.other_protocol);
}
