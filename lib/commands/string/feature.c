#include "commands/commands.h"

const struct feature string_feature = { 0 };
