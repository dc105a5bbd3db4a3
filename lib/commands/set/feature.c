#include "commands/set/family.h"

#define SETTINGS_OWNER struct member_limits
static const struct setting settings[] = {
	SETTING_INT("set-max-intset-entries", integers, .initial = 512, .max = INT64_MAX,
		    .help = "The most members of a set of integers that is kept as a sorted array"),
	SETTING_INT("set-max-listpack-entries", entries, .initial = 128, .max = INT64_MAX,
		    .help = "The most members of any other set that is kept packed"),
	SETTING_INT("set-max-listpack-value", text_bytes, .initial = 64, .max = INT64_MAX,
		    .help = "The longest member of a packed set, in bytes"),
	{ 0 },
};

const struct feature set_feature = {
	.group = "set",
	.commands = COMMAND_TABLES(set_basic_commands, set_algebra_commands),
	.settings = settings,
	.state_size = sizeof(struct member_limits),
	.type_ops = &(const struct type_ops){ .encoding = members_encoding, .walk = walk_members },
};
