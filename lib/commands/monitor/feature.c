#include "commands/commands.h"

const struct feature monitor_feature = { 0 };
