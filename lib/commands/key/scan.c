/* Listing keys: all at once, or a few at a time. */
#include "commands/key/scan.h"
#include "commands/key/key.h"

/* A cursor is a slot and a place in its table: 50 bits, which a double holds exactly. */
#define PLACE_MASK ((UINT64_C(1) << TABLE_CURSOR_BITS) - 1)
#define KEYS_PER_BATCH 128
#define SLOTS_AHEAD 4
#define BUCKETS_AHEAD_MAX 16

/* A pattern that spells out a whole key or its hash tag can match in only one slot. */
static struct slot_range slots_matching(const struct call *call, struct span pattern)
{
	struct slot_range visible = call_visible_slots(call);

	pattern = slot_deciding_prefix(pattern);
	if (!pattern.data || !glob_is_literal(pattern))
		return visible;

	unsigned slot = slot_of(pattern);

	return (struct slot_range){ MAX(slot, visible.first), MIN(slot + 1, visible.end) };
}

struct listing {
	struct call *call;
	struct scan_options options;
	size_t seen;
	struct buffer names;   /* for SCAN: spans into entries, whose slots stay held */
	struct buffer expired; /* and the entries that it has found expired */
};

static ALWAYS_INLINE bool is_listed(struct listing *listing, const struct entry *entry)
{
	const struct scan_options *options = &listing->options;

	call_keep_alive_at(listing->call, listing->seen++);
	return !entry_expired(entry, listing->call->now_ms) &&
	       (!options->type.data || span_is(options->type, type_name(entry->type))) &&
	       scan_matches(options, entry_key(entry));
}

/* A walk prefetches only within its table, and most slots' tables are a few buckets long. */
static void prefetch_buckets(const struct database *database, unsigned slot)
{
	struct table table = shelf_glance(&database->shelves[slot % SLOT_COUNT]);

	for (unsigned i = 0; i < MIN(table.bucket_count, BUCKETS_AHEAD_MAX); i++)
		prefetch_line(table.buckets + i);
}

/* Entries wait their turn here, so that the cache misses of several slots overlap. */
struct batch {
	const struct entry *entries[KEYS_PER_BATCH];
	size_t count, listed;
};

static void reply_batch(struct listing *listing, struct batch *batch)
{
	for (size_t i = 0; i < batch->count; i++) {
		if (is_listed(listing, batch->entries[i])) {
			reply_bulk(listing->call, entry_key(batch->entries[i]));
			batch->listed++;
		}
	}
	batch->count = 0;
}

/* Returns how many keys it has replied with. */
static size_t list_slots(struct listing *listing, const struct database *database)
{
	struct slot_range slots = slots_matching(listing->call, listing->options.filter.pattern);
	struct batch batch = { 0 };
	uint16_t used[SLOT_COUNT];
	unsigned used_count = 0;

	for (unsigned slot = slots.first; slot < slots.end; slot++) {
		used[used_count] = slot;
		used_count += database->shelves[slot].table.count != 0;
	}
	for (unsigned i = 0; i < used_count; i++) {
		struct table_iterator iterator = table_iterate(&database->shelves[used[i]].table);

		if (batch.listed > KEEP_ALIVE_STEPS && reply_overflowed(listing->call))
			break;
		if (i + SLOTS_AHEAD < used_count)
			prefetch_buckets(database, used[i + SLOTS_AHEAD]);
		for (size_t left = iterator.table->count; left; left--) {
			batch.entries[batch.count++] = table_next(&iterator);
			if (batch.count == KEYS_PER_BATCH)
				reply_batch(listing, &batch);
		}
	}
	reply_batch(listing, &batch);
	return batch.listed;
}

static void list_keys(struct call *call)
{
	const struct database *database = keyspace_peek(call->node->keyspace, call->db);
	struct listing listing = { call };

	if (!scan_read_pattern(call, 1, &listing.options.filter))
		return;

	struct outbox_gap gap = reply_open(call);

	reply_close_array(call, gap, database ? list_slots(&listing, database) : 0);
}

static void gather(void *context, void *entry)
{
	struct listing *listing = context;

	if (is_listed(listing, entry))
		*(struct span *)buffer_extend(&listing->names, sizeof(struct span)) =
			entry_key(entry);
	else if (entry_expired(entry, listing->call->now_ms))
		*(void **)buffer_extend(&listing->expired, sizeof(entry)) = entry;
}

static void discard_expired(struct call *call, const struct buffer *expired)
{
	const struct entry *const *entries = (const struct entry *const *)expired->data;
	struct key key;

	for (size_t i = 0; !call->node->keep_data && i < expired->len / sizeof(*entries); i++) {
		call_find_entry(call, &key, call->db, entries[i]);
		call_discard(call, &key, EVENT_EXPIRED);
		call_keep_alive_at(call, i);
	}
}

/* Returns the next cursor. Empty slots do not count towards COUNT. */
static uint64_t walk_slots(struct listing *listing, const struct database *database,
			   uint64_t cursor)
{
	struct table_scan walk = { entry_key, gather, listing, .wanted = listing->options.count };
	struct slot_range slots = slots_matching(listing->call, listing->options.filter.pattern);

	cursor = MAX(cursor, (uint64_t)slots.first << TABLE_CURSOR_BITS);
	for (uint64_t slot; (slot = cursor >> TABLE_CURSOR_BITS) < slots.end;) {
		const struct shelf *shelf = &database->shelves[slot];
		uint64_t place = 0;

		if (shelf_glance(shelf).count) {
			if (!walk.wanted)
				return cursor;
			if (walk.wanted > shelf_glance(shelf).count)
				prefetch_buckets(database, slot + SLOTS_AHEAD);
			call_take(listing->call, slot);
			place = table_scan(&shelf->table, cursor & PLACE_MASK, &walk);
		}
		cursor = (slot + !place) << TABLE_CURSOR_BITS | place;
	}
	return 0;
}

static void scan(struct call *call)
{
	const struct database *database = keyspace_peek(call->node->keyspace, call->db);
	struct listing listing = { call };
	uint64_t cursor;

	if (!scan_read_cursor(call, 1, &cursor) ||
	    !scan_read_options(call, 2, SCAN_TYPE, &listing.options))
		return;
	scan_reply_cursor(call, database ? walk_slots(&listing, database, cursor) : 0);

	const struct span *names = (const struct span *)listing.names.data;
	size_t count = listing.names.len / sizeof(*names);

	reply_array(call, count);
	for (size_t i = 0; i < count; i++)
		reply_bulk(call, names[i]);
	discard_expired(call, &listing.expired);
	buffer_free(&listing.names);
	buffer_free(&listing.expired);
}

const struct command key_scan_commands[] = {
	{ "keys", list_keys, .arity = 2, .flags = CMD_READ | CMD_WHOLE_NODE,
	  .categories = ACL_KEYSPACE | ACL_DANGEROUS, .syntax = "pattern",
	  .summary = "Lists every key that matches a pattern, while other commands wait.",
	  .tips = "request_policy:all_shards nondeterministic_output_order" },
	{ "scan", scan, .arity = -2, .flags = CMD_READ | CMD_OPEN, .categories = ACL_KEYSPACE,
	  .syntax = "cursor [MATCH pattern] [COUNT count] [TYPE type]",
	  .summary = "Lists a few keys, and gives the cursor from which to go on.",
	  .tips = "nondeterministic_output request_policy:special response_policy:special" },
	{ 0 },
};
