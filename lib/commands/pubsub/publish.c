/*
 * A message is encoded once, as its channel and payload. Each subscriber gets those bytes behind a
 * head that depends on its protocol and on what it subscribed to.
 */
#include "commands/pubsub/state.h"

/* Whom a message reaches. The matching patterns of this lcore are in its `patterns`. */
struct audience {
	uint64_t receivers, lcores;
	const struct topic *channel; /* if it has subscribers on this lcore */
};

/* Returns whether the topic has subscribers on this lcore. */
static bool include(struct audience *audience, const struct topic *topic,
		    const struct worker *worker)
{
	audience->receivers += topic->subscribers;
	audience->lcores |= topic->lcores;
	return topic->lcores >> worker->index & 1;
}

static void include_patterns(struct audience *audience, const struct table *patterns,
			     struct span channel, const struct worker *worker)
{
	struct table_iterator iterator = table_iterate(patterns);

	for (const struct topic *topic; (topic = table_next(&iterator));)
		if (glob_match(topic->name, channel) && include(audience, topic, worker))
			*(const struct topic **)buffer_extend(&pubsub_worker_of(worker)->patterns,
							      sizeof(struct topic *)) = topic;
}

static struct audience find_audience(const struct worker *worker, enum topic_kind kind,
				     struct span channel, uint64_t hash)
{
	const struct directory *directory = directory_begin_read(worker);
	const struct topic *topic = directory_find(directory, kind, channel, hash);
	struct audience audience = { 0 };

	pubsub_worker_of(worker)->patterns.len = 0;
	if (topic && include(&audience, topic, worker))
		audience.channel = topic;
	if (kind == TOPIC_CHANNEL && directory->topics[TOPIC_PATTERN].count)
		include_patterns(&audience, &directory->topics[TOPIC_PATTERN], channel, worker);
	directory_end_read(worker);
	return audience;
}

static ALWAYS_INLINE void write_head(struct outbox *out, unsigned protocol, struct span rest)
{
	char *at = outbox_reserve(out, 1 + rest.len);

	*at = protocol == 2 ? '*' : '>';
	out->cursor = span_copy(at + 1, rest);
}

static void fan_out(const struct worker *worker, enum topic_kind kind, const struct topic *topic,
		    const struct parcel *message)
{
	bool elsewhere = message->deaf_shards >> worker->index & 1;
	uint32_t deaf = SESSION_CLOSING | (elsewhere ? SESSION_SHARD_PORT : 0);
	const struct subscription *subscription;

	LIST_FOREACH(subscription, &topic->by_lcore[worker->index], link) {
		struct session *session = subscription->session;

		if (UNLIKELY(session->flags & deaf))
			continue;

		struct outbox *out = inbox_output(session);

		if (kind == TOPIC_CHANNEL) {
			write_head(out, session->protocol, SPAN("3\r\n$7\r\nmessage\r\n"));
		} else if (kind == TOPIC_SHARD) {
			write_head(out, session->protocol, SPAN("3\r\n$8\r\nsmessage\r\n"));
		} else {
			write_head(out, session->protocol, SPAN("4\r\n$8\r\npmessage\r\n"));
			encode_bulk(out, topic->name);
		}
		parcel_write(message, out);
		session_wrote(session);
	}
}

static void deliver(const struct worker *worker, enum topic_kind kind,
		    const struct audience *audience, const struct parcel *message)
{
	const struct buffer *patterns = &pubsub_worker_of(worker)->patterns;

	if (audience->channel)
		fan_out(worker, kind, audience->channel, message);
	for (size_t i = 0; i < patterns->len / sizeof(struct topic *); i++)
		fan_out(worker, TOPIC_PATTERN, ((const struct topic **)patterns->data)[i], message);
}

/* The parcel's subject is the channel's hash, and its detail the channel's length. */
static void open_as(enum topic_kind kind, const struct worker *worker, const struct parcel *message)
{
	const char *header_end = memchr(message->bytes.data, '\n', message->bytes.len);
	struct span channel = { header_end + 1, message->detail };
	struct audience audience = find_audience(worker, kind, channel, message->subject);

	deliver(worker, kind, &audience, message);
}

static void open_message(struct worker *worker, const struct parcel *message)
{
	open_as(TOPIC_CHANNEL, worker, message);
}

static void open_shard_message(struct worker *worker, const struct parcel *message)
{
	open_as(TOPIC_SHARD, worker, message);
}

static void encode_message(struct parcel *message, struct buffer *frame, struct span channel,
			   struct span payload)
{
	size_t most = channel.len + payload.len + 2 * (size_t)BULK_FRAMING_BYTES_MAX;

	if (most >= OUTBOX_REFERENCE_MIN_BYTES)
		message->blob = blob_create(most);

	char *start = message->blob ? message->blob->data : buffer_reserve(frame, most);

	message->bytes = (struct span){ start, bulk_at(bulk_at(start, channel), payload) - start };
}

/* `in_place`: this lcore's subscribers may be written to at once. */
static uint64_t send_message(struct call *call, enum topic_kind kind, struct span channel,
			     uint64_t hash, struct span payload, uint64_t deaf_shards,
			     bool in_place)
{
	publisher_enter(call);

	struct worker *worker = call->worker;
	struct audience audience = find_audience(worker, kind, channel, hash);
	struct parcel message = { kind == TOPIC_SHARD ? open_shard_message : open_message,
				  audience.lcores, .subject = hash, .detail = channel.len,
				  .deaf_shards = deaf_shards };

	if (!audience.receivers)
		return 0;
	encode_message(&message, &pubsub_worker_of(worker)->frame, channel, payload);
	if (in_place) {
		deliver(worker, kind, &audience, &message);
		message.lcores &= ~(UINT64_C(1) << worker->index);
	}
	if (message.lcores)
		inbox_send(call, &message);
	if (message.blob)
		blob_release(message.blob);
	return audience.receivers;
}

void pubsub_set_relay(struct node *node, pubsub_relay_fn *relay)
{
	pubsub_of(node)->relay = relay;
}

void pubsub_deliver(struct call *call, enum topic_kind kind, struct span channel,
		    struct span payload)
{
	send_message(call, kind, channel, hash_key(channel), payload, 0, false);
}

void pubsub_publish_event(struct call *call, const struct key *key, struct span channel,
			  struct span payload)
{
	unsigned shard = call->node->slots[hash_slot(key->hash)].owner;

	send_message(call, TOPIC_CHANNEL, channel, hash_key(channel), payload,
		     ~(UINT64_C(1) << shard), false);
}

static void publish_as(enum topic_kind kind, struct call *call)
{
	uint64_t hash = call->key_count ? call->keys[0].hash : hash_key(call->argv[1]);
	pubsub_relay_fn *relay = pubsub_of(call->node)->relay;
	/* Earlier messages come first, and a publisher's reply comes before its own message. */
	bool in_place = !call->outer && call->session &&
			!(call->session->flags & SESSION_SUBSCRIBED) &&
			inbox_is_empty(call->worker);

	reply_integer(call, (int64_t)send_message(call, kind, call->argv[1], hash, call->argv[2], 0,
						  in_place));
	if (relay && !(call->flags & CALL_REPLAY))
		relay(call->node, kind, call->argv[1], call->argv[2]);
	else if (call_wants_effects(call))
		call_effect(call, call->argv, call->argc);
}

static void publish(struct call *call)
{
	publish_as(TOPIC_CHANNEL, call);
}

static void spublish(struct call *call)
{
	publish_as(TOPIC_SHARD, call);
}

static void find_channel(const struct span *argv UNUSED, uint32_t argc UNUSED, key_visit_fn *visit,
			 void *context)
{
	visit_channels(1, 2, visit, context);
}

#define PUBLISH_ROW .arity = 3, .flags = CMD_PUBSUB_ROW | CMD_FAST | CMD_MAY_REPLICATE

const struct command publish_commands[] = {
	{ "publish", publish, PUBLISH_ROW, .find_keys = find_channel, .syntax = "channel message",
	  .summary = "Sends a message to a channel's subscribers, and counts them." },
	{ "spublish", spublish, PUBLISH_ROW, .keys = { KEY_AT(1, KEY_NOT_KEY) },
	  .syntax = "shardchannel message",
	  .summary = "Sends a message to a shard channel's subscribers, and counts them." },
	{ 0 },
};
