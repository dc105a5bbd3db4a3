/* XINFO. */
#include "commands/stream/family.h"

#define FULL_DEFAULT_COUNT 10
#define COMMON_PAIRS 13

static void pair_integer(struct call *call, const char *name, uint64_t value)
{
	reply_text(call, name);
	reply_integer(call, (int64_t)value);
}

static void pair_id(struct call *call, const char *name, struct xstream_id id)
{
	reply_text(call, name);
	reply_id(call, id);
}

static void pair_if_known(struct call *call, const char *name, int64_t value, bool known)
{
	reply_text(call, name);
	if (known)
		reply_integer(call, value);
	else
		reply_null(call);
}

static void open_named_map(struct call *call, size_t pairs, struct span name)
{
	reply_map(call, pairs);
	reply_text(call, "name");
	reply_bulk(call, name);
}

/* An array of a table's items in the order of their names. `most` is passed on. */
static void reply_each(struct call *call, const struct table *table, size_t most,
		       void (*describe)(struct call *call, const void *item, size_t most))
{
	void **items = xstream_sorted(table);

	reply_array(call, table->count);
	for (size_t i = 0; items[i]; i++) {
		describe(call, items[i], most);
		call_keep_alive_at(call, i);
	}
	mem_free(items);
}

static void pairs_of_position(struct call *call, const struct xstream_group *group)
{
	int64_t lag;
	bool lag_is_known = xstream_group_lag(group, &lag);

	pair_id(call, "last-delivered-id", group->last_id);
	pair_if_known(call, "entries-read", group->entries_read,
		      group->entries_read != XSTREAM_UNKNOWN);
	pair_if_known(call, "lag", lag, lag_is_known);
}

static void pair_of_pending(struct call *call, const struct idmap *map, size_t most,
			    bool with_consumer)
{
	const struct xstream_pending *pending = idmap_from(map, XSTREAM_ID_MIN);

	reply_text(call, "pending");
	reply_array(call, MIN(map->count, most));
	for (; pending && most; most--, pending = idmap_after(map, pending->id)) {
		reply_array(call, 3 + with_consumer);
		reply_id(call, pending->id);
		if (with_consumer)
			reply_bulk(call, pending->consumer ? pending->consumer->name : SPAN(""));
		reply_integer(call, pending->delivered_ms);
		reply_integer(call, pending->deliveries);
		call_keep_alive_at(call, most);
	}
}

static void describe_consumer(struct call *call, const void *item, size_t most UNUSED)
{
	const struct xstream_consumer *consumer = item;

	open_named_map(call, 4, consumer->name);
	pair_integer(call, "pending", consumer->pending.count);
	pair_integer(call, "idle", MAX(call->now_ms - consumer->seen_ms, 0));
	pair_integer(call, "inactive",
		     consumer->active_ms == XSTREAM_UNKNOWN
			     ? XSTREAM_UNKNOWN
			     : MAX(call->now_ms - consumer->active_ms, 0));
}

static void describe_consumer_fully(struct call *call, const void *item, size_t most)
{
	const struct xstream_consumer *consumer = item;

	open_named_map(call, 5, consumer->name);
	pair_integer(call, "seen-time", consumer->seen_ms);
	pair_integer(call, "active-time", consumer->active_ms);
	pair_integer(call, "pel-count", consumer->pending.count);
	pair_of_pending(call, &consumer->pending, most, false);
}

static void describe_group(struct call *call, const void *item, size_t most UNUSED)
{
	const struct xstream_group *group = item;

	open_named_map(call, 6, group->name);
	pair_integer(call, "consumers", group->consumers.count);
	pair_integer(call, "pending", group->pending.count);
	pairs_of_position(call, group);
}

static void describe_group_fully(struct call *call, const void *item, size_t most)
{
	const struct xstream_group *group = item;

	open_named_map(call, 8, group->name);
	pairs_of_position(call, group);
	pair_integer(call, "pel-count", group->pending.count);
	pair_integer(call, "nacked-count", group->released_count);
	pair_of_pending(call, &group->pending, most, true);
	reply_text(call, "consumers");
	reply_each(call, &group->consumers, most, describe_consumer_fully);
}

static void open_stream_map(struct call *call, const struct xstream *stream, size_t more_pairs)
{
	static const struct xstream_producers none;
	const struct xstream_producers *producers = stream->producers ? stream->producers : &none;

	reply_map(call, COMMON_PAIRS + more_pairs);
	pair_integer(call, "length", stream->length);
	/* Blocks, and the nodes of their index with the stream's header as its root. */
	pair_integer(call, "radix-tree-keys", stream->sealed.count + (stream->last != NULL));
	pair_integer(call, "radix-tree-nodes", 1 + idmap_node_count(&stream->sealed));
	pair_id(call, "last-generated-id", stream->last_id);
	pair_id(call, "max-deleted-entry-id", stream->max_deleted_id);
	pair_integer(call, "entries-added", stream->entries_added);
	pair_id(call, "recorded-first-entry-id", stream->first_id);
	pair_integer(call, "idmp-duration", stream->window.seconds);
	pair_integer(call, "idmp-maxsize", stream->window.receipts);
	pair_integer(call, "pids-tracked", producers->by_name.count);
	pair_integer(call, "iids-tracked", producers->by_age.count);
	pair_integer(call, "iids-added", producers->added);
	pair_integer(call, "iids-duplicates", producers->duplicates);
}

static void pair_of_end(struct call *call, const struct xstream *stream, bool last)
{
	struct xstream_iterator iterator =
		xstream_iterate(stream, XSTREAM_ID_MIN, XSTREAM_ID_MAX, last);
	struct xstream_entry entry;

	reply_text(call, last ? "last-entry" : "first-entry");
	if (xstream_next(&iterator, &entry))
		reply_entry(call, entry, 2);
	else
		reply_null(call);
}

static void describe_stream_fully(struct call *call, const struct xstream *stream)
{
	int64_t count = FULL_DEFAULT_COUNT;

	if (!argument_is(call, 3, "full") ||
	    (call->argc != 4 && (call->argc != 6 || !argument_is(call, 4, "count")))) {
		reply_subcommand_error(call);
		return;
	}
	if (call->argc == 6 && !argument_integer(call, 5, &count))
		return;

	size_t most = count < 0 ? FULL_DEFAULT_COUNT : count ? (size_t)count : SIZE_MAX;

	open_stream_map(call, stream, 2);
	reply_text(call, "entries");
	reply_entries(call, xstream_iterate(stream, XSTREAM_ID_MIN, XSTREAM_ID_MAX, false),
		      MIN(stream->length, most));
	reply_text(call, "groups");
	reply_each(call, &stream->groups, most, describe_group_fully);
}

static void info_stream(struct call *call)
{
	struct key key;
	const struct xstream *stream = xstream_open(call, &key, 2, OPEN_READ);

	if (stream && call->argc > 3) {
		describe_stream_fully(call, stream);
	} else if (stream) {
		open_stream_map(call, stream, 3);
		pair_integer(call, "groups", stream->groups.count);
		pair_of_end(call, stream, false);
		pair_of_end(call, stream, true);
	}
}

static void info_groups(struct call *call)
{
	struct key key;
	const struct xstream *stream = xstream_open(call, &key, 2, OPEN_READ);

	if (stream)
		reply_each(call, &stream->groups, 0, describe_group);
}

static void info_consumers(struct call *call)
{
	struct key key;
	const struct xstream *stream = xstream_open(call, &key, 2, OPEN_READ);
	const struct xstream_group *group = stream ? xstream_subcommand_group(call, stream) : NULL;

	if (group)
		reply_each(call, &group->consumers, 0, describe_consumer);
}

#define INFO_ROW(arity) XSTREAM_ROW(arity, CMD_READ, 2, KEY_RO | KEY_ACCESS)

const struct command xstream_info_commands[] = {
	{ "xinfo", .arity = -2, .summary = "Describes streams, groups and consumers." },
	{ "xinfo|stream", info_stream, INFO_ROW(-3), .syntax = "key [FULL [COUNT count]]",
	  .summary = "Shows a stream's counters and ends or, with FULL, its entries and groups." },
	{ "xinfo|groups", info_groups, INFO_ROW(3), .syntax = "key",
	  .summary = "Shows how far each group of a stream has read." },
	{ "xinfo|consumers", info_consumers, INFO_ROW(4), XSTREAM_VARIES, .syntax = "key group",
	  .summary =
		  "Shows what each consumer of a group holds, and when it was last heard from." },
	{ "xinfo|help", reply_help, .arity = 2, .flags = CMD_LOADING | CMD_STALE,
	  .categories = ACL_STREAM, .summary = "Lists the subcommands of XINFO." },
	{ 0 },
};
