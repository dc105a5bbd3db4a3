/* The command line. */
#pragma once

#include "base/base.h"

/* Texts point into argv, and are NULL when absent. */
struct options {
	const char *host, *user, *password;
	uint64_t port, protocol, server_pid;
	bool cluster;
	double timeout_s;

	bool tls, insecure;
	const char *cert, *key, *cacert, *groups;

	const char *lcores, *dpdk_device, *dpdk_address, *dpdk_gateway, *dpdk_eal_args;
	uint64_t dpdk_mtu, dpdk_vlan;

	uint64_t connections, depth, requests, reconnect;
	double rate, duration_s, warm_up_s;

	uint64_t keys, first_key, key_size, value_size, seed;
	const char *key_prefix, *key_order;
	double zipf_exponent;

	bool get, set, publish, queue, fill, require_hits;
	const char *ratio;
	struct buffer commands; /* of const char * */
	uint64_t subscribers;
	const char *channel;

	bool json, progress, help, version;
};

/* Checks each flag by itself. On a mistake, appends one line to `error`. */
int options_parse(struct options *options, int argc, char **argv, struct buffer *error);
void options_release(struct options *options);
void options_print_help(void);
