/* PUBSUB: questions about the directory. */
#include "commands/key/scan.h"
#include "commands/pubsub/state.h"

/* With the whole node, so that no lcore spins on the latch while a long list is made. */
static void list_topics(struct call *call, enum topic_kind kind)
{
	if (call->argc > 3) {
		reply_subcommand_error(call);
		return;
	}
	if (call->argc == 3 && !scan_check_pattern(call, 2))
		return;

	struct table_iterator iterator =
		table_iterate(&directory_begin_read(call->worker)->topics[kind]);
	struct outbox_gap gap = reply_open(call);
	size_t count = 0;

	for (const struct topic *topic; (topic = table_next(&iterator));) {
		if (call->argc == 2 || glob_match(call->argv[2], topic->name)) {
			reply_bulk(call, topic->name);
			count++;
		}
	}
	directory_end_read(call->worker);
	reply_close_array(call, gap, count);
}

static void count_subscribers(struct call *call, enum topic_kind kind)
{
	reply_array(call, 2 * (size_t)(call->argc - 2));
	for (uint32_t i = 2; i < call->argc; i++) {
		const struct topic *topic = directory_find(directory_begin_read(call->worker), kind,
							   call->argv[i], hash_key(call->argv[i]));
		uint64_t subscribers = topic ? topic->subscribers : 0;

		directory_end_read(call->worker);
		reply_bulk(call, call->argv[i]);
		reply_integer(call, (int64_t)subscribers);
	}
}

static void channels(struct call *call)
{
	list_topics(call, TOPIC_CHANNEL);
}

static void shardchannels(struct call *call)
{
	list_topics(call, TOPIC_SHARD);
}

static void numsub(struct call *call)
{
	count_subscribers(call, TOPIC_CHANNEL);
}

static void shardnumsub(struct call *call)
{
	count_subscribers(call, TOPIC_SHARD);
}

static void numpat(struct call *call)
{
	reply_integer(call, (int64_t)directory_topic_count(call->worker, TOPIC_PATTERN));
}

static void find_counted(const struct span *argv UNUSED, uint32_t argc, key_visit_fn *visit,
			 void *context)
{
	visit_channels(2, argc, visit, context);
}

#define LISTS .arity = -2, .flags = CMD_PUBSUB_ROW | CMD_WHOLE_NODE, .syntax = "[pattern]"
#define COUNTS .arity = -2, .flags = CMD_PUBSUB_ROW, .find_keys = find_counted

const struct command pubsub_commands[] = {
	{ "pubsub", .arity = -2, .summary = "Reports on subscriptions." },
	{ "pubsub|help", reply_help, .arity = 2, .flags = CMD_LOADING | CMD_STALE,
	  .summary = "Lists these subcommands." },
	{ "pubsub|channels", channels, LISTS, .summary = "Names the channels with a subscriber." },
	{ "pubsub|shardchannels", shardchannels, LISTS,
	  .summary = "Names the shard channels with a subscriber." },
	{ "pubsub|numsub", numsub, COUNTS, .syntax = "[channel [channel ...]]",
	  .summary = "Counts each channel's subscribers, leaving patterns out." },
	{ "pubsub|shardnumsub", shardnumsub, COUNTS, .syntax = "[shardchannel [shardchannel ...]]",
	  .summary = "Counts each shard channel's subscribers." },
	{ "pubsub|numpat", numpat, .arity = 2, .flags = CMD_PUBSUB_ROW,
	  .summary = "Counts the different patterns with a subscriber." },
	{ 0 },
};
