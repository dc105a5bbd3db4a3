/* OBJECT: how a value is kept, and how it has been used. Asking does not count as use. */
#include "commands/key/key.h"

#define POLICY_CHANGE_NOTE                                                                         \
	" Please note that when switching between policies at runtime LRU and LFU data will take " \
	"some time to adjust."

/* Replies with a null if the key is absent. */
static const struct entry *inspect(struct call *call)
{
	struct key key;

	call_open(call, &key, 2, TYPE_ANY, OPEN_NO_TOUCH | OPEN_QUIET);
	if (!key.entry)
		reply_null(call);
	return key.entry;
}

static void object_encoding(struct call *call)
{
	const struct entry *entry = inspect(call);

	if (entry)
		reply_text(call, call->node->types[entry->type]->encoding(entry));
}

static void object_references(struct call *call)
{
	const struct entry *entry = inspect(call);

	if (entry)
		reply_integer(call, entry->form == FORM_BLOB ? entry_blob(entry)->references : 1);
}

static void object_idle_time(struct call *call)
{
	const struct entry *entry = inspect(call);

	if (entry && call->node->access.by_frequency)
		reply_error(call, "ERR An LFU maxmemory policy is selected, idle time not "
				  "tracked." POLICY_CHANGE_NOTE);
	else if (entry)
		reply_integer(call, access_idle_s(entry, call->now_ms));
}

static void object_frequency(struct call *call)
{
	const struct entry *entry = inspect(call);

	if (entry && !call->node->access.by_frequency)
		reply_error(call,
			    "ERR An LFU maxmemory policy is not selected, access frequency not "
			    "tracked." POLICY_CHANGE_NOTE);
	else if (entry)
		reply_integer(call, access_frequency(&call->node->access, entry, call->now_ms));
}

#define INSPECTS                                                                                  \
	.arity = 3, .flags = CMD_READ, .categories = ACL_KEYSPACE, .keys = { KEY_AT(2, KEY_RO) }, \
	.syntax = "key", .tips = "nondeterministic_output"

const struct command key_object_commands[] = {
	{ "object", .arity = -2, .summary = "Shows how values are kept and used." },
	{ "object|encoding", object_encoding, INSPECTS,
	  .summary = "Names the form in which a value is kept." },
	{ "object|refcount", object_references, INSPECTS,
	  .summary = "Counts the keys and unsent replies that share a value." },
	{ "object|idletime", object_idle_time, INSPECTS,
	  .summary = "Tells how many seconds ago a key was last used." },
	{ "object|freq", object_frequency, INSPECTS,
	  .summary = "Tells how often a key is used, on the eviction policy's logarithmic scale." },
	{ "object|help", reply_help, .arity = 2, .flags = CMD_LOADING | CMD_STALE,
	  .categories = ACL_KEYSPACE, .summary = "Lists the subcommands of OBJECT." },
	{ 0 },
};
