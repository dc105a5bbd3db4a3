/* What the list commands share. SORT ... STORE builds its result with list_limit() too. */
#pragma once

#include "commands/commands.h"
#include "types/list/list.h"

struct list_settings {
	int64_t pack_size;
	struct list_limit limit; /* follows `pack_size` */
};

extern const struct command list_end_commands[], list_position_commands[];

static inline struct list_limit list_limit(const struct call *call)
{
	return ((const struct list_settings *)call_state(call, FEATURE_LIST))->limit;
}

/* Replies with an error if an argument from `first` on is too long to be an element. */
static inline bool elements_fit(struct call *call, uint32_t first)
{
	for (uint32_t i = first; i < call->argc; i++) {
		if (UNLIKELY(call->argv[i].len > LIST_ELEMENT_BYTES_MAX)) {
			reply_error(call, "ERR Element too large");
			return false;
		}
	}
	return true;
}

/* Replies with `count` elements, walking from the end `from` after passing over `skipped`. */
void reply_elements(struct call *call, const struct entry *entry, enum list_end from,
		    size_t skipped, size_t count);

/* Rows' prefetch hooks: for the list's header alone, for an end, or for argument 2's index. */
bool list_prefetch_chain(const void *entry, const struct span *argv, uint32_t argc, unsigned round);
bool list_prefetch_left(const void *entry, const struct span *argv, uint32_t argc, unsigned round);
bool list_prefetch_right(const void *entry, const struct span *argv, uint32_t argc, unsigned round);
bool list_prefetch_index(const void *entry, const struct span *argv, uint32_t argc, unsigned round);
