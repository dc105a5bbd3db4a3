#include "types/set/members.h"

const char *members_encoding(const struct entry *entry)
{
	static const char *const names[] = { [LAYOUT_PACK] = "listpack",
					     [LAYOUT_INTEGERS] = "intset",
					     [LAYOUT_RECORDS] = "hashtable" };

	return names[members_of(entry).layout];
}

const char *members_integer_bound(const struct members *members, int64_t value)
{
	const char *at = members->first;
	size_t width = members->width, left = members->count;

	/* No branch depends on the data, so none is mispredicted. */
	for (; left > 1; left -= left / 2) {
		const char *middle = at + left / 2 * width;

		at = members_integer(middle, width) < value ? middle : at;
	}
	return at + (left && members_integer(at, width) < value) * width;
}

const char *members_find_integer(const struct members *members, struct span name)
{
	int64_t value;

	if (!integer_parse(name, &value))
		return NULL;

	const char *at = members_integer_bound(members, value);

	return at != members->end && members_integer(at, members->width) == value ? at : NULL;
}

void members_find_batch(const struct members *members, const struct span *names, size_t count,
			size_t step, const char **found)
{
	if (members->layout == LAYOUT_RECORDS) {
		members_find_in_table(&members->records->table, record_name, names, count, step,
				      found);
		return;
	}
	for (size_t i = 0; i < count; i++)
		found[i] = members_find(members, names[i * step]);
}

const char *members_random(const struct members *members, struct random *random)
{
	if (members->layout == LAYOUT_RECORDS)
		return table_random(&members->records->table, random, false);

	size_t index = random_below(random, members->count);

	return members->layout == LAYOUT_INTEGERS
		       ? members->first + index * members->width
		       : pack_seek(members->first, index << members->paired);
}

static void remove_record(struct key *key, uint64_t hash, const char *record)
{
	records_remove(records_of(key->entry), hash, (char *)record);
	records_publish_due(key);
}

void members_remove_at(struct key *key, const char *at)
{
	struct members members = members_of(key->entry);

	if (members.layout == LAYOUT_RECORDS)
		remove_record(key, hash_bytes(record_name(at)), at);
	else if (members.layout == LAYOUT_INTEGERS)
		pack_make_room(key, at, at + members.width, 1, 0, 0);
	else
		pack_splice(key, at, 1 + members.paired, NULL, 0);
}

bool members_remove(struct key *key, struct span name)
{
	struct members members = members_of(key->entry);
	const char *at = members_find(&members, name);

	if (at)
		members_remove_at(key, at);
	return at;
}

void members_spread(struct key *key, enum type type, size_t count)
{
	struct members_iterator iterator = members_iterate(members_of(key->entry));
	struct records *records = records_create(MAX(count, iterator.members.count));
	struct member member;

	while (members_next(&iterator, &member))
		records_put(records, hash_bytes(member.name), NULL, member.name,
			    type == TYPE_HASH ? &member.value : NULL, EXPIRY_NONE);
	key_set_object(key, type, &records->object, EXPIRY_KEEP);
}
