/* What the node's side of this folder shares. */
#pragma once

#include "cluster/cluster.h"
#include "cluster/lossless/guard.h"
#include "cluster/lossless/lossless.h"

struct lossless {
	struct node *node;
	struct guard *guard; /* NULL outside a cluster */
	struct ledger *ledger;
	struct seal_keys keys; /* the first lcore's copy */
	struct chore chore;
	_Atomic bool is_summoned;
	bool had_unsettled; /* when the routes were last marked */

	struct background *saver;
	struct buffer votes_path, votes;
};

static inline struct lossless *lossless_of(const struct node *node)
{
	return node->state[FEATURE_LOSSLESS];
}

/* keys.c */

extern const struct command lossless_commands[];

void lossless_witness_migrations(struct node *node);

/* votes_file.c */

/* Leaves the file's bytes in `votes`; none if there is no file. */
int votes_file_load(struct lossless *state, struct buffer *error);
void votes_file_store(void *host, struct span votes);
