/* ZRANDMEMBER and ZSCAN. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "commands/key/scan.h"
#include "commands/zset/family.h"

/* A sample of less than one member in this many is drawn, and any other sifted from the whole. */
#define SPARSE_SAMPLE 16

static void draw(struct call *call, const struct entry *entry, struct zset_iterator *iterator)
{
	zset_iterate(iterator, entry, random_below(&call->worker->random, zset_length(entry)), 1,
		     false);
	ASSERT(zset_next(iterator));
}

static void reply_repeating(struct call *call, const struct entry *entry, size_t count,
			    enum zset_shape shape)
{
	struct zset_iterator iterator;

	zset_reply_header(call, shape, count);
	for (size_t i = 0; i < count && !reply_ran_away(call); i++) {
		draw(call, entry, &iterator);
		zset_reply_member(call, shape, zset_name(&iterator), iterator.score);
		call_keep_alive_at(call, i);
	}
}

/* A pack has no index, so many draws from one first list its members. */
static void reply_repeating_packed(struct call *call, const struct entry *entry, size_t count,
				   enum zset_shape shape)
{
	size_t length = zset_length(entry);
	const char **names = mem_alloc(length * sizeof(const char *));
	const char *at = pack_of(entry).first;
	char digits[INTEGER_TEXT_MAX];

	for (size_t i = 0; i < length; i++, at = packed_skip_score(pack_skip(at)))
		names[i] = at;
	zset_reply_header(call, shape, count);
	for (size_t i = 0; i < count && !reply_ran_away(call); i++) {
		at = names[random_below(&call->worker->random, length)];
		zset_reply_member(call, shape, pack_text(at, digits), packed_score(pack_skip(at)));
		call_keep_alive_at(call, i);
	}
	mem_free(names);
}

static void reply_drawn(struct call *call, const struct entry *entry, size_t count,
			enum zset_shape shape)
{
	struct zset_draft draft = zset_draft_for(call);
	struct zset_iterator iterator;

	for (size_t draws = 0; zset_draft_length(&draft) < count; draws++) {
		draw(call, entry, &iterator);
		zset_draft_find_or_add(&draft, zset_name(&iterator), iterator.score);
		call_keep_alive_at(call, draws);
	}
	zset_reply_draft(call, shape, &draft);
	zset_draft_free(&draft);
}

/* Keeps each member with the chance that gives every subset the same one. */
static void reply_sifted(struct call *call, const struct entry *entry, size_t count,
			 enum zset_shape shape)
{
	struct zset_iterator iterator;

	zset_reply_header(call, shape, count);
	zset_iterate_all(&iterator, entry);
	while (count && zset_next(&iterator)) {
		if (random_below(&call->worker->random, iterator.left + 1) < count) {
			zset_reply_member(call, shape, zset_name(&iterator), iterator.score);
			count--;
		}
		call_keep_alive_at(call, iterator.left);
	}
}

static void reply_sample(struct call *call, const struct entry *entry, int64_t count,
			 enum zset_shape shape)
{
	if (!entry)
		reply_array(call, 0);
	else if (count < -1 && zset_is_packed(entry))
		reply_repeating_packed(call, entry, -count, shape);
	else if (count < 0 || count == 1)
		reply_repeating(call, entry, labs(count), shape);
	else if (!zset_is_packed(entry) && (size_t)count < zset_length(entry) / SPARSE_SAMPLE)
		reply_drawn(call, entry, count, shape);
	else
		reply_sifted(call, entry, MIN((size_t)count, zset_length(entry)), shape);
}

static void random_one(struct call *call)
{
	const struct entry *entry = call_read(call, 1, TYPE_ZSET);
	struct zset_iterator iterator;

	if (entry) {
		draw(call, entry, &iterator);
		reply_bulk(call, zset_name(&iterator));
	} else if (!call_failed(call)) {
		reply_null(call);
	}
}

static void random_members(struct call *call)
{
	bool with_scores = call->argc == 4 && argument_is(call, 3, "withscores");
	struct key key;
	int64_t count;

	if (call->argc == 2) {
		random_one(call);
		return;
	}
	if (!argument_in_range(call, 2, -INT64_MAX, INT64_MAX, NULL, &count))
		return;
	if (call->argc > 3 && !with_scores)
		reply_error(call, ERROR_SYNTAX);
	else if (with_scores && labs(count) > INT64_MAX / 2)
		reply_error(call, "ERR value is out of range");
	else if (call_open(call, &key, 1, TYPE_ZSET, OPEN_READ))
		reply_sample(call, key.entry, count, zset_shape_for(call, with_scores));
}

struct gathering {
	struct call *call;
	const struct scan_options *options;
	struct buffer members;
	size_t seen;
};

static void gather(void *context, void *member)
{
	struct gathering *gathering = context;

	if (scan_matches(gathering->options, zset_member_name(member)))
		*(void **)buffer_extend(&gathering->members, sizeof(member)) = member;
	call_keep_alive_at(gathering->call, gathering->seen++);
}

static void scan_large(struct call *call, const struct entry *entry, uint64_t cursor,
		       const struct scan_options *options)
{
	struct gathering gathering = { .call = call, .options = options };
	struct table_scan scan = { zset_member_name, gather, &gathering, .wanted = options->count };
	char text[REAL_TEXT_MAX];

	scan_reply_cursor(call, table_scan(&zset_large_of(entry)->table, cursor, &scan));

	struct zset_member **members = (struct zset_member **)gathering.members.data;
	size_t count = gathering.members.len / sizeof(void *);

	reply_array(call, 2 * count);
	for (size_t i = 0; i < count; i++) {
		reply_bulk(call, zset_member_name(members[i]));
		/* Here alone, Redis gives seventeen digits. */
		reply_bulk(call, real_text_in_full(text, members[i]->score));
		call_keep_alive_at(call, i);
	}
	buffer_free(&gathering.members);
}

static void scan_whole(struct call *call, const struct entry *entry,
		       const struct scan_options *options)
{
	struct zset_iterator iterator;
	char text[REAL_TEXT_MAX];
	size_t count = 0;

	scan_reply_cursor(call, 0);

	struct outbox_gap gap = reply_open(call);

	zset_iterate_all(&iterator, entry);
	while (zset_next(&iterator)) {
		struct span name = zset_name(&iterator);

		if (scan_matches(options, name)) {
			reply_bulk(call, name);
			reply_bulk(call, real_text(text, iterator.score));
			count += 2;
		}
	}
	reply_close_array(call, gap, count);
}

static void scan_members(struct call *call)
{
	struct scan_options options = { 0 };
	uint64_t cursor;
	struct key key;

	if (!scan_read_cursor(call, 2, &cursor) ||
	    !call_open(call, &key, 1, TYPE_ZSET, OPEN_READ) ||
	    (key.entry && !scan_read_options(call, 3, 0, &options)))
		return;
	if (key.entry && !zset_is_packed(key.entry))
		scan_large(call, key.entry, cursor, &options);
	else
		scan_whole(call, key.entry, &options);
}

#define SAMPLE_ROW                                                                 \
	.flags = CMD_READ, .categories = ACL_SORTEDSET, .keys = { ZSET_READ_KEY }, \
	.prefetch = zset_prefetch_header, .tips = "nondeterministic_output"

const struct command zset_sample_commands[] = {
	{ "zrandmember", random_members, .arity = -2, SAMPLE_ROW,
	  .syntax = "key [count [WITHSCORES]]",
	  .summary = "Picks members of a sorted set by chance; a negative count allows repeats." },
	{ "zscan", scan_members, .arity = -3, SAMPLE_ROW,
	  .syntax = "key cursor [MATCH pattern] [COUNT count]",
	  .summary = "Goes through a sorted set's members and scores, a few at a time." },
	{ 0 },
};
