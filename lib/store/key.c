#include "store/key.h"

#include "base/cell.h"

/* Freeing an object of about this size takes as long as handing it to the reaper. */
#define REAP_MIN_BYTES (32 * KIB)
/* However few its blocks are, freeing this much may call the kernel. */
#define REAP_ALWAYS_BYTES MIB
/* Keeps the census's sum of expiry times from overflowing. */
#define CENSUS_EXPIRY_MAX_S (INT64_C(1) << 33)

struct doomed {
	struct keyspace *keyspace;
	struct object *object;
	size_t bytes;
};

static _Atomic size_t objects_by_trait[TRAIT_COUNT];

void object_set_traits(struct object *object, unsigned traits, bool on)
{
	FOR_EACH_BIT(bit, traits & (on ? ~object->traits : object->traits)) {
		objects_by_trait[bit] += on ? 1 : SIZE_MAX;
		object->traits ^= 1U << bit;
	}
}

unsigned object_traits_in_use(void)
{
	unsigned traits = 0;

	for (unsigned bit = 0; bit < TRAIT_COUNT; bit++)
		traits |= (unsigned)(objects_by_trait[bit] != 0) << bit;
	return traits;
}

const char *type_name(enum type type)
{
	static const char *const names[] = { "string", "list", "set", "zset", "hash", "stream" };

	return names[type];
}

size_t entry_memory(const struct entry *entry)
{
	size_t bytes = cell_rounded(entry_size(entry));

	if (entry->form == FORM_BLOB)
		bytes += blob_memory(entry_blob(entry));
	else if (entry->form == FORM_OBJECT)
		bytes += entry_object(entry)->ops->memory(entry_object(entry));
	return bytes;
}

static void reap_object(void *argument)
{
	struct doomed *doomed = argument;

	doomed->object->ops->destroy(doomed->object);
	mem_publish();
	doomed->keyspace->reaping_bytes -= doomed->bytes;
	mem_free(doomed);
}

static void release_object(struct object *object, struct keyspace *keyspace)
{
	size_t bytes = keyspace ? object->ops->memory(object) : 0;

	object_set_traits(object, object->traits, false);
	if (bytes < REAP_MIN_BYTES || (bytes < REAP_ALWAYS_BYTES && object->ops->blocks &&
				       object->ops->blocks(object) < OBJECT_REAP_BLOCKS_MIN)) {
		object->ops->destroy(object);
		return;
	}

	struct doomed *doomed = mem_alloc(sizeof(*doomed));

	*doomed = (struct doomed){ keyspace, object, bytes };
	keyspace->reaping_bytes += bytes;
	background_run(keyspace->reaper, reap_object, doomed);
}

static void release_value(const struct entry *entry, struct keyspace *keyspace)
{
	if (entry->form == FORM_BLOB)
		blob_release(entry_blob(entry));
	else if (entry->form == FORM_OBJECT)
		release_object(entry_object(entry), keyspace);
}

void entry_destroy(void *entry)
{
	release_value(entry, NULL);
	cell_free(entry, entry_size(entry));
}

/* Adds the entry's timers to the census (`sign` 1) or takes them out (-1). */
static void count_timers(const struct key *key, int sign)
{
	const struct entry *entry = key->entry;

	if (!entry_is_timed(entry) || !key->shelf)
		return;
	counter_add(&key->census->timed, sign);
	if (entry->timed_members && entry->type == TYPE_HASH)
		counter_add(&key->census->timed_hashes, sign);
	if (!entry->expires)
		return;
	counter_add(&key->census->expiring, sign);
	counter_add(&key->census->expiry_sum_s,
		    sign * MIN(entry_expiry_ms(entry) / MS_PER_S, CENSUS_EXPIRY_MAX_S));
}

static void write_expiry(struct key *key, int64_t expiry_ms)
{
	store_u64(key->entry->lengths + entry_lengths_size(key->entry), expiry_ms);
	if (key->shelf)
		shelf_expect(key->shelf, expiry_ms);
}

static void write_lengths(struct entry *entry, size_t key_len, size_t value_len)
{
	if (entry->wide) {
		ASSERT(MAX(key_len, value_len) <= UINT32_MAX);
		store_u32(entry->lengths, key_len);
		store_u32(entry->lengths + 4, value_len);
	} else {
		entry->lengths[0] = key_len;
		entry->lengths[1] = value_len;
	}
}

/*
 * Gives the key an entry with room for `len` bytes of value, the first `keep` of them as they
 * were, and returns those bytes. The old allocation serves when its layout and size class do.
 */
static ALWAYS_INLINE char *lay_out(struct key *key, size_t len, size_t keep, int64_t expiry_ms)
{
	struct entry *old = key->entry;
	struct entry head =
		old ? *old : (struct entry){ .access = key->access, .generation = key->generation };

	if (expiry_ms == EXPIRY_KEEP)
		expiry_ms = old ? entry_expiry_ms(old) : EXPIRY_NONE;
	head.expires = expiry_ms != EXPIRY_NONE;
	head.wide = MAX(key->name.len, len) > UINT8_MAX;

	size_t size = sizeof(head) + entry_lengths_size(&head) + head.expires * sizeof(int64_t) +
		      key->name.len + len;
	size_t old_size = old ? entry_size(old) : 0;

	if (old)
		count_timers(key, -1);
	if (old && old->expires == head.expires && old->wide == head.wide &&
	    (size == old_size || cell_rounded(size) == cell_rounded(old_size))) {
		write_lengths(old, key->name.len, len);
	} else {
		struct entry *entry = key->entry = cell_alloc(size);

		*entry = head;
		write_lengths(entry, key->name.len, len);

		char *value = span_copy((char *)entry_key(entry).data, key->name);

		if (keep)
			memcpy(value, entry_bytes(old).data, keep);
		if (key->shelf && old) {
			table_replace(&key->shelf->table, key->hash, old, entry,
				      entry_is_timed(entry));
		} else if (key->shelf) {
			table_insert(&key->shelf->table, key->hash, entry, entry_is_timed(entry),
				     entry_key);
			counter_add(&key->census->keys, 1);
		}
		if (old)
			cell_free(old, old_size);
	}
	if (head.expires)
		write_expiry(key, expiry_ms);
	count_timers(key, 1);
	return (char *)key->entry + size - len;
}

static char *replace_value(struct key *key, enum type type, enum form form, size_t len,
			   int64_t expiry_ms)
{
	if (key->entry && UNLIKELY(key->entry->form != FORM_INLINE)) {
		if (key->entry->timed_members)
			key_set_members_due(key, EXPIRY_NONE);
		release_value(key->entry, key->keyspace);
	}

	char *value = lay_out(key, len, 0, expiry_ms);

	key->entry->type = type;
	key->entry->form = form;
	return value;
}

char *key_set_inline(struct key *key, enum type type, size_t len, int64_t expiry_ms)
{
	return replace_value(key, type, FORM_INLINE, len, expiry_ms);
}

void key_set_blob(struct key *key, struct blob *blob, int64_t expiry_ms)
{
	store_u64(replace_value(key, TYPE_STRING, FORM_BLOB, sizeof(blob), expiry_ms),
		  (uintptr_t)blob);
}

void key_set_object(struct key *key, enum type type, struct object *object, int64_t expiry_ms)
{
	store_u64(replace_value(key, type, FORM_OBJECT, sizeof(object), expiry_ms),
		  (uintptr_t)object);
	if (object->members_due_ms)
		key_set_members_due(key, object->members_due_ms);
}

char *key_new_string(struct key *key, size_t len, int64_t expiry_ms)
{
	if (LIKELY(len <= STRING_INLINE_BYTES_MAX))
		return key_set_inline(key, TYPE_STRING, len, expiry_ms);

	struct blob *blob = blob_create(len);

	key_set_blob(key, blob, expiry_ms);
	return blob->data;
}

void key_set_string(struct key *key, struct span value, int64_t expiry_ms)
{
	span_copy(key_new_string(key, value.len, expiry_ms), value);
}

char *key_resize(struct key *key, size_t len)
{
	return lay_out(key, len, MIN(len, entry_bytes(key->entry).len), EXPIRY_KEEP);
}

void key_set_expiry(struct key *key, int64_t expiry_ms)
{
	size_t len = entry_bytes(key->entry).len;

	lay_out(key, len, len, expiry_ms);
}

char *key_edit_string(struct key *key, size_t len)
{
	if (!key->entry)
		key_set_inline(key, TYPE_STRING, 0, EXPIRY_NONE);

	size_t old_len = entry_value(key->entry).len;
	char *bytes;

	if (key->entry->form == FORM_INLINE && len > STRING_INLINE_BYTES_MAX)
		key_set_blob(key, blob_from(entry_bytes(key->entry)), EXPIRY_KEEP);
	if (key->entry->form == FORM_BLOB) {
		struct blob *blob = blob_own(entry_blob(key->entry), len);

		store_u64((char *)entry_bytes(key->entry).data, (uintptr_t)blob);
		bytes = blob->data;
	} else {
		bytes = len == old_len ? (char *)entry_bytes(key->entry).data
				       : key_resize(key, len);
	}
	if (len > old_len)
		memset(bytes + old_len, 0, len - old_len);
	return bytes;
}

void key_set_members_due(struct key *key, int64_t due_ms)
{
	struct entry *entry = key->entry;

	entry_object(entry)->members_due_ms = due_ms;
	if (due_ms && key->shelf)
		shelf_expect(key->shelf, due_ms);
	if (entry->timed_members == (due_ms != EXPIRY_NONE))
		return;
	count_timers(key, -1);
	entry->timed_members = due_ms != EXPIRY_NONE;
	if (entry->type == TYPE_HASH)
		object_set_traits(entry_object(entry), TRAIT_FIELD_EXPIRY, entry->timed_members);
	count_timers(key, 1);
	if (key->shelf)
		table_replace(&key->shelf->table, key->hash, entry, entry, entry_is_timed(entry));
}

/* Frees the entry, but not what it points to. */
static void drop_entry(struct key *key)
{
	count_timers(key, -1);
	if (key->shelf) {
		table_remove(&key->shelf->table, key->hash, key->entry, entry_key);
		counter_add(&key->census->keys, -1);
	}
	cell_free(key->entry, entry_size(key->entry));
	key->entry = NULL;
}

void key_delete(struct key *key)
{
	release_value(key->entry, key->keyspace);
	drop_entry(key);
}

/* Gives `to` the value of `from`; an object is shared unless `duplicate`. */
static void assign(struct key *to, const struct entry *from, bool duplicate)
{
	int64_t expiry_ms = entry_expiry_ms(from);
	struct span bytes = entry_bytes(from);

	if (from->form == FORM_INLINE) {
		span_copy(key_set_inline(to, from->type, bytes.len, expiry_ms), bytes);
	} else if (from->form == FORM_BLOB) {
		key_set_blob(to, duplicate ? blob_retain(entry_blob(from)) : entry_blob(from),
			     expiry_ms);
	} else {
		struct object *source = entry_object(from);
		struct object *object = duplicate ? source->ops->copy(source) : source;

		object->members_due_ms = source->members_due_ms;
		object_set_traits(object, source->traits, true);
		key_set_object(to, from->type, object, expiry_ms);
	}
}

void key_move(struct key *to, struct key *from)
{
	assign(to, from->entry, false);
	if (from->shelf)
		to->entry->access = from->entry->access;
	drop_entry(from);
}

void key_copy(struct key *to, const struct key *from)
{
	assign(to, from->entry, true);
}
