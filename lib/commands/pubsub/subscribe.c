/*
 * Subscribing and unsubscribing. Each command shuts out the publishers that it concerns, by its
 * channels' slots or, for patterns, all of them. It then delivers what they have sent, so a
 * message reaches exactly the subscribers that its publisher counted.
 */
#include "commands/key/scan.h"
#include "commands/pubsub/state.h"

/* With more, publishers would wait too long without polling the network. */
#define BRIEF_PATTERNS_MAX 64

static void update_facts(struct session *session)
{
	struct session_facts *facts = &session->facts;

	facts->channels = directory_joined_count(session, TOPIC_CHANNEL);
	facts->patterns = directory_joined_count(session, TOPIC_PATTERN);
	facts->shard_channels = directory_joined_count(session, TOPIC_SHARD);

	bool subscribed = facts->channels || facts->patterns || facts->shard_channels;

	if (subscribed == !!(session->flags & SESSION_SUBSCRIBED))
		return;
	session->flags ^= SESSION_SUBSCRIBED;
	session_listen(session, FEATURE_PUBSUB, subscribed);
	pubsub_of(session->worker->node)->subscribed_clients += subscribed ? 1 : -1;
}

void subscriber_reset(struct session *session, bool closing UNUSED)
{
	if (!session->state[FEATURE_PUBSUB])
		return;
	for (int kind = 0; kind < TOPIC_KIND_COUNT; kind++)
		directory_leave_all(session, kind);
	update_facts(session);
	mem_free(session->state[FEATURE_PUBSUB]);
	session->state[FEATURE_PUBSUB] = NULL;
}

static void begin_confirmation(struct call *call)
{
	encode_header(call->out, call->protocol == 2 ? '*' : '>', 3);
	reply_text(call, call->command->name);
}

static void end_confirmation(struct call *call, enum topic_kind kind)
{
	const struct session_facts *facts = &call->session->facts;

	update_facts(call->session);
	reply_integer(call, kind == TOPIC_SHARD ? facts->shard_channels
						: (int64_t)facts->channels + facts->patterns);
	/* A confirmation is a push, which CLIENT REPLY does not silence. */
	call->reply_start = outbox_end(call->out);
}

/* While nobody listens to keyspace events, a command that causes them is no publisher. */
static bool try_shutting_out(struct call *call, size_t pattern_count)
{
	if (call->outer || pattern_count > BRIEF_PATTERNS_MAX ||
	    (node_listeners(call->node, HOOKS_EVENT) && !pubsub_has_event_listeners(call->node)))
		return false;
	inbox_catch_up(call); /* the longer part, while they run on */
	return publishers_shut_out(call->worker);
}

/* A name may be the topic's own, which leaving frees. */
static void change_each(struct call *call, enum topic_kind kind, const struct span *names,
			size_t count,
			void (*change)(struct session *, enum topic_kind, struct span))
{
	bool shut_out = kind == TOPIC_PATTERN && try_shutting_out(call, count);

	if (kind == TOPIC_PATTERN && !shut_out)
		call_take_node(call, CMD_WHOLE_NODE);
	inbox_catch_up(call);
	for (size_t i = 0; i < count; i++) {
		begin_confirmation(call);
		reply_bulk(call, names[i]);
		change(call->session, kind, names[i]);
		end_confirmation(call, kind);
	}
	if (shut_out)
		publishers_let_in(call->worker);
}

static void join(struct call *call, enum topic_kind kind)
{
	change_each(call, kind, call->argv + 1, call->argc - 1, directory_join);
}

/* In open mode, since the request need not name its channels. */
static void leave_named(struct call *call, enum topic_kind kind, const struct span *names,
			size_t count)
{
	for (size_t i = 0; kind != TOPIC_PATTERN && i < count; i++)
		call_take(call, slot_of(names[i]));
	change_each(call, kind, names, count, directory_leave);
}

static void leave(struct call *call, enum topic_kind kind)
{
	struct buffer names = { 0 };

	if (call->argc > 1) {
		leave_named(call, kind, call->argv + 1, call->argc - 1);
	} else if (directory_joined_count(call->session, kind)) {
		pubsub_visit_subscriptions(call->session, kind, directory_collect_name, &names);
		leave_named(call, kind, (const struct span *)names.data,
			    names.len / sizeof(struct span));
		buffer_free(&names);
	} else {
		begin_confirmation(call);
		reply_null(call);
		end_confirmation(call, kind);
	}
}

void pubsub_dismiss(struct session *session, struct span shard_channel)
{
	struct call call = call_begin(session->worker);

	call.command = command_named(&call.node->commands, SPAN("sunsubscribe"));
	call.session = session;
	call.protocol = session->protocol;
	call.out = session_outbox(session);
	begin_confirmation(&call);
	reply_bulk(&call, shard_channel);
	directory_leave(session, TOPIC_SHARD, shard_channel);
	end_confirmation(&call, TOPIC_SHARD);
	session_wrote(session);
}

static void subscribe(struct call *call)
{
	join(call, TOPIC_CHANNEL);
}

static void psubscribe(struct call *call)
{
	for (uint32_t i = 1; i < call->argc; i++)
		if (!scan_check_pattern(call, i))
			return;
	join(call, TOPIC_PATTERN);
}

static void ssubscribe(struct call *call)
{
	if (call->flags & CALL_IN_TRANSACTION)
		reply_error(call, "ERR SSUBSCRIBE isn't allowed for a DENY BLOCKING client");
	else
		join(call, TOPIC_SHARD);
}

static void unsubscribe(struct call *call)
{
	leave(call, TOPIC_CHANNEL);
}

static void punsubscribe(struct call *call)
{
	leave(call, TOPIC_PATTERN);
}

static void sunsubscribe(struct call *call)
{
	leave(call, TOPIC_SHARD);
}

static void find_channels(const struct span *argv UNUSED, uint32_t argc, key_visit_fn *visit,
			  void *context)
{
	visit_channels(1, argc, visit, context);
}

#define JOINS (CMD_PUBSUB_ROW | CMD_NO_SCRIPT | CMD_DENY_OOM)
#define LEAVES (CMD_PUBSUB_ROW | CMD_NO_SCRIPT | CMD_OPEN)

const struct command subscribe_commands[] = {
	{ "subscribe", subscribe, .arity = -2, .flags = JOINS, .find_keys = find_channels,
	  .syntax = "channel [channel ...]", .summary = "Starts receiving channels' messages." },
	{ "psubscribe", psubscribe, .arity = -2, .flags = JOINS | CMD_OPEN,
	  .syntax = "pattern [pattern ...]",
	  .summary = "Starts receiving the messages of every channel that matches a pattern." },
	{ "ssubscribe", ssubscribe, .arity = -2, .flags = JOINS,
	  .keys = { KEY_RANGE(1, -1, 1, KEY_NOT_KEY) }, .syntax = "shardchannel [shardchannel ...]",
	  .summary = "Starts receiving shard channels' messages." },
	{ "unsubscribe", unsubscribe, .arity = -1, .flags = LEAVES,
	  .syntax = "[channel [channel ...]]", .summary = "Leaves these channels, or all." },
	{ "punsubscribe", punsubscribe, .arity = -1, .flags = LEAVES,
	  .syntax = "[pattern [pattern ...]]", .summary = "Leaves these patterns, or all." },
	{ "sunsubscribe", sunsubscribe, .arity = -1, .flags = LEAVES,
	  .keys = { KEY_RANGE(1, -1, 1, KEY_NOT_KEY) },
	  .syntax = "[shardchannel [shardchannel ...]]",
	  .summary = "Leaves these shard channels, or all." },
	{ 0 },
};
