#include "commands/commands.h"

const struct feature stream_feature = { 0 };
