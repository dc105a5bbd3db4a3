#include "script/command.h"

#include "commands/acl/acl.h"
#include "dispatch/rename.h"
#include "script/convert.h"

#define COMMANDS_PER_CHECK 16
#define ROOM_CHECK_BYTES MIB
#define KEPT_REPLY_BYTES_MAX (64 * KIB)
/* No client sees it: the dispatcher runs the request again. */
#define REASON_RESTART "ERR The script lost a lock"

static struct span number_text(char text[REAL_TEXT_MAX], double number)
{
	int64_t whole = number_to_integer(number);

	if ((double)whole == number && number >= -0x1p62 && number <= 0x1p62)
		return integer_text(text, whole);
	return real_text(text, number);
}

/* The arguments stay valid while they are on the stack. On a bad one, pushes an error instead. */
static struct span *read_arguments(lua_State *lua, struct vm *vm, int count)
{
	if (!count) {
		push_error(lua,
			   SPAN("ERR Please specify at least one argument for this redis lib call"),
			   false);
		return NULL;
	}

	struct span *argv = (void *)buffer_reserve(&vm->argv, count * sizeof(*argv));
	char *texts = buffer_reserve(&vm->numbers, (size_t)count * REAL_TEXT_MAX);

	for (int i = 0; i < count; i++) {
		int type = lua_type(lua, i + 1);

		if (LIKELY(type == LUA_TSTRING)) {
			argv[i] = to_span(lua, i + 1);
		} else if (type == LUA_TNUMBER) {
			argv[i] = number_text(texts + i * REAL_TEXT_MAX, lua_tonumber(lua, i + 1));
		} else {
			push_error(lua,
				   SPAN("ERR Lua redis lib command arguments must be strings or "
					"integers"),
				   false);
			return NULL;
		}
	}
	return argv;
}

/* Gives an inner call the script's own database, protocol and output. */
static void redirect(struct run *run, struct call *inner)
{
	inner->flags |= CALL_IN_SCRIPT;
	inner->out = &run->vm->replies;
	inner->protocol = run->protocol;
	inner->db = run->db;
	outbox_rewind(inner->out, inner->out->consumed);
}

static bool has_effects(const struct command *command)
{
	return command->flags & (CMD_WRITE | CMD_MAY_REPLICATE);
}

static bool has_written(const struct run *run)
{
	return atomic_load_explicit(&run->fate, memory_order_relaxed) == FATE_WROTE;
}

/* Once a script has written it must finish, so `maxmemory` refuses only its first write. */
static bool needs_memory(const struct run *run, const struct command *command)
{
	return command->flags & CMD_DENY_OOM && run->flags & SCRIPT_UNDECLARED &&
	       !(run->call->flags & CALL_REPLAY) && !has_written(run);
}

/* The log takes a script's writes together, so with a log they count as one request. */
static bool has_room(struct run *run, struct call *inner)
{
	size_t bytes = 0;

	if (!has_effects(inner->command))
		return true;
	for (uint32_t i = 0; i < inner->argc; i++)
		bytes += inner->argv[i].len + ENCODE_HEADER_MAX_BYTES;
	if (!room_remains(inner))
		return false;
	if (!call_wants_effects(inner))
		return room_check_arguments(inner, bytes);
	bytes += run->written_bytes;
	if (UNLIKELY(bytes / ROOM_CHECK_BYTES != run->written_bytes / ROOM_CHECK_BYTES) &&
	    !room_check_arguments(inner, bytes))
		return false;
	run->written_bytes = bytes;
	return true;
}

/* Replies with an error if the script may not run the command. */
static bool admit(struct run *run, struct call *inner)
{
	const struct command *command = inner->command;

	if (!command) {
		reply_error(inner, "ERR Unknown Redis command called from script");
		return false;
	}
	if (!command_takes(command, inner->argc) || !command->handler)
		reply_error(inner, "ERR Wrong number of args calling Redis command from script");
	else if (command->flags & CMD_NO_SCRIPT)
		reply_error(inner, "ERR This Redis command is not allowed from script");
	else if (call_admit(inner, FEATURE_ACL) != VERDICT_GO)
		;
	else if (run->flags & SCRIPT_NO_WRITES && has_effects(command))
		reply_error(inner, "ERR Write commands are not allowed from read-only scripts.");
	else if ((has_written(run) || call_admit(inner, FEATURE_PERSIST) == VERDICT_GO) &&
		 call_admit(inner, FEATURE_REPLICATION) == VERDICT_GO &&
		 call_admit(inner, FEATURE_INSYNC) == VERDICT_GO &&
		 (!needs_memory(run, command) ||
		  call_admit(inner, FEATURE_EVICTION) == VERDICT_GO) &&
		 has_room(run, inner))
		return true;
	call_count_rejection(inner);
	return false;
}

/* A write to a key that a blocked BLMOVE waits on goes on to that command's other key. */
static bool keys_may_spread(const struct run *run)
{
	for (uint32_t i = 0; i < run->key_count; i++)
		if (run->call->node->slots[slot_of(run->call->argv[FIRST_KEY + i])].spreaders)
			return true;
	return false;
}

void run_commit(lua_State *lua, struct run *run)
{
	if (run->committed)
		return;
	if (!call_is_open(run->call) && (!(run->flags & SCRIPT_CONFINED) || keys_may_spread(run)) &&
	    !call_enter_open_mode(run->call))
		run_stop(lua, REASON_RESTART);
	run->committed = true;
}

static void note_argument(void *key, uint32_t argument, UNUSED unsigned flags)
{
	*(uint32_t *)key = argument;
}

/* A script that declares flags keeps to one slot of a cluster, unless they say otherwise. */
static bool keeps_to_its_slot(struct run *run, struct call *inner)
{
	uint32_t key = 0;

	if (run->flags & (SCRIPT_UNDECLARED | SCRIPT_ALLOW_CROSS_SLOT) ||
	    inner->flags & CALL_REPLAY || !inner->command->keys[0].flags)
		return true;
	command_keys(inner->command, inner->argv, inner->argc, note_argument, &key);
	if (!key)
		return true;
	if (!run->has_slot)
		run->slot = slot_of(run->key_count ? run->call->argv[FIRST_KEY] : inner->argv[key]);
	run->has_slot = true;
	if (slot_of(inner->argv[key]) == run->slot)
		return true;
	reply_error(inner, "ERR Script attempted to access keys that do not hash to the same slot");
	return false;
}

static void execute(lua_State *lua, struct run *run, struct call *inner)
{
	const struct command *command = inner->command;

	if (has_effects(command))
		run_commit(lua, run);
	if (!call_prepare(run->call, command, inner->argv, inner->argc)) {
		ASSERT(!run->committed);
		run_stop(lua, REASON_RESTART);
	}
	if (UNLIKELY(inner->node->clustered) &&
	    !(call_confirm(inner) && keeps_to_its_slot(run, inner))) {
		call_count_rejection(inner);
		return;
	}
	if (command->flags & CMD_WRITE && !run_forbid_kill(run))
		run_stop(lua, run->stop_reason);
	call_run(inner);
	if (UNLIKELY((inner->flags | run->call->flags) & CALL_RESTART)) {
		ASSERT(!run->committed);
		run->call->flags |= CALL_RESTART;
		run_stop(lua, REASON_RESTART);
	}
	run->db = inner->db;
}

/* Valid until the next command. */
static struct span take_reply(lua_State *lua, struct vm *vm, struct call *inner)
{
	struct outbox *out = &vm->replies;
	size_t len = outbox_len(out);

	if (LIKELY(out->first == out->last && len <= KEPT_REPLY_BYTES_MAX))
		return (struct span){ out->first->data, len };
	vm->scratch.len = 0;

	bool fits = len <= vm_room(vm) && !reply_overflowed(inner) &&
		    !buffer_try_reserve(&vm->scratch, len);

	if (fits)
		outbox_copy(out, out->consumed, len, vm->scratch.data);
	outbox_free(out);
	if (!fits)
		vm_refuse_memory(lua);
	return (struct span){ vm->scratch.data, len };
}

/* The commonest reply, from strings that need no hashing. */
static void push_ok(lua_State *lua)
{
	lua_createtable(lua, 0, 1);
	lua_pushvalue(lua, lua_upvalueindex(1));
	lua_pushvalue(lua, lua_upvalueindex(2));
	lua_rawset(lua, -3);
}

/* Pushes the command's reply, and returns false if that is an error. */
static bool run_command(lua_State *lua)
{
	struct vm *vm = vm_from(lua);
	struct run *run = vm->run;
	int argc = lua_gettop(lua);

	if (UNLIKELY(++run->commands % COMMANDS_PER_CHECK == 0))
		run_check(lua);

	struct span *argv = read_arguments(lua, vm, argc);

	if (!argv)
		return false;

	const struct command *command = command_find_requested(
		&run->call->node->commands, argv, argc, run->call->flags & CALL_REPLAY);
	struct call inner = call_inner(run->call, command, argv, argc);

	redirect(run, &inner);
	if (admit(run, &inner))
		execute(lua, run, &inner);

	struct span reply = take_reply(lua, vm, &inner);

	if (span_equal(reply, SPAN("+OK\r\n")))
		push_ok(lua);
	else
		convert_from_reply(lua, reply);
	return reply.data[0] != '-';
}

static int redis_call(lua_State *lua)
{
	return run_command(lua) ? 1 : lua_error(lua);
}

static int redis_pcall(lua_State *lua)
{
	run_command(lua);
	return 1;
}

static int redis_acl_check_cmd(lua_State *lua)
{
	struct vm *vm = vm_from(lua);
	int argc = lua_gettop(lua);
	struct span *argv = read_arguments(lua, vm, argc);

	if (!argv)
		return lua_error(lua);

	struct call *outer = vm->run->call;
	struct call inner =
		call_inner(outer, command_find_requested(&outer->node->commands, argv, argc, false),
			   argv, argc);

	if (!inner.command)
		return raise_error(lua, "ERR Invalid command passed to redis.acl_check_cmd()");
	if (!command_takes(inner.command, argc))
		return raise_error(lua, "ERR Wrong number of args for redis.acl_check_cmd()");
	lua_pushboolean(lua, acl_permits(&inner));
	return 1;
}

void api_add_commands(lua_State *lua)
{
	static const luaL_Reg functions[] = {
		{ "call", redis_call },
		{ "pcall", redis_pcall },
		{ "acl_check_cmd", redis_acl_check_cmd },
	};

	for (size_t i = 0; i < COUNT_OF(functions); i++) {
		lua_pushliteral(lua, "ok");
		lua_pushliteral(lua, "OK");
		lua_pushcclosure(lua, functions[i].func, 2);
		lua_setfield(lua, -2, functions[i].name);
	}
}
