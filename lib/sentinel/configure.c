/* SENTINEL SET, CONFIG and DEBUG. Each changes all that it was given, or nothing. */
#include <ctype.h>

#include "sentinel/client.h"

#define RENAME "rename-command"
#define LOG_LEVEL "loglevel"
#define ARGUMENT(index) SPAN_ARGS(client->argv[index], SHOWN_BYTES_MAX)

/* Checks the name at `index` and the value after it; NULL means that the reply is written. */
static const struct option *check_pair(struct client *client, const struct option *rows,
				       uint32_t index, const char *subcommand)
{
	const struct option *row = option_find(rows, client->argv[index]);

	if (!row || index + 1 == client->argc)
		put_error(client,
			  "ERR Unknown option or number of arguments for SENTINEL %s '%.*s'",
			  subcommand, ARGUMENT(index));
	else if (row->kind == OPTION_SCRIPT && client->agent->options.deny_scripts_reconfig)
		put_error(client,
			  "ERR Reconfiguration of scripts path is denied: the config file does "
			  "not say `sentinel deny-scripts-reconfig no`");
	else if (!option_accepts(row, client->argv[index + 1]))
		put_error(client, "ERR Invalid argument '%.*s' for SENTINEL %s '%.*s'",
			  ARGUMENT(index + 1), subcommand, ARGUMENT(index));
	else
		return row;
	return NULL;
}

static bool is_rename(const struct client *client, uint32_t index)
{
	return span_is(client->argv[index], RENAME) && index + 2 < client->argc;
}

/* So that they log in again with the new name or password. */
static void reconnect(struct group *group, bool agents)
{
	FOR_EACH_INSTANCE(instance, group) {
		if (instance->is_agent != agents)
			continue;
		probe_hang_up(instance);
		instance->refused_us = false;
	}
	group->due_ms = 0;
}

static void set_one(struct client *client, struct group *group, uint32_t index)
{
	const struct span *words = client->argv + index;
	const struct option *row = option_find(group_option_rows, words[0]);
	struct buffer detail = { 0 };

	if (row) {
		option_set(group_option_rows, row, &group->options, words[1], true);
		buffer_printf(
			&detail, " %s %.*s", row->name,
			SPAN_ARGS(row->kind == OPTION_SECRET ? SPAN("******") : words[1], KIB));
	} else {
		group_rename_command(group, words[1], words[2], true);
		buffer_printf(&detail, " " RENAME " %.*s ******", ARGUMENT(index + 1));
	}
	if (row && (row->kind == OPTION_SECRET || row->kind == OPTION_TEXT))
		reconnect(group, false);
	event_detail(group->primary, LOGGER_WARNING, "+set", detail.data);
	buffer_free(&detail);
}

static void set(struct client *client)
{
	struct group *group = client_group(client);

	if (!group)
		return;
	for (uint32_t i = 3; i < client->argc; i += 2 + is_rename(client, i))
		if (!is_rename(client, i) && !check_pair(client, group_option_rows, i, "SET"))
			return;
	for (uint32_t i = 3; i < client->argc; i += 2 + is_rename(client, i))
		set_one(client, group, i);
	group->due_ms = 0;
	client_save(client);
}

static void put_periods(struct client *client)
{
	struct open_list list = put_open_list(client);
	char digits[INTEGER_TEXT_MAX];

	for (const struct option *row = period_rows; row->name; row++, list.count++) {
		char *name = mem_strdup(span_of(row->name));

		for (char *c = name; *c; c++)
			*c = (char)toupper(*c);
		put_text(client, name);
		put_bulk(client, option_text(row, &client->agent->periods, digits));
		mem_free(name);
	}
	put_close_map(client, list);
}

static void debug(struct client *client)
{
	if (client->argc == 2) {
		put_periods(client);
		return;
	}
	for (uint32_t i = 2; i < client->argc; i += 2)
		if (!check_pair(client, period_rows, i, "DEBUG"))
			return;
	for (uint32_t i = 2; i < client->argc; i += 2)
		option_set(period_rows, option_find(period_rows, client->argv[i]),
			   &client->agent->periods, client->argv[i + 1], false);
	put_status(client, "OK");
}

static bool matches_any(const struct client *client, const char *name)
{
	for (uint32_t i = 3; i < client->argc; i++)
		if (glob_match_nocase(client->argv[i], span_of(name)))
			return true;
	return false;
}

/* An embedded agent's log is its node's, and so is the level. */
static void config_get_values(struct client *client)
{
	const struct agent *agent = client->agent;
	struct open_list list = put_open_list(client);
	char digits[INTEGER_TEXT_MAX];

	for (const struct option *row = agent_option_rows; row->name; row++) {
		if (row->file_only || !matches_any(client, row->name))
			continue;
		put_text(client, row->name);
		put_bulk(client, option_text(row, &agent->options, digits));
		list.count++;
	}
	if (agent->alone && matches_any(client, LOG_LEVEL)) {
		put_pair(client, LOG_LEVEL, log_level_names[agent->log_level]);
		list.count++;
	}
	put_close_map(client, list);
}

static bool check_config_pair(struct client *client, uint32_t index)
{
	const struct span *argv = client->argv;
	const struct option *row = option_find(agent_option_rows, argv[index]);
	const char *name = row ? row->name : LOG_LEVEL;

	if (row ? row->file_only : !(client->agent->alone && span_is(argv[index], LOG_LEVEL))) {
		put_error(client, "ERR Invalid argument '%.*s' to SENTINEL CONFIG SET",
			  ARGUMENT(index));
		return false;
	}
	for (uint32_t earlier = 3; earlier < index; earlier += 2) {
		if (span_is(argv[earlier], name)) {
			put_error(client, "ERR Duplicate argument '%s' to SENTINEL CONFIG SET",
				  name);
			return false;
		}
	}
	if (index + 1 == client->argc)
		put_error(client, "ERR Missing argument '%s' value", name);
	else if (row ? !option_accepts(row, argv[index + 1]) : log_level_named(argv[index + 1]) < 0)
		put_error(client, "ERR Invalid value '%.*s' to SENTINEL CONFIG SET '%s'",
			  ARGUMENT(index + 1), name);
	else
		return true;
	return false;
}

static void config_set_values(struct client *client)
{
	struct agent *agent = client->agent;

	for (uint32_t i = 3; i < client->argc; i += 2)
		if (!check_config_pair(client, i))
			return;
	for (uint32_t i = 3; i < client->argc; i += 2) {
		const struct option *row = option_find(agent_option_rows, client->argv[i]);

		if (row) {
			option_set(agent_option_rows, row, &agent->options, client->argv[i + 1],
				   true);
			continue;
		}
		agent->log_level = log_level_named(client->argv[i + 1]);
		agent->log_level_saved = true;
		logger_set_level(agent->log_level);
	}
	FOR_EACH_GROUP(group, agent)
		reconnect(group, true);
	client_save(client);
}

static void config(struct client *client)
{
	if (span_is(client->argv[2], "get"))
		config_get_values(client);
	else if (span_is(client->argv[2], "set") && client->argc >= 5)
		config_set_values(client);
	else
		put_error(client,
			  "ERR Only SENTINEL CONFIG GET <param> [<param> <param> ...] / SET "
			  "<param> <value> [<param> <value> ...] are supported.");
}

const struct agent_command configure_rows[] = {
	SUBCOMMAND("set", set, -5, PRIVILEGED, "name option value [option value ...]",
		   "Changes a group's options."),
	SUBCOMMAND("config", config, -4, PRIVILEGED, "<GET pattern ... | SET option value ...>",
		   "Reads or changes the agent's own options."),
	SUBCOMMAND("debug", debug, -2, PRIVILEGED, "[period milliseconds ...]",
		   "Lists the agent's periods, or changes them until it restarts."),
	{ .run = NULL },
};
