/* Commands on the members of one set, and SMOVE. */
#include "commands/set/family.h"

static void add_members(struct call *call)
{
	struct name_range names = names_from(call, 2, 1);
	uint32_t added = 0;
	struct key key;

	if (!call_open(call, &key, 1, TYPE_SET, OPEN_WRITE))
		return;
	set_reserve(&key, names.count, set_limits(call));
	for (uint32_t i = 0; i < names.count; i++)
		added += set_add(&key, *name_at(call, key.entry, names, i), set_limits(call));
	if (added)
		call_changed(call, &key, EVENT_SET, "sadd");
	reply_integer(call, added);
}

static void remove_members(struct call *call)
{
	struct key key;

	if (call_open(call, &key, 1, TYPE_SET, OPEN_WRITE))
		remove_named(call, &key, EVENT_SET, "srem");
}

static void move_member(struct call *call)
{
	struct span name = call->argv[3];
	struct key from, to;

	if (!call_open(call, &from, 1, TYPE_SET, OPEN_WRITE) ||
	    (from.entry && !call_open(call, &to, 2, TYPE_SET, OPEN_WRITE)))
		return;
	if (!from.entry || from.entry == to.entry) {
		reply_integer(call, set_contains(from.entry, name));
		return;
	}

	bool moved = members_remove(&from, name);

	if (moved)
		call_shrunk(call, &from, EVENT_SET, "srem", !members_count(from.entry));
	if (moved && set_add(&to, name, set_limits(call)))
		call_changed(call, &to, EVENT_SET, "sadd");
	reply_integer(call, moved);
}

static void count_members(struct call *call)
{
	const struct entry *entry = call_read(call, 1, TYPE_SET);

	if (!call_failed(call))
		reply_integer(call, (int64_t)members_count(entry));
}

static void test_member(struct call *call)
{
	const struct entry *entry = call_read(call, 1, TYPE_SET);

	if (!call_failed(call))
		reply_integer(call, set_contains(entry, call->argv[2]));
}

static void test_members(struct call *call)
{
	const struct entry *entry = call_read(call, 1, TYPE_SET);
	struct name_range names = names_from(call, 2, 1);

	if (call_failed(call))
		return;
	reply_array(call, names.count);
	for (uint32_t i = 0; i < names.count; i++)
		reply_integer(call, set_contains(entry, *name_at(call, entry, names, i)));
}

static void reply_whole_set(struct call *call, const struct entry *entry)
{
	struct members members = members_of(entry);

	reply_set(call, members.count);
	reply_members(call, &members, PART_NAME);
}

static void list_members(struct call *call)
{
	const struct entry *entry = call_read(call, 1, TYPE_SET);

	if (!call_failed(call))
		reply_whole_set(call, entry);
}

/* For a command whose only option is a count. */
static bool read_count(struct call *call, int64_t least, const char *error, int64_t *count)
{
	*count = 1;
	if (call->argc > 3) {
		reply_error(call, ERROR_SYNTAX);
		return false;
	}
	return call->argc == 2 || argument_in_range(call, 2, least, INT64_MAX, error, count);
}

static void pop_some(struct call *call, struct key *key, size_t count)
{
	struct texts popped = { 0 };

	for (size_t i = 0; i < count; i++) {
		struct members members = members_of(key->entry);
		const char *at = members_random(&members, &call->worker->random);
		char digits[INTEGER_TEXT_MAX];
		struct span name = members_name(&members, at, digits);

		reply_bulk(call, name);
		effect_note(call, &popped, name);
		members_remove_at(key, at);
		call_keep_alive_at(call, i);
	}
	call_shrunk(call, key, EVENT_SET, "spop", !members_count(key->entry));
	EFFECT_SEND(call, &popped, SPAN("SREM"), key->name);
}

static void pop_members(struct call *call)
{
	struct key key;
	int64_t count;

	if (!read_count(call, 0, ERROR_NOT_POSITIVE, &count) ||
	    !call_open(call, &key, 1, TYPE_SET, OPEN_WRITE))
		return;
	if (call->argc == 2 && !key.entry) {
		reply_null(call);
	} else if (!key.entry || !count) {
		reply_set(call, 0);
	} else if (call->argc == 3 && (size_t)count >= members_count(key.entry)) {
		reply_whole_set(call, key.entry);
		call_shrunk(call, &key, EVENT_SET, "spop", true);
		CALL_EFFECT(call, SPAN("DEL"), key.name);
	} else {
		if (call->argc == 3)
			reply_set(call, count);
		pop_some(call, &key, count);
	}
}

static void sample_members(struct call *call)
{
	struct key key;
	int64_t count;

	if (!read_count(call, -INT64_MAX, NULL, &count) ||
	    !call_open(call, &key, 1, TYPE_SET, OPEN_READ))
		return;
	if (call->argc == 2)
		reply_random_member(call, key.entry);
	else
		reply_sample(call, key.entry, count, PART_NAME);
}

static void scan_set(struct call *call)
{
	scan_members(call, TYPE_SET);
}

#define SET_ROW(command_flags, key_flags, hook)                                            \
	.flags = (command_flags), .categories = ACL_SET, .keys = { KEY_AT(1, key_flags) }, \
	.prefetch = (hook)

const struct command set_basic_commands[] = {
	{ "sadd", add_members, .arity = -3,
	  SET_ROW(CMD_WRITE | CMD_DENY_OOM | CMD_FAST, KEY_RW | KEY_INSERT, prefetch_members),
	  .syntax = "key member [member ...]", .summary = "Puts members in a set." },
	{ "srem", remove_members, .arity = -3,
	  SET_ROW(CMD_WRITE | CMD_FAST, KEY_RW | KEY_DELETE, prefetch_members),
	  .syntax = "key member [member ...]", .summary = "Takes members out of a set." },
	{ "smove", move_member, .arity = 4, .flags = CMD_WRITE | CMD_FAST, .categories = ACL_SET,
	  .keys = { KEY_AT(1, KEY_RW | KEY_ACCESS | KEY_DELETE), KEY_AT(2, KEY_RW | KEY_INSERT) },
	  .prefetch = prefetch_collection, .syntax = "source destination member",
	  .summary = "Takes a member out of one set and puts it in another." },
	{ "scard", count_members, .arity = 2,
	  SET_ROW(CMD_READ | CMD_FAST, KEY_RO, prefetch_collection), .syntax = "key",
	  .summary = "Counts a set's members." },
	{ "sismember", test_member, .arity = 3,
	  SET_ROW(CMD_READ | CMD_FAST, KEY_RO, prefetch_member), .syntax = "key member",
	  .summary = "Tells whether a set holds a member." },
	{ "smismember", test_members, .arity = -3,
	  SET_ROW(CMD_READ | CMD_FAST, KEY_RO | KEY_ACCESS, prefetch_members),
	  .syntax = "key member [member ...]",
	  .summary = "Tells which of these members a set holds." },
	{ "smembers", list_members, .arity = 2,
	  SET_ROW(CMD_READ, KEY_RO | KEY_ACCESS, prefetch_collection),
	  .tips = "nondeterministic_output_order", .syntax = "key",
	  .summary = "Lists a whole set." },
	{ "spop", pop_members, .arity = -2,
	  SET_ROW(CMD_WRITE | CMD_FAST, KEY_RW | KEY_ACCESS | KEY_DELETE, prefetch_collection),
	  .tips = "nondeterministic_output", .syntax = "key [count]",
	  .summary = "Takes members out of a set at random, and gives them." },
	{ "srandmember", sample_members, .arity = -2,
	  SET_ROW(CMD_READ, KEY_RO | KEY_ACCESS, prefetch_collection),
	  .tips = "nondeterministic_output", .syntax = "key [count]",
	  .summary = "Picks members of a set at random; a negative count allows repeats." },
	{ "sscan", scan_set, .arity = -3,
	  SET_ROW(CMD_READ, KEY_RO | KEY_ACCESS, prefetch_collection),
	  .tips = "nondeterministic_output", .syntax = "key cursor [MATCH pattern] [COUNT count]",
	  .summary = "Lists a set a part at a time." },
	{ 0 },
};
