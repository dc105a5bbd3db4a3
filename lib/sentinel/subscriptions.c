/* Pub/sub on the agent's port: clients hear events, and other agents publish hellos. */
#include "sentinel/client.h"

/* Many times the number of events that there are. */
#define SUBSCRIPTIONS_MAX 256
#define TOPIC_BYTES_MAX 256

size_t terms_count(const struct buffer *terms)
{
	return terms->len / sizeof(struct term);
}

static size_t subscription_count(const struct client *client)
{
	return terms_count(&client->channels) + terms_count(&client->patterns);
}

static void deliver(struct client *client, const struct span *pattern, struct span channel,
		    struct span payload)
{
	put_push(client, pattern ? 4 : 3);
	put_text(client, pattern ? "pmessage" : "message");
	if (pattern)
		put_bulk(client, *pattern);
	put_bulk(client, channel);
	put_bulk(client, payload);
	client_flush(client);
}

void subscriptions_publish(struct agent *agent, struct span channel, struct span payload)
{
	struct client *client;

	TAILQ_FOREACH(client, &agent->clients, entry) {
		if (client->closing)
			continue;
		if (terms_find(&client->channels, channel))
			deliver(client, NULL, channel, payload);
		FOR_EACH_IN(const struct term, pattern, &client->patterns)
			if (glob_match(pattern->text, channel))
				deliver(client, &pattern->text, channel, payload);
	}
}

static struct buffer *topics_of(struct client *client)
{
	return client->command->name[0] == 'p' ? &client->patterns : &client->channels;
}

static void confirm(struct client *client, const struct span *topic, size_t count)
{
	put_push(client, 3);
	put_text(client, client->command->name);
	if (topic)
		put_bulk(client, *topic);
	else
		put_null(client, '$');
	put_integer(client, (int64_t)count);
}

static void subscribe(struct client *client)
{
	for (uint32_t i = 1; i < client->argc; i++) {
		struct span topic = client->argv[i];

		if (!terms_find(topics_of(client), topic)) {
			if (subscription_count(client) == SUBSCRIPTIONS_MAX ||
			    topic.len > TOPIC_BYTES_MAX) {
				put_error(
					client,
					"ERR a sentinel takes %d subscriptions of %d bytes at most",
					SUBSCRIPTIONS_MAX, TOPIC_BYTES_MAX);
				return;
			}
			terms_add(topics_of(client), topic, 0);
		}
		confirm(client, &topic, subscription_count(client));
	}
}

static void unsubscribe(struct client *client)
{
	struct buffer *topics = topics_of(client);

	for (uint32_t i = 1; i < client->argc; i++) {
		struct term *known = terms_find(topics, client->argv[i]);

		if (known)
			terms_remove(topics, known);
		confirm(client, &client->argv[i], subscription_count(client));
	}
	if (client->argc > 1)
		return;
	if (!topics->len)
		confirm(client, NULL, subscription_count(client));
	while (topics->len) {
		struct term *first = (struct term *)(void *)topics->data;

		confirm(client, &first->text, subscription_count(client) - 1);
		terms_remove(topics, first);
	}
}

static void publish(struct client *client)
{
	if (!span_equal(client->argv[1], SPAN(HELLO_CHANNEL))) {
		put_error(client, "ERR Only HELLO messages are accepted by Sentinel instances.");
		return;
	}
	hello_read(client->agent, client->argv[2]);
	put_integer(client, 1);
}

static void ping(struct client *client)
{
	struct span message = client->argc > 1 ? client->argv[1] : SPAN("");

	if (client->argc > 2) {
		put_error(client, "ERR wrong number of arguments for 'ping' command");
	} else if (client->protocol == 2 && subscription_count(client)) {
		put_array(client, 2);
		put_text(client, "pong");
		put_bulk(client, message);
	} else if (client->argc > 1) {
		put_bulk(client, message);
	} else {
		put_status(client, "PONG");
	}
}

const struct agent_command subscription_rows[] = {
	AGENT_COMMAND("subscribe", subscribe, -2, DISCOVERY, .flags = CMD_PUBSUB),
	AGENT_COMMAND("psubscribe", subscribe, -2, DISCOVERY, .flags = CMD_PUBSUB),
	AGENT_COMMAND("unsubscribe", unsubscribe, -1, DISCOVERY, .flags = CMD_PUBSUB),
	AGENT_COMMAND("punsubscribe", unsubscribe, -1, DISCOVERY, .flags = CMD_PUBSUB),
	AGENT_COMMAND("publish", publish, 3, PRIVILEGED, .flags = CMD_PUBSUB | CMD_FAST),
	AGENT_COMMAND("ping", ping, -1, DISCOVERY, .flags = CMD_FAST, .categories = ACL_CONNECTION),
	{ .run = NULL },
};
