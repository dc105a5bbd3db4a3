#include "script/script.h"

const struct feature script_feature = { 0 };
