/* The kernel's interface that shares the port's addresses. */
#pragma once

#include "dpdk/kernel.h"

/*
 * Makes a TAP with these addresses, and a default route of last resort for each gateway. Returns
 * its non-blocking descriptor, and closing that removes it all.
 */
int tap_open(const struct subnet *subnet, const uint8_t mac[6], unsigned mtu, char name[IFNAMSIZ]);
