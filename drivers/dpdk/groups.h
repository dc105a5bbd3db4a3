/* The IPv6 multicast groups through which neighbours find us: hearing them, and saying so. */
#pragma once

#include "dpdk/lane.h"

extern const uint8_t group_of_all_nodes[IPV6_BYTES];

/* The solicited-node group of an address (RFC 4291 2.7.1). */
void group_of_address(const uint8_t *ip, uint8_t group[IPV6_BYTES]);
struct rte_ether_addr group_mac(const uint8_t *group);

/* Opens the NIC's filter to our groups, or closes it again. */
void groups_set_filter(struct interface *interface, bool open);

/* Tells switches that snoop to send us our groups. On the first lane, as is the next. */
void groups_report(struct lane *lane);
void groups_answer_query(struct lane *lane, const struct datagram *query);
