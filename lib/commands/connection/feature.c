#include "commands/commands.h"

const struct feature connection_feature = { 0 };
