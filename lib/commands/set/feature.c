#include "commands/commands.h"

const struct feature set_feature = { 0 };
