/* Where requests go: redirection in a cluster, the lcores' shards, and how shard ports show them.
 */
#pragma once

#include "dispatch/dispatch.h"

extern const struct feature route_feature;

/* Before cluster_prepare(): chooses the shard ports, and leaves a cluster's node one database. */
int route_prepare(struct node *node, unsigned lcore_count, struct buffer *error);
