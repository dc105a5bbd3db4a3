/* ZADD and ZINCRBY. */
#include "commands/zset/family.h"

#define SCORES_ON_STACK 64
#define BUCKET_DISTANCE 4

static void prefetch_name(struct call *call, const struct entry *entry, size_t argument)
{
	if (argument < call->argc && entry && !zset_is_packed(entry))
		table_prefetch_bucket(&zset_large_of(entry)->table,
				      hash_bytes(call->argv[argument]));
}

static void increment(struct call *call, struct key *key, double score, unsigned rules)
{
	enum zset_outcome outcome =
		zset_add(key, call->argv[call->argc - 1], &score, rules, zset_limits(call));

	if (outcome == ZSET_ADDED || outcome == ZSET_UPDATED)
		call_changed(call, key, EVENT_ZSET, "zincr");
	if (outcome == ZSET_NOT_A_NUMBER)
		reply_error(call, "ERR resulting score is not a number (NaN)");
	else if (outcome == ZSET_DECLINED)
		reply_null(call);
	else
		reply_double(call, score);
}

static void apply(struct call *call, const struct zset_additions *additions, double *scores,
		  size_t count)
{
	size_t width = additions->width, name = additions->first + width - 1;
	struct zset_limits limits = zset_limits(call);
	int64_t added = 0, updated = 0;
	struct key key;

	if (!call_open(call, &key, 1, TYPE_ZSET, OPEN_WRITE))
		return;
	if (additions->rules & ZSET_INCREMENT) {
		increment(call, &key, scores[0], additions->rules);
		return;
	}
	if (count > 1 && (key.entry || !(additions->rules & ZSET_ONLY_PRESENT)))
		zset_reserve(&key, count, limits);
	for (size_t i = 0; i < count; i++, name += width) {
		prefetch_name(call, key.entry, name + BUCKET_DISTANCE * width);

		enum zset_outcome outcome =
			zset_add(&key, call->argv[name], &scores[i], additions->rules, limits);

		added += outcome == ZSET_ADDED;
		updated += outcome == ZSET_UPDATED;
		call_keep_alive_at(call, i);
	}
	if (added || updated)
		call_changed(call, &key, EVENT_ZSET, "zadd");
	reply_integer(call, additions->count_updates ? added + updated : added);
}

void zset_add_all(struct call *call, const struct zset_additions *additions)
{
	size_t count = (call->argc - additions->first) / additions->width, read = 0;
	double few[SCORES_ON_STACK];
	double *scores = count <= COUNT_OF(few) ? few : mem_alloc(count * sizeof(double));

	while (read < count &&
	       additions->read_score(call, additions->first + read * additions->width,
				     scores + read))
		read++;
	if (count && read == count)
		apply(call, additions, scores, count);
	if (scores != few)
		mem_free(scores);
}

static bool read_score(struct call *call, uint32_t argument, double *score)
{
	return argument_double(call, argument, NULL, score);
}

static void read_options(const struct call *call, struct zset_additions *additions)
{
	for (uint32_t *at = &additions->first; *at < call->argc; ++*at) {
		if (argument_is(call, *at, "nx"))
			additions->rules |= ZSET_ONLY_NEW;
		else if (argument_is(call, *at, "xx"))
			additions->rules |= ZSET_ONLY_PRESENT;
		else if (argument_is(call, *at, "gt"))
			additions->rules |= ZSET_ONLY_GREATER;
		else if (argument_is(call, *at, "lt"))
			additions->rules |= ZSET_ONLY_LESS;
		else if (argument_is(call, *at, "incr"))
			additions->rules |= ZSET_INCREMENT;
		else if (argument_is(call, *at, "ch"))
			additions->count_updates = true;
		else
			return;
	}
}

static void add_with(struct call *call, unsigned rules)
{
	struct zset_additions additions = {
		.first = 2, .width = 2, .rules = rules, .read_score = read_score
	};

	read_options(call, &additions);

	uint32_t left = call->argc - additions.first;
	unsigned exclusive = additions.rules & (ZSET_ONLY_NEW | ZSET_ONLY_GREATER | ZSET_ONLY_LESS);

	if (!left || left % 2)
		reply_error(call, ERROR_SYNTAX);
	else if (additions.rules & ZSET_ONLY_NEW && additions.rules & ZSET_ONLY_PRESENT)
		reply_error(call, "ERR XX and NX options at the same time are not compatible");
	else if (exclusive & (exclusive - 1))
		reply_error(call,
			    "ERR GT, LT, and/or NX options at the same time are not compatible");
	else if (additions.rules & ZSET_INCREMENT && left > 2)
		reply_error(call, "ERR INCR option supports a single increment-element pair");
	else
		zset_add_all(call, &additions);
}

static void add(struct call *call)
{
	add_with(call, 0);
}

static void increment_by(struct call *call)
{
	add_with(call, ZSET_INCREMENT);
}

const struct command zset_add_commands[] = {
	{ "zadd", add, .arity = -4, .flags = CMD_WRITE | CMD_DENY_OOM | CMD_FAST,
	  .categories = ACL_SORTEDSET, .keys = { KEY_AT(1, KEY_RW | KEY_UPDATE) },
	  .prefetch = zset_prefetch_addition,
	  .syntax = "key [NX | XX] [GT | LT] [CH] [INCR] score member [score member ...]",
	  .summary = "Gives members their scores in a sorted set, starting one if need be." },
	{ "zincrby", increment_by, .arity = 4, .flags = CMD_WRITE | CMD_DENY_OOM | CMD_FAST,
	  .categories = ACL_SORTEDSET, .keys = { KEY_AT(1, KEY_RW | KEY_ACCESS | KEY_UPDATE) },
	  .prefetch = zset_prefetch_last, .syntax = "key increment member",
	  .summary = "Adds to a member's score, which starts from zero." },
	{ 0 },
};
