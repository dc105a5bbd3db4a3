#include "commands/commands.h"

const struct feature hotkeys_feature = { 0 };
