/* A cluster node's part in lossless failover and migration: it hosts the guard, and obeys it. */
#pragma once

#include "dispatch/dispatch.h"

extern const struct feature lossless_feature;

/* For routing, on a cluster's node. One that names a key holds its slot. */

/* The slot is this node's, but some of its keys may be elsewhere. Only they may use it. */
bool lossless_is_unsettled(const struct node *node, unsigned slot);
/* Its keys are going back to its owner, so an ASK that sent a client here is out of date. */
bool lossless_is_returning(const struct node *node, unsigned slot);
/* Whether either is so recent that a request had better wait than be turned away. */
bool lossless_settles_soon(const struct node *node, unsigned slot);

/* Whether the key is this node's even if it is absent, since a migration's target may have it. */
bool lossless_doubts(struct call *call, struct span key, bool is_present);
/* Appends such a key's name, as a struct span, for each that is absent. */
void lossless_list_absent(struct call *call, unsigned slot, struct buffer *names);
/* For a command that another node's MIGRATE has sent. If it is not to run, this has replied. */
bool lossless_accepts_transfer(struct call *call, struct span key);
