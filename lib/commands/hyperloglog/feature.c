#include "commands/hyperloglog/family.h"

static void add(struct call *call)
{
	struct key key;
	uint32_t next = 2;
	int result = 0;

	if (!hll_open(call, &key, 1, OPEN_WRITE))
		return;

	bool changed = !key.entry;

	if (!key.entry)
		hll_create(&key);
	for (; next < call->argc; next++) {
		result = hll_add(&key, call->argv[next], hll_options(call));
		if (UNLIKELY(result < 0))
			break;
		changed |= result;
	}
	if (changed)
		call_changed(call, &key, EVENT_STRING, "pfadd");
	if (LIKELY(result >= 0)) {
		reply_integer(call, changed);
		return;
	}
	/* Damage shows only when an element reaches it, and those before have been added. */
	if (changed)
		call_effect(call, call->argv, next);
	reply_error(call, ERROR_HLL_DAMAGED);
}

/* Gathers every key argument. Says in `*dense` whether any was. */
static bool gather(struct call *call, struct hll_registers *registers, bool *dense)
{
	for (uint32_t i = 1; i < call->argc; i++) {
		struct key key;

		if (!hll_open(call, &key, i, OPEN_READ))
			return false;
		call_keep_alive_at(call, i);
		if (!key.entry)
			continue;
		*dense |= hll_is_dense(entry_value(key.entry));
		if (hll_gather(entry_value(key.entry), hll_options(call), registers)) {
			reply_error(call, ERROR_HLL_DAMAGED);
			return false;
		}
	}
	return true;
}

static NOINLINE void count_union(struct call *call)
{
	struct hll_registers registers = { 0 };

	if (gather(call, &registers, &(bool){ false }))
		reply_integer(call, hll_count_registers(&registers, hll_options(call)));
}

/* The cached count is part of the string, so storing it is a change, though with no event. */
static NOINLINE void recount(struct call *call, struct span value)
{
	uint64_t count;
	struct key key;

	if (hll_count(value, hll_options(call), &count)) {
		reply_error(call, ERROR_HLL_DAMAGED);
		return;
	}
	reply_integer(call, count);
	if (call->node->keep_data && !(call->flags & CALL_REPLAY))
		return;
	call_open(call, &key, 1, TYPE_STRING, OPEN_WRITE | OPEN_NO_TOUCH);
	hll_set_cache(&key, count);
	call_changed(call, &key, EVENT_STRING, NULL);
}

static void count(struct call *call)
{
	struct key key;

	if (call->argc > 2) {
		count_union(call);
		return;
	}
	if (!hll_open(call, &key, 1, OPEN_READ))
		return;

	uint64_t cache = key.entry ? hll_cache(entry_value(key.entry)) : 0;

	if (cache & HLL_CACHE_STALE)
		recount(call, entry_value(key.entry));
	else
		reply_integer(call, cache);
}

static void merge(struct call *call)
{
	struct hll_registers registers = { 0 };
	bool dense = false;
	struct key key;

	if (!gather(call, &registers, &dense))
		return;
	call_open(call, &key, 1, TYPE_STRING, OPEN_WRITE | OPEN_NO_TOUCH);
	if (!key.entry)
		hll_create(&key);
	hll_assign(&key, &registers, dense, hll_options(call));
	call_changed(call, &key, EVENT_STRING, "pfadd");
	reply_ok(call);
}

static bool prefetch_header(const void *entry, UNUSED const struct span *argv, UNUSED uint32_t argc,
			    UNUSED unsigned round)
{
	if (((const struct entry *)entry)->form == FORM_BLOB)
		prefetch_line(entry_blob(entry));
	return false;
}

static const struct command commands[] = {
	{ "pfadd", add, .arity = -2, .flags = CMD_WRITE | CMD_DENY_OOM | CMD_FAST,
	  .categories = ACL_HYPERLOGLOG, .keys = { KEY_AT(1, KEY_RW | KEY_INSERT) },
	  .prefetch = prefetch_header, .syntax = "key [element [element ...]]",
	  .summary = "Adds elements to a HyperLogLog, and tells whether that changed it." },
	{ "pfcount", count, .arity = -2, .flags = CMD_READ | CMD_MAY_REPLICATE,
	  .categories = ACL_HYPERLOGLOG, .keys = { KEY_RANGE(1, -1, 1, KEY_RW | KEY_ACCESS) },
	  .prefetch = prefetch_header, .syntax = "key [key ...]",
	  .summary = "Estimates how many different elements the HyperLogLogs have been given." },
	{ "pfmerge", merge, .arity = -2, .flags = CMD_WRITE | CMD_DENY_OOM,
	  .categories = ACL_HYPERLOGLOG,
	  .keys = { KEY_AT(1, KEY_RW | KEY_ACCESS | KEY_INSERT),
		    KEY_RANGE(2, -1, 1, KEY_RO | KEY_ACCESS) },
	  .syntax = "destkey [sourcekey [sourcekey ...]]",
	  .summary = "Adds all that some HyperLogLogs have been given to another." },
	{ 0 },
};

#define SETTINGS_OWNER struct hll_options
static const struct setting settings[] = {
	SETTING_BYTES(
		"hll-sparse-max-bytes", sparse_bytes_max, .initial = 3000,
		.help = "The size beyond which a HyperLogLog takes its dense form, of 12 KiB"),
	{ 0 },
};

static int start(struct node *node, UNUSED struct buffer *error)
{
	struct hll_options *options = node->state[FEATURE_HYPERLOGLOG];

	options->simd = hll_best_simd();
	return 0;
}

const struct feature hyperloglog_feature = {
	.group = "hyperloglog",
	.commands = COMMAND_TABLES(commands, hll_inspect_commands),
	.settings = settings,
	.state_size = sizeof(struct hll_options),
	.start = start,
};
