#include <ctype.h>

#include "commands/commands.h"
#include "commands/debug/debug.h"
#include "commands/server/server.h"

#define ACTIONS_MAX 32

struct debug {
	int permission; /* enum permission */
	unsigned action_count;
	const struct debug_action *actions[ACTIONS_MAX];
};

void debug_add_actions(struct node *node, const struct debug_action *rows)
{
	struct debug *debug = node->state[FEATURE_DEBUG];

	for (; rows->name; rows++) {
		ASSERT(debug->action_count < ACTIONS_MAX);
		debug->actions[debug->action_count++] = rows;
	}
}

const struct entry *debug_peek(struct call *call, uint32_t argument)
{
	struct span name = call->argv[argument];
	uint64_t hash = hash_key(name);
	struct key key;

	call_take(call, hash_slot(hash));
	key_find(&key, call->node->keyspace, call->worker->index, call->db, name, hash);
	return key.entry;
}

static void reply_action_help(struct call *call, const struct debug_action *action)
{
	struct buffer line = { 0 };

	for (const char *letter = action->name; *letter; letter++)
		buffer_printf(&line, "%c", toupper(*letter));
	if (action->syntax)
		buffer_printf(&line, " %s", action->syntax);
	encode_line(call->out, '+', buffer_span(&line));
	line.len = 0;
	buffer_printf(&line, "    %s", action->summary);
	encode_line(call->out, '+', buffer_span(&line));
	buffer_free(&line);
}

static void list_actions(struct call *call)
{
	const struct debug *debug = call_state(call, FEATURE_DEBUG);

	reply_array(call, 1 + 2 * (size_t)debug->action_count);
	reply_status(call, "DEBUG <subcommand> [<argument> ...] takes one of these:");
	for (unsigned i = 0; i < debug->action_count; i++)
		reply_action_help(call, debug->actions[i]);
}

static const struct debug_action *find_action(const struct debug *debug, const struct call *call)
{
	for (unsigned i = 0; i < debug->action_count; i++) {
		const struct debug_action *action = debug->actions[i];

		if (argument_is(call, 1, action->name) && call->argc - 2 >= action->least &&
		    call->argc - 2 <= action->most)
			return action;
	}
	return NULL;
}

static void debug_command(struct call *call)
{
	const struct debug *debug = call_state(call, FEATURE_DEBUG);
	const struct debug_action *action = find_action(debug, call);

	if (!permission_covers(debug->permission, call->session))
		reply_error(call,
			    "ERR DEBUG command not allowed. If the enable-debug-command option is "
			    "set to \"local\", you can run it from a local connection, otherwise "
			    "you need to set this option in the configuration file, and then "
			    "restart the server.");
	else if (!action)
		reply_subcommand_error(call);
	else if (!action->mode || call_take_node(call, action->mode))
		action->handler(call);
}

static int start(struct node *node, UNUSED struct buffer *error)
{
	static const struct debug_action help[] = {
		{ "help", list_actions, .summary = "Lists the subcommands of DEBUG." },
		{ 0 },
	};

	debug_add_actions(node, help);
	debug_add_actions(node, digest_actions);
	debug_add_actions(node, populate_actions);
	debug_add_actions(node, probe_actions);
	return 0;
}

static const struct command commands[] = {
	{ "debug", debug_command, .arity = -2,
	  .flags = CMD_ADMIN | CMD_NO_SCRIPT | CMD_LOADING | CMD_STALE | CMD_OPEN,
	  .syntax = "subcommand [argument [argument ...]]",
	  .summary = "Helps to test a node, if enable-debug-command allows; see DEBUG HELP." },
	{ 0 },
};

#define SETTINGS_OWNER struct debug
static const struct setting settings[] = {
	SETTING_ENUM("enable-debug-command", permission, .choices = permission_names,
		     .flags = SETTING_STARTUP_ONLY,
		     .help = "Whether DEBUG may be used; `local` allows it from this host"),
	{ 0 },
};

const struct feature debug_feature = {
	.group = "server",
	.commands = COMMAND_TABLES(commands, memory_commands),
	.settings = settings,
	.state_size = sizeof(struct debug),
	.start = start,
};
