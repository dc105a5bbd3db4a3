#pragma once

#include "dispatch/dispatch.h"

/*
 * Whether an EVAL script can be seen to touch only the keys in KEYS, so that it may write without
 * open mode. False whenever there is doubt.
 */
bool script_is_confined(const struct command_table *commands, struct span source);
