/* Commands that take the lowest or highest members of a sorted set, and their blocking forms. */
#include "commands/blocking/pops.h"
#include "commands/zset/family.h"

static const char *const events[] = { "zpopmin", "zpopmax" };
static const char *const plain_commands[] = { "ZPOPMIN", "ZPOPMAX" };

/* Replies with an array of up to `most` members, removes them, and returns their number. */
static size_t take(struct call *call, struct key *key, bool highest, size_t most,
		   enum zset_shape shape)
{
	size_t length = zset_length(key->entry), count = MIN(most, length);
	size_t first = highest ? length - count : 0;
	struct zset_iterator iterator;

	zset_iterate(&iterator, key->entry, first, count, highest);
	zset_reply_members(call, shape, &iterator);
	if (count)
		zset_drop(call, key, first, count, events[highest]);
	return count;
}

static void pop(struct call *call, bool highest)
{
	bool counted = call->argc == 3;
	int64_t count = 1;
	struct key key;

	if (call->argc > 3)
		reply_error(call, ERROR_SYNTAX);
	else if ((!counted ||
		  argument_in_range(call, 2, 0, INT64_MAX, ERROR_NOT_POSITIVE, &count)) &&
		 call_open(call, &key, 1, TYPE_ZSET, OPEN_WRITE))
		take(call, &key, highest, count, counted ? zset_shape_for(call, true) : ZSET_FLAT);
}

static void blocking_pop(struct call *call, bool highest)
{
	struct blocking_request request = { .first_key = 1,
					    .key_count = call->argc - 2,
					    .type = TYPE_ZSET };
	struct zset_iterator iterator;
	struct key key;

	if (!blocking_timeout_seconds(call, call->argc - 1, &request.timeout_ms) ||
	    !blocking_open_first(call, &request, &key))
		return;

	size_t rank = highest ? zset_length(key.entry) - 1 : 0;

	reply_array(call, 3);
	reply_bulk(call, key.name);
	zset_iterate(&iterator, key.entry, rank, 1, false);
	while (zset_next(&iterator))
		zset_reply_member(call, ZSET_FLAT, zset_name(&iterator), iterator.score);
	zset_drop(call, &key, rank, 1, events[highest]);
	CALL_EFFECT(call, span_of(plain_commands[highest]), key.name);
}

static void pop_from_several(struct call *call, bool blocks)
{
	struct multiple_pop pop = { .type = TYPE_ZSET, .ends = { "min", "max" }, .blocks = blocks };
	char digits[INTEGER_TEXT_MAX];
	struct key key;

	if (!blocking_begin_multiple_pop(call, &pop, &key))
		return;

	size_t count = take(call, &key, pop.end, pop.count, ZSET_PAIRS);

	CALL_EFFECT(call, span_of(plain_commands[pop.end]), key.name,
		    integer_text(digits, (int64_t)count));
}

static void pop_lowest(struct call *call)
{
	pop(call, false);
}

static void pop_highest(struct call *call)
{
	pop(call, true);
}

static void blocking_pop_lowest(struct call *call)
{
	blocking_pop(call, false);
}

static void blocking_pop_highest(struct call *call)
{
	blocking_pop(call, true);
}

static void multiple_pop(struct call *call)
{
	pop_from_several(call, false);
}

static void blocking_multiple_pop(struct call *call)
{
	pop_from_several(call, true);
}

#define POPPED (KEY_RW | KEY_ACCESS | KEY_DELETE)
#define POP_ROW                                                                  \
	.arity = -2, .flags = CMD_WRITE | CMD_FAST, .categories = ACL_SORTEDSET, \
	.keys = { KEY_AT(1, POPPED) }, .prefetch = zset_prefetch_header, .syntax = "key [count]"
#define BLOCKING_POP_ROW                                                                        \
	.arity = -3, .flags = CMD_WRITE | CMD_BLOCKING | CMD_FAST, .categories = ACL_SORTEDSET, \
	.keys = { KEY_RANGE(1, -2, 1, POPPED) }, .prefetch = zset_prefetch_header,              \
	.syntax = "key [key ...] timeout"

const struct command zset_pop_commands[] = {
	{ "zpopmin", pop_lowest, POP_ROW, .summary = "Takes the lowest members of a sorted set." },
	{ "zpopmax", pop_highest, POP_ROW,
	  .summary = "Takes the highest members of a sorted set." },
	{ "bzpopmin", blocking_pop_lowest, BLOCKING_POP_ROW,
	  .summary = "Takes the lowest member of the first sorted set that has one, or waits." },
	{ "bzpopmax", blocking_pop_highest, BLOCKING_POP_ROW,
	  .summary = "Takes the highest member of the first sorted set that has one, or waits." },
	{ "zmpop", multiple_pop, .arity = -4, .flags = CMD_WRITE, .categories = ACL_SORTEDSET,
	  .keys = { KEY_COUNTED(1, 1, POPPED) },
	  .syntax = "numkeys key [key ...] <MIN | MAX> [COUNT count]",
	  .summary = "Takes members from one end of the first sorted set that has any." },
	{ "bzmpop", blocking_multiple_pop, .arity = -5, .flags = CMD_WRITE | CMD_BLOCKING,
	  .categories = ACL_SORTEDSET, .keys = { KEY_COUNTED(2, 1, POPPED) },
	  .syntax = "timeout numkeys key [key ...] <MIN | MAX> [COUNT count]",
	  .summary = "Does what ZMPOP does, but waits while all the sorted sets are empty." },
	{ 0 },
};
