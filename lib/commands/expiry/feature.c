#include "commands/commands.h"

const struct feature expiry_feature = { 0 };
