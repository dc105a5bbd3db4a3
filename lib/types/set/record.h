/*
 * One member of a large set, or one field of a large hash, in one allocation:
 *
 *   tag                     two flags, and the name's length or RECORD_LONG
 *   place, expiry time      4 and 6 bytes, if RECORD_TIMED; the place is in the heap of deadlines
 *   the name's length       4 bytes, if RECORD_LONG
 *   name
 *   varint length, value    if RECORD_PAIRED
 */
#pragma once

#include "store/store.h"

#define RECORD_TIMED 0x80
#define RECORD_PAIRED 0x40
#define RECORD_LONG 0x3f
#define RECORD_PLACE_OFFSET 1
#define RECORD_EXPIRY_OFFSET 5
#define RECORD_EXPIRY_BYTES 6
#define RECORD_DEADLINE_BYTES 10

static inline bool record_is_timed(const char *record)
{
	return *record & RECORD_TIMED;
}

static inline int64_t record_expiry_ms(const char *record)
{
	if (!record_is_timed(record))
		return EXPIRY_NONE;
	return (int64_t)(load_u64(record + RECORD_EXPIRY_OFFSET + RECORD_EXPIRY_BYTES - 8) >>
			 (64 - 8 * RECORD_EXPIRY_BYTES));
}

/* Also the table's table_key_fn. */
static inline struct span record_name(const void *item)
{
	const char *record = item;
	const char *at = record + 1 + (record_is_timed(record) ? RECORD_DEADLINE_BYTES : 0);
	size_t len = *record & RECORD_LONG;

	if (UNLIKELY(len == RECORD_LONG))
		return (struct span){ at + sizeof(uint32_t), load_u32(at) };
	return (struct span){ at, len };
}

/* Empty in a set. Either way, the record ends where this does. */
static inline struct span record_value(const char *record)
{
	struct span name = record_name(record);
	const char *at = name.data + name.len;
	uint64_t len = 0;

	if (*record & RECORD_PAIRED)
		at = varint_get(at, &len);
	return (struct span){ at, len };
}
