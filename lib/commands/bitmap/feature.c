#include "commands/commands.h"

const struct feature bitmap_feature = { 0 };
