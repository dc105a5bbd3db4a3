/* What the set commands share. */
#pragma once

#include "commands/set/collection.h"
#include "types/set/set.h"

extern const struct command set_basic_commands[], set_algebra_commands[];

static inline const struct member_limits *set_limits(const struct call *call)
{
	return call_state(call, FEATURE_SET);
}
