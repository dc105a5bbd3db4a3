/* The command reference, in Markdown. */
#include <ctype.h>

#include "commands/server/server.h"

static void describe(const struct command *command, const char *group, struct buffer *out)
{
	if (!command->handler || strcmp(command->group, group) != 0)
		return;
	buffer_printf(out, "- `");
	for (const char *c = command->name; *c; c++)
		buffer_printf(out, "%c", *c == '|' ? ' ' : toupper((unsigned char)*c));
	if (command->syntax && *command->syntax)
		buffer_printf(out, " %s", command->syntax);
	buffer_printf(out, "`: %s\n", command->summary);
}

/* The group that follows `after` in the alphabet, or NULL. */
static const char *next_group(const struct command_table *table, const char *after)
{
	const char *next = NULL;

	for (uint32_t i = 0; i < table->count; i++) {
		const char *group = table->commands[i].group;

		if (strcmp(group, after) > 0 && (!next || strcmp(group, next) < 0))
			next = group;
	}
	return next;
}

void server_describe_commands(const struct command_table *table, struct buffer *out)
{
	for (const char *group = ""; (group = next_group(table, group));) {
		buffer_printf(out, "%s## %s\n\n", out->len ? "\n" : "", group);
		for (uint32_t i = 0; i < table->top_level_count; i++) {
			const struct command *command = &table->commands[i];

			describe(command, group, out);
			for (uint32_t j = 0; j < command->subcommand_count; j++)
				describe(&command->subcommands[j], group, out);
		}
	}
}
