/* Replication, with other Shrike nodes and with Redis, in both directions. */
#pragma once

#include "dispatch/dispatch.h"

extern const struct feature replication_feature;

/* The caller of any of these has frozen the other lcores. */

/* While a full copy is replacing the data, which takes a moment, the role cannot change. */
bool replication_role_may_change(const struct node *node);
/* Becomes a replica of this node, or changes primary. The data stays until a copy replaces it. */
void replication_follow(struct call *call, struct span host, uint16_t port);
/* Becomes a primary, whose history branches from the one that it has followed. */
void replication_promote(struct node *node);

/* Whoever is dropped connects again, and goes on from where it was if it can. */
void replication_drop_replicas(struct node *node);
void replication_drop_link(struct node *node);

bool replication_follows(const struct node *node, const char *host, uint16_t port);

/* Before the node starts, these read and replace the `replicaof` setting. */
bool replication_has_primary(const struct node *node);
void replication_start_as_replica(struct node *node, struct span host, uint16_t port);

/* From an lcore, or before they run. */
int64_t replication_ping_period_s(const struct node *node);

struct replication_progress {
	uint64_t offset;       /* 0 while a full copy is on its way */
	bool has_synchronised; /* with the present primary, at any time */
	uint64_t heard_ns;     /* from that primary; 0 while the link is down */
};

/* From any thread, once the node has started. */
struct replication_progress replication_progress(const struct node *node);
