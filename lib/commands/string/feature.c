#include "commands/commands.h"
#include "commands/string/strings.h"

/* The longest value that Redis calls embedded. */
#define EMBSTR_BYTES_MAX 44

static const char *string_encoding(const struct entry *entry)
{
	struct span value = entry_value(entry);
	int64_t number;

	if (integer_parse(value, &number))
		return "int";
	return value.len <= EMBSTR_BYTES_MAX ? "embstr" : "raw";
}

static void string_walk(const struct entry *entry,
			void (*visit)(void *context, const struct span *fields, size_t count),
			void *context)
{
	struct span value = entry_value(entry);

	visit(context, &value, 1);
}

static const struct type_ops string_ops = { .encoding = string_encoding, .walk = string_walk };

const struct feature string_feature = {
	.group = "string",
	.commands = COMMAND_TABLES(string_get_commands, string_set_commands, string_range_commands,
				   string_match_commands, string_counter_commands,
				   string_increx_commands, string_lcs_commands),
	.type_ops = &string_ops,
};
