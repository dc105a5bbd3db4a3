/* EVAL and SCRIPT. */
#include "script/state.h"

#define TIPS_EVERY_NODE "request_policy:all_nodes response_policy:all_succeeded"

static void run_script(struct call *call, const struct compiled *compiled, uint32_t key_count)
{
	struct run run;

	if (!compiled || !run_start(&run, call, RUN_EVAL, compiled->script->digest,
				    compiled->script->flags, key_count))
		return;
	run_set_arguments(&run);
	lua_rawgeti(run.vm->lua, LUA_REGISTRYINDEX, compiled->function);
	run_and_reply(&run, 0);
}

static void eval_source(struct call *call)
{
	uint32_t key_count;

	if (run_read_key_count(call, ERROR_NOT_INTEGER, &key_count))
		run_script(call, cache_compile(call, call->argv[1], false), key_count);
}

static void eval_digest(struct call *call)
{
	uint32_t key_count;

	if (call->argv[1].len != DIGEST_DIGITS)
		reply_error(call, ERROR_NO_SCRIPT);
	else if (run_read_key_count(call, ERROR_NOT_INTEGER, &key_count))
		run_script(call, cache_compile_digest(call, call->argv[1]), key_count);
}

static uint32_t flags_by_source(const struct call *call)
{
	struct buffer error = { 0 };
	unsigned flags;

	shebang_read_script(call->argv[1], &flags, &error);
	buffer_free(&error);
	return command_flags_of_script(flags);
}

static uint32_t flags_by_digest(const struct call *call)
{
	unsigned flags = 0;

	cache_find_flags(call->node, call->argv[1], &flags);
	return command_flags_of_script(flags);
}

static void script_load(struct call *call)
{
	const struct compiled *compiled = cache_compile(call, call->argv[2], true);

	if (compiled)
		reply_text(call, compiled->script->digest);
}

static void script_exists(struct call *call)
{
	unsigned flags;

	reply_array(call, call->argc - 2);
	for (uint32_t i = 2; i < call->argc; i++)
		reply_integer(call, cache_find_flags(call->node, call->argv[i], &flags));
}

static void script_flush(struct call *call)
{
	if (!flush_mode_is_valid(call)) {
		reply_error(call, "ERR SCRIPT FLUSH only support SYNC|ASYNC option");
		return;
	}
	cache_flush(call->node);
	reply_ok(call);
}

static void script_kill(struct call *call)
{
	busy_kill(call, RUN_EVAL);
}

static void script_debug(struct call *call)
{
	if (argument_is(call, 2, "no"))
		reply_ok(call);
	else if (argument_is(call, 2, "yes") || argument_is(call, 2, "sync"))
		reply_error(call, "ERR Shrike has no Lua debugger, so SCRIPT DEBUG takes only NO");
	else
		reply_error(call, "ERR Use SCRIPT DEBUG YES/SYNC/NO");
}

const struct command eval_commands[] = {
	{ "eval", eval_source, WRITING_SCRIPT_ROW(flags_by_source),
	  .syntax = "script " SCRIPT_ARGUMENTS,
	  .summary = "Runs a Lua script as one atomic step." },
	{ "evalsha", eval_digest, WRITING_SCRIPT_ROW(flags_by_digest),
	  .syntax = "sha1 " SCRIPT_ARGUMENTS,
	  .summary = "Runs the cached script that has this SHA1." },
	{ "eval_ro", eval_source, READING_SCRIPT_ROW, .syntax = "script " SCRIPT_ARGUMENTS,
	  .summary = "Runs a Lua script that may not write." },
	{ "evalsha_ro", eval_digest, READING_SCRIPT_ROW, .syntax = "sha1 " SCRIPT_ARGUMENTS,
	  .summary = "Runs a cached script that may not write." },
	{ "script", .arity = -2, .summary = "Manages the cache of Lua scripts." },
	{ "script|debug", script_debug, .arity = 3, .flags = CMD_NO_SCRIPT,
	  .categories = ACL_SCRIPTING, .syntax = "NO",
	  .summary = "Confirms that debugging is off; there is no debugger." },
	{ "script|exists", script_exists, .arity = -3, .flags = CMD_NO_SCRIPT,
	  .categories = ACL_SCRIPTING, .syntax = "sha1 [sha1 ...]",
	  .summary = "Says which of these scripts are cached.",
	  .tips = "request_policy:all_shards response_policy:agg_logical_and" },
	{ "script|flush", script_flush, .arity = -2, .flags = CMD_NO_SCRIPT | CMD_WHOLE_NODE,
	  .categories = ACL_SCRIPTING, .syntax = "[ASYNC | SYNC]",
	  .summary = "Empties the script cache.", .tips = TIPS_EVERY_NODE },
	{ "script|help", reply_help, .arity = 2, .flags = CMD_LOADING | CMD_STALE,
	  .categories = ACL_SCRIPTING, .summary = "Lists the subcommands." },
	{ "script|kill", script_kill, .arity = 2, .flags = CMD_NO_SCRIPT | CMD_ALLOW_BUSY,
	  .categories = ACL_SCRIPTING, .summary = "Ends running scripts that have not written.",
	  .tips = TIPS_KILL },
	{ "script|load", script_load, .arity = 3, .flags = CMD_NO_SCRIPT | CMD_STALE,
	  .categories = ACL_SCRIPTING, .syntax = "script",
	  .summary = "Caches a script until the next flush, and gives its SHA1.",
	  .tips = TIPS_EVERY_NODE },
	{ 0 },
};
