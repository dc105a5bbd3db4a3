#include "commands/commands.h"

const struct feature sort_feature = { 0 };
