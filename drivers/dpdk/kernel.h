/* What the driver asks of the kernel's own network stack, and tells it. */
#pragma once

#include <net/if.h>

#include "dpdk/subnet.h"

struct port_range {
	uint16_t min, max;
};

/* An ioctl() on the named interface. */
int kernel_interface_call(const char *interface, unsigned long call, struct ifreq *request);

/* Whether one of the kernel's interfaces has this address, and which. */
bool kernel_has_address(uint32_t address, char interface[IFNAMSIZ]);

/* Where the kernel takes source ports from. */
struct port_range kernel_ephemeral_ports(void);

/*
 * Makes a TAP with these addresses, and a default route of last resort if there is a gateway.
 * Returns its non-blocking descriptor, and closing that removes it all.
 */
int kernel_open_tap(const struct subnet *subnet, const uint8_t mac[6], char name[IFNAMSIZ]);

/* Sets an interface's reverse path filter, and returns the former value. */
int kernel_swap_path_filter(const char *interface, int value);
