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
bool kernel_has_address(const struct address *address, char interface[IFNAMSIZ]);
/* Whether the interface has an IPv6 address that is not link-local. */
bool kernel_has_ipv6_on(const char *interface);

/* Where the kernel takes source ports from. */
struct port_range kernel_ephemeral_ports(void);

/* Changes a one-digit setting of an interface under /proc/sys/net, and returns the former value. */
int kernel_swap_setting(const char *interface, uint8_t family, const char *name, int value);
