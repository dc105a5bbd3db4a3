/* One lcore's walk over its shard, which moves cells out of sparse slabs. */
#pragma once

#include "dispatch/dispatch.h"

/* Starts zeroed. It may miss keys that come, go or change their database meanwhile. */
struct defrag_pass {
	unsigned db, slot;
	uint64_t cursor;     /* in the slot's table */
	struct buffer names; /* of the collections that it has met there: each, then its length */
	uint64_t member_cursor; /* in the last of them */
	struct counter moves;
};

/* A few microseconds' work. Returns false at the end, and is then ready for the next pass. */
bool defrag_pass_step(struct defrag_pass *pass, struct worker *worker);
