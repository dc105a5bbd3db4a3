#include "commands/commands.h"

const struct feature debug_feature = { 0 };
