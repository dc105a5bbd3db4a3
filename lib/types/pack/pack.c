#include "types/pack/pack.h"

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
