/* What the scripting feature keeps for the node, and for each lcore. */
#pragma once

#include <pthread.h>

#include "script/cache.h"
#include "script/library.h"
#include "script/run.h"
#include "script/script.h"

struct scripting {
	int64_t busy_threshold_ms;
	int64_t memory_bytes_max;
	uint64_t evictions_at_reset;
	struct cache cache;
	struct libraries libraries;
	struct long_runs long_runs;
};

struct lcore_scripting {
	struct vm vm;
	struct compiled_scripts compiled;
};

static inline struct scripting *scripting_of(const struct node *node)
{
	return node->state[FEATURE_SCRIPT];
}

static inline struct lcore_scripting *lcore_scripting_of(const struct worker *worker)
{
	return worker->state[FEATURE_SCRIPT];
}

/* The lcore's interpreter, which is made on first use. */
static inline struct vm *vm_of(struct worker *worker)
{
	struct vm *vm = &lcore_scripting_of(worker)->vm;

	if (UNLIKELY(!vm->lua))
		vm_open(vm);
	return vm;
}

/* Closes the interpreter if it holds no code, and otherwise collects its garbage. */
void lcore_release_memory(struct worker *worker);

/* What a script's flags add to its command's. */
static inline uint32_t command_flags_of_script(unsigned flags)
{
	if (flags & SCRIPT_NO_WRITES)
		return 0;
	return CMD_MAY_REPLICATE | (flags & SCRIPT_UNDECLARED ? 0 : CMD_SCRIPT_WRITES);
}

/* For SCRIPT FLUSH and FUNCTION FLUSH. Either mode has freed the memory when it replies. */
static inline bool flush_mode_is_valid(const struct call *call)
{
	return call->argc == 2 ||
	       (call->argc == 3 && (argument_is(call, 2, "sync") || argument_is(call, 2, "async")));
}

extern const struct command eval_commands[], function_commands[];

/* What the rows of those tables share. */
#define SCRIPT_ROW(row_flags, key_flags)                                                    \
	.arity = -3, .categories = ACL_SCRIPTING, .keys = { KEY_COUNTED(2, 1, key_flags) }, \
	.flags =                                                                            \
		CMD_NO_SCRIPT | CMD_STALE | CMD_SKIP_MONITOR | CMD_NO_MANDATORY_KEYS | (row_flags)
#define WRITING_SCRIPT_ROW(find_flags) \
	SCRIPT_ROW(0, KEY_RW | KEY_ACCESS | KEY_UPDATE), .more_flags = (find_flags)
#define READING_SCRIPT_ROW SCRIPT_ROW(CMD_READ, KEY_RO | KEY_ACCESS)
#define SCRIPT_ARGUMENTS "numkeys [key [key ...]] [arg [arg ...]]"
#define TIPS_KILL "request_policy:all_shards response_policy:one_succeeded"
