#include "commands/commands.h"

const struct feature hyperloglog_feature = { 0 };
