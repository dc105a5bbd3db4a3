#include "commands/commands.h"

const struct feature key_feature = { 0 };
