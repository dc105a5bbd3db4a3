#include "commands/commands.h"

const struct feature geo_feature = { 0 };
