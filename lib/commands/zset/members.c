/* Commands that count a sorted set, or find its members by name. */
#include "commands/zset/family.h"

static void cardinality(struct call *call)
{
	const struct entry *entry = call_read(call, 1, TYPE_ZSET);

	if (!call_failed(call))
		reply_integer(call, (int64_t)zset_length(entry));
}

static void reply_score(struct call *call, const struct entry *entry, struct span name)
{
	double score;

	if (zset_score(entry, name, &score))
		reply_double(call, score);
	else
		reply_null(call);
}

static void one_score(struct call *call)
{
	const struct entry *entry = call_read(call, 1, TYPE_ZSET);

	if (!call_failed(call))
		reply_score(call, entry, call->argv[2]);
}

static void several_scores(struct call *call)
{
	const struct entry *entry = call_read(call, 1, TYPE_ZSET);

	if (call_failed(call))
		return;
	reply_array(call, call->argc - 2);
	for (uint32_t i = 2; i < call->argc; i++) {
		reply_score(call, entry, call->argv[i]);
		call_keep_alive_at(call, i);
	}
}

static void reply_rank(struct call *call, const struct entry *entry, bool reverse)
{
	bool with_score = call->argc == 4;
	double score;
	size_t rank;

	if (!zset_rank(entry, call->argv[2], &rank, &score)) {
		(with_score ? reply_null_array : reply_null)(call);
		return;
	}
	if (with_score)
		reply_array(call, 2);
	reply_integer(call, (int64_t)(reverse ? zset_length(entry) - 1 - rank : rank));
	if (with_score)
		reply_double(call, score);
}

static void find_rank(struct call *call, bool reverse)
{
	struct key key;

	if (call->argc > 4)
		reply_wrong_arity(call);
	else if (call->argc == 4 && !argument_is(call, 3, "withscore"))
		reply_error(call, ERROR_SYNTAX);
	else if (call_open(call, &key, 1, TYPE_ZSET, OPEN_READ))
		reply_rank(call, key.entry, reverse);
}

static void rank_upwards(struct call *call)
{
	find_rank(call, false);
}

static void rank_downwards(struct call *call)
{
	find_rank(call, true);
}

static void remove_members(struct call *call)
{
	int64_t removed = 0;
	struct key key;

	if (!call_open(call, &key, 1, TYPE_ZSET, OPEN_WRITE))
		return;
	for (uint32_t i = 2; key.entry && i < call->argc; i++) {
		removed += zset_remove(&key, call->argv[i]);
		call_keep_alive_at(call, i);
	}
	if (removed)
		call_shrunk(call, &key, EVENT_ZSET, "zrem", !zset_length(key.entry));
	reply_integer(call, removed);
}

#define LOOKUP_ROW \
	.flags = CMD_READ | CMD_FAST, .categories = ACL_SORTEDSET, .keys = { ZSET_READ_KEY }
#define RANK_ROW \
	.arity = -3, LOOKUP_ROW, .prefetch = zset_prefetch_place, .syntax = "key member [WITHSCORE]"

const struct command zset_member_commands[] = {
	{ "zcard", cardinality, .arity = 2, .flags = CMD_READ | CMD_FAST,
	  .categories = ACL_SORTEDSET, .keys = { KEY_AT(1, KEY_RO) },
	  .prefetch = zset_prefetch_header, .syntax = "key",
	  .summary = "Counts the members of a sorted set." },
	{ "zscore", one_score, .arity = 3, LOOKUP_ROW, .prefetch = zset_prefetch_member,
	  .syntax = "key member", .summary = "Reads a member's score." },
	{ "zmscore", several_scores, .arity = -3, LOOKUP_ROW, .prefetch = zset_prefetch_member,
	  .syntax = "key member [member ...]", .summary = "Reads the scores of several members." },
	{ "zrank", rank_upwards, RANK_ROW, .summary = "Counts the members that come before one." },
	{ "zrevrank", rank_downwards, RANK_ROW,
	  .summary = "Counts the members that come after one." },
	{ "zrem", remove_members, .arity = -3, .flags = CMD_WRITE | CMD_FAST,
	  .categories = ACL_SORTEDSET, .keys = { KEY_AT(1, KEY_RW | KEY_DELETE) },
	  .prefetch = zset_prefetch_place, .syntax = "key member [member ...]",
	  .summary = "Takes the named members out of a sorted set." },
	{ 0 },
};
