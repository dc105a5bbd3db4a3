/* Streams over a DPDK port: our own Ethernet, IP and TCP on any ethdev. */
#pragma once

#include "stream/stream.h"

#define DPDK_MTU_MIN 576
#define DPDK_MTU_DEFAULT 1500
#define DPDK_MTU_MAX 9216
#define DPDK_ADDRESSES_MAX 2
#define DPDK_VLAN_MAX 4094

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
	unsigned mtu;	    /* 0 for the default */
	unsigned vlan;	    /* 0 for no tag */
	const char *simd;   /* the caller's choice, for the log's summary; may be NULL */
	bool only_checking; /* so the address may be on a running node's TAP */
};

/*
 * Starts the EAL and the port, once in a process. On failure, appends one line that names the fix
 * to `error` and returns NULL. Threads that it starts inherit the caller's CPUs.
 */
struct network *dpdk_network_create(const struct dpdk_options *options, struct buffer *error);

/* The port's addresses, in the order given. The second may be zeroed. */
struct address dpdk_address(const struct network *network, unsigned index);

/*
 * Ends any capture, and unless `path` is empty starts to copy every frame to that pcapng file. The
 * same path as last time does nothing. From one thread at a time. On failure, appends the reason to
 * `error` and changes nothing.
 */
int dpdk_capture(struct network *network, const char *path, uint64_t bytes_max,
		 struct buffer *error);

/* Without starting anything: whether the options are sound, and how much heap DPDK would take. */
int dpdk_check_options(const struct dpdk_options *options, size_t *heap, struct buffer *error);

struct dpdk_trial {
	unsigned queues;
	bool rss, checksums, tso;
};

/* In place of dpdk_network_create(): starts the port, sends nothing, and closes it. */
int dpdk_try_port(const struct dpdk_options *options, struct dpdk_trial *trial,
		  struct buffer *error);
