/*
 * IPv6 neighbour discovery (RFC 4861). The address is served while it is checked for a duplicate
 * (RFC 4862 5.4), but until then overrides no neighbour's entry (RFC 4429).
 */
#include <netinet/icmp6.h>

#include "dpdk/groups.h"

#define HOP_LIMIT 255 /* proves that no router has passed the message on */
#define OPTION_UNIT_BYTES 8
#define ROUND_NS NS_PER_S
#define ADVERTISEMENTS 3

enum message_flag {
	FLAG_OVERRIDE = 0x20,
	FLAG_SOLICITED = 0x40,
};

struct mac_option {
	uint8_t type, units;
	struct rte_ether_addr mac;
};

/* A solicitation or an advertisement. */
struct message {
	uint8_t type, code, checksum[2];
	uint8_t flags, reserved[3];
	uint8_t target[IPV6_BYTES];
	struct mac_option option; /* ours have this one; others' have any number */
};

#define MESSAGE_MIN_BYTES offsetof(struct message, option)

void discovery_init(struct interface *interface)
{
	const uint8_t *mac = interface->port.mac.addr_bytes;
	/* RFC 4291 appendix A. */
	const uint8_t link_local[IPV6_BYTES] = { 0xfe, 0x80, [8] = mac[0] ^ 2, mac[1], mac[2],
						 0xff, 0xfe, mac[3],	       mac[4], mac[5] };

	memcpy(interface->discovery.link_local, link_local, IPV6_BYTES);
	groups_set_filter(interface, true);
}

bool discovery_owns(const struct interface *interface, const uint8_t *ip)
{
	return ipv6_equal(ip, interface->discovery.link_local) ||
	       (ipv6_equal(ip, interface->subnet.v6.address) && !interface_lost_ipv6(interface));
}

static void send_message(struct lane *lane, struct envelope envelope, struct message message,
			 const uint8_t *target)
{
	bool asks = message.type == ND_NEIGHBOR_SOLICIT;
	size_t len = ipv6_is_unspecified(envelope.source) ? MESSAGE_MIN_BYTES : sizeof(message);

	envelope.family = ADDRESS_IPV6;
	envelope.hop_limit = HOP_LIMIT;
	if (ipv6_is_multicast(envelope.destination))
		envelope.to_mac = group_mac(envelope.destination);
	memcpy(message.target, target, IPV6_BYTES);
	message.option =
		(struct mac_option){ asks ? ND_OPT_SOURCE_LINKADDR : ND_OPT_TARGET_LINKADDR, 1,
				     lane->interface->port.mac };

	struct rte_mbuf *mbuf =
		icmp_compose(lane, &envelope, SPAN(""), (struct span){ (char *)&message, len });

	if (!mbuf)
		return;
	counter_add(asks ? &lane->events.solicitations_sent : &lane->events.advertisements_sent, 1);
	transmit_frame(lane, mbuf);
}

static void solicit(struct lane *lane, const uint8_t *source, const uint8_t *target)
{
	uint8_t group[IPV6_BYTES];

	group_of_address(target, group);
	send_message(lane, (struct envelope){ .source = source, .destination = group },
		     (struct message){ ND_NEIGHBOR_SOLICIT }, target);
}

static void advertise(struct lane *lane, const uint8_t *target, const uint8_t *to,
		      struct rte_ether_addr to_mac)
{
	bool held = lane->interface->discovery.claim == CLAIM_HELD;
	struct message message = { ND_NEIGHBOR_ADVERT,
				   .flags = (held ? FLAG_OVERRIDE : 0) |
					    (ipv6_is_multicast(to) ? 0 : FLAG_SOLICITED) };

	send_message(lane, (struct envelope){ to_mac, .source = target, .destination = to },
		     message, target);
}

static void advertise_to_all(struct lane *lane, const uint8_t *target)
{
	advertise(lane, target, group_of_all_nodes, group_mac(group_of_all_nodes));
}

void discovery_ask(struct lane *lane, const uint8_t *ip)
{
	const struct interface *interface = lane->interface;

	/* The question gives our MAC address, which must not replace that of an earlier owner. */
	solicit(lane,
		interface->discovery.claim == CLAIM_HELD ? interface->subnet.v6.address
							 : interface->discovery.link_local,
		ip);
}

/* False if the options are malformed. Without that option, leaves `mac` alone. */
static bool find_mac(const struct datagram *datagram, uint8_t type, struct rte_ether_addr *mac)
{
	for (size_t at = MESSAGE_MIN_BYTES; at < datagram->len;) {
		const struct mac_option *option = (void *)((char *)datagram->payload + at);
		size_t left = datagram->len - at;
		size_t len = left < OPTION_UNIT_BYTES ? 0 : option->units * OPTION_UNIT_BYTES;

		if (len == 0 || len > left)
			return false;
		if (option->type == type)
			memcpy(mac, &option->mac, sizeof(*mac));
		at += len;
	}
	return rte_is_valid_assigned_ether_addr(mac);
}

/* RFC 4861 7.1. Gives the MAC address that the sender speaks for. */
static bool is_valid(const struct rte_mbuf *mbuf, const struct datagram *datagram,
		     struct rte_ether_addr *mac)
{
	const struct message *message = datagram->payload;
	bool asks = message->type == ND_NEIGHBOR_SOLICIT;
	bool to_group = ipv6_is_multicast(datagram->destination);

	if (frame_ipv6(mbuf)->hop_limits != HOP_LIMIT || message->code != 0 ||
	    datagram->len < MESSAGE_MIN_BYTES || !ipv6_allows_host(message->target))
		return false;
	if (!ipv6_allows_host(datagram->source) &&
	    !(asks && to_group && ipv6_is_unspecified(datagram->source)))
		return false;
	*mac = frame_ether(mbuf)->src_addr;
	return (asks || !to_group || !(message->flags & FLAG_SOLICITED)) &&
	       find_mac(datagram, asks ? ND_OPT_SOURCE_LINKADDR : ND_OPT_TARGET_LINKADDR, mac);
}

/* An address that we hold is kept, as in IPv4. One that we are still checking is given up. */
static void note_rival(struct lane *lane, struct rte_mbuf *mbuf, const struct rte_ether_addr *rival)
{
	struct discovery *discovery = &lane->interface->discovery;

	if (discovery->claim == CLAIM_CHECKING) {
		discovery->claim = CLAIM_LOST;
		logger_print(LOGGER_WARNING,
			     "Another host (" RTE_ETHER_ADDR_PRT_FMT ") has the IPv6 dpdk-address, "
			     "which is not served until that host gives it up",
			     RTE_ETHER_ADDR_BYTES(rival));
	} else if (discovery->claim == CLAIM_HELD) {
		routes_warn_of_conflict(lane, rival);
	}
	if (discovery->claim == CLAIM_LOST)
		discovery->rounds = 0;
	LANE_DROP(lane, mbuf, address_conflict);
}

static void learn(struct lane *lane, const uint8_t *ip, const struct rte_ether_addr *mac)
{
	struct address neighbour = address_of_ip(ADDRESS_IPV6, ip);

	neighbours_learn(&lane->interface->neighbours, &neighbour, mac, lane->now_ns);
}

static void receive_solicitation(struct lane *lane, struct rte_mbuf *mbuf,
				 const struct datagram *datagram, const struct rte_ether_addr *mac)
{
	const struct interface *interface = lane->interface;
	const uint8_t *target = ((const struct message *)datagram->payload)->target;
	bool is_check = ipv6_is_unspecified(datagram->source);

	if (!discovery_owns(interface, target)) {
		LANE_DROP(lane, mbuf, other_address);
		return;
	}
	if (is_check && interface->discovery.claim == CLAIM_CHECKING &&
	    ipv6_equal(target, interface->subnet.v6.address)) {
		note_rival(lane, mbuf, mac);
		return;
	}
	if (is_check) {
		advertise_to_all(lane, target);
	} else {
		learn(lane, datagram->source, mac);
		advertise(lane, target, datagram->source, *mac);
	}
	rte_pktmbuf_free(mbuf);
}

static void receive_advertisement(struct lane *lane, struct rte_mbuf *mbuf,
				  const struct message *message, const struct rte_ether_addr *mac)
{
	if (ipv6_equal(message->target, lane->interface->subnet.v6.address)) {
		note_rival(lane, mbuf, mac);
		return;
	}
	if (message->flags & (FLAG_SOLICITED | FLAG_OVERRIDE))
		learn(lane, message->target, mac);
	routes_share_with_kernel(lane, mbuf);
}

void discovery_receive(struct lane *lane, struct rte_mbuf *mbuf, const struct datagram *datagram)
{
	const struct message *message = datagram->payload;
	struct rte_ether_addr mac;

	if (lane->index != LANE_FIRST) {
		receive_hand_over(lane, LANE_FIRST, &mbuf, 1);
	} else if (message->type == MLD_LISTENER_QUERY) {
		groups_answer_query(lane, datagram);
		rte_pktmbuf_free(mbuf);
	} else if (!is_valid(mbuf, datagram, &mac)) {
		LANE_DROP(lane, mbuf, bad_icmp);
	} else if (rte_is_same_ether_addr(&mac, &lane->interface->port.mac)) {
		LANE_DROP(lane, mbuf, martian_source); /* our own, come back */
	} else if (message->type == ND_NEIGHBOR_SOLICIT) {
		receive_solicitation(lane, mbuf, datagram, &mac);
	} else {
		receive_advertisement(lane, mbuf, message, &mac);
	}
}

void discovery_start_over(struct lane *lane)
{
	struct discovery *discovery = &lane->interface->discovery;

	if (discovery->claim == CLAIM_HELD)
		discovery->claim = CLAIM_CHECKING;
	discovery->rounds = 0;
	discovery->next_round_ns = 0;
}

/* The first round asks whether the address is taken. An answer brings us back to it. */
static void run_round(struct lane *lane, struct discovery *discovery)
{
	static const uint8_t unspecified[IPV6_BYTES];
	const uint8_t *address = lane->interface->subnet.v6.address;

	groups_report(lane);
	if (discovery->rounds++ == 0) {
		solicit(lane, unspecified, address);
		return;
	}
	if (discovery->claim == CLAIM_LOST)
		logger_print(LOGGER_NOTICE, "The IPv6 dpdk-address is free now, and is served");
	discovery->claim = CLAIM_HELD;
	advertise_to_all(lane, address);
}

void discovery_run_chores(struct lane *lane)
{
	struct discovery *discovery = &lane->interface->discovery;

	if (discovery->rounds > ADVERTISEMENTS)
		return;
	if (lane->now_ns >= discovery->next_round_ns) {
		run_round(lane, discovery);
		discovery->next_round_ns = lane->now_ns + ROUND_NS;
	}
	lane_schedule_chores(lane, discovery->next_round_ns);
}
