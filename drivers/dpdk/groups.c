#include <linux/sockios.h>
#include <netinet/icmp6.h>

#include "dpdk/groups.h"

#define GROUP_COUNT 2 /* for the address, and for the link-local one */
#define GROUP_PREFIX_BYTES 13
#define MLD2_REPORT 143
#define MLD2_CHANGE_TO_EXCLUDE 4 /* with no sources: "I listen" */
#define ANSWER_INTERVAL_NS (100 * NS_PER_MS)

const uint8_t group_of_all_nodes[IPV6_BYTES] = { 0xff, 2, [15] = 1 };

void group_of_address(const uint8_t *ip, uint8_t group[IPV6_BYTES])
{
	static const uint8_t prefix[GROUP_PREFIX_BYTES] = { 0xff, 2, [11] = 1, 0xff };

	memcpy(group, ip, IPV6_BYTES);
	memcpy(group, prefix, sizeof(prefix));
}

/* RFC 2464 section 7. */
struct rte_ether_addr group_mac(const uint8_t *group)
{
	return (struct rte_ether_addr){ { 0x33, 0x33, group[12], group[13], group[14],
					  group[15] } };
}

static void our_group(const struct interface *interface, unsigned index, uint8_t group[IPV6_BYTES])
{
	group_of_address(index ? interface->discovery.link_local : interface->subnet.v6.address,
			 group);
}

void groups_set_filter(struct interface *interface, bool open)
{
	struct rte_ether_addr macs[GROUP_COUNT + 1] = { [GROUP_COUNT] =
								group_mac(group_of_all_nodes) };
	const char *driven = interface->device.interface;

	for (unsigned i = 0; i < GROUP_COUNT; i++) {
		uint8_t group[IPV6_BYTES];

		our_group(interface, i, group);
		macs[i] = group_mac(group);
	}
	for (size_t i = 0; *driven && i < COUNT_OF(macs); i++) {
		struct ifreq request = { .ifr_hwaddr.sa_family = AF_UNSPEC };

		memcpy(request.ifr_hwaddr.sa_data, &macs[i], sizeof(macs[i]));
		kernel_interface_call(driven, open ? SIOCADDMULTI : SIOCDELMULTI, &request);
	}
	if (open && device_is_physical(&interface->device) &&
	    rte_eth_dev_set_mc_addr_list(interface->port.id, macs, COUNT_OF(macs)) < 0 &&
	    rte_eth_allmulticast_enable(interface->port.id) < 0)
		logger_print(LOGGER_WARNING,
			     "The NIC refuses multicast, so IPv6 neighbours may not find "
			     "dpdk-address: for a virtual function, have its host trust it");
}

static void send_report(struct lane *lane, const uint8_t *to, const void *report, size_t len)
{
	/* A router alert (RFC 2711), and padding. */
	static const char alert[] = { IPPROTO_ICMPV6, 0, 5, 2, 0, 0, 1, 0 };
	struct envelope envelope = { group_mac(to), ADDRESS_IPV6, .hop_limit = 1,
				     lane->interface->discovery.link_local, to };
	struct rte_mbuf *mbuf = icmp_compose(lane, &envelope, (struct span){ alert, sizeof(alert) },
					     (struct span){ report, len });

	if (mbuf) {
		counter_add(&lane->events.group_reports_sent, 1);
		transmit_frame(lane, mbuf);
	}
}

/* RFC 3810 section 5.2. */
void groups_report(struct lane *lane)
{
	static const uint8_t routers[IPV6_BYTES] = { 0xff, 2, [15] = 0x16 };
	struct {
		uint8_t type, zeroes[6], record_count;
		struct {
			uint8_t type, zeroes[3], group[IPV6_BYTES];
		} records[GROUP_COUNT];
	} report = { MLD2_REPORT, .record_count = GROUP_COUNT };

	for (unsigned i = 0; i < GROUP_COUNT; i++) {
		report.records[i].type = MLD2_CHANGE_TO_EXCLUDE;
		our_group(lane->interface, i, report.records[i].group);
	}
	send_report(lane, routers, &report, sizeof(report));
}

/* RFC 2710 section 3. */
static void report_in_first_version(struct lane *lane)
{
	for (unsigned i = 0; i < GROUP_COUNT; i++) {
		struct mld_hdr report = { .mld_type = MLD_LISTENER_REPORT };

		our_group(lane->interface, i, report.mld_addr.s6_addr);
		send_report(lane, report.mld_addr.s6_addr, &report, sizeof(report));
	}
}

void groups_answer_query(struct lane *lane, const struct datagram *query)
{
	struct discovery *discovery = &lane->interface->discovery;

	if (lane->now_ns < discovery->next_report_ns)
		return;
	discovery->next_report_ns = lane->now_ns + ANSWER_INTERVAL_NS;
	if (query->len == sizeof(struct mld_hdr))
		report_in_first_version(lane);
	else
		groups_report(lane);
}
