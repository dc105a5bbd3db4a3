#pragma once

#include "engine/engine.h"

#define BIND_ADDRESSES_MAX 16

struct bind_list {
	unsigned count;
	char *words[BIND_ADDRESSES_MAX]; /* as written: a leading '-' makes one optional */
};

struct engine_settings {
	int64_t port, backlog;
	struct bind_list bind;
	char *unix_socket;
	unsigned unix_permissions;
	char *lcores;
	char *dpdk_device, *dpdk_address, *dpdk_gateway, *dpdk_eal_args;
};

struct engine {
	struct engine_settings settings;
	struct node *node;
	struct lcores lcores;
	struct network *sockets, *port, *agent_sockets;
	int agent_port;		  /* 0 without an agent */
	uint16_t kernel_ports[2]; /* served on the DPDK address by the kernel; ends with 0 */
	struct address first_listener;
	struct lcore_threads *threads;
};

extern const struct setting engine_setting_rows[];

/* Opens the DPDK port, if there is one, and every listener. */
int engine_listen(struct engine *engine, struct buffer *error);
/* After that, if there is a node: opens the sentinel agent's listeners, and starts it. */
int engine_start_agent(struct engine *engine, struct buffer *error);
