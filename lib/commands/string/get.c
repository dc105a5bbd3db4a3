/* Reading whole strings. */
#include "commands/string/strings.h"

#define KEYS_BETWEEN_CHECKS 256

static void get(struct call *call)
{
	const struct entry *entry = call_read(call, 1, TYPE_STRING);

	if (LIKELY(entry) || !call_failed(call))
		reply_string(call, entry);
}

static void get_many(struct call *call)
{
	reply_array(call, call->argc - 1);
	for (uint32_t i = 1; i < call->argc; i++) {
		if (i % KEYS_BETWEEN_CHECKS == 0 && reply_overflowed(call))
			return;

		const struct entry *entry = call_read(call, i, TYPE_ANY);

		reply_string(call, entry && entry->type == TYPE_STRING ? entry : NULL);
	}
}

static void get_and_delete(struct call *call)
{
	struct key key;

	if (!call_open(call, &key, 1, TYPE_STRING, OPEN_WRITE | OPEN_COUNTED))
		return;
	reply_string(call, key.entry);
	if (key.entry)
		call_delete(call, &key);
}

static void get_and_expire(struct call *call)
{
	struct options options;
	int64_t expiry_ms = EXPIRY_NONE;
	struct key key;

	if (!options_read(call, 2, OPTIONS_TIME | OPTION_PERSIST, &options) ||
	    !call_open(call, &key, 1, TYPE_STRING, OPEN_WRITE | OPEN_COUNTED) ||
	    (key.entry && !options_expiry(call, &options, &expiry_ms)))
		return;
	reply_string(call, key.entry);
	if (expiry_ms != EXPIRY_NONE)
		call_expire(call, &key, expiry_ms);
	else if (options.given & OPTION_PERSIST && key.entry && key.entry->expires)
		call_persist(call, &key);
}

const struct command string_get_commands[] = {
	{ "get", get, .arity = 2, STRING_READ(CMD_FAST), .syntax = "key",
	  .summary = "Reads a string." },
	{ "mget", get_many, .arity = -2, .flags = CMD_READ | CMD_FAST, .categories = ACL_STRING,
	  .keys = { KEY_RANGE(1, -1, 1, KEY_RO | KEY_ACCESS) }, .syntax = "key [key ...]",
	  .summary = "Reads several strings at one instant.",
	  .tips = "request_policy:multi_shard" },
	{ "getdel", get_and_delete, .arity = 2,
	  STRING_WRITE(CMD_FAST, KEY_RW | KEY_ACCESS | KEY_DELETE), .syntax = "key",
	  .summary = "Reads a string and removes its key." },
	{ "getex", get_and_expire, .arity = -2,
	  STRING_WRITE(CMD_FAST, KEY_RW | KEY_ACCESS | KEY_UPDATE),
	  .syntax = "key [" SYNTAX_TIME " | PERSIST]",
	  .summary = "Reads a string and changes when it expires." },
	{ 0 },
};
