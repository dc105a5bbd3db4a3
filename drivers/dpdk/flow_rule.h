/* Rules that have the NIC deliver a TCP port to one queue, sparing the hand-over in software. */
#pragma once

#include "dpdk/port.h"

/* For one enum address_family. Returns NULL, or the NIC's reason for refusing. */
const char *flow_rule_add(const struct port *port, uint8_t family, uint16_t tcp_port,
			  uint16_t queue);
