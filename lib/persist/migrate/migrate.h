/*
 * MIGRATE: RESTORE on another server, and delete each key here once that server has confirmed it.
 * The lcore goes on meanwhile. Requests for the keys' slots wait, which keeps the move atomic.
 */
#pragma once

#include "dispatch/dispatch.h"

extern const struct feature migrate_feature;

/* After a MIGRATE that failed, both nodes may have a key. Each call holds the key's slot. */
struct migrate_witness {
	/* Whether the target may have an old copy. If so it is sent INSYNC DISCARD first. */
	bool (*doubts)(struct call *call, struct span key, bool is_present);
	/* Once the target is connected. Returns whether the replicas must hear of it first. */
	bool (*sending)(struct call *call, struct span key);
	/* The target has the key, which is about to be deleted; or it has no copy from here. */
	void (*resolved)(struct call *call, struct span key, bool has_arrived);
};

/* While the node starts. */
void migrate_set_witness(struct node *node, const struct migrate_witness *witness);
