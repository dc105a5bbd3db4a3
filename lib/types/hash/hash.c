#include "types/hash/hash.h"

bool hash_get(const struct entry *entry, struct span name, int64_t now_ms, struct member *field)
{
	struct members members = members_of(entry);
	const char *at = members_find(&members, name);

	if (!at || members_expired(&members, at, now_ms))
		return false;
	members_read(&members, at, field);
	return true;
}

void hash_reserve(struct key *key, size_t count, const struct member_limits *limits)
{
	if (count > (size_t)limits->entries && members_of(key->entry).layout != LAYOUT_RECORDS)
		members_spread(key, TYPE_HASH, count);
}

/* Returns false if the hash cannot stay inline. */
static bool set_inline(struct key *key, const char *at, struct span name, struct span value,
		       const struct member_limits *limits)
{
	struct members members = members_of(key->entry);

	if (MAX(name.len, value.len) > (size_t)limits->text_bytes ||
	    members.count + !at > (size_t)limits->entries ||
	    !members_have_room(&members, name.len + value.len))
		return false;

	struct pack_item item = pack_item_of(value);

	if (!at) {
		pack_append(key, TYPE_HASH, (struct pack_item[]){ pack_item_of(name), item }, 2);
		return true;
	}

	const char *old = pack_skip(at);

	if ((size_t)(pack_skip(old) - old) == pack_item_size(item))
		pack_write((char *)old, item);
	else
		pack_splice(key, old, 1, &item, 1);
	return true;
}

static void set_record(struct key *key, uint64_t hash, const char *old, struct span name,
		       struct span value, int64_t expiry_ms)
{
	if (expiry_ms == EXPIRY_KEEP)
		expiry_ms = old ? record_expiry_ms(old) : EXPIRY_NONE;
	records_put(records_of(key->entry), hash, (char *)old, name, &value, expiry_ms);
	records_publish_due(key);
}

static bool is_spread(const struct key *key)
{
	return key->entry && key->entry->form == FORM_OBJECT;
}

void hash_set_at(struct key *key, const char *at, struct span name, struct span value,
		 int64_t expiry_ms, const struct member_limits *limits)
{
	if (!is_spread(key)) {
		bool timed = expiry_ms != EXPIRY_NONE && expiry_ms != EXPIRY_KEEP;

		if (!timed && set_inline(key, at, name, value, limits))
			return;
		members_spread(key, TYPE_HASH, members_count(key->entry) + !at);
		at = records_find(records_of(key->entry), hash_bytes(name), name);
	}
	set_record(key, hash_bytes(name), at, name, value, expiry_ms);
}

bool hash_set(struct key *key, struct span name, struct span value, int64_t expiry_ms,
	      const struct member_limits *limits)
{
	const char *at;

	if (is_spread(key)) {
		uint64_t hash = hash_bytes(name);

		at = records_find(records_of(key->entry), hash, name);
		set_record(key, hash, at, name, value, expiry_ms);
	} else {
		struct members members = members_of(key->entry);

		at = members_find(&members, name);
		hash_set_at(key, at, name, value, expiry_ms, limits);
	}
	return !at;
}

void hash_set_expiry(struct key *key, struct span name, int64_t expiry_ms)
{
	if (!is_spread(key))
		members_spread(key, TYPE_HASH, 0);

	uint64_t hash = hash_bytes(name);
	const char *record = records_find(records_of(key->entry), hash, name);

	set_record(key, hash, record, name, record_value(record), expiry_ms);
}
