/* Listing keys: all at once, or a few at a time. */
#include "commands/key/scan.h"
#include "commands/key/key.h"

/* A cursor is a slot and a place in its table: 50 bits, which a double holds exactly. */
#define PLACE_MASK ((UINT64_C(1) << TABLE_CURSOR_BITS) - 1)
#define KEYS_BETWEEN_POLLS 1024

struct slot_range {
	unsigned first, end;
};

/* A pattern that spells out a whole key or its hash tag can match in only one slot. */
static struct slot_range slots_matching(struct span pattern)
{
	const char *open = pattern.len ? memchr(pattern.data, '{', pattern.len) : NULL;
	const char *close = open ? memchr(open, '}', pattern.data + pattern.len - open) : NULL;

	if (close && close > open + 1)
		pattern.len = close + 1 - pattern.data;
	if (!pattern.data || !glob_is_literal(pattern))
		return (struct slot_range){ 0, SLOT_COUNT };

	unsigned slot = slot_of(pattern);

	return (struct slot_range){ slot, slot + 1 };
}

static bool is_listed(const struct call *call, const struct scan_options *options,
		      const struct entry *entry)
{
	return !entry_expired(entry, call->now_ms) &&
	       (!options->type.data || span_is(options->type, type_name(entry->type))) &&
	       scan_matches(options, entry_key(entry));
}

static void list_keys(struct call *call)
{
	const struct database *database = keyspace_peek(call->node->keyspace, call->db);
	struct scan_options options = { 0 };
	size_t seen = 0, listed = 0;

	if (!span_equal(call->argv[1], SPAN("*")))
		options.pattern = call->argv[1];

	struct slot_range slots = slots_matching(options.pattern);
	struct outbox_gap gap = reply_open(call);

	for (unsigned slot = slots.first; database && slot < slots.end; slot++) {
		if (!database->shelves[slot].table.count)
			continue;

		struct table_iterator iterator = table_iterate(&database->shelves[slot].table);

		for (const struct entry *entry; (entry = table_next(&iterator));) {
			if (is_listed(call, &options, entry)) {
				reply_bulk(call, entry_key(entry));
				listed++;
			}
			if (++seen % KEYS_BETWEEN_POLLS == 0)
				call_keep_alive(call);
		}
	}
	reply_close_array(call, gap, listed);
}

struct harvest {
	struct call *call;
	struct scan_options options;
	struct buffer names; /* spans into entries, whose slots stay held */
};

static void gather(void *context, void *entry)
{
	struct harvest *harvest = context;

	if (is_listed(harvest->call, &harvest->options, entry))
		*(struct span *)buffer_extend(&harvest->names, sizeof(struct span)) =
			entry_key(entry);
}

/* Advances the cursor. Returns false if a slot could not be taken, and SCAN must run again. */
static bool walk_slots(struct harvest *harvest, const struct database *database, uint64_t *cursor)
{
	struct table_scan walk = { entry_key, gather, harvest, .wanted = harvest->options.count };
	struct slot_range slots = slots_matching(harvest->options.pattern);
	uint64_t at = MAX(*cursor, (uint64_t)slots.first << TABLE_CURSOR_BITS);

	for (uint64_t slot; (slot = at >> TABLE_CURSOR_BITS) < slots.end;) {
		const struct shelf *shelf = &database->shelves[slot];
		uint64_t place = 0;

		if (shelf_glance(shelf).count) {
			if (!walk.wanted) {
				*cursor = at;
				return true;
			}
			if (!call_take(harvest->call, slot))
				return false;
			place = table_scan(&shelf->table, at & PLACE_MASK, &walk);
			call_keep_alive(harvest->call);
		}
		at = (slot + !place) << TABLE_CURSOR_BITS | place;
	}
	*cursor = 0;
	return true;
}

static void scan(struct call *call)
{
	const struct database *database = keyspace_peek(call->node->keyspace, call->db);
	struct harvest harvest = { call };
	uint64_t cursor;

	if (!scan_read_cursor(call, 1, &cursor) ||
	    !scan_read_options(call, 2, SCAN_TYPE, &harvest.options))
		return;
	if (!database || walk_slots(&harvest, database, &cursor)) {
		const struct span *names = (const struct span *)harvest.names.data;
		size_t count = harvest.names.len / sizeof(*names);

		scan_reply_cursor(call, database ? cursor : 0);
		reply_array(call, count);
		for (size_t i = 0; i < count; i++)
			reply_bulk(call, names[i]);
	}
	buffer_free(&harvest.names);
}

const struct command key_scan_commands[] = {
	{ "keys", list_keys, .arity = 2, .flags = CMD_READ | CMD_WHOLE_NODE,
	  .categories = ACL_KEYSPACE | ACL_DANGEROUS, .syntax = "pattern",
	  .summary = "Lists every key that matches a pattern, while other commands wait.",
	  .tips = "request_policy:all_shards nondeterministic_output_order" },
	{ "scan", scan, .arity = -2, .flags = CMD_READ, .categories = ACL_KEYSPACE,
	  .syntax = "cursor [MATCH pattern] [COUNT count] [TYPE type]",
	  .summary = "Lists a few keys, and gives the cursor from which to go on.",
	  .tips = "nondeterministic_output request_policy:special response_policy:special" },
	{ 0 },
};
