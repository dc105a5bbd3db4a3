/*
 * The agent: one control thread that speaks Redis Sentinel's protocol, inside a node or alone.
 * The feature declares its settings, and tells it of its node's users and lcores.
 */
#pragma once

#include "dispatch/dispatch.h"

extern const struct feature sentinel_feature;

/* Before the settings are read: `--sentinel` has other defaults for the port and protected mode. */
void sentinel_set_defaults(struct node *node, int count, char *const *arguments);

/* Whether the process is an agent and nothing else. Its node is then never started. */
bool sentinel_is_alone(const struct node *node);
bool sentinel_is_embedded(const struct node *node);

/* The agent's port, given the node's; 0 if there is no agent; or -EINVAL, with the reason. */
int sentinel_port(const struct node *node, struct buffer *error);

/* What the agent's listeners are given. */
extern const struct stream_handler sentinel_handler;

struct sentinel_host {
	struct network *network; /* with one driver, already listening; it outlives the agent */
	uint16_t port;
	bool secure; /* whether its links to nodes and to other agents use TLS */
	/*
	 * The node on its DPDK port, and a kernel listener of the same node to dial in its place,
	 * since the host cannot reach its own port. Zeroed where there is none.
	 */
	struct address dpdk_address, kernel_address;
};

/* Before the lcores run. Reads the saved state, and starts the thread. */
int sentinel_start(struct node *node, const struct sentinel_host *host, struct buffer *error);

/* How the agent is, for another thread. */
struct sentinel_status {
	struct buffer info; /* its sections of INFO */
	bool refuses_strangers;
	_Atomic bool is_pending;
};

/* Unless it is pending. The agent fills it in within a tick, and then clears `is_pending`. */
void sentinel_ask_status(struct node *node, struct sentinel_status *status);

/* Returns after node_stop(), with the thread ended. */
void sentinel_wait(struct node *node);
