#include "dispatch/rename.h"

struct rename {
	const struct command *command;
	char *name; /* in lower case; empty if the command is disabled */
};

static const struct rename *rename_at(const struct buffer *renames, size_t index)
{
	return index < renames->len / sizeof(struct rename)
		       ? (const struct rename *)renames->data + index
		       : NULL;
}

static const struct command *renamed_to(const struct command_table *table, struct span name)
{
	const struct rename *rename;

	for (size_t i = 0; (rename = rename_at(&table->renames, i)); i++)
		if (name.len && span_is(name, rename->name))
			return rename->command;
	return NULL;
}

bool rename_conceals(const struct command_table *table, struct span name)
{
	const struct rename *rename;

	for (size_t i = 0; (rename = rename_at(&table->renames, i)); i++)
		if (span_is(name, rename->command->name))
			return name.data != rename->command->name;
	return false;
}

const struct command *rename_find(const struct command_table *table, struct span *argv,
				  uint32_t argc, bool is_replay)
{
	const struct command *meant = renamed_to(table, argv[0]);

	if (meant)
		argv[0] = span_of(meant->name);
	else if (!is_replay && rename_conceals(table, argv[0]))
		return NULL;
	return command_find(table, argv, argc);
}

static int parse_rename(void *field, const struct span *words, uint32_t count, struct buffer *error)
{
	struct command_table *table = CONTAINER_OF(field, struct command_table, renames);

	if (count != 2)
		return config_refuse(error, "give a command and its new name, or \"\" for none");

	struct rename rename = { command_find(table, words, 1) };

	if (!rename.command || rename_conceals(table, words[0]))
		return config_refuse(error, "No such command in rename-command");
	if (command_named(table, words[1]) || renamed_to(table, words[1]))
		return config_refuse(error, "Target command name already exists");
	rename.name = mem_strdup(words[1]);
	for (char *letter = rename.name; *letter; letter++)
		*letter = ascii_lower(*letter);
	memcpy(buffer_extend(&table->renames, sizeof(rename)), &rename, sizeof(rename));
	return 0;
}

static void release_renames(void *field)
{
	struct buffer *renames = field;
	const struct rename *rename;

	for (size_t i = 0; (rename = rename_at(renames, i)); i++)
		mem_free(rename->name);
	buffer_free(renames);
}

#define SETTINGS_OWNER struct command_table
const struct setting rename_setting_rows[] = {
	SETTING_REPEATED(
		"rename-command", renames, .parse = parse_rename, .release = release_renames,
		.flags = SETTING_SECRET,
		.help = "A command and the name that clients and scripts must call it by, or "
			"`\"\"` to disable it"),
	{ 0 },
};
