/* Looks up many names in one sorted set, which does not change meanwhile. */
#pragma once

#include "types/set/members.h"
#include "types/zset/zset.h"

/* Give it `entry`, which may be NULL, and zero the rest. */
struct zset_finder {
	const struct entry *entry;
	size_t asked;
	/* A packed set that has been asked often gets a table of its names' offsets. 0 is free. */
	uint32_t *offsets;
	size_t mask;
};

/* For up to MEMBERS_BATCH names. The score of one that is absent is NaN. */
void zset_finder_find(struct zset_finder *finder, const struct span *names, size_t count,
		      double *scores);
void zset_finder_free(struct zset_finder *finder);
