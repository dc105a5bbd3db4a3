/* Lua scripts and functions. */
#pragma once

#include "dispatch/dispatch.h"

extern const struct feature script_feature;
