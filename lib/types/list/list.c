#include "types/list/list.h"

#define LIMIT_BYTES_LEAST (4 * KIB)
#define LIMIT_DOUBLINGS_MAX 4
#define COUNTED_LIMIT_BYTES (8 * KIB)
/* A chain becomes a pack again at this fraction of the inline limits, so neither is made often. */
#define INLINE_AGAIN_DIVISOR 4

struct list_limit list_limit_for(int64_t setting)
{
	if (setting >= 0)
		return (struct list_limit){ COUNTED_LIMIT_BYTES, MIN(MAX(setting, 1), UINT16_MAX) };
	return (struct list_limit){ LIMIT_BYTES_LEAST << MIN(-setting - 1, LIMIT_DOUBLINGS_MAX),
				    UINT16_MAX };
}

const char *list_encoding(const struct entry *entry)
{
	return entry->form == FORM_OBJECT && chain_of(entry)->outgrown ? "quicklist" : "listpack";
}

const char *list_at(const struct entry *entry, size_t index)
{
	if (entry->form == FORM_INLINE)
		return pack_seek(pack_of(entry).first, index);

	const struct chunk *chunk = chain_locate(chain_of(entry), &index);

	return chunk_seek(chunk, index);
}

static void iterate_pack(struct list_iterator *iterator, struct pack pack, enum list_end from,
			 size_t skipped)
{
	const char *at = pack.first;

	iterator->chunk = NULL;
	iterator->edge = NULL;
	iterator->stride = 0;
	iterator->at = from == LIST_LEFT ? pack_seek(at, skipped) : at;
	iterator->left = from == LIST_LEFT ? 0 : pack.count - skipped;
	for (size_t i = 0; i < iterator->left; i++, at = pack_skip(at))
		iterator->offsets[i] = at - pack.first;
}

void list_iterate(struct list_iterator *iterator, const struct entry *entry, enum list_end from,
		  size_t skipped)
{
	if (entry->form == FORM_INLINE) {
		iterate_pack(iterator, pack_of(entry), from, skipped);
		return;
	}

	const struct chain *chain = chain_of(entry);
	const struct chunk *chunk = chain_end(chain, from);
	size_t index = from == LIST_LEFT ? skipped : chain->length - 1 - skipped;

	if (skipped >= chunk->count)
		chunk = chain_locate(chain, &index);
	else if (from == LIST_RIGHT)
		index = chunk->count - 1 - skipped;
	iterator->chunk = chunk;
	iterator->stride = chunk->stride;
	iterator->at = chunk_seek(chunk, index + (from == LIST_RIGHT));
	iterator->edge = chunk->data + (from == LIST_LEFT ? chunk->tail : chunk->head);
}

static ALWAYS_INLINE size_t search(struct list_iterator *restrict iterator, enum list_end from,
				   struct pack_item item, size_t most)
{
	size_t passed = 0;

	while (passed < most && !pack_equals(list_next(iterator, from), item))
		passed++;
	return passed;
}

size_t list_search(struct list_iterator *iterator, enum list_end from, struct pack_item item,
		   size_t most)
{
	return from == LIST_LEFT ? search(iterator, LIST_LEFT, item, most)
				 : search(iterator, LIST_RIGHT, item, most);
}

/* Keeps the key a pack and returns true, if that can take the item. Otherwise makes it a chain. */
static ALWAYS_INLINE bool stays_inline(struct key *key, size_t added, struct pack_item item,
				       struct list_limit limit)
{
	if (key->entry && key->entry->form == FORM_OBJECT)
		return false;

	struct pack pack = key->entry ? pack_of(key->entry) : (struct pack){ 0 };

	if (pack.count + added <= MIN(LIST_INLINE_COUNT_MAX, limit.count) &&
	    (size_t)(pack.end - pack.first) + pack_item_size(item) <= LIST_INLINE_BYTES_MAX)
		return true;
	key_set_object(key, TYPE_LIST, &chain_create(pack, limit)->object, EXPIRY_KEEP);
	return false;
}

static void make_inline(struct key *key, const struct chunk *chunk)
{
	char items[LIST_INLINE_BYTES_MAX / INLINE_AGAIN_DIVISOR], *to = items;
	const char *at = chunk->data + chunk->head;
	uint32_t count = chunk->count;

	for (size_t i = 0; i < count; i++, at = chunk_after(chunk->stride, at))
		to = span_copy(to, (struct span){ at, pack_skip(at) - at });

	char *value = key_set_inline(key, TYPE_LIST, PACK_HEADER_BYTES + (to - items), EXPIRY_KEEP);

	store_u32(value, count);
	memcpy(value + PACK_HEADER_BYTES, items, to - items);
}

/* Returns a chain that has lost elements or bytes to the smallest form that suits it. */
static void after_shrinking(struct key *key, struct chain *chain, struct list_limit limit)
{
	struct chunk *chunk = chain->chunks;

	if (chain->chunk_count > 1)
		return;
	if (limit_allows(limit, 2 * chunk_used_under(chunk, 0), 2 * chain->length))
		chain->outgrown = false;
	if (!chain->outgrown && chain->length <= LIST_INLINE_COUNT_MAX / INLINE_AGAIN_DIVISOR &&
	    chunk_used(chunk) <= LIST_INLINE_BYTES_MAX / INLINE_AGAIN_DIVISOR)
		make_inline(key, chunk);
	else if (chunk_used(chunk) < chunk->capacity / 4)
		chain_shrink(chain, chunk);
}

void list_push(struct key *key, enum list_end end, struct span text, struct list_limit limit)
{
	struct pack_item item = pack_item_of(text);

	if (!stays_inline(key, 1, item, limit)) {
		chain_push(chain_of(key->entry), end, item, limit);
	} else if (!key->entry) {
		pack_create(key, TYPE_LIST, &item, 1);
	} else {
		struct pack pack = pack_of(key->entry);
		const char *at = end == LIST_LEFT ? pack.first : pack.end;

		pack_write(pack_make_room(key, at, at, 0, pack_item_size(item), 1), item);
	}
}

void list_push_all(struct key *key, enum list_end end, const struct span *texts, size_t count,
		   struct list_limit limit)
{
	if (!key->entry && count > LIST_INLINE_COUNT_MAX) {
		struct chain *chain = chain_create((struct pack){ 0 }, limit);
		size_t bytes = 0;

		for (size_t i = 0; i < MIN(count, limit.count) && bytes < limit.bytes; i++)
			bytes += pack_item_size(pack_item_of(texts[i]));
		chain_expect(chain, end, pack_item_size(pack_item_of(texts[0])), bytes, limit);
		key_set_object(key, TYPE_LIST, &chain->object, EXPIRY_NONE);
	}
	for (size_t i = 0; i < count; i++)
		list_push(key, end, texts[i], limit);
}

static void splice(struct key *key, size_t index, size_t removed, struct span text,
		   struct list_limit limit)
{
	struct pack_item item = pack_item_of(text);

	if (stays_inline(key, 1 - removed, item, limit)) {
		pack_splice(key, list_at(key->entry, index), removed, &item, 1);
		return;
	}
	chain_splice(chain_of(key->entry), index, removed, item, limit);
	if (removed)
		after_shrinking(key, chain_of(key->entry), limit);
}

void list_insert(struct key *key, size_t index, struct span text, struct list_limit limit)
{
	if (index == list_length(key->entry))
		list_push(key, LIST_RIGHT, text, limit);
	else if (index == 0)
		list_push(key, LIST_LEFT, text, limit);
	else
		splice(key, index, 0, text, limit);
}

void list_set(struct key *key, size_t index, struct span text, struct list_limit limit)
{
	splice(key, index, 1, text, limit);
}

/* Returns how many of the `count` elements went with their whole chunks. */
static size_t cut_chunks(const struct key *key, struct chain *chain, enum list_end end,
			 size_t count)
{
	size_t length = chain->length;
	struct chain *cut = chain_cut(chain, end, count);

	if (cut) {
		/* Deleting a scratch value hands it to the keyspace's reaper. */
		struct key scratch = { .keyspace = key->keyspace };

		key_set_object(&scratch, TYPE_LIST, &cut->object, EXPIRY_NONE);
		key_delete(&scratch);
	}
	return length - chain->length;
}

bool list_trim(struct key *key, enum list_end end, size_t count, struct list_limit limit)
{
	if (count >= list_length(key->entry))
		return false;
	if (!count)
		return true;
	if (key->entry->form == FORM_INLINE) {
		struct pack pack = pack_of(key->entry);

		if (end == LIST_LEFT)
			pack_make_room(key, pack.first, pack_seek(pack.first, count), count, 0, 0);
		else
			pack_make_room(key, pack_seek(pack.first, pack.count - count), pack.end,
				       count, 0, 0);
		return true;
	}

	struct chain *chain = chain_of(key->entry);

	if (UNLIKELY(count >= chain_end(chain, end)->count))
		count -= cut_chunks(key, chain, end, count);
	chain_trim(chain, end, count);
	after_shrinking(key, chain, limit);
	return true;
}

static void remove_from_pack(struct key *key, size_t index, struct pack_item item, size_t count)
{
	for (const char *at = list_at(key->entry, index); count;) {
		if (pack_equals(at, item)) {
			at = pack_splice(key, at, 1, NULL, 0);
			count--;
		} else {
			at = pack_skip(at);
		}
	}
}

size_t list_remove(struct key *key, enum list_end from, struct span text, size_t most,
		   struct list_limit limit)
{
	struct pack_item item = pack_item_of(text);
	struct list_iterator iterator;
	size_t length = list_length(key->entry), found = 0, leftmost = SIZE_MAX;

	list_iterate(&iterator, key->entry, from, 0);
	for (size_t passed = 0; found < most; passed++, found++) {
		passed += list_search(&iterator, from, item, length - passed);
		if (passed == length)
			break;
		leftmost = MIN(leftmost, from == LIST_LEFT ? passed : length - 1 - passed);
	}
	if (!found || found == length)
		return found;
	if (key->entry->form == FORM_INLINE) {
		remove_from_pack(key, leftmost, item, found);
	} else {
		chain_remove(chain_of(key->entry), leftmost, item, found, limit);
		after_shrinking(key, chain_of(key->entry), limit);
	}
	return found;
}
