#include "commands/commands.h"

const struct feature transaction_feature = { 0 };
