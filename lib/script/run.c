#include "commands/eviction/eviction.h"
#include "script/convert.h"
#include "script/sandbox.h"
#include "script/state.h"

#define REUSED_ARGUMENTS_MAX 8

bool run_read_key_count(struct call *call, const char *not_a_number, uint32_t *count)
{
	int64_t given;

	if (!integer_parse(call->argv[FIRST_KEY - 1], &given))
		reply_error(call, "%s", not_a_number);
	else if (given > call->argc - FIRST_KEY)
		reply_error(call, "ERR Number of keys can't be greater than number of args");
	else if (given < 0)
		reply_error(call, "ERR Number of keys can't be negative");
	else {
		*count = (uint32_t)given;
		return true;
	}
	return false;
}

/* Asks about the script as about a command that does what its flags declare. */
static NOINLINE bool replication_admits(struct call *call, unsigned flags)
{
	struct command row = *call->command;
	struct call probe = call_inner(call, &row, call->argv, call->argc);

	row.flags = (flags & (SCRIPT_UNDECLARED | SCRIPT_NO_WRITES) ? 0 : CMD_WRITE) |
		    (flags & SCRIPT_ALLOW_STALE ? CMD_STALE : 0);
	if (call_admit(&probe, FEATURE_REPLICATION) != VERDICT_GO)
		call->flags |= CALL_FAILED;
	return !call_failed(call);
}

bool run_start(struct run *run, struct call *call, enum run_kind kind, const char *name,
	       unsigned flags, uint32_t key_count)
{
	if (flags & SCRIPT_NO_CLUSTER && call->node->clustered) {
		reply_error(call, "ERR Can not run script on cluster, 'no-cluster' flag is set.");
		return false;
	}
	if (!(flags & (SCRIPT_UNDECLARED | SCRIPT_NO_WRITES))) {
		if (call->command->flags & CMD_READ) {
			reply_error(
				call,
				"ERR Can not execute a script with write flag using *_ro command.");
			return false;
		}
		if (!(flags & SCRIPT_ALLOW_OOM) && !(call->flags & CALL_REPLAY) &&
		    eviction_is_refusing(call)) {
			reply_error(call, ERROR_OUT_OF_MEMORY);
			return false;
		}
	}
	if (UNLIKELY(node_listeners(call->node, HOOKS_ADMIT) & FEATURE_BIT(FEATURE_REPLICATION)) &&
	    !replication_admits(call, flags))
		return false;
	/* A monitor would see the commands of every attempt, so there must be only one. */
	if (UNLIKELY(node_listeners(call->node, HOOKS_CALL) & FEATURE_BIT(FEATURE_MONITOR)) &&
	    !call_enter_open_mode(call))
		return false;
	*run = (struct run){
		.kind = kind,
		.flags = flags | (call->command->flags & CMD_READ ? SCRIPT_NO_WRITES : 0),
		.name = name,
		.vm = vm_of(call->worker),
		.worker = call->worker,
		.call = call,
		.key_count = key_count,
		.db = call->db,
		.protocol = 2,
		.targets = SCRIPT_TO_AOF | SCRIPT_TO_REPLICAS,
		.start_ticks = call->worker->ticks,
	};
	return true;
}

static int count_arguments(const struct run *run, enum vm_fixture which)
{
	return which == FIXTURE_KEYS ? run->key_count
				     : run->call->argc - FIRST_KEY - run->key_count;
}

static void fill_arguments(const struct run *run, enum vm_fixture which, int table)
{
	const struct span *words =
		run->call->argv + FIRST_KEY + (which == FIXTURE_KEYS ? 0 : run->key_count);

	for (int i = 0, count = count_arguments(run, which); i < count; i++) {
		push_span(run->vm->lua, words[i]);
		lua_rawseti(run->vm->lua, table, i + 1);
	}
}

void run_push_arguments(const struct run *run, enum vm_fixture which)
{
	lua_createtable(run->vm->lua, count_arguments(run, which), 0);
	fill_arguments(run, which, lua_gettop(run->vm->lua));
}

/* An EVAL script has nowhere to keep a table, so one of the right shape can be reused. */
static bool is_reusable(lua_State *lua, enum vm_fixture which, int count)
{
	if (lua_getmetatable(lua, which)) {
		lua_pop(lua, 1);
		return false;
	}
	return count <= REUSED_ARGUMENTS_MAX && sequence_length(lua, which, count) == count;
}

void run_set_arguments(const struct run *run)
{
	for (int which = FIXTURE_KEYS; which <= FIXTURE_ARGV; which++) {
		if (is_reusable(run->vm->lua, which, count_arguments(run, which))) {
			fill_arguments(run, which, which);
		} else {
			run_push_arguments(run, which);
			sandbox_set_arguments(run->vm->lua, which);
		}
	}
}

int run_stop(lua_State *lua, const char *reason)
{
	vm_from(lua)->run->stop_reason = reason;
	luaL_checkstack(lua, 1, reason);
	lua_pushnil(lua);
	return lua_error(lua);
}

int run_locate_error(lua_State *lua)
{
	struct run *run = vm_from(lua)->run;
	lua_Debug frame;

	for (int level = 1; !run->error_line && lua_getstack(lua, level, &frame); level++)
		if (lua_getinfo(lua, "l", &frame) && frame.currentline > 0)
			run->error_line = frame.currentline;
	return 1;
}

int run_protected(struct run *run, int argument_count)
{
	struct vm *vm = run->vm;

	run->bytes_max = scripting_of(run->worker->node)->memory_bytes_max;
	vm->bytes_max = run->bytes_max;
	vm->run = run;

	int status = lua_pcall(vm->lua, argument_count, 1, FIXTURE_ERROR_HANDLER);

	vm->run = NULL;
	vm->bytes_max = SIZE_MAX;
	return status;
}

/* It is cut short if there is no memory for this copy, its growth and the reply. */
static void append_message(struct buffer *text, const char *message)
{
	size_t len = strlen(message);

	buffer_append(text, (struct span){ message, reserve_has_room(4 * len) ? len : KIB });
}

void run_describe_error(const struct run *run, int status, struct buffer *text)
{
	lua_State *lua = run->vm->lua;
	int error = lua_gettop(lua);

	if (run->stop_reason) {
		buffer_append(text, span_of(run->stop_reason));
	} else if (status == LUA_ERRMEM) {
		buffer_append(
			text,
			SPAN("ERR The script needs more memory than script-memory-limit allows"));
	} else if (lua_istable(lua, error)) {
		push_raw_field(lua, error, "err");
		append_message(text,
			       lua_isstring(lua, -1) ? lua_tostring(lua, -1) : "ERR unknown error");
		lua_pop(lua, 1);
	} else {
		const char *word = lua_toboolean(lua, error) ? "true" : "false";

		buffer_append(text, SPAN("ERR "));
		append_message(text, lua_isstring(lua, error)	 ? lua_tostring(lua, error)
				     : lua_isboolean(lua, error) ? word
								 : luaL_typename(lua, error));
	}
}

static void reply_with_failure(struct run *run, int status)
{
	struct buffer text = { 0 };

	run_describe_error(run, status, &text);
	if (run->error_line)
		buffer_printf(&text, " script: %s, on @user_%s:%d.", run->name,
			      run->kind == RUN_EVAL ? "script" : "function", run->error_line);
	reply_script_error(run->call, run->vm->lua, lua_gettop(run->vm->lua), buffer_span(&text));
	buffer_free(&text);
}

void run_and_reply(struct run *run, int argument_count)
{
	int status = run_protected(run, argument_count);

	if (LIKELY(!status && !run->stop_reason))
		convert_to_reply(run);
	else if (!(run->call->flags & CALL_RESTART))
		reply_with_failure(run, status);
	if (UNLIKELY(run->listed))
		run_unlist(run);
	vm_tidy(run->vm);
	if (UNLIKELY(status == LUA_ERRMEM))
		vm_collect(run->vm);
}

unsigned script_effect_targets(const struct call *call)
{
	const struct run *run = lcore_scripting_of(call->worker)->vm.run;

	return run && call->flags & CALL_IN_SCRIPT ? run->targets
						   : SCRIPT_TO_AOF | SCRIPT_TO_REPLICAS;
}
