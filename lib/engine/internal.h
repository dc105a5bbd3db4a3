#pragma once

#include "engine/engine.h"

#define BIND_ADDRESSES_MAX 16
#define CONTROL_PORTS_MAX 4

struct bind_list {
	unsigned count;
	char *words[BIND_ADDRESSES_MAX]; /* as written: a leading '-' makes one optional */
};

struct engine_settings {
	int64_t port, backlog;
	int64_t metrics_port;
	char source[ADDRESS_TEXT_MAX];
	struct bind_list bind;
	char *unix_socket;
	unsigned unix_permissions;
	char *lcores;
	char *dpdk_device, *dpdk_address, *dpdk_gateway, *dpdk_eal_args;
	int64_t dpdk_mtu, dpdk_vlan;
};

struct cpu_lists {
	char *server, *background, *save, *rewrite;
};

struct engine {
	struct engine_settings settings;
	struct cpu_lists cpu_lists;
	struct node *node;
	struct engine_tls *tls;
	struct lcores lcores;
	struct network *sockets, *port, *added;
	struct network *control_networks[CONTROL_PORTS_MAX];
	unsigned control_network_count;
	int agent_port; /* 0 without an agent */
	int bus_port;	/* 0 without a cluster */
	struct network *bus_network;
	/* Served on the DPDK address by the kernel; ends with 0. */
	uint16_t kernel_ports[CONTROL_PORTS_MAX + 1];
	struct address first_listener; /* of the lcores' kernel TCP listeners */
	unsigned listener_count;
	bool port_listens;
	struct metrics *metrics;
	struct lcore_threads *threads;
};

/* A TCP port and who serves it. */
struct service {
	const char *port_setting; /* what an error tells the user to change */
	uint16_t port;		  /* 0 opens nothing */
	const struct stream_handler *handler;
	bool pinned; /* as in struct listen_options */
	unsigned lcore;
	enum listen_security security;
};

struct bound {
	unsigned count;
	struct address addresses[BIND_ADDRESSES_MAX];
};

extern const struct setting engine_setting_rows[];

/* cpus.c */
extern const struct setting engine_cpu_rows[];
int engine_choose_lcores(struct engine *engine, struct buffer *error);
/* That, and moves the caller, and so the threads that it starts, off their CPUs. */
int engine_place_threads(struct engine *engine, struct buffer *error);

/* bind.c */
struct listen_options engine_listen_options(const struct engine *engine,
					    const struct service *service);
int engine_bind(const struct engine *engine, struct network *network, const struct service *service,
		struct bound *bound, struct buffer *error);

/* listen.c, in this order */
int engine_open_networks(struct engine *engine, struct buffer *error);
/* `port`, `tls-port` and `unixsocket`. */
int engine_listen(struct engine *engine, struct buffer *error);
/* On the addresses of `bind`, and on the DPDK port. */
int engine_listen_for_lcores(struct engine *engine, const struct service *service,
			     struct buffer *error);
int engine_check_listening(const struct engine *engine, struct buffer *error);

/* port.c */
struct dpdk_options engine_dpdk_options(const struct engine *engine);
/* Refuses the settings that need a `dpdk-device`. */
int engine_check_portless(const struct engine_settings *settings, struct buffer *error);
extern const struct feature port_feature;
int engine_open_port(struct engine *engine, struct buffer *error);

/* metrics.c: after the other listeners. */
int engine_start_metrics(struct engine *engine, struct buffer *error);

/* shard_ports.c */
int engine_listen_on_shard_ports(struct engine *engine, struct buffer *error);

/* control.c */
/* Before the networks open: the DPDK port passes this TCP port to the kernel. 0 is ignored. */
void engine_reserve_control_port(struct engine *engine, uint16_t port);
/* Kernel sockets for one control thread, closed after the features have stopped. NULL on error. */
struct network *engine_control_network(struct engine *engine, struct buffer *error);
/* On the addresses of `bind`, and on the DPDK port's. */
int engine_listen_for_control(const struct engine *engine, struct network *network,
			      const struct service *service, struct buffer *error);
/* The first of `dpdk-address`. Zeroed without a DPDK port. */
struct address engine_dpdk_address(const struct engine *engine, uint16_t port);
/* Where a control thread can dial its own node, since the host cannot reach its DPDK port. */
struct address engine_kernel_address(const struct engine *engine);

/* tls.c, in this order. Every network that the engine opens has TLS attached. */
struct engine_tls *engine_tls_create(struct node *node);
/* Reads the certificates if TLS is in use, and fills in the node's identity. */
int engine_tls_start(struct engine_tls *tls, struct buffer *error);
void engine_tls_attach(struct engine_tls *tls, struct network *network);
void engine_tls_destroy(struct engine_tls *tls);

/* agent.c: after the node's listeners, if there is a node. */
int engine_start_agent(struct engine *engine, struct buffer *error);

/* bus.c: the first before the node starts, and the second once the networks are open. */
int engine_prepare_bus(struct engine *engine, struct buffer *error);
int engine_listen_for_bus(struct engine *engine, struct buffer *error);
