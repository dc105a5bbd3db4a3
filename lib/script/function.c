/* FCALL and FUNCTION. */
#include "script/state.h"

#define TIPS_EVERY_SHARD "request_policy:all_shards response_policy:all_succeeded"

static void reply_and_free(struct call *call, struct buffer *error)
{
	reply_error_span(call, buffer_span(error));
	buffer_free(error);
}

static void function_call(struct call *call)
{
	const struct function *function = function_find(call->node, call->argv[1]);
	struct buffer error = { 0 };
	uint32_t key_count;
	struct run run;

	if (!function) {
		reply_error(call, "ERR Function not found");
		return;
	}
	if (!run_read_key_count(call, "ERR Bad number of keys provided", &key_count) ||
	    !run_start(&run, call, RUN_FUNCTION, function->name, function->flags, key_count))
		return;
	if (!function_push(call->worker, function, &error)) {
		reply_and_free(call, &error);
		return;
	}
	run_push_arguments(&run, FIXTURE_KEYS);
	run_push_arguments(&run, FIXTURE_ARGV);
	run_and_reply(&run, 2);
}

static uint32_t flags_by_name(const struct call *call)
{
	/* While this lcore is restricted, another may be changing the libraries. */
	const struct function *function =
		call->worker->restricted ? NULL : function_find(call->node, call->argv[1]);

	return command_flags_of_script(function ? function->flags : 0);
}

/* A change to the libraries touches no key, so it has to name itself as an effect. */
static void record_change(struct call *call)
{
	if (call_wants_effects(call))
		call_effect(call, call->argv, call->argc);
}

static void function_load(struct call *call)
{
	uint32_t last = call->argc - 1;
	struct buffer error = { 0 };

	for (uint32_t i = 2; i < last; i++) {
		if (!argument_is(call, i, "replace")) {
			reply_error(call, "ERR Unknown option given: %.*s",
				    SPAN_ARGS(call->argv[i], QUOTED_BYTES_MAX));
			return;
		}
	}

	const char *name = script_load_library(call->worker, call->argv[last], last > 2, &error);

	if (!name) {
		reply_and_free(call, &error);
		return;
	}
	record_change(call);
	reply_text(call, name);
}

static void function_delete(struct call *call)
{
	struct library *library = library_find(call->node, call->argv[2]);

	if (!library) {
		reply_error(call, "ERR Library not found");
		return;
	}
	library_delete(call->node, library);
	record_change(call);
	reply_ok(call);
}

static void function_flush(struct call *call)
{
	if (call->argc > 3) {
		reply_subcommand_error(call);
	} else if (!flush_mode_is_valid(call)) {
		reply_error(call, "ERR FUNCTION FLUSH only supports SYNC|ASYNC option");
	} else {
		script_flush_libraries(call->node);
		record_change(call);
		reply_ok(call);
	}
}

static void reply_with_function(struct call *call, const struct function *function)
{
	reply_map(call, 3);
	reply_text(call, "name");
	reply_text(call, function->name);
	reply_text(call, "description");
	if (function->description.data)
		reply_bulk(call, buffer_span(&function->description));
	else
		reply_null(call);
	reply_text(call, "flags");
	reply_set(call, __builtin_popcount(function->flags));
	FOR_EACH_BIT(flag, function->flags)
		reply_status(call, script_flag_names[flag]);
}

static void reply_with_library(struct call *call, const struct library *library, bool with_code)
{
	const struct function *function;

	reply_map(call, 3 + with_code);
	reply_text(call, "library_name");
	reply_text(call, library->name);
	reply_text(call, "engine");
	reply_text(call, "LUA");
	reply_text(call, "functions");
	reply_array(call, library->by_name.count);
	STAILQ_FOREACH(function, &library->functions, link)
		reply_with_function(call, function);
	if (with_code) {
		reply_text(call, "library_code");
		encode_blob(call->out, library->source, blob_span(library->source));
	}
}

static void list_libraries(struct call *call, struct span pattern, bool with_code)
{
	struct outbox_gap gap = reply_open(call);
	const struct library *library;
	size_t count = 0;

	TAILQ_FOREACH(library, &scripting_of(call->node)->libraries.list, link) {
		if (!pattern.data || glob_match_nocase(pattern, span_of(library->name))) {
			reply_with_library(call, library, with_code);
			count++;
		}
	}
	reply_close_array(call, gap, count);
}

static void function_list(struct call *call)
{
	struct span pattern = { 0 };
	bool with_code = false;

	for (uint32_t i = 2; i < call->argc; i++) {
		if (!with_code && argument_is(call, i, "withcode")) {
			with_code = true;
		} else if (pattern.data || !argument_is(call, i, "libraryname")) {
			reply_error(call, "ERR Unknown argument %.*s",
				    SPAN_ARGS(call->argv[i], QUOTED_BYTES_MAX));
			return;
		} else if (++i < call->argc) {
			pattern = call->argv[i];
		} else {
			reply_error(call, "ERR library name argument was not given");
			return;
		}
	}
	list_libraries(call, pattern, with_code);
}

static void function_stats(struct call *call)
{
	const struct libraries *libraries = &scripting_of(call->node)->libraries;

	if (!busy_allows_stats(call))
		return;
	reply_map(call, 2);
	reply_text(call, "running_script");
	busy_reply_running_function(call);
	reply_text(call, "engines");
	reply_map(call, 1);
	reply_text(call, "LUA");
	reply_map(call, 2);
	reply_text(call, "libraries_count");
	reply_integer(call, (int64_t)counter_read(&libraries->count));
	reply_text(call, "functions_count");
	reply_integer(call, (int64_t)counter_read(&libraries->function_count));
}

static void function_kill(struct call *call)
{
	busy_kill(call, RUN_FUNCTION);
}

#define CHANGES_LIBRARIES (CMD_WRITE | CMD_NO_SCRIPT | CMD_WHOLE_NODE)

const struct command function_commands[] = {
	{ "fcall", function_call, WRITING_SCRIPT_ROW(flags_by_name),
	  .syntax = "function " SCRIPT_ARGUMENTS,
	  .summary = "Runs a library's function as one atomic step." },
	{ "fcall_ro", function_call, READING_SCRIPT_ROW, .syntax = "function " SCRIPT_ARGUMENTS,
	  .summary = "Runs a function that has the no-writes flag." },
	{ "function", .arity = -2, .summary = "Manages libraries of Lua functions." },
	{ "function|delete", function_delete, .arity = 3, .flags = CHANGES_LIBRARIES,
	  .categories = ACL_SCRIPTING, .syntax = "library-name",
	  .summary = "Removes a library with all its functions.", .tips = TIPS_EVERY_SHARD },
	{ "function|flush", function_flush, .arity = -2, .flags = CHANGES_LIBRARIES,
	  .categories = ACL_SCRIPTING, .syntax = "[ASYNC | SYNC]",
	  .summary = "Removes every library.", .tips = TIPS_EVERY_SHARD },
	{ "function|help", reply_help, .arity = 2, .flags = CMD_LOADING | CMD_STALE,
	  .categories = ACL_SCRIPTING, .summary = "Lists the subcommands." },
	{ "function|kill", function_kill, .arity = 2, .flags = CMD_NO_SCRIPT | CMD_ALLOW_BUSY,
	  .categories = ACL_SCRIPTING, .summary = "Ends running functions that have not written.",
	  .tips = TIPS_KILL },
	{ "function|list", function_list, .arity = -2, .flags = CMD_NO_SCRIPT,
	  .categories = ACL_SCRIPTING, .syntax = "[LIBRARYNAME library-name-pattern] [WITHCODE]",
	  .summary = "Describes the libraries and their functions.",
	  .tips = "nondeterministic_output_order" },
	{ "function|load", function_load, .arity = -3, .flags = CHANGES_LIBRARIES | CMD_DENY_OOM,
	  .categories = ACL_SCRIPTING, .syntax = "[REPLACE] function-code",
	  .summary = "Adds a library from its source, and gives its name.",
	  .tips = TIPS_EVERY_SHARD },
	{ "function|stats", function_stats, .arity = 2, .flags = CMD_NO_SCRIPT | CMD_ALLOW_BUSY,
	  .categories = ACL_SCRIPTING,
	  .summary = "Shows the function that has run longest, and counts the libraries.",
	  .tips = "nondeterministic_output request_policy:all_shards response_policy:special" },
	{ 0 },
};
