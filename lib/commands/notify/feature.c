#include "commands/commands.h"

const struct feature notify_feature = { 0 };
