/*
 * What sets and hashes share: a hash is a set whose members, its fields, have values and may
 * expire. Nothing here reads a clock, so a field is present until it is removed. Reading never
 * changes a value. A member is named by its position, which is valid until the value changes.
 */
#pragma once

#include "types/pack/pack.h"
#include "types/set/records.h"

/* Whatever the settings say, a value leaves its entry before it passes this size. */
#define MEMBERS_INLINE_BYTES_MAX (64 * MIB)
/* The top bits of an inline value's count hold the width of its integers, or 0 in a pack. */
#define MEMBERS_WIDTH_SHIFT 28
/* How many lookups to prefetch together. */
#define MEMBERS_BATCH 16

enum layout {
	LAYOUT_PACK,	 /* inline, in order of insertion; in a hash, a value follows each name */
	LAYOUT_INTEGERS, /* inline, ascending, all of one width; only for sets */
	LAYOUT_RECORDS,
};

/* The most that stays inline. */
struct member_limits {
	int64_t entries, text_bytes; /* of a pack, and of each name or value in it */
	int64_t integers;	     /* of a set of integers */
};

/* A view of a set or hash, valid until it changes. */
struct members {
	enum layout layout;
	unsigned width; /* of an integer */
	bool paired;
	size_t count;
	const char *first, *end; /* when inline */
	struct records *records; /* otherwise */
};

/* Its spans may point into itself, so it cannot be copied. */
struct member {
	struct span name, value;
	int64_t expiry_ms;
	char name_digits[INTEGER_TEXT_MAX], value_digits[INTEGER_TEXT_MAX];
};

/* NULL, an absent key's entry, has no members. */
static ALWAYS_INLINE struct members members_of(const struct entry *entry)
{
	if (!entry)
		return (struct members){ 0 };

	bool paired = entry->type == TYPE_HASH;

	if (entry->form == FORM_OBJECT)
		return (struct members){ .layout = LAYOUT_RECORDS,
					 .paired = paired,
					 .count = records_of(entry)->table.count,
					 .records = records_of(entry) };

	struct pack pack = pack_of(entry);
	unsigned width = pack.count >> MEMBERS_WIDTH_SHIFT;

	return (struct members){ .layout = width ? LAYOUT_INTEGERS : LAYOUT_PACK,
				 .width = width,
				 .paired = paired,
				 .count = pack.count % (1U << MEMBERS_WIDTH_SHIFT) >> paired,
				 .first = pack.first,
				 .end = pack.end };
}

static inline size_t members_count(const struct entry *entry)
{
	return members_of(entry).count;
}

/* As OBJECT ENCODING answers. */
const char *members_encoding(const struct entry *entry);

/* Reading the member at a position. Text that is kept as an integer is written to `digits`. */

static inline int64_t members_integer(const char *at, unsigned width)
{
	return (int64_t)load_u64(at + width - 8) >> (64 - 8 * width);
}

static ALWAYS_INLINE struct span members_name(const struct members *members, const char *at,
					      char digits[INTEGER_TEXT_MAX])
{
	if (members->layout == LAYOUT_PACK)
		return pack_text(at, digits);
	if (members->layout == LAYOUT_RECORDS)
		return record_name(at);
	return integer_text(digits, members_integer(at, members->width));
}

/* Only in a hash. */
static ALWAYS_INLINE struct span members_value(const struct members *members, const char *at,
					       char digits[INTEGER_TEXT_MAX])
{
	return members->layout == LAYOUT_PACK ? pack_text(pack_skip(at), digits) : record_value(at);
}

static inline int64_t members_expiry_ms(const struct members *members, const char *at)
{
	return members->layout == LAYOUT_RECORDS ? record_expiry_ms(at) : EXPIRY_NONE;
}

static inline bool members_expired(const struct members *members, const char *at, int64_t now_ms)
{
	return members_expiry_ms(members, at) != EXPIRY_NONE &&
	       members_expiry_ms(members, at) < now_ms;
}

static inline void members_read(const struct members *members, const char *at,
				struct member *member)
{
	member->name = members_name(members, at, member->name_digits);
	member->value =
		members->paired ? members_value(members, at, member->value_digits) : SPAN("");
	member->expiry_ms = members_expiry_ms(members, at);
}

/* Finding positions. Each gives NULL when there is no such member. */

/* In LAYOUT_INTEGERS: the first integer that is not less, or the end. */
const char *members_integer_bound(const struct members *members, int64_t value);
const char *members_find_integer(const struct members *members, struct span name);

static ALWAYS_INLINE const char *members_find(const struct members *members, struct span name)
{
	if (members->layout == LAYOUT_RECORDS)
		return records_find(members->records, hash_bytes(name), name);
	if (members->layout == LAYOUT_INTEGERS)
		return members_find_integer(members, name);
	return pack_find(members->first, members->end, name, members->paired);
}

/*
 * Finds up to MEMBERS_BATCH names, every `step`th of `names`, in any table. Their cache misses
 * overlap, and most that are absent are ruled out by their tags with no branch to mispredict.
 */
static ALWAYS_INLINE void members_find_in_table(const struct table *table, table_key_fn *key_of,
						const struct span *names, size_t count, size_t step,
						const char **found)
{
	static const _Alignas(CACHE_LINE_BYTES) struct table_bucket empty;
	const struct table_bucket *homes[MEMBERS_BATCH];
	uint64_t hashes[MEMBERS_BATCH];
	size_t likely[MEMBERS_BATCH], likely_count = 0;

	for (size_t i = 0; i < count; i++) {
		struct table_bucket *home;

		hashes[i] = hash_bytes(names[i * step]);
		table_locate(table, hashes[i], &home);
		homes[i] = home ? home : &empty;
		prefetch_line(homes[i]);
		found[i] = NULL;
	}
	for (size_t i = 0; i < count; i++) {
		unsigned places = table_match(homes[i], table_tag(hashes[i]));
		unsigned place = __builtin_ctz(places | 1U << (TABLE_BUCKET_ITEMS - 1));
		const void *next[] = { homes[i] + (homes[i]->overflow != 0),
				       table_item(homes[i], place) };

		prefetch_line(next[places != 0]);
		likely[likely_count] = i;
		likely_count += (places | homes[i]->overflow) != 0;
	}
	for (size_t i = 0; i < likely_count; i++)
		found[likely[i]] =
			table_find(table, hashes[likely[i]], names[likely[i] * step], key_of);
}

/* Finds up to MEMBERS_BATCH names, every `step`th of `names`, with their cache misses overlapped.
 */
void members_find_batch(const struct members *members, const struct span *names, size_t count,
			size_t step, const char **found);

/* Each member has the same chance. There must be one. */
const char *members_random(const struct members *members, struct random *random);

struct members_iterator {
	struct members members;
	const char *next;
	struct table_iterator table;
};

static ALWAYS_INLINE struct members_iterator members_iterate(struct members members)
{
	return (struct members_iterator){
		members, members.first,
		table_iterate(members.layout == LAYOUT_RECORDS ? &members.records->table : NULL)
	};
}

static ALWAYS_INLINE const char *members_step(struct members_iterator *iterator)
{
	const struct members *members = &iterator->members;
	const char *at = iterator->next;

	if (members->layout == LAYOUT_RECORDS)
		return table_next(&iterator->table);
	if (at == members->end)
		return NULL;
	if (members->layout == LAYOUT_INTEGERS)
		iterator->next = at + members->width;
	else
		iterator->next = members->paired ? pack_seek(at, 2) : pack_skip(at);
	return at;
}

/* Steps and reads. False at the end. */
static inline bool members_next(struct members_iterator *iterator, struct member *member)
{
	const char *at = members_step(iterator);

	if (at)
		members_read(&iterator->members, at, member);
	return at;
}

/* Changing. A value that is left with no members is the caller's to delete. */

void members_remove_at(struct key *key, const char *at);
/* Returns whether it was there. The key may be absent. */
bool members_remove(struct key *key, struct span name);

/* Gives an inline or absent value LAYOUT_RECORDS, sized for at least `count` members. */
void members_spread(struct key *key, enum type type, size_t count);

/* Whether an inline or absent value may take this many more bytes. */
static inline bool members_have_room(const struct members *members, size_t bytes)
{
	return (size_t)(members->end - members->first) + bytes < MEMBERS_INLINE_BYTES_MAX;
}
