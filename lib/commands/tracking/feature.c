#include "commands/commands.h"

const struct feature tracking_feature = { 0 };
