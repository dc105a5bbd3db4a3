/*
 * Redis Cluster on a node. A control thread runs the bus and the topology, and the lcores see
 * the outcome as a view.
 *
 * The view is replaced as a setting is: only while the other lcores are frozen. So a command reads
 * it with plain loads, sees one view from its start to its end, and a slot that has moved takes no
 * further write. Nobody keeps the pointer from one command to the next.
 */
#pragma once

#include "cluster/topology/topology.h"
#include "dispatch/dispatch.h"

#define ERROR_CLUSTER_DISABLED "ERR This instance has cluster support disabled"

extern const struct feature cluster_feature;

struct cluster_settings {
	bool enabled;
	int endpoint_kind; /* enum endpoint_kind */
	char *config_file;
	int64_t bus_port;
	char announced_ip[CLUSTER_IP_BYTES];
	char announced_hostname[CLUSTER_NAME_BYTES], announced_name[CLUSTER_NAME_BYTES];
	int64_t announced_port, announced_tls_port, announced_bus_port;
	int64_t link_bytes_max;
	struct topology_options topology;
};

/* Both are valid from before any feature starts. The view is NULL unless cluster-enabled is set. */
const struct cluster_settings *cluster_settings(const struct node *node);
const struct cluster_view *cluster_view(const struct node *node);

/* One who must keep up with the view. Every member is optional. */
struct cluster_observer {
	/*
	 * With the others frozen, once the new view, and the role that it gives this node, are in
	 * force. The first view, which features find when they start, is not announced.
	 */
	void (*view_changed)(struct call *call, const struct cluster_view *old);
	/*
	 * For CLUSTER SLOTS, SHARDS, NODES, REPLICAS, INFO, MYID and MYSHARDID, with or without a
	 * cluster. Returns a new view to show this client in place of `real`, or NULL.
	 */
	struct cluster_view *(*present)(struct call *call, const struct cluster_view *real);
	/* CLUSTER SETSLOT has changed the slot, and the view shows it. The others are frozen. */
	void (*slot_set)(struct call *call, unsigned slot);
	/* Whether the keys of a slot that another node has taken are to stay. */
	bool (*keeps_keys)(const struct node *node, unsigned slot);
};

/* From a feature's `start`. */
void cluster_observe(struct node *node, const struct cluster_observer *observer);

/*
 * The topology, for any thread. Nobody waits for a disk or for an lcore while holding it.
 * Unlocking wakes the bus, which saves, transmits and publishes whatever has changed.
 */
struct topology *cluster_lock(struct node *node);
void cluster_unlock(struct node *node);

/* With the others frozen and the topology unlocked: puts it in force on the lcores now. */
void cluster_publish(struct call *call);

/* For the engine, in this order */

/*
 * Before the node starts: reads nodes.conf. Returns the bus's port, 0 without a cluster, or -EINVAL
 * with the reason.
 */
int cluster_prepare(struct node *node, struct buffer *error);
/* What the bus's listeners are given. */
extern const struct stream_handler cluster_bus_handler;
/* Before the lcores run. The network has one driver, is listening, and outlives the bus. */
void cluster_start_bus(struct node *node, struct network *network);
/* Returns after node_stop(), with the bus's thread ended. */
void cluster_wait(struct node *node);
