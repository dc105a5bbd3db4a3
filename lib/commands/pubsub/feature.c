#include "commands/commands.h"
#include "commands/pubsub/state.h"

/* Besides PUBLISH, whatever opens a key may cause an event or an invalidation. */
#define MAY_SEND (ACL_READ | ACL_WRITE | ACL_PUBSUB | ACL_SCRIPTING | ACL_TRANSACTION)

static bool is_allowed_while_subscribed(const struct command *command)
{
	for (const struct command *row = subscribe_commands; row->name; row++)
		if (row->handler == command->handler)
			return true;
	return strcmp(command->name, "ping") == 0 || strcmp(command->name, "quit") == 0 ||
	       strcmp(command->name, "reset") == 0;
}

/* Listens to subscribed sessions, and to all while an inbox is congested. */
static enum verdict admit(struct call *call)
{
	if (call->session->flags & SESSION_SUBSCRIBED && call->protocol == 2 &&
	    !is_allowed_while_subscribed(call->command)) {
		reply_error(
			call,
			"ERR Can't execute '%s': only (P|S)SUBSCRIBE / (P|S)UNSUBSCRIBE / PING / "
			"QUIT / RESET are allowed in this context",
			call->command->name);
		return VERDICT_REFUSED;
	}
	/* Beside a busy script the answer is BUSY, and at once. */
	if (inbox_is_any_congested(call->node) && call->command->categories & MAY_SEND &&
	    !call->node->busy)
		return VERDICT_WAIT;
	return VERDICT_GO;
}

static void info(struct node *node, const char *section, struct buffer *text)
{
	const struct worker *reader = node->workers[0];

	if (strcmp(section, "clients") == 0)
		buffer_printf(text, "pubsub_clients:%zu\r\n", pubsub_of(node)->subscribed_clients);
	else if (strcmp(section, "stats") == 0)
		buffer_printf(text,
			      "pubsub_channels:%zu\r\npubsub_patterns:%zu\r\n"
			      "pubsubshard_channels:%zu\r\n",
			      directory_topic_count(reader, TOPIC_CHANNEL),
			      directory_topic_count(reader, TOPIC_PATTERN),
			      directory_topic_count(reader, TOPIC_SHARD));
}

static void stop(struct node *node)
{
	for (unsigned lcore = 0; lcore < node->worker_count; lcore++) {
		struct pubsub_worker *state = pubsub_worker_of(node->workers[lcore]);

		buffer_free(&state->frame);
		buffer_free(&state->patterns);
		inbox_free(&state->inbox);
	}
	for (int kind = 0; kind < TOPIC_KIND_COUNT; kind++)
		table_clear(&pubsub_of(node)->directory.topics[kind], NULL);
}

const struct feature pubsub_feature = {
	.group = "pubsub",
	.commands = COMMAND_TABLES(publish_commands, subscribe_commands, pubsub_commands),
	.state_size = sizeof(struct pubsub),
	.worker_state_size = sizeof(struct pubsub_worker),
	.stop = stop,
	.info = info,
	.reset = subscriber_reset,
	.admit = admit,
	.settle = publisher_settle,
};
