/*
 * Checksums of stored data, expiry times included. They do not depend on a value's form, on the
 * order of a table or on the number of lcores, so Shrike nodes with equal data agree. What has
 * expired counts until it is removed, which keeps a replica equal to its primary.
 */
#define XXH_INLINE_ALL
#include <inttypes.h>
#include <stdio.h>
#include <xxhash.h>

#include "commands/debug/debug.h"

typedef unsigned __int128 digest;

struct summing {
	struct call *call;
	digest sum;
	bool ordered;
	size_t records;
};

static digest hash_of(const void *bytes, size_t len)
{
	XXH128_hash_t hash = XXH3_128bits(bytes, len);

	return (digest)hash.high64 << 64 | hash.low64;
}

static digest chain(digest before, digest next)
{
	digest pair[] = { before, next };

	return hash_of(pair, sizeof(pair));
}

static void add_record(void *context, const struct span *fields, size_t count)
{
	struct summing *summing = context;
	digest record = 0;

	for (size_t i = 0; i < count; i++)
		record = chain(record, hash_of(fields[i].data, fields[i].len));
	summing->sum = summing->ordered ? chain(summing->sum, record) : summing->sum + record;
	call_keep_alive_at(summing->call, summing->records++);
}

static digest digest_value(struct summing *summing, const struct entry *entry)
{
	summing->sum = 0;
	summing->ordered = entry->type == TYPE_LIST || entry->type == TYPE_STREAM;
	summing->call->node->types[entry->type]->walk(entry, add_record, summing);
	return chain(summing->sum, (digest)entry->type << 64 | (uint64_t)entry_expiry_ms(entry));
}

/* Clients expect 40 digits, and zeroes for no data. */
static void reply_digest(struct call *call, digest value)
{
	char text[41];

	snprintf(text, sizeof(text), "%024" PRIx64 "%016" PRIx64, (uint64_t)(value >> 64),
		 (uint64_t)value);
	reply_status(call, text);
}

static digest digest_table(struct summing *summing, const struct table *table, unsigned db)
{
	struct table_iterator iterator = table_iterate(table);
	digest sum = 0;

	for (const struct entry *entry; (entry = table_next(&iterator));) {
		struct span name = entry_key(entry);

		sum += chain(chain(db, hash_of(name.data, name.len)), digest_value(summing, entry));
	}
	return sum;
}

static void digest_node(struct call *call)
{
	const struct keyspace *keyspace = call->node->keyspace;
	struct summing summing = { call };
	digest sum = 0;

	for (unsigned db = 0; db < keyspace->database_count; db++) {
		const struct database *database = keyspace_peek(keyspace, db);

		for (unsigned slot = 0; database && slot < SLOT_COUNT; slot++)
			if (database->shelves[slot].table.count)
				sum += digest_table(&summing, &database->shelves[slot].table, db);
	}
	reply_digest(call, sum);
}

static void digest_keys(struct call *call)
{
	struct summing summing = { call };

	reply_array(call, call->argc - 2);
	for (uint32_t i = 2; i < call->argc; i++) {
		const struct entry *entry = debug_peek(call, i);

		reply_digest(call, entry ? digest_value(&summing, entry) : 0);
	}
}

const struct debug_action digest_actions[] = {
	{ "digest", digest_node, .mode = CMD_WHOLE_NODE,
	  .summary = "Gives a checksum of all the data, to compare with another Shrike node's." },
	{ "digest-value", digest_keys, .most = UINT32_MAX, .syntax = "[key ...]",
	  .summary = "Gives a checksum of each key's value and expiry time." },
	{ 0 },
};
