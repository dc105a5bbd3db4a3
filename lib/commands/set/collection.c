#include "commands/set/collection.h"

#include "commands/key/scan.h"
#include "commands/room.h"

#define PREFETCH_BUCKETS_MAX 3

/* The copy of the view lets the compiler keep it in registers, and settle its layout once. */
static ALWAYS_INLINE void reply_each(struct call *call, struct members members, enum layout layout,
				     unsigned parts)
{
	members.layout = layout;

	struct members_iterator iterator = members_iterate(members);
	int64_t now_ms = field_clock_ms(call);
	size_t step = 0;

	for (const char *at; (at = members_step(&iterator)) && reply_continues_at(call, step);
	     step++)
		if (!members_expired(&members, at, now_ms))
			reply_member(call, &members, at, parts);
}

void reply_members(struct call *call, const struct members *members, unsigned parts)
{
	if (members->layout == LAYOUT_PACK)
		reply_each(call, *members, LAYOUT_PACK, parts);
	else if (members->layout == LAYOUT_INTEGERS)
		reply_each(call, *members, LAYOUT_INTEGERS, PART_NAME);
	else
		reply_each(call, *members, LAYOUT_RECORDS, parts);
}

struct member_scan {
	struct call *call;
	struct members members;
	struct scan_options options;
	size_t met, replies;
};

static void scan_visit(void *context, void *at)
{
	struct member_scan *scan = context;
	char digits[INTEGER_TEXT_MAX];
	struct span name = members_name(&scan->members, at, digits);

	call_keep_alive_at(scan->call, scan->met++);
	if (members_expired(&scan->members, at, field_clock_ms(scan->call)) ||
	    !scan_matches(&scan->options, name))
		return;
	reply_bulk(scan->call, name);
	scan->replies++;
	if (scan->members.paired && !scan->options.no_values) {
		reply_member(scan->call, &scan->members, at, PART_VALUE);
		scan->replies++;
	}
}

static void gather(void *positions, void *at)
{
	*(void **)buffer_extend(positions, sizeof(at)) = at;
}

static void reply_scanned(struct member_scan *scan, uint64_t cursor)
{
	struct buffer found = { 0 };
	struct table_scan step = { record_name, gather, &found, false, scan->options.count };
	bool whole = scan->members.layout != LAYOUT_RECORDS;

	scan_reply_cursor(scan->call,
			  whole ? 0 : table_scan(&scan->members.records->table, cursor, &step));

	struct outbox_gap gap = reply_open(scan->call);
	struct members_iterator iterator = members_iterate(scan->members);

	for (const char *at; whole && (at = members_step(&iterator));)
		scan_visit(scan, (void *)at);
	for (size_t i = 0; i < found.len / sizeof(void *); i++)
		scan_visit(scan, ((void **)found.data)[i]);
	reply_close_array(scan->call, gap, scan->replies);
	buffer_free(&found);
}

void scan_members(struct call *call, enum type type)
{
	struct member_scan scan = { .call = call };
	uint64_t cursor;

	if (!scan_read_cursor(call, 2, &cursor))
		return;

	const struct entry *entry = call_read(call, 1, type);

	if (call_failed(call) ||
	    (entry &&
	     !scan_read_options(call, 3, type == TYPE_HASH ? SCAN_NOVALUES : 0, &scan.options)))
		return;
	scan.members = members_of(entry);
	reply_scanned(&scan, cursor);
}

static bool has_records(const struct entry *entry)
{
	return entry->form == FORM_OBJECT && (entry->type == TYPE_SET || entry->type == TYPE_HASH);
}

bool prefetch_names(const struct entry *entry, const struct span *argv, uint32_t argc,
		    uint32_t first, uint32_t step, unsigned round)
{
	if (!has_records(entry))
		return false;
	if (round == 0) {
		prefetch_line(records_of(entry));
		return first < argc;
	}

	const struct table *table = &records_of(entry)->table;
	uint32_t end = MIN(argc, first + MEMBERS_BATCH * step);
	bool again = round == 1;

	for (uint32_t i = first; i < end; i += step) {
		bool further = false;

		if (round == 1)
			table_prefetch_bucket(table, hash_bytes(argv[i]));
		else
			table_prefetch_item(table, hash_bytes(argv[i]), round - 1, &further);
		again |= further;
	}
	return again && round <= PREFETCH_BUCKETS_MAX;
}

bool prefetch_collection(const void *entry, const struct span *argv, uint32_t argc, unsigned round)
{
	return prefetch_names(entry, argv, argc, argc, 1, round);
}

bool prefetch_member(const void *entry, const struct span *argv, uint32_t argc UNUSED,
		     unsigned round)
{
	return prefetch_names(entry, argv, 3, 2, 1, round);
}

bool prefetch_members(const void *entry, const struct span *argv, uint32_t argc, unsigned round)
{
	return prefetch_names(entry, argv, argc, 2, 1, round);
}

void prefetch_later_names(struct call *call, const struct entry *entry, struct name_range names,
			  uint32_t index)
{
	if (index % KEEP_ALIVE_STEPS == 0)
		call_keep_alive(call);
	for (unsigned round = 1; entry && round <= 2; round++)
		prefetch_names(entry, call->argv, names.first + names.count * names.step,
			       names.first + index * names.step, names.step, round);
}

void effect_join(struct call *call, const struct span *head, size_t head_count, struct texts *tail)
{
	size_t argc = head_count + tail->count;
	struct span *argv = mem_alloc(argc * sizeof(*argv));
	const char *cursor = tail->bytes.data;

	for (size_t i = 0; i < argc; i++)
		argv[i] = i < head_count ? head[i] : texts_next(&cursor);
	call_effect(call, argv, argc);
	mem_free(argv);
	buffer_free(&tail->bytes);
	*tail = (struct texts){ 0 };
}

void remove_named(struct call *call, struct key *key, enum event_class class, const char *event)
{
	struct name_range names = names_from(call, 2, 1);
	uint32_t removed = 0;

	for (uint32_t i = 0; i < names.count; i++) {
		struct span name = *name_at(call, key->entry, names, i);

		if (!members_remove(key, name))
			continue;
		removed++;
		if (class == EVENT_HASH)
			notify_subkey(call, name);
	}
	if (removed)
		call_shrunk(call, key, class, event, !members_count(key->entry));
	reply_integer(call, removed);
}

void walk_members(const struct entry *entry,
		  void (*visit)(void *context, const struct span *fields, size_t count),
		  void *context)
{
	struct members_iterator iterator = members_iterate(members_of(entry));
	char digits[INTEGER_TEXT_MAX];
	struct member member;

	while (members_next(&iterator, &member)) {
		struct span fields[] = { member.name, member.value,
					 integer_text(digits, member.expiry_ms) };

		visit(context, fields,
		      1 + iterator.members.paired + (member.expiry_ms != EXPIRY_NONE));
	}
}
