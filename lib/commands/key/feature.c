#include "commands/commands.h"
#include "commands/key/key.h"

const struct feature key_feature = {
	.group = "generic",
	.commands = COMMAND_TABLES(key_basic_commands, key_expire_commands, key_move_commands,
				   key_scan_commands, key_database_commands, key_object_commands),
};
