/* COMMAND and its subcommands, which read the command table back to clients. */
#include "commands/connection/connection.h"
#include "commands/server/server.h"

static void command_all(struct call *call)
{
	const struct command_table *table = &call->node->commands;

	reply_array(call, table->top_level_count);
	for (uint32_t i = 0; i < table->top_level_count; i++)
		reply_command_info(call, &table->commands[i]);
}

static void command_count(struct call *call)
{
	reply_integer(call, call->node->commands.top_level_count);
}

static void command_info(struct call *call)
{
	if (call->argc == 2) {
		command_all(call);
		return;
	}
	reply_array(call, call->argc - 2);
	for (uint32_t i = 2; i < call->argc && !reply_overflowed(call); i++) {
		const struct command *command = command_named(&call->node->commands, call->argv[i]);

		if (command)
			reply_command_info(call, command);
		else
			reply_null(call);
	}
}

static void command_docs(struct call *call)
{
	const struct command_table *table = &call->node->commands;
	uint32_t asked = call->argc - 2, found = 0;
	struct outbox_gap gap = reply_open(call);

	for (uint32_t i = 0;
	     i < (asked ? asked : table->top_level_count) && !reply_overflowed(call); i++) {
		const struct command *command =
			asked ? command_named(table, call->argv[2 + i]) : &table->commands[i];

		if (command) {
			reply_command_docs(call, command);
			found++;
		}
	}
	reply_close_map(call, gap, found);
}

typedef bool command_filter(const struct command *command, struct span wanted);

static bool in_category(const struct command *command, struct span wanted)
{
	FOR_EACH_BIT(category, command->categories)
		if (span_is(wanted, category_names[category]))
			return true;
	return false;
}

static bool in_module(UNUSED const struct command *command, UNUSED struct span wanted)
{
	return false;
}

static bool name_matches(const struct command *command, struct span wanted)
{
	return glob_match_nocase(wanted, span_of(command->name));
}

static command_filter *read_filter(const struct call *call)
{
	if (call->argc != 5 || !argument_is(call, 2, "filterby"))
		return NULL;
	if (argument_is(call, 3, "aclcat"))
		return in_category;
	if (argument_is(call, 3, "module"))
		return in_module;
	return argument_is(call, 3, "pattern") ? name_matches : NULL;
}

static void command_list(struct call *call)
{
	const struct command_table *table = &call->node->commands;
	command_filter *filter = read_filter(call);
	size_t found = 0;

	if (call->argc > 2 && !filter) {
		reply_error(call, ERROR_SYNTAX);
		return;
	}

	struct outbox_gap gap = reply_open(call);

	for (uint32_t i = 0; i < table->count; i++) {
		if (!filter || filter(&table->commands[i], call->argv[4])) {
			reply_text(call, table->commands[i].name);
			found++;
		}
	}
	reply_close_array(call, gap, found);
}

static bool has_keys(const struct command *command)
{
	for (size_t i = 0; i < COMMAND_KEY_SPECS_MAX; i++)
		if (command->keys[i].flags && !(command->keys[i].flags & KEY_NOT_KEY))
			return true;
	return false;
}

struct found_key {
	uint32_t argument;
	unsigned flags;
};

static void collect_key(void *keys, uint32_t argument, unsigned flags)
{
	if (!(flags & KEY_NOT_KEY))
		*(struct found_key *)buffer_extend(keys, sizeof(struct found_key)) =
			(struct found_key){ argument, flags };
}

static void reply_keys(struct call *call, const struct buffer *found, bool with_flags)
{
	const struct found_key *keys = (const struct found_key *)found->data;
	size_t count = found->len / sizeof(*keys);

	reply_array(call, count);
	for (size_t i = 0; i < count; i++) {
		if (with_flags)
			reply_array(call, 2);
		reply_bulk(call, call->argv[2 + keys[i].argument]);
		if (with_flags)
			reply_key_flags(call, keys[i].flags);
	}
}

static void find_keys(struct call *call, bool with_flags)
{
	const struct span *argv = call->argv + 2;
	uint32_t argc = call->argc - 2;
	const struct command *command = command_find(&call->node->commands, argv, argc);
	struct buffer found = { 0 };

	if (!command)
		reply_error(call, "ERR Invalid command specified");
	else if (!has_keys(command))
		reply_error(call, "ERR The command has no key arguments");
	else if (!command_takes(command, argc))
		reply_error(call, "ERR Invalid number of arguments specified for command");
	else if (command_keys(command, argv, argc, collect_key, &found) && found.len)
		reply_keys(call, &found, with_flags);
	else if (command->flags & CMD_NO_MANDATORY_KEYS)
		reply_array(call, 0);
	else
		reply_error(call, "ERR Invalid arguments specified for command");
	buffer_free(&found);
}

static void command_getkeys(struct call *call)
{
	find_keys(call, false);
}

static void command_getkeysandflags(struct call *call)
{
	find_keys(call, true);
}

#define COMMAND_ROW .flags = CMD_ANY_STATE, .categories = ACL_CONNECTION
#define TIPS_ANY_ORDER "nondeterministic_output_order"

const struct command command_commands[] = {
	{ "command", command_all, .arity = -1, COMMAND_ROW, .tips = TIPS_ANY_ORDER,
	  .summary = "Gives COMMAND INFO for every command." },
	{ "command|help", reply_help, .arity = 2, COMMAND_ROW,
	  .summary = "Lists these subcommands." },
	{ "command|count", command_count, .arity = 2, COMMAND_ROW,
	  .summary = "Counts the commands, without their subcommands." },
	{ "command|info", command_info, .arity = -2, COMMAND_ROW, .tips = TIPS_ANY_ORDER,
	  .syntax = "[command-name [command-name ...]]",
	  .summary = "Gives commands' arity, flags, categories and key positions." },
	{ "command|docs", command_docs, .arity = -2, COMMAND_ROW, .tips = TIPS_ANY_ORDER,
	  .syntax = "[command-name [command-name ...]]",
	  .summary = "Gives commands' summaries and arguments." },
	{ "command|list", command_list, .arity = -2, COMMAND_ROW, .tips = TIPS_ANY_ORDER,
	  .syntax = "[FILTERBY <MODULE module-name | ACLCAT category | PATTERN pattern>]",
	  .summary = "Names the commands and subcommands." },
	{ "command|getkeys", command_getkeys, .arity = -3, COMMAND_ROW,
	  .syntax = "command [arg [arg ...]]", .summary = "Picks out the keys of a request." },
	{ "command|getkeysandflags", command_getkeysandflags, .arity = -3, COMMAND_ROW,
	  .syntax = "command [arg [arg ...]]",
	  .summary = "Picks out the keys of a request, and says how it uses each." },
	{ 0 },
};
