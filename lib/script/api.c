/* The `redis` module. */
#include <stdlib.h>

#include "commands/server/server.h"
#include "script/command.h"
#include "script/convert.h"
#include "script/modules.h"
#include "script/state.h"

#define LOGGED_BYTES_MAX 1024

static int redis_sha1hex(lua_State *lua)
{
	char digest[DIGEST_DIGITS + 1];

	if (lua_gettop(lua) != 1)
		return raise_error(lua, "ERR wrong number of arguments");
	digest_of(lua_isstring(lua, 1) ? to_span(lua, 1) : SPAN(""), digest);
	lua_pushstring(lua, digest);
	return 1;
}

/* Otherwise pushes an error, for the caller to return. */
static bool has_one_string(lua_State *lua)
{
	if (lua_gettop(lua) == 1 && lua_type(lua, 1) == LUA_TSTRING)
		return true;
	push_error(lua, SPAN("ERR wrong number or type of arguments"), false);
	return false;
}

static int redis_error_reply(lua_State *lua)
{
	if (has_one_string(lua))
		push_loose_error(lua, lua_tostring(lua, 1));
	return 1;
}

static int redis_status_reply(lua_State *lua)
{
	if (has_one_string(lua))
		push_tagged(lua, "ok", to_span(lua, 1));
	return 1;
}

static int redis_setresp(lua_State *lua)
{
	if (lua_gettop(lua) != 1)
		return raise_error(lua, "ERR redis.setresp() requires one argument.");

	lua_Integer version = lua_tointeger(lua, 1);

	if (version != 2 && version != 3)
		return raise_error(lua, "ERR RESP version must be 2 or 3.");
	vm_from(lua)->run->protocol = version;
	return 0;
}

static bool keeps_append_only_file(const struct node *node)
{
	struct buffer value = { 0 };

	config_get(node->config, SPAN("appendonly"), &value);

	bool keeps = span_is(buffer_span(&value), "yes");

	buffer_free(&value);
	return keeps;
}

static int redis_set_repl(lua_State *lua)
{
	if (lua_gettop(lua) != 1)
		return raise_error(lua, "ERR redis.set_repl() requires one argument.");

	lua_Integer targets = lua_tointeger(lua, 1);

	if (targets & ~(SCRIPT_TO_AOF | SCRIPT_TO_REPLICAS))
		return raise_error(lua, "ERR Invalid replication flags. Use REPL_AOF, "
					"REPL_REPLICA, REPL_ALL or REPL_NONE.");
	if (targets == SCRIPT_TO_REPLICAS &&
	    keeps_append_only_file(vm_from(lua)->run->worker->node))
		return raise_error(lua, "ERR REPL_REPLICA alone is not supported with appendonly: "
					"the file gets every write that replicas get.");
	vm_from(lua)->run->targets = targets;
	return 0;
}

static void log_arguments(lua_State *lua, enum logger_level level)
{
	int count = lua_gettop(lua);
	luaL_Buffer line;

	luaL_buffinit(lua, &line);
	for (int i = 2; i <= count; i++) {
		struct span word = to_span(lua, i);

		if (word.data && i > 2)
			luaL_addchar(&line, ' ');
		luaL_addlstring(&line, word.data, MIN(word.len, LOGGED_BYTES_MAX));
	}
	luaL_pushresult(&line);
	logger_print(level, "%.*s", SPAN_ARGS(to_span(lua, -1), LOGGED_BYTES_MAX));
}

static int redis_log(lua_State *lua)
{
	struct run *run = vm_from(lua)->run;

	if (lua_gettop(lua) < 2)
		return raise_error(lua, "ERR redis.log() requires two arguments or more.");
	if (!lua_isnumber(lua, 1))
		return raise_error(lua, "ERR First argument must be a number (log level).");

	lua_Integer level = lua_tointeger(lua, 1);

	if (level < LOGGER_DEBUG || level > LOGGER_WARNING)
		return raise_error(lua, "ERR Invalid log level.");
	if (run->kind != RUN_LIBRARY)
		run_commit(lua, run);
	else if (!run->first_load)
		return 0;
	log_arguments(lua, level);
	return 0;
}

/* Scripts always replicate by their effects. */
static int redis_replicate_commands(lua_State *lua)
{
	lua_pushboolean(lua, true);
	return 1;
}

/* These two do nothing outside Redis's debugger either. */
static int redis_breakpoint(lua_State *lua)
{
	lua_pushboolean(lua, false);
	return 1;
}

static int redis_debug(lua_State *lua UNUSED)
{
	return 0;
}

static void set_number(lua_State *lua, const char *name, int value)
{
	lua_pushinteger(lua, value);
	lua_setfield(lua, -2, name);
}

/* A byte for each part: 0x070206 for "7.2.6". */
static int version_number(void)
{
	char *rest = REDIS_VERSION;
	long number = 0;

	for (int part = 0; part < 3; part++, rest++)
		number = number << 8 | strtol(rest, &rest, 10);
	return (int)number;
}

static void push_shared_part(lua_State *lua)
{
	lua_newtable(lua);
	lua_pushcfunction(lua, redis_log);
	lua_setfield(lua, -2, "log");
	set_number(lua, "LOG_DEBUG", LOGGER_DEBUG);
	set_number(lua, "LOG_VERBOSE", LOGGER_VERBOSE);
	set_number(lua, "LOG_NOTICE", LOGGER_NOTICE);
	set_number(lua, "LOG_WARNING", LOGGER_WARNING);
	lua_pushliteral(lua, REDIS_VERSION);
	lua_setfield(lua, -2, "REDIS_VERSION");
	set_number(lua, "REDIS_VERSION_NUM", version_number());
}

void api_push(lua_State *lua, bool for_eval)
{
	static const luaL_Reg functions[] = {
		{ "error_reply", redis_error_reply }, { "status_reply", redis_status_reply },
		{ "set_repl", redis_set_repl },	      { "setresp", redis_setresp },
		{ "sha1hex", redis_sha1hex },	      { 0 },
	};
	static const luaL_Reg eval_functions[] = {
		{ "breakpoint", redis_breakpoint },
		{ "debug", redis_debug },
		{ "replicate_commands", redis_replicate_commands },
		{ 0 },
	};

	push_shared_part(lua);
	api_add_commands(lua);
	luaL_register(lua, NULL, functions);
	if (for_eval)
		luaL_register(lua, NULL, eval_functions);
	set_number(lua, "REPL_NONE", 0);
	set_number(lua, "REPL_AOF", SCRIPT_TO_AOF);
	set_number(lua, "REPL_REPLICA", SCRIPT_TO_REPLICAS);
	set_number(lua, "REPL_SLAVE", SCRIPT_TO_REPLICAS);
	set_number(lua, "REPL_ALL", SCRIPT_TO_AOF | SCRIPT_TO_REPLICAS);
}

void api_push_for_loading(lua_State *lua)
{
	push_shared_part(lua);
	lua_pushcfunction(lua, library_register);
	lua_setfield(lua, -2, "register_function");
}
