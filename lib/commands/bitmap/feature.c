#include "commands/bitmap/bitmap.h"
#include "commands/commands.h"

const struct feature bitmap_feature = {
	.group = "bitmap",
	.commands =
		COMMAND_TABLES(bitmap_bit_commands, bitmap_field_commands, bitmap_bitop_commands),
};
