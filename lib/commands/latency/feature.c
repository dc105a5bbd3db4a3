#include "commands/commands.h"

const struct feature latency_feature = { 0 };
