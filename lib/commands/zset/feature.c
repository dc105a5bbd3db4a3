#include "commands/commands.h"

const struct feature zset_feature = { 0 };
