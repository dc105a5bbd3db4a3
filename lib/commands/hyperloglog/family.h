/* What the HyperLogLog commands share. */
#pragma once

#include "commands/commands.h"
#include "types/hyperloglog/hll.h"

#define ERROR_HLL_DAMAGED "INVALIDOBJ Corrupted HLL object detected"

static inline struct hll_options *hll_options(const struct call *call)
{
	return call_state(call, FEATURE_HYPERLOGLOG);
}

/* call_open() that also refuses a string that is not a HyperLogLog. */
static inline bool hll_open(struct call *call, struct key *key, uint32_t argument, unsigned flags)
{
	if (!call_open(call, key, argument, TYPE_STRING, flags))
		return false;
	if (LIKELY(!key->entry || hll_is_valid(entry_value(key->entry))))
		return true;
	reply_error(call, "WRONGTYPE Key is not a valid HyperLogLog string value.");
	return false;
}

extern const struct command hll_inspect_commands[];
