/* Commands about the agent itself. */
#include <ctype.h>
#include <unistd.h>

#include "sentinel/client.h"

static void describe_server(const struct agent *agent, struct buffer *text)
{
	buffer_printf(text,
		      "# Server\r\nredis_version:" REDIS_VERSION
		      "\r\nshrike_version:" SHRIKE_VERSION
		      "\r\nredis_mode:sentinel\r\nprocess_id:%d\r\nrun_id:%s\r\ntcp_port:%u\r\n"
		      "uptime_in_seconds:%" PRId64 "\r\n",
		      getpid(), agent->id, agent->host.port,
		      (agent->now_ms - agent->started_ms) / MS_PER_S);
}

static void describe_clients(const struct agent *agent, struct buffer *text)
{
	buffer_printf(text,
		      "# Clients\r\nconnected_clients:%" PRId64 "\r\nmaxclients:%" PRId64 "\r\n",
		      agent->client_count, agent->clients_max);
}

static void describe_groups(const struct agent *agent, struct buffer *text)
{
	unsigned index = 0;

	buffer_printf(text,
		      "# Sentinel\r\nsentinel_masters:%u\r\nsentinel_tilt:%d\r\n"
		      "sentinel_tilt_since_seconds:%" PRId64 "\r\nsentinel_total_tilt:%" PRIu64
		      "\r\n"
		      "sentinel_running_scripts:%u\r\nsentinel_scripts_queue_length:%u\r\n"
		      "sentinel_simulate_failure_flags:%u\r\n",
		      agent->group_count, agent->tilt_since_ms != 0,
		      agent->tilt_since_ms ? (agent->now_ms - agent->tilt_since_ms) / MS_PER_S : -1,
		      agent->tilt_count, agent->running_scripts, agent->script_count,
		      agent->simulated_failures);
	FOR_EACH_GROUP(group, agent) {
		const struct instance *primary = group->primary;
		const char *status = primary->down_since_ms ? "sdown" : "ok";

		buffer_printf(text,
			      "master%u:name=%s,status=%s,address=%s:%u,slaves=%u,sentinels=%u\r\n",
			      index++, group->name, group->agreed_down_ms ? "odown" : status,
			      instance_host(primary), primary->place.port, group->replica_count,
			      group->peer_count + 1);
	}
}

void sentinel_ask_status(struct node *node, struct sentinel_status *status)
{
	if (!atomic_exchange(&status->is_pending, true))
		sentinel_of(node)->asked_status = status;
}

void about_give_status(const struct agent *agent)
{
	struct sentinel_status *status =
		atomic_exchange(&sentinel_of(agent->node)->asked_status, NULL);

	if (!status)
		return;
	status->info.len = 0;
	if (agent->alone) {
		describe_server(agent, &status->info);
		describe_clients(agent, &status->info);
	}
	describe_groups(agent, &status->info);
	status->refuses_strangers =
		agent->access->protected_mode &&
		users_find(&agent->access->users, SPAN(DEFAULT_USER))->rights.no_password;
	status->is_pending = false;
}

static bool wants_section(const struct client *client, const char *name)
{
	for (uint32_t i = 1; i < client->argc; i++) {
		struct span word = client->argv[i];

		if (span_is(word, name) || span_is(word, "all") || span_is(word, "default") ||
		    span_is(word, "everything"))
			return true;
	}
	return client->argc == 1;
}

static void info(struct client *client)
{
	static const struct {
		const char *name;
		void (*describe)(const struct agent *agent, struct buffer *text);
	} sections[] = { { "server", describe_server },
			 { "clients", describe_clients },
			 { "sentinel", describe_groups } };
	struct buffer text = { 0 };

	for (size_t i = 0; i < COUNT_OF(sections); i++) {
		if (!wants_section(client, sections[i].name))
			continue;
		if (text.len)
			buffer_append(&text, SPAN("\r\n"));
		sections[i].describe(client->agent, &text);
	}
	put_page(client, &text);
}

static void role(struct client *client)
{
	put_array(client, 2);
	put_text(client, "sentinel");
	put_array(client, client->agent->group_count);
	FOR_EACH_GROUP(group, client->agent)
		put_text(client, group->name);
}

/* There is nothing to save or wait for, so SHUTDOWN's options change nothing. */
static void shut_down(struct client *client)
{
	if (!client->agent->alone) {
		put_error(client,
			  "ERR This agent is part of a node: send SHUTDOWN to the node's port");
		return;
	}
	for (uint32_t i = 1; i < client->argc; i++) {
		if (span_is(client->argv[i], "abort")) {
			put_error(client, "ERR No shutdown in progress.");
			return;
		}
	}
	logger_print(LOGGER_WARNING, "A client asked for a shutdown");
	node_stop(client->agent->node);
	client_close(client);
}

void answer_help(struct client *client)
{
	const struct command *parent = client->command->parent;
	struct buffer line = { 0 };

	put_array(client, 2 * (size_t)parent->subcommand_count);
	for (uint32_t i = 0; i < parent->subcommand_count; i++) {
		const struct command *command = &parent->subcommands[i];

		line.len = 0;
		for (const char *c = command->name; *c; c++)
			buffer_printf(&line, "%c", *c == '|' ? ' ' : toupper(*c));
		if (command->syntax)
			buffer_printf(&line, " %s", command->syntax);
		put_status(client, line.data);
		line.len = 0;
		buffer_printf(&line, "    %s", command->summary);
		put_status(client, line.data);
	}
	buffer_free(&line);
}

/* No command of the agent has a key. */
static void describe_commands(struct client *client)
{
	const struct command_table *table = &client->agent->commands;

	put_array(client, table->top_level_count);
	for (uint32_t id = 0; id < table->top_level_count; id++) {
		put_array(client, 6);
		put_text(client, table->commands[id].name);
		put_integer(client, table->commands[id].arity);
		put_array(client, 1);
		put_status(client, "sentinel");
		for (int position = 0; position < 3; position++)
			put_integer(client, 0);
	}
}

static void count_commands(struct client *client)
{
	put_integer(client, client->agent->commands.top_level_count);
}

static void list_commands(struct client *client)
{
	const struct command_table *table = &client->agent->commands;

	put_array(client, table->count);
	for (uint32_t id = 0; id < table->count; id++)
		put_text(client, table->commands[id].name);
}

const struct agent_command about_rows[] = {
	AGENT_COMMAND("info", info, -1, DISCOVERY, .categories = ACL_DANGEROUS),
	AGENT_COMMAND("role", role, 1, DISCOVERY, .flags = CMD_FAST | CMD_ADMIN),
	AGENT_COMMAND("shutdown", shut_down, -1, PRIVILEGED, .flags = CMD_ADMIN),
	AGENT_COMMAND("command", describe_commands, -1, DISCOVERY, .categories = ACL_CONNECTION),
	AGENT_COMMAND("command|count", count_commands, 2, DISCOVERY,
		      .summary = "Counts the commands."),
	AGENT_COMMAND("command|list", list_commands, 2, DISCOVERY,
		      .summary = "Names every command and subcommand."),
	AGENT_COMMAND("command|help", answer_help, 2, DISCOVERY, .summary = "Lists these."),
	{ .run = NULL },
};
