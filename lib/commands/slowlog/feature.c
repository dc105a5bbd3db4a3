#include "commands/commands.h"

const struct feature slowlog_feature = { 0 };
