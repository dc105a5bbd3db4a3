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
