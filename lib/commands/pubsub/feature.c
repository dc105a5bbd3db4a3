#include "commands/commands.h"

const struct feature pubsub_feature = { 0 };
