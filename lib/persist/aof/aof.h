/* The append-only file, in Redis 7's layout: a manifest, a base, and files of commands. */
#pragma once

#include "dispatch/dispatch.h"

extern const struct feature aof_feature;

/* With the whole node, once a full sync has replaced the data and before anything is relayed. */
void aof_data_replaced(struct call *call);

/* On an lcore. */
bool aof_is_enabled(const struct node *node);

/* The rest are for any thread. */

bool aof_is_rewriting(const struct node *node);
/* Whether the disk has every change up to this position of the log. */
bool aof_is_synced(const struct node *node, uint64_t position);
/* The replication offset up to which it has them; -1 while there is no whole file. */
int64_t aof_synced_offset(const struct node *node);
/* Under `appendfsync everysec`, syncs what is in the log now without waiting for the second. */
void aof_hurry(struct node *node);
