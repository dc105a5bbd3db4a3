#include "commands/commands.h"

const struct feature acl_feature = { 0 };
