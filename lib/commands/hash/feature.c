#include "commands/commands.h"

const struct feature hash_feature = { 0 };
