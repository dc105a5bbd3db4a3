/* Commands on a range of a sorted set. Whatever bounds it, it is first turned into ranks. */
#include "commands/room.h"
#include "commands/zset/family.h"

enum measure {
	BY_RANK,
	BY_SCORE,
	BY_NAME,
};

struct bound {
	int64_t rank;
	double score;
	struct span name;
	int infinite; /* -1 for the name "-", and 1 for "+" */
	bool excluded;
};

struct range {
	enum measure by;
	bool reverse, with_scores;
	struct bound low, high;
	int64_t offset, limit; /* a negative limit is none */
};

struct ranks {
	size_t first, count;
};

static bool parse_score(struct span text, struct bound *bound)
{
	bound->excluded = text.len && text.data[0] == '(';
	return real_parse_leniently(span_skip(text, bound->excluded), &bound->score);
}

static bool parse_name(struct span text, struct bound *bound)
{
	if (!text.len)
		return false;
	bound->name = span_skip(text, 1);
	bound->excluded = text.data[0] == '(';
	bound->infinite = (text.data[0] == '+') - (text.data[0] == '-');
	return bound->infinite ? text.len == 1 : bound->excluded || text.data[0] == '[';
}

/* Reads this argument and the next. */
static bool read_bounds(struct call *call, uint32_t at, struct range *range)
{
	struct span low = call->argv[at + range->reverse], high = call->argv[at + !range->reverse];

	if (range->by == BY_RANK)
		return argument_integer(call, at, &range->low.rank) &&
		       argument_integer(call, at + 1, &range->high.rank);
	if (range->by == BY_SCORE) {
		if (parse_score(low, &range->low) && parse_score(high, &range->high))
			return true;
		reply_error(call, "ERR min or max is not a float");
	} else {
		if (parse_name(low, &range->low) && parse_name(high, &range->high))
			return true;
		reply_error(call, "ERR min or max not valid string range item");
	}
	return false;
}

static size_t count_up_to(const struct entry *entry, enum measure by, const struct bound *bound,
			  bool past)
{
	if (by == BY_SCORE)
		return zset_count_scores(entry, bound->score, past);
	if (bound->infinite)
		return bound->infinite > 0 ? zset_length(entry) : 0;
	return zset_count_names(entry, bound->name, past);
}

static struct ranks resolve_ranks(int64_t length, const struct range *range)
{
	int64_t start = range->low.rank, stop = range->high.rank;

	start = start < 0 ? MAX(start + length, 0) : start;
	stop = stop < 0 ? stop + length : MIN(stop, length - 1);
	if (start > stop)
		return (struct ranks){ 0 };
	return (struct ranks){ range->reverse ? length - 1 - stop : start, stop - start + 1 };
}

static struct ranks resolve(const struct entry *entry, const struct range *range)
{
	if (range->by == BY_RANK)
		return resolve_ranks((int64_t)zset_length(entry), range);

	size_t first = count_up_to(entry, range->by, &range->low, range->low.excluded);
	size_t end = count_up_to(entry, range->by, &range->high, !range->high.excluded);

	/* As unsigned numbers, negative offsets and limits are past any length. */
	if (first >= end || (uint64_t)range->offset >= end - first)
		return (struct ranks){ 0 };

	size_t count = MIN(end - first - range->offset, (uint64_t)range->limit);

	return (struct ranks){ range->reverse ? end - range->offset - count : first + range->offset,
			       count };
}

/* What a command's options may say. */
enum form_flag {
	CHOOSES = 1 << 0, /* BYSCORE, BYLEX and REV */
	STORES = 1 << 1,
};

static bool read_options(struct call *call, uint32_t at, unsigned form, struct range *range)
{
	for (; at < call->argc; at++) {
		bool may_measure = form & CHOOSES && range->by == BY_RANK;

		if (!(form & STORES) && argument_is(call, at, "withscores")) {
			range->with_scores = true;
		} else if (at + 2 < call->argc && argument_is(call, at, "limit")) {
			if (!argument_integer(call, ++at, &range->offset) ||
			    !argument_integer(call, ++at, &range->limit))
				return false;
		} else if (form & CHOOSES && !range->reverse && argument_is(call, at, "rev")) {
			range->reverse = true;
		} else if (may_measure && argument_is(call, at, "byscore")) {
			range->by = BY_SCORE;
		} else if (may_measure && argument_is(call, at, "bylex")) {
			range->by = BY_NAME;
		} else {
			reply_error(call, ERROR_SYNTAX);
			return false;
		}
	}
	if (range->limit != -1 && range->by == BY_RANK)
		reply_error(call, "ERR syntax error, LIMIT is only supported in combination with "
				  "either BYSCORE or BYLEX");
	else if (range->with_scores && range->by == BY_NAME)
		reply_error(call,
			    "ERR syntax error, WITHSCORES not supported in combination with BYLEX");
	return !call_failed(call);
}

static void store(struct call *call, struct zset_iterator *iterator)
{
	struct zset_draft draft = zset_draft_for(call);

	while (zset_next(iterator)) {
		zset_draft_add(&draft, zset_name(iterator), iterator->score);
		call_keep_alive_at(call, iterator->left);
	}
	zset_store(call, 1, &draft, "zrangestore");
}

static void list(struct call *call, enum measure by, bool reverse, unsigned form)
{
	uint32_t source = form & STORES ? 2 : 1;
	struct zset_iterator iterator;
	struct range range;
	struct key key;

	range.by = by;
	range.reverse = reverse;
	range.with_scores = false;
	range.offset = 0;
	range.limit = -1;
	if (!read_options(call, source + 3, form, &range) ||
	    !read_bounds(call, source + 1, &range) ||
	    !call_open(call, &key, source, TYPE_ZSET, OPEN_READ))
		return;

	struct ranks ranks = resolve(key.entry, &range);

	zset_iterate(&iterator, key.entry, ranks.first, ranks.count,
		     range.reverse && !(form & STORES));
	if (!(form & STORES))
		zset_reply_members(call, zset_shape_for(call, range.with_scores), &iterator);
	else if (room_check_result(
			 call, room_for_members(key.entry, zset_length(key.entry), ranks.count)))
		store(call, &iterator);
}

/* Replies with how many members are in the range and, given an event, removes them. */
static void tally(struct call *call, enum measure by, const char *event)
{
	struct range range = { .by = by, .limit = -1 };
	struct key key;

	if (!read_bounds(call, 2, &range) ||
	    !call_open(call, &key, 1, TYPE_ZSET, event ? OPEN_WRITE : OPEN_READ))
		return;

	struct ranks ranks = resolve(key.entry, &range);

	if (event && ranks.count)
		zset_drop(call, &key, ranks.first, ranks.count, event);
	reply_integer(call, (int64_t)ranks.count);
}

static void list_any(struct call *call)
{
	list(call, BY_RANK, false, CHOOSES);
}

static void store_any(struct call *call)
{
	list(call, BY_RANK, false, CHOOSES | STORES);
}

static void list_ranks_down(struct call *call)
{
	list(call, BY_RANK, true, 0);
}

static void list_scores_up(struct call *call)
{
	list(call, BY_SCORE, false, 0);
}

static void list_scores_down(struct call *call)
{
	list(call, BY_SCORE, true, 0);
}

static void list_names_up(struct call *call)
{
	list(call, BY_NAME, false, 0);
}

static void list_names_down(struct call *call)
{
	list(call, BY_NAME, true, 0);
}

static void count_scores(struct call *call)
{
	tally(call, BY_SCORE, NULL);
}

static void count_names(struct call *call)
{
	tally(call, BY_NAME, NULL);
}

static void remove_ranks(struct call *call)
{
	tally(call, BY_RANK, "zremrangebyrank");
}

static void remove_scores(struct call *call)
{
	tally(call, BY_SCORE, "zremrangebyscore");
}

static void remove_names(struct call *call)
{
	tally(call, BY_NAME, "zremrangebylex");
}

static bool prefetch_any(const void *entry, const struct span *argv, uint32_t argc, unsigned round)
{
	bool by_score = argc > 4 && span_is(argv[4], "byscore");

	return (by_score ? zset_prefetch_score : zset_prefetch_rank)(entry, argv, argc, round);
}

#define LIST_ROW \
	.arity = -4, .flags = CMD_READ, .categories = ACL_SORTEDSET, .keys = { ZSET_READ_KEY }
#define COUNT_ROW                                                              \
	.arity = 4, .flags = CMD_READ | CMD_FAST, .categories = ACL_SORTEDSET, \
	.keys = { ZSET_READ_KEY }, .syntax = "key min max"
#define REMOVE_ROW                                                   \
	.arity = 4, .flags = CMD_WRITE, .categories = ACL_SORTEDSET, \
	.keys = { KEY_AT(1, KEY_RW | KEY_DELETE) }

const struct command zset_range_commands[] = {
	{ "zrange", list_any, LIST_ROW, .prefetch = prefetch_any,
	  .syntax = "key start stop [BYSCORE | BYLEX] [REV] [LIMIT offset count] [WITHSCORES]",
	  .summary = "Lists the members between two ranks, scores or names." },
	{ "zrangestore", store_any, .arity = -5, .flags = CMD_WRITE | CMD_DENY_OOM,
	  .categories = ACL_SORTEDSET,
	  .keys = { ZSET_DESTINATION_KEY, KEY_AT(2, KEY_RO | KEY_ACCESS) },
	  .syntax = "dst src min max [BYSCORE | BYLEX] [REV] [LIMIT offset count]",
	  .summary = "Makes a sorted set of the members that ZRANGE would list." },
	{ "zrevrange", list_ranks_down, LIST_ROW, .prefetch = zset_prefetch_reverse_rank,
	  .syntax = "key start stop [WITHSCORES]",
	  .summary = "Lists the members between two ranks, counting down from the highest." },
	{ "zrangebyscore", list_scores_up, LIST_ROW, .prefetch = zset_prefetch_score,
	  .syntax = "key min max [WITHSCORES] [LIMIT offset count]",
	  .summary = "Lists the members between two scores, lowest first." },
	{ "zrevrangebyscore", list_scores_down, LIST_ROW, .prefetch = zset_prefetch_score,
	  .syntax = "key max min [WITHSCORES] [LIMIT offset count]",
	  .summary = "Lists the members between two scores, highest first." },
	{ "zrangebylex", list_names_up, LIST_ROW, .prefetch = zset_prefetch_header,
	  .syntax = "key min max [LIMIT offset count]",
	  .summary = "Lists the members between two names, where all scores are equal." },
	{ "zrevrangebylex", list_names_down, LIST_ROW, .prefetch = zset_prefetch_header,
	  .syntax = "key max min [LIMIT offset count]",
	  .summary = "Does what ZRANGEBYLEX does, last name first." },
	{ "zcount", count_scores, COUNT_ROW, .prefetch = zset_prefetch_score,
	  .summary = "Counts the members between two scores." },
	{ "zlexcount", count_names, COUNT_ROW, .prefetch = zset_prefetch_header,
	  .summary = "Counts the members between two names, where all scores are equal." },
	{ "zremrangebyrank", remove_ranks, REMOVE_ROW, .prefetch = zset_prefetch_rank,
	  .syntax = "key start stop", .summary = "Takes out the members between two ranks." },
	{ "zremrangebyscore", remove_scores, REMOVE_ROW, .prefetch = zset_prefetch_score,
	  .syntax = "key min max", .summary = "Takes out the members between two scores." },
	{ "zremrangebylex", remove_names, REMOVE_ROW, .prefetch = zset_prefetch_header,
	  .syntax = "key min max",
	  .summary = "Takes out the members between two names, where all scores are equal." },
	{ 0 },
};
