/*
 * The packed form of small collections: a four-byte count, then the items, each a byte string.
 *
 *   0nnnnnnn           n bytes of text
 *   1000nnnn           an integer in n bytes (1 to 8), lowest first
 *   11111111 varint    that many bytes of text
 *
 * Text that spells an integer is always kept as one, in the fewest bytes, and reads back as the
 * same text. So equal items have equal bytes. An item is named by a pointer to its first byte.
 * Readers load whole words backwards, so seven readable bytes must precede the first item; in an
 * entry they always do.
 */
#pragma once

#include "store/store.h"

#define PACK_HEADER_BYTES sizeof(uint32_t)
#define PACK_SHORT_MAX 0x7f
#define PACK_TAG_INTEGER 0x80
#define PACK_TAG_LONG 0xff

/* A view, valid until the key changes. */
struct pack {
	const char *first, *end;
	uint32_t count;
};

/* A value made ready to be written or searched for. It borrows its text. */
struct pack_item {
	union {
		const char *text;
		int64_t integer;
	};
	size_t len; /* of the text or the integer */
	uint8_t tag;
};

/* Of a FORM_INLINE collection. */
static inline struct pack pack_of(const struct entry *entry)
{
	struct span bytes = entry_bytes(entry);

	return (struct pack){ bytes.data + PACK_HEADER_BYTES, bytes.data + bytes.len,
			      load_u32(bytes.data) };
}

/* Reading */

static inline struct span pack_long_text(const char *at)
{
	uint64_t len;
	const char *text = varint_get(at + 1, &len);

	return (struct span){ text, len };
}

/* The next item, or the pack's end. */
static inline const char *pack_skip(const char *at)
{
	uint8_t tag = *at;

	if (UNLIKELY(tag == PACK_TAG_LONG)) {
		struct span text = pack_long_text(at);

		return text.data + text.len;
	}
	return at + 1 + (tag & PACK_SHORT_MAX);
}

static inline const char *pack_seek(const char *at, size_t count)
{
	for (; count; count--)
		at = pack_skip(at);
	return at;
}

static inline bool pack_is_integer(const char *at)
{
	return (uint8_t)*at >= PACK_TAG_INTEGER && (uint8_t)*at != PACK_TAG_LONG;
}

/* Only if pack_is_integer(). */
static inline int64_t pack_integer(const char *at)
{
	unsigned len = *at & PACK_SHORT_MAX;

	return (int64_t)load_u64(at + 1 + len - 8) >> (64 - 8 * len);
}

/* Returns the item's text, which for an integer is written to `digits`, and steps past it. */
static ALWAYS_INLINE struct span pack_next(const char **cursor, char digits[INTEGER_TEXT_MAX])
{
	const char *at = *cursor;
	uint8_t tag = *at;
	struct span text = { at + 1, tag };

	if (tag > PACK_SHORT_MAX) {
		if (tag != PACK_TAG_LONG) {
			*cursor = at + 1 + (tag & PACK_SHORT_MAX);
			return integer_text(digits, pack_integer(at));
		}
		text = pack_long_text(at);
	}
	*cursor = text.data + text.len;
	return text;
}

static inline struct span pack_text(const char *at, char digits[INTEGER_TEXT_MAX])
{
	return pack_next(&at, digits);
}

/* Items to write or to find */

static inline struct pack_item pack_item_integer(int64_t value)
{
	unsigned len = (71 - __builtin_clrsbll(value)) / 8;

	return (struct pack_item){ .integer = value, .len = len, .tag = PACK_TAG_INTEGER | len };
}

static ALWAYS_INLINE struct pack_item pack_item_of(struct span text)
{
	int64_t value;

	if (text.len - 1 < INTEGER_TEXT_MAX && (uint8_t)(text.data[0] - '-') <= '9' - '-' &&
	    integer_parse(text, &value))
		return pack_item_integer(value);
	return (struct pack_item){ .text = text.data,
				   .len = text.len,
				   .tag = text.len <= PACK_SHORT_MAX ? text.len : PACK_TAG_LONG };
}

static inline bool pack_item_is_integer(struct pack_item item)
{
	return item.tag >= PACK_TAG_INTEGER && item.tag != PACK_TAG_LONG;
}

static inline size_t pack_item_size(struct pack_item item)
{
	return 1 + (UNLIKELY(item.tag == PACK_TAG_LONG) ? varint_size(item.len) : 0) + item.len;
}

/* Writes pack_item_size() bytes and returns their end. */
static inline char *pack_write(char *to, struct pack_item item)
{
	*to++ = (char)item.tag;
	if (pack_item_is_integer(item)) {
		uint64_t bits = item.integer;

		for (unsigned left = item.len; left; left--, bits >>= 8)
			*to++ = (char)bits;
		return to;
	}
	if (UNLIKELY(item.tag == PACK_TAG_LONG))
		to = varint_put(to, item.len);
	return span_copy(to, (struct span){ item.text, item.len });
}

/* Searching */

static ALWAYS_INLINE bool pack_equals(const char *at, struct pack_item item)
{
	if ((uint8_t)*at != item.tag)
		return false;
	if (pack_item_is_integer(item))
		return pack_integer(at) == item.integer;
	if (UNLIKELY(item.tag == PACK_TAG_LONG))
		return span_equal(pack_long_text(at), (struct span){ item.text, item.len });
	/* Names that share a prefix differ at their end. */
	return !item.len || (at[item.len] == item.text[item.len - 1] &&
			     span_equal((struct span){ at + 1, item.len },
					(struct span){ item.text, item.len }));
}

/* The first item with this text, or NULL. If `paired`, every second item is passed over. */
const char *pack_find(const char *first, const char *end, struct span text, bool paired);

/* Changing. Each of these may move the entry, and so ends every view and pointer into it. */

/* Replaces any value and expiry time that the key has with a pack of these items, or of none. */
void pack_create(struct key *key, enum type type, const struct pack_item *items, size_t count);

/*
 * Replaces `removed` items from `at` on, which may be the pack's end, with `count` new ones, whose
 * text lies outside the entry. Returns where `at` now is. An emptied pack is the caller's to
 * delete.
 */
const char *pack_splice(struct key *key, const char *at, size_t removed,
			const struct pack_item *items, size_t count);

/* The same for a caller that knows the bytes: returns room for `bytes`, to hold `count` items. */
char *pack_make_room(struct key *key, const char *at, const char *removed_end, size_t removed,
		     size_t bytes, size_t count);

/* A key that is absent becomes a pack of this type. */
static inline void pack_append(struct key *key, enum type type, const struct pack_item *items,
			       size_t count)
{
	if (key->entry)
		pack_splice(key, pack_of(key->entry).end, 0, items, count);
	else
		pack_create(key, type, items, count);
}
