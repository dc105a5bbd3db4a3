#include "commands/commands.h"

const struct feature eviction_feature = { 0 };
