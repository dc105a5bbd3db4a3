#include "types/pack/pack.h"

/* The last eight bytes of a short item as it is packed, or all of them, at the top of a word. */
static ALWAYS_INLINE uint64_t tail_of(struct pack_item item)
{
	uint64_t tail = (uint64_t)item.tag << 56;

	if (pack_item_is_integer(item))
		return item.len == 8 ? (uint64_t)item.integer
				     : tail >> 8 * item.len | (uint64_t)item.integer
								      << (64 - 8 * item.len);
	if (item.len >= 8)
		return load_u64(item.text + item.len - 8);
	for (size_t i = 0; i < item.len; i++)
		tail = tail >> 8 | (uint64_t)(uint8_t)item.text[i] << 56;
	return tail;
}

/*
 * Names tend to have one length, and to differ near their end. So a word settles most of them,
 * and the step past one of the wanted size need not wait for its tag to be loaded.
 */
static ALWAYS_INLINE const char *find_short(struct pack pack, struct pack_item item, bool paired)
{
	size_t size = 1 + item.len;
	uint64_t tail = tail_of(item), mask = UINT64_MAX << (64 - 8 * MIN(size, 8));

	for (const char *at = pack.first; at < pack.end; at = pack_seek(at, paired)) {
		if ((uint8_t)*at != item.tag)
			at = pack_skip(at);
		else if (UNLIKELY((load_u64(at + size - 8) & mask) == tail) &&
			 (item.len <= 8 || pack_equals(at, item)))
			return at;
		else
			at += size;
	}
	return NULL;
}

const char *pack_find(const char *first, const char *end, struct span text, bool paired)
{
	struct pack pack = { first, end };
	struct pack_item item = pack_item_of(text);

	if (LIKELY(item.tag != PACK_TAG_LONG))
		return paired ? find_short(pack, item, true) : find_short(pack, item, false);
	for (const char *at = first; at < end; at = pack_seek(at, 1 + paired))
		if (pack_equals(at, item))
			return at;
	return NULL;
}

static size_t items_size(const struct pack_item *items, size_t count)
{
	size_t bytes = 0;

	for (size_t i = 0; i < count; i++)
		bytes += pack_item_size(items[i]);
	return bytes;
}

static void write_items(char *to, const struct pack_item *items, size_t count)
{
	for (size_t i = 0; i < count; i++)
		to = pack_write(to, items[i]);
}

void pack_create(struct key *key, enum type type, const struct pack_item *items, size_t count)
{
	char *value = key_set_inline(key, type, PACK_HEADER_BYTES + items_size(items, count),
				     EXPIRY_NONE);

	store_u32(value, count);
	write_items(value + PACK_HEADER_BYTES, items, count);
}

char *pack_make_room(struct key *key, const char *at, const char *removed_end, size_t removed,
		     size_t bytes, size_t count)
{
	struct span old = entry_bytes(key->entry);
	char *value = (char *)old.data;
	size_t offset = at - value, old_bytes = removed_end - at;
	size_t tail = old.len - offset - old_bytes;

	store_u32(value, load_u32(value) - removed + count);
	if (bytes > old_bytes)
		value = key_resize(key, offset + bytes + tail);
	if (tail && bytes != old_bytes)
		memmove(value + offset + bytes, value + offset + old_bytes, tail);
	if (bytes < old_bytes)
		value = key_resize(key, offset + bytes + tail);
	return value + offset;
}

const char *pack_splice(struct key *key, const char *at, size_t removed,
			const struct pack_item *items, size_t count)
{
	char *room = pack_make_room(key, at, pack_seek(at, removed), removed,
				    items_size(items, count), count);

	write_items(room, items, count);
	return room;
}
