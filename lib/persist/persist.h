/* Keeping the data across restarts: what the program and replication need of it. */
#pragma once

#include "dispatch/dispatch.h"

extern const struct feature persist_feature;

/* Returns once the files are loaded; false if the node stopped first. */
bool persist_await_start(struct node *node);
/* After the node has stopped: why, if a file was at fault, or else NULL. */
const char *persist_failure(const struct node *node);

/*
 * Whether the node's data is not yet whole, so that nothing may copy it or add to it. Small files
 * are loaded with no LOADING state. From any thread.
 */
bool persist_is_loading(const struct node *node);

/* Whether a shutdown is under way, which needs the snapshots' thread. From any thread. */
bool persist_is_shutting_down(const struct node *node);

/* Does what SIGTERM or SIGINT asks. The node stops later, unless its data cannot be saved. */
void persist_on_signal(struct node *node, int number);

/*
 * From a feature's `start`. A shutdown stops writes and then waits, up to `shutdown-timeout`,
 * while this is true. It is called on an lcore, with the others frozen.
 */
void persist_set_replica_check(struct node *node, bool (*replicas_lag)(struct node *node));
