/* What the sorted-set commands share with each other, with geo, and with whatever loads values. */
#pragma once

#include "commands/commands.h"
#include "types/zset/draft.h"

#define ZSET_READ_KEY KEY_AT(1, KEY_RO | KEY_ACCESS)
#define ZSET_DESTINATION_KEY KEY_AT(1, KEY_OW | KEY_UPDATE)

extern const struct command zset_add_commands[], zset_member_commands[], zset_range_commands[],
	zset_pop_commands[], zset_algebra_commands[], zset_sample_commands[];

static inline struct zset_limits zset_limits(const struct call *call)
{
	return *(const struct zset_limits *)call_state(call, FEATURE_ZSET);
}

/* call_keep_alive(), as a callback. */
void zset_pulse(void *call);

static inline struct zset_draft zset_draft_for(struct call *call)
{
	return (struct zset_draft){ .pulse = zset_pulse, .context = call };
}

/* ZADD and GEOADD: from argument `first` on, groups of `width` that each end with a name. */
struct zset_additions {
	uint32_t first, width;
	unsigned rules; /* enum zset_rule */
	bool count_updates;
	/* Replies with an error if the group that starts at this argument gives no score. */
	bool (*read_score)(struct call *call, uint32_t argument, double *score);
};

/* Adds all or none to the key in argument 1, and replies. */
void zset_add_all(struct call *call, const struct zset_additions *additions);

/* Removes members that exist, at least one, with the event. */
void zset_drop(struct call *call, struct key *key, size_t first, size_t count, const char *event);

/* Makes the draft the value of the key in an argument, frees it, and replies with its length. */
void zset_store(struct call *call, uint32_t argument, struct zset_draft *draft, const char *event);

/* How an array lists members. */
enum zset_shape {
	ZSET_NAMES,
	ZSET_FLAT,  /* names and scores by turns */
	ZSET_PAIRS, /* an array for each */
};

static inline enum zset_shape zset_shape_for(const struct call *call, bool with_scores)
{
	if (!with_scores)
		return ZSET_NAMES;
	return call->protocol == 2 ? ZSET_FLAT : ZSET_PAIRS;
}

static inline void zset_reply_header(struct call *call, enum zset_shape shape, size_t count)
{
	reply_array(call, shape == ZSET_FLAT ? 2 * count : count);
}

static ALWAYS_INLINE void zset_reply_member(struct call *call, enum zset_shape shape,
					    struct span name, double score)
{
	if (shape == ZSET_PAIRS)
		reply_array(call, 2);
	reply_bulk(call, name);
	if (shape != ZSET_NAMES)
		reply_double(call, score);
}

/* Each replies with an array. The first takes all that the iterator has left. */
void zset_reply_members(struct call *call, enum zset_shape shape, struct zset_iterator *iterator);
void zset_reply_draft(struct call *call, enum zset_shape shape, const struct zset_draft *draft);

/* Rows' prefetch hooks, each for a large set. */
typedef bool zset_prefetch_fn(const void *entry, const struct span *argv, uint32_t argc,
			      unsigned round);

zset_prefetch_fn zset_prefetch_header;
/* The members named from argument 2 on; the first of them and its place in the tree. */
zset_prefetch_fn zset_prefetch_member, zset_prefetch_place;
/* The last argument's member and place; and the place for the score before it too. */
zset_prefetch_fn zset_prefetch_last, zset_prefetch_addition;
/* Where argument 2 falls, as a score; as a rank; as a rank from the top. */
zset_prefetch_fn zset_prefetch_score, zset_prefetch_rank, zset_prefetch_reverse_rank;

/* For a hook that works out its own score: whether this round has a step down the tree; that step.
 */
bool zset_prefetch_descends(const struct entry *entry, unsigned round);
void zset_prefetch_descend(const struct entry *entry, double score, unsigned round);
