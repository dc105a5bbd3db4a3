#include "commands/commands.h"

const struct feature blocking_feature = { 0 };
