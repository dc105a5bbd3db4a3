/* What the set and hash commands share. An entry may be NULL, for a key that is absent. */
#pragma once

#include "commands/commands.h"
#include "commands/notify/notify.h"
#include "types/set/members.h"

/* Fields that expire before this time are gone, as far as this call can tell. */
static inline int64_t field_clock_ms(const struct call *call)
{
	return UNLIKELY(call->flags & CALL_REPLAY) ? 0 : call->now_ms;
}

static inline size_t live_count(const struct call *call, const struct members *members)
{
	if (members->layout != LAYOUT_RECORDS || LIKELY(!members->records->deadlines.count))
		return members->count;
	return members->count -
	       deadlines_count_before(&members->records->deadlines, field_clock_ms(call));
}

enum member_part {
	PART_NAME = 1 << 0,
	PART_VALUE = 1 << 1,
	PART_NESTED = 1 << 2, /* the two make an array of their own */
};

static ALWAYS_INLINE void reply_member(struct call *call, const struct members *members,
				       const char *at, unsigned parts)
{
	char digits[INTEGER_TEXT_MAX];

	if (parts & PART_NESTED)
		reply_array(call, 2);
	if (parts & PART_NAME)
		reply_bulk(call, members_name(members, at, digits));
	if (parts & PART_VALUE)
		reply_bulk(call, members_value(members, at, digits));
}

/* Every live member, after a header that the caller has given. */
void reply_members(struct call *call, const struct members *members, unsigned parts);
/* One live member's name, or null. */
void reply_random_member(struct call *call, const struct entry *entry);
/* An array of up to `count` different members, or of -`count` that may repeat. */
void reply_sample(struct call *call, const struct entry *entry, int64_t count, unsigned parts);
/* All of SSCAN or HSCAN. */
void scan_members(struct call *call, enum type type);

/* A row's hook, for names in every `step`th argument from `first`. It covers one batch. */
bool prefetch_names(const struct entry *entry, const struct span *argv, uint32_t argc,
		    uint32_t first, uint32_t step, unsigned round);
/* Hooks for: no names, one in argument 2, and one in each argument from there on. */
bool prefetch_collection(const void *entry, const struct span *argv, uint32_t argc, unsigned round);
bool prefetch_member(const void *entry, const struct span *argv, uint32_t argc, unsigned round);
bool prefetch_members(const void *entry, const struct span *argv, uint32_t argc, unsigned round);

/* `count` names in every `step`th argument from `first`. */
struct name_range {
	uint32_t first, count, step;
};

static inline struct name_range names_from(const struct call *call, uint32_t first, uint32_t step)
{
	return (struct name_range){ first, (call->argc - first) / step, step };
}

void prefetch_later_names(struct call *call, const struct entry *entry, struct name_range names,
			  uint32_t index);

/* The argument that holds a name, for a loop over all: it prefetches and keeps the lcore alive. */
static ALWAYS_INLINE const struct span *name_at(struct call *call, const struct entry *entry,
						struct name_range names, uint32_t index)
{
	if (UNLIKELY(index && index % MEMBERS_BATCH == 0))
		prefetch_later_names(call, entry, names, index);
	return &call->argv[names.first + index * names.step];
}

/* Copies of texts, in order. A zeroed struct is empty. */
struct texts {
	struct buffer bytes;
	size_t count;
};

static inline void texts_add(struct texts *texts, struct span text)
{
	char *end = span_copy(
		varint_put(buffer_reserve(&texts->bytes, VARINT_BYTES_MAX + text.len), text.len),
		text);

	texts->bytes.len = end - texts->bytes.data;
	texts->count++;
}

/* `*cursor` starts at `bytes.data`. */
static inline struct span texts_next(const char **cursor)
{
	uint64_t len;
	const char *text = varint_get(*cursor, &len);

	*cursor = text + len;
	return (struct span){ text, len };
}

/* Notes an argument for EFFECT_SEND(), if anything reads effects. */
static inline void effect_note(const struct call *call, struct texts *tail, struct span text)
{
	if (UNLIKELY(call_wants_effects(call)))
		texts_add(tail, text);
}

void effect_join(struct call *call, const struct span *head, size_t head_count, struct texts *tail);

/* Gives the effect of these arguments and then the noted ones, if there are any, and frees them. */
#define EFFECT_SEND(call, tail, ...)                                                 \
	do {                                                                         \
		if (UNLIKELY((tail)->count)) {                                       \
			const struct span effect_head[] = { __VA_ARGS__ };           \
			effect_join(call, effect_head, COUNT_OF(effect_head), tail); \
		}                                                                    \
	} while (0)

/* All of SREM or HDEL, once the key is open. */
void remove_named(struct call *call, struct key *key, enum event_class class, const char *event);

/* For both types' type_ops. A field's record is its name, its value and any expiry time. */
void walk_members(const struct entry *entry,
		  void (*visit)(void *context, const struct span *fields, size_t count),
		  void *context);
