/* Reading a hash's fields and values. */
#include "commands/hash/family.h"

/* Picking at random slows as expired fields pile up, so it removes some on its way. */
#define EXPIRED_PER_SAMPLE 1024

/* Finds argument 2. False after an error. */
static ALWAYS_INLINE bool look_up(struct call *call, struct members *fields, const char **at)
{
	struct key key;

	if (!open_fields(call, &key, OPEN_READ, ONE_FIELD))
		return false;
	*fields = members_of(key.entry);
	*at = find_field(call, fields, call->argv[2]);
	return true;
}

static void get_value(struct call *call)
{
	struct members fields;
	const char *at;

	if (look_up(call, &fields, &at))
		reply_field(call, &fields, at);
}

static void test_field(struct call *call)
{
	struct members fields;
	const char *at;

	if (look_up(call, &fields, &at))
		reply_integer(call, at != NULL);
}

static void measure_value(struct call *call)
{
	char digits[INTEGER_TEXT_MAX];
	struct members fields;
	const char *at;

	if (look_up(call, &fields, &at))
		reply_integer(call, at ? (int64_t)members_value(&fields, at, digits).len : 0);
}

static void get_values(struct call *call)
{
	struct name_range names = names_from(call, 2, 1);
	struct key key;

	if (!open_fields(call, &key, OPEN_READ, names))
		return;

	struct members fields = members_of(key.entry);

	reply_array(call, names.count);
	for (uint32_t i = 0; i < names.count && !(i >= MEMBERS_BATCH && reply_overflowed(call));
	     i++)
		reply_field(call, &fields,
			    find_field(call, &fields, *name_at(call, key.entry, names, i)));
}

static void count_fields(struct call *call)
{
	struct members fields = members_of(call_read(call, 1, TYPE_HASH));

	if (!call_failed(call))
		reply_integer(call, (int64_t)live_count(call, &fields));
}

static void list_parts(struct call *call, unsigned parts)
{
	struct members fields = members_of(call_read(call, 1, TYPE_HASH));

	if (call_failed(call))
		return;
	if (parts == (PART_NAME | PART_VALUE))
		reply_map(call, live_count(call, &fields));
	else
		reply_array(call, live_count(call, &fields));
	reply_members(call, &fields, parts);
}

static void list_names(struct call *call)
{
	list_parts(call, PART_NAME);
}

static void list_values(struct call *call)
{
	list_parts(call, PART_VALUE);
}

static void list_pairs(struct call *call)
{
	list_parts(call, PART_NAME | PART_VALUE);
}

static bool read_sample_options(struct call *call, int64_t *count, unsigned *parts)
{
	if (!argument_in_range(call, 2, -INT64_MAX, INT64_MAX, NULL, count))
		return false;
	if (call->argc == 3)
		return true;
	if (call->argc > 4 || !argument_is(call, 3, "withvalues"))
		reply_error(call, ERROR_SYNTAX);
	else if (*count < -INT64_MAX / 2 || *count > INT64_MAX / 2)
		reply_error(call, "ERR value is out of range");
	*parts |= PART_VALUE | (call->protocol == 2 ? 0 : PART_NESTED);
	return !call_failed(call);
}

static void sample_fields(struct call *call)
{
	unsigned parts = PART_NAME;
	int64_t count = 1;
	struct key key;

	if ((call->argc > 2 && !read_sample_options(call, &count, &parts)) ||
	    !call_open(call, &key, 1, TYPE_HASH, OPEN_READ))
		return;
	if (may_expire_fields(call, &key))
		expire_due_fields(call, &key, EXPIRED_PER_SAMPLE);
	if (call->argc == 2)
		reply_random_member(call, key.entry);
	else
		reply_sample(call, key.entry, count, parts);
}

static void scan_hash(struct call *call)
{
	scan_members(call, TYPE_HASH);
}

#define WHOLE_ROW(tip) HASH_ROW(CMD_READ, KEY_RO | KEY_ACCESS, prefetch_collection), .tips = (tip)
#define LIST_ROW .arity = 2, WHOLE_ROW("nondeterministic_output_order"), .syntax = "key"

const struct command hash_read_commands[] = {
	{ "hget", get_value, .arity = 3,
	  HASH_ROW(CMD_READ | CMD_FAST, KEY_RO | KEY_ACCESS, prefetch_member),
	  .syntax = "key field", .summary = "Gives one field's value." },
	{ "hmget", get_values, .arity = -3,
	  HASH_ROW(CMD_READ | CMD_FAST, KEY_RO | KEY_ACCESS, prefetch_members),
	  .syntax = "key field [field ...]", .summary = "Gives the values of several fields." },
	{ "hexists", test_field, .arity = 3, HASH_ROW(CMD_READ | CMD_FAST, KEY_RO, prefetch_member),
	  .syntax = "key field", .summary = "Tells whether a hash has a field." },
	{ "hstrlen", measure_value, .arity = 3,
	  HASH_ROW(CMD_READ | CMD_FAST, KEY_RO, prefetch_member), .syntax = "key field",
	  .summary = "Counts the bytes of a field's value." },
	{ "hlen", count_fields, .arity = 2,
	  HASH_ROW(CMD_READ | CMD_FAST, KEY_RO, prefetch_collection), .syntax = "key",
	  .summary = "Counts a hash's fields." },
	{ "hkeys", list_names, LIST_ROW, .summary = "Lists a hash's field names." },
	{ "hvals", list_values, LIST_ROW, .summary = "Lists a hash's values." },
	{ "hgetall", list_pairs, LIST_ROW, .summary = "Lists a hash's fields with their values." },
	{ "hrandfield", sample_fields, .arity = -2, WHOLE_ROW("nondeterministic_output"),
	  .syntax = "key [count [WITHVALUES]]",
	  .summary = "Picks fields of a hash at random; a negative count allows repeats." },
	{ "hscan", scan_hash, .arity = -3, WHOLE_ROW("nondeterministic_output"),
	  .syntax = "key cursor [MATCH pattern] [COUNT count] [NOVALUES]",
	  .summary = "Lists a hash a part at a time." },
	{ 0 },
};
