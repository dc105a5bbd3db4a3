#include "commands/commands.h"

const struct feature list_feature = { 0 };
