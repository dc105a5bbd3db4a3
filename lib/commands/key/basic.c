/* Deleting keys, and asking whether they exist. */
#include "commands/key/key.h"

static void delete_keys(struct call *call)
{
	int64_t deleted = 0;

	for (uint32_t i = 1; i < call->argc; i++) {
		struct key key;

		call_open(call, &key, i, TYPE_ANY, OPEN_WRITE | OPEN_NO_TOUCH);
		if (!key.entry)
			continue;
		key_delete(&key);
		call_changed(call, &key, EVENT_GENERIC, "del");
		deleted++;
	}
	reply_integer(call, deleted);
}

static void count_present(struct call *call, unsigned open_flags)
{
	int64_t present = 0;

	for (uint32_t i = 1; i < call->argc; i++) {
		struct key key;

		call_open(call, &key, i, TYPE_ANY, open_flags);
		present += key.entry != NULL;
	}
	reply_integer(call, present);
}

static void exists(struct call *call)
{
	count_present(call, OPEN_NO_TOUCH);
}

static void touch(struct call *call)
{
	count_present(call, OPEN_READ);
}

static void type_of_key(struct call *call)
{
	struct key key;

	call_open(call, &key, 1, TYPE_ANY, OPEN_NO_TOUCH);
	reply_status(call, key.entry ? type_name(key.entry->type) : "none");
}

#define ON_EACH_KEY(key_flags)                                                               \
	.arity = -2, .categories = ACL_KEYSPACE, .keys = { KEY_RANGE(1, -1, 1, key_flags) }, \
	.syntax = "key [key ...]", .tips = "request_policy:multi_shard response_policy:agg_sum"

const struct command key_basic_commands[] = {
	{ "del", delete_keys, ON_EACH_KEY(KEY_RM | KEY_DELETE), .flags = CMD_WRITE,
	  .summary = "Removes keys; large values are freed in the background." },
	{ "unlink", delete_keys, ON_EACH_KEY(KEY_RM | KEY_DELETE), .flags = CMD_WRITE | CMD_FAST,
	  .summary = "The same as DEL." },
	{ "exists", exists, ON_EACH_KEY(KEY_RO), .flags = CMD_READ | CMD_FAST,
	  .summary = "Counts the named keys that are present." },
	{ "touch", touch, ON_EACH_KEY(KEY_RO), .flags = CMD_READ | CMD_FAST,
	  .summary = "Marks keys as just used, and counts those that are present." },
	{ "type", type_of_key, .arity = 2, .flags = CMD_READ | CMD_FAST, .categories = ACL_KEYSPACE,
	  .keys = { KEY_AT(1, KEY_RO) }, .syntax = "key",
	  .summary = "Names the kind of value that a key holds." },
	{ 0 },
};
