/*
 * One round of collecting. Only an lcore may read the node's state, and only the agent its own, so
 * each is asked for its part. The lcore does a small step of it in each turn of its loop.
 */
#pragma once

#include "sentinel/sentinel.h"

/* Starts zeroed, but for `node`. */
struct gathering {
	struct node *node;
	bool refuses_strangers; /* protected mode, as last heard */
	struct sentinel_status agent;

	/* While `awaits_lcore`, the rest is the lcore's. */
	_Atomic bool awaits_lcore;
	struct chore chore;
	unsigned next_section, next_command;
	struct buffer info, durations;
	bool node_refuses_strangers;
};

/* Asks those who do not still owe an answer. */
void gathering_begin(struct gathering *gathering);
/* Whether all have answered. */
bool gathering_is_complete(const struct gathering *gathering);
/* Appends what has been gathered and who has not answered, and updates `refuses_strangers`. */
void gathering_describe(struct gathering *gathering, struct buffer *out);
void gathering_free(struct gathering *gathering);
