#include "types/set/set.h"

void set_reserve(struct key *key, size_t count, const struct member_limits *limits)
{
	if (count > (size_t)MAX(limits->entries, limits->integers) &&
	    members_of(key->entry).layout != LAYOUT_RECORDS)
		members_spread(key, TYPE_SET, count);
}

static void write_integer(char *to, int64_t value, unsigned width)
{
	for (unsigned i = 0; i < width; i++)
		to[i] = (char)((uint64_t)value >> 8 * i);
}

/* Creates the key if it is absent. */
static void widen(struct key *key, const struct members *old, unsigned width)
{
	size_t len = PACK_HEADER_BYTES + old->count * width;
	char *value =
		key->entry ? key_resize(key, len) : key_set_inline(key, TYPE_SET, len, EXPIRY_NONE);
	char *first = value + PACK_HEADER_BYTES;

	store_u32(value, width << MEMBERS_WIDTH_SHIFT | old->count);
	for (size_t i = old->count; i--;)
		write_integer(first + i * width,
			      members_integer(first + i * old->width, old->width), width);
}

static void insert_integer(struct key *key, struct members members, struct pack_item item)
{
	if (item.len > members.width) {
		widen(key, &members, item.len);
		members = members_of(key->entry);
	}

	const char *at = members_integer_bound(&members, item.integer);

	write_integer(pack_make_room(key, at, at, 0, members.width, 1), item.integer,
		      members.width);
}

bool set_create_integers(struct key *key, const int64_t *values, size_t count,
			 const struct member_limits *limits)
{
	unsigned width =
		MAX(pack_item_integer(values[0]).len, pack_item_integer(values[count - 1]).len);

	if (count > (size_t)limits->integers || count * width >= MEMBERS_INLINE_BYTES_MAX)
		return false;

	char *value = key_set_inline(key, TYPE_SET, PACK_HEADER_BYTES + count * width, EXPIRY_NONE);

	store_u32(value, width << MEMBERS_WIDTH_SHIFT | count);
	for (size_t i = 0; i < count; i++)
		write_integer(value + PACK_HEADER_BYTES + i * width, values[i], width);
	return true;
}

/* Returns false, and changes nothing, if one of them is too long for a pack. */
static bool pack_integers(struct key *key, const struct members *members, size_t text_bytes)
{
	char digits[INTEGER_TEXT_MAX];
	struct buffer bytes = { 0 };

	if (members->count &&
	    (members_name(members, members->first, digits).len > text_bytes ||
	     members_name(members, members->end - members->width, digits).len > text_bytes))
		return false;
	store_u32(buffer_extend(&bytes, PACK_HEADER_BYTES), members->count);
	for (const char *at = members->first; at < members->end; at += members->width) {
		struct pack_item item = pack_item_integer(members_integer(at, members->width));

		pack_write(buffer_extend(&bytes, pack_item_size(item)), item);
	}
	span_copy(key_set_inline(key, TYPE_SET, bytes.len, EXPIRY_KEEP), buffer_span(&bytes));
	buffer_free(&bytes);
	return true;
}

/* Returns false if the set cannot stay inline. */
static bool add_inline(struct key *key, const struct members *members, struct span name,
		       const struct member_limits *limits)
{
	struct pack_item item = pack_item_of(name);
	bool integers = members->layout == LAYOUT_INTEGERS;

	if (!members_have_room(members, name.len))
		return false;
	if (pack_item_is_integer(item) && (integers || (!key->entry && limits->integers))) {
		if (members->count >= (size_t)limits->integers)
			return false;
		insert_integer(key, *members, item);
		return true;
	}
	if (members->count >= (size_t)limits->entries || name.len > (size_t)limits->text_bytes ||
	    (integers && !pack_integers(key, members, limits->text_bytes)))
		return false;
	pack_append(key, TYPE_SET, &item, 1);
	return true;
}

void set_add_new(struct key *key, struct span name, const struct member_limits *limits)
{
	struct members members = members_of(key->entry);

	if (members.layout != LAYOUT_RECORDS) {
		if (add_inline(key, &members, name, limits))
			return;
		members_spread(key, TYPE_SET, members.count + 1);
	}
	records_put(records_of(key->entry), hash_bytes(name), NULL, name, NULL, EXPIRY_NONE);
}

bool set_add(struct key *key, struct span name, const struct member_limits *limits)
{
	if (set_contains(key->entry, name))
		return false;
	set_add_new(key, name, limits);
	return true;
}
