/* Streams over a DPDK port: our own Ethernet, IPv4 and TCP on any ethdev. */
#pragma once

#include "stream/stream.h"

struct dpdk_options {
	const char *device, *address, *gateway, *eal_args; /* "" when unset */
	const struct lcores *lcores;
	unsigned connections_max; /* for the whole node; 0 for a default */
	/*
	 * Gives the kernel a TAP with the port's address. It answers on `kernel_ports`, a list of
	 * TCP ports that ends with 0 and may be NULL, and can open connections of its own.
	 */
	bool exception_path;
	const uint16_t *kernel_ports;
};

/*
 * Starts the EAL and the port, once in a process. On failure, appends one line that names the fix
 * to `error` and returns NULL. Threads that it starts inherit the caller's CPUs.
 */
struct network *dpdk_network_create(const struct dpdk_options *options, struct buffer *error);
