#include "commands/commands.h"

const struct feature server_feature = { 0 };
