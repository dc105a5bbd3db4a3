/* Storing whole strings. */
#include "commands/string/strings.h"

#define SET_OPTIONS (OPTIONS_PRESENCE | OPTIONS_MATCH | OPTION_GET | OPTIONS_TIME | OPTION_KEEPTTL)
#define MSETEX_OPTIONS (OPTIONS_PRESENCE | OPTIONS_TIME | OPTION_KEEPTTL)

void string_effect(struct call *call, struct span name, struct span value, int64_t expiry_ms)
{
	char text[INTEGER_TEXT_MAX];

	if (expiry_ms == EXPIRY_NONE)
		CALL_EFFECT(call, SPAN("SET"), name, value);
	else if (expiry_ms == EXPIRY_KEEP)
		CALL_EFFECT(call, SPAN("SET"), name, value, SPAN("KEEPTTL"));
	else
		CALL_EFFECT(call, SPAN("SET"), name, value, SPAN("PXAT"),
			    integer_text(text, expiry_ms));
}

/* Keeps the memory that it arrived in, unless that may be on another NUMA node than the key. */
static NOINLINE void set_long(struct call *call, struct key *key, struct span value,
			      int64_t expiry_ms)
{
	bool is_near = call->node->slots[hash_slot(key->hash)].numa_node == call->worker->numa_node;
	struct blob *blob =
		call->session && is_near ? input_share(&call->session->input, value) : NULL;

	key_set_blob(key, blob ? blob : blob_from(value), expiry_ms);
}

static ALWAYS_INLINE void replace(struct call *call, struct key *key, struct span value,
				  int64_t expiry_ms)
{
	enum type old_type = key_type(key);

	if (LIKELY(value.len < INPUT_SHARED_BYTES_MIN))
		key_set_string(key, value, expiry_ms);
	else
		set_long(call, key, value, expiry_ms);
	call_notify_replaced(call, key, old_type);
}

/* Stores the argument after a key under that key, with no expiry time. */
static ALWAYS_INLINE void store_pair(struct call *call, uint32_t index)
{
	struct key key;

	call_open(call, &key, index, TYPE_ANY, OPEN_WRITE);
	replace(call, &key, call->argv[index + 1], EXPIRY_NONE);
	call_changed(call, &key, EVENT_STRING, "set");
}

static void store(struct call *call, struct key *key, struct span value, int64_t expiry_ms)
{
	bool timed = expiry_ms > 0;

	if (timed && call_has_passed(call, expiry_ms)) {
		if (key->entry)
			call_delete(call, key);
		return;
	}
	replace(call, key, value, expiry_ms);
	call_changed(call, key, EVENT_STRING, "set");
	if (timed)
		call_notify(call, key, EVENT_GENERIC, "expire");
	string_effect(call, key->name, value, expiry_ms);
}

static bool presence_allows(unsigned given, const struct entry *entry)
{
	return !(given & (entry ? OPTION_NX : OPTION_XX));
}

static bool conditions_allow(struct call *call, const struct options *options,
			     const struct entry *entry)
{
	unsigned match = options->given & OPTIONS_MATCH;

	if (!presence_allows(options->given, entry))
		return false;
	if (!match)
		return true;
	if (!entry)
		return match & (OPTION_IFNE | OPTION_IFDNE);
	if (entry->type != TYPE_STRING) {
		reply_error(call, ERROR_WRONG_TYPE);
		return false;
	}
	return string_matches(call, entry, match, call->argv[options->operands[OPERAND_MATCH]]);
}

static void set_as_told(struct call *call, const struct options *options, struct span value)
{
	bool gets = options->given & OPTION_GET;
	int64_t expiry_ms;
	struct key key;

	if (!options_expiry(call, options, &expiry_ms) ||
	    !call_open(call, &key, 1, gets ? TYPE_STRING : TYPE_ANY,
		       OPEN_WRITE | (gets ? OPEN_COUNTED : 0)))
		return;

	bool allowed = conditions_allow(call, options, key.entry);

	if (call_failed(call))
		return;
	if (gets)
		reply_string(call, key.entry);
	else if (allowed)
		reply_ok(call);
	else
		reply_null(call);
	if (allowed)
		store(call, &key, value, expiry_ms);
}

static void set(struct call *call)
{
	struct options options;

	if (LIKELY(call->argc == 3)) {
		store_pair(call, 1);
		reply_ok(call);
	} else if (options_read(call, 3, SET_OPTIONS, &options)) {
		set_as_told(call, &options, call->argv[2]);
	}
}

static void set_for_seconds(struct call *call)
{
	set_as_told(call, &(struct options){ OPTION_EX, { [OPERAND_TIME] = 2 } }, call->argv[3]);
}

static void set_for_milliseconds(struct call *call)
{
	set_as_told(call, &(struct options){ OPTION_PX, { [OPERAND_TIME] = 2 } }, call->argv[3]);
}

static void get_and_set(struct call *call)
{
	set_as_told(call, &(struct options){ OPTION_GET }, call->argv[2]);
}

static void set_if_absent(struct call *call)
{
	struct key key;

	call_open(call, &key, 1, TYPE_ANY, OPEN_WRITE);
	reply_integer(call, !key.entry);
	if (!key.entry)
		store(call, &key, call->argv[2], EXPIRY_NONE);
}

/* The keys are every other argument from `first` up to `end`. */
static bool presence_allows_all(struct call *call, unsigned given, uint32_t first, uint32_t end)
{
	for (uint32_t i = first; i < end && given & OPTIONS_PRESENCE; i += 2) {
		struct key key;

		call_open(call, &key, i, TYPE_ANY, OPEN_QUIET);
		if (!presence_allows(given, key.entry))
			return false;
	}
	return true;
}

/* Returns whether the pairs were stored. An odd argument is an error. */
static ALWAYS_INLINE bool store_pairs(struct call *call, unsigned presence)
{
	if (call->argc % 2 == 0) {
		reply_wrong_arity(call);
		return false;
	}
	if (!presence_allows_all(call, presence, 1, call->argc))
		return false;
	for (uint32_t i = 1; i < call->argc; i += 2)
		store_pair(call, i);
	return true;
}

static void set_many(struct call *call)
{
	if (store_pairs(call, 0))
		reply_ok(call);
}

static void set_many_if_absent(struct call *call)
{
	bool stored = store_pairs(call, OPTION_NX);

	if (!call_failed(call))
		reply_integer(call, stored);
}

/* Unlike SET, this stores a value whose time has passed, and announces the time first. */
static void store_expiring_pair(struct call *call, uint32_t index, int64_t expiry_ms)
{
	struct key key;

	call_open(call, &key, index, TYPE_ANY, OPEN_WRITE);
	replace(call, &key, call->argv[index + 1], expiry_ms);
	call_changed(call, &key, EVENT_GENERIC, expiry_ms > 0 ? "expire" : NULL);
	call_notify(call, &key, EVENT_STRING, "set");
	string_effect(call, key.name, call->argv[index + 1], expiry_ms);
}

static void set_many_expiring(struct call *call)
{
	struct options options;
	int64_t count, expiry_ms;

	if (!argument_in_range(call, 1, 1, INT32_MAX, "ERR invalid numkeys value", &count))
		return;

	int64_t end = 2 + 2 * count;

	if (end > call->argc) {
		reply_error(call, "ERR wrong number of key-value pairs");
		return;
	}
	if (!options_read(call, end, MSETEX_OPTIONS, &options) ||
	    !options_expiry(call, &options, &expiry_ms))
		return;

	bool allowed = presence_allows_all(call, options.given, 2, end);

	for (uint32_t i = 2; allowed && i < end; i += 2)
		store_expiring_pair(call, i, expiry_ms);
	reply_integer(call, allowed);
}

/* Whether SET reads the old value depends on its options. */
static void find_set_key(const struct span *argv, uint32_t argc, key_visit_fn *visit, void *context)
{
	unsigned given = 0;

	for (uint32_t i = 3; i < argc; i++)
		given |= option_named(argv[i]);
	if (given & OPTION_GET)
		visit(context, 1, KEY_RW | KEY_ACCESS | KEY_UPDATE);
	else
		visit(context, 1, (given & OPTIONS_MATCH ? KEY_RW : KEY_OW) | KEY_UPDATE);
}

#define SETS_MANY .flags = CMD_WRITE | CMD_DENY_OOM, .categories = ACL_STRING
#define SYNTAX_PAIRS "key value [key value ...]"
#define TIPS_ALL_SUCCEED "request_policy:multi_shard response_policy:all_succeeded"

const struct command string_set_commands[] = {
	{ "set", set, .arity = -3,
	  STRING_WRITE(CMD_DENY_OOM, KEY_RW | KEY_ACCESS | KEY_UPDATE | KEY_VARIABLE_FLAGS),
	  .find_keys = find_set_key,
	  .syntax = "key value [NX | XX | " SYNTAX_MATCH "] [GET] [" SYNTAX_TIME " | KEEPTTL]",
	  .summary = "Stores a string in place of any value, if the condition holds." },
	{ "setex", set_for_seconds, .arity = 4, STRING_WRITE(CMD_DENY_OOM, KEY_OW | KEY_UPDATE),
	  .syntax = "key seconds value", .summary = "Stores a string for some seconds." },
	{ "psetex", set_for_milliseconds, .arity = 4,
	  STRING_WRITE(CMD_DENY_OOM, KEY_OW | KEY_UPDATE), .syntax = "key milliseconds value",
	  .summary = "Stores a string for some milliseconds." },
	{ "setnx", set_if_absent, .arity = 3,
	  STRING_WRITE(CMD_DENY_OOM | CMD_FAST, KEY_OW | KEY_INSERT), .syntax = "key value",
	  .summary = "Stores a string if its key is free." },
	{ "getset", get_and_set, .arity = 3, STRING_UPDATE, .syntax = "key value",
	  .summary = "Stores a string and answers with the one that it replaces." },
	{ "mset", set_many, .arity = -3, SETS_MANY,
	  .keys = { KEY_RANGE(1, -1, 2, KEY_OW | KEY_UPDATE) }, .syntax = SYNTAX_PAIRS,
	  .summary = "Stores several strings at one instant.", .tips = TIPS_ALL_SUCCEED },
	{ "msetnx", set_many_if_absent, .arity = -3, SETS_MANY,
	  .keys = { KEY_RANGE(1, -1, 2, KEY_OW | KEY_INSERT) }, .syntax = SYNTAX_PAIRS,
	  .summary = "Stores several strings if all their keys are free." },
	{ "msetex", set_many_expiring, .arity = -4, SETS_MANY,
	  .keys = { KEY_COUNTED(1, 2, KEY_OW | KEY_UPDATE) },
	  .syntax = "numkeys " SYNTAX_PAIRS " [NX | XX] [" SYNTAX_TIME " | KEEPTTL]",
	  .summary = "Stores several strings that expire together.", .tips = TIPS_ALL_SUCCEED },
	{ 0 },
};
