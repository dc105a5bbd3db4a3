#include "commands/geo/family.h"

const struct feature geo_feature = {
	.group = "geo",
	.commands = COMMAND_TABLES(geo_place_commands, geo_search_commands),
};
