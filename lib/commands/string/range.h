/* Parts of strings, as the string and bitmap commands name them: negative ends count back. */
#pragma once

#include "dispatch/dispatch.h"

/* An absent key reads as an empty string. */
static inline struct span string_or_empty(const struct entry *entry)
{
	return entry ? entry_value(entry) : SPAN("");
}

/* Such a range is empty, though clamping might bring both its ends to the first place. */
static inline bool range_is_backwards(int64_t first, int64_t last)
{
	return first < 0 && last < first;
}

/* Brings both ends, which are inclusive, within `len` places. Returns whether any is left. */
static inline bool range_clamp(int64_t *first, int64_t *last, int64_t len)
{
	*first = *first < 0 ? MAX(*first + len, 0) : *first;
	*last = *last < 0 ? MAX(*last + len, 0) : *last;
	*last = MIN(*last, len - 1);
	return *first <= *last;
}

/* A primary or a file has taken its write under its own limit, which may be higher. */
static inline int64_t string_bytes_max(const struct call *call)
{
	int64_t limit = call->node->settings.bulk_bytes_max;

	return call->flags & CALL_REPLAY ? MAX(limit, (int64_t)UINT32_MAX) : limit;
}

/* Before a write that ends at `end`, and may have to grow or copy the string. Replies if it fails.
 */
static inline bool string_check_room(struct call *call, const struct entry *entry, size_t end)
{
	size_t len = MAX(string_or_empty(entry).len, end);

	if (LIKELY(len <= RESERVE_COVERED_BYTES))
		return true;

	const struct blob *blob = entry && entry->form == FORM_BLOB ? entry_blob(entry) : NULL;

	return (blob && blob->references == 1 &&
		(len == blob->len || sizeof(*blob) + len <= mem_size(blob))) ||
	       room_check(call, sizeof(*blob) + len);
}
