/* Standard functions that, as Lua ships them, could break the sandbox or the process. */
#include <limits.h>
#include <math.h>

#include "script/run.h"
#include "script/sandbox.h"

/* Lua's matcher recurses once for each of these in a pattern, with no limit of its own. */
#define PATTERN_OPERATORS "?*+-()"
#define PATTERN_OPERATORS_MAX 2000

/* Runs the function that the guard replaced, in the guard's own frame. */
static int run_original(lua_State *lua)
{
	return lua_tocfunction(lua, lua_upvalueindex(1))(lua);
}

static int guard_write(lua_State *lua)
{
	if (sandbox_push_viewed(lua, 1)) {
		lua_pushliteral(lua, ERROR_READ_ONLY);
		return lua_error(lua);
	}
	return run_original(lua);
}

static int guard_read(lua_State *lua)
{
	if (sandbox_push_viewed(lua, 1))
		lua_replace(lua, 1);
	return run_original(lua);
}

/* Its upvalue is the guarded `next`, as the table behind a view must never reach a script. */
static int guard_pairs(lua_State *lua)
{
	luaL_checktype(lua, 1, LUA_TTABLE);
	lua_pushvalue(lua, lua_upvalueindex(1));
	lua_pushvalue(lua, 1);
	lua_pushnil(lua);
	return 3;
}

static int guard_unpack(lua_State *lua)
{
	luaL_checktype(lua, 1, LUA_TTABLE);

	int64_t first = luaL_optint(lua, 2, 1);
	int64_t last = lua_isnoneornil(lua, 3) ? (int)lua_objlen(lua, 1) : luaL_checkint(lua, 3);
	int64_t count = MAX(last - first + 1, 0);

	if (count > LUAI_MAXCSTACK || !lua_checkstack(lua, (int)count))
		return luaL_error(lua, "too many results to unpack");
	for (int64_t i = first; i <= last; i++)
		lua_rawgeti(lua, 1, (int)i);
	return (int)count;
}

/* As in Redis, the error of a failed command comes out of pcall() as its text. */
static int guard_pcall(lua_State *lua)
{
	if (!lua_gettop(lua))
		lua_pushnil(lua);

	int status = lua_pcall(lua, lua_gettop(lua) - 1, LUA_MULTRET, 0);

	if (status) {
		run_check(lua);
		if (lua_istable(lua, 1) && push_raw_field(lua, 1, "err") == LUA_TSTRING)
			lua_replace(lua, 1);
		lua_settop(lua, 1);
	}
	luaL_checkstack(lua, 1, "too many results");
	lua_pushboolean(lua, !status);
	lua_insert(lua, 1);
	return lua_gettop(lua);
}

/* For what catches errors, and for new coroutines, which start their own count of instructions. */
static int guard_stop(lua_State *lua)
{
	int results = run_original(lua);

	run_check(lua);
	return results;
}

/* A handler for an error raised by the hook would run with hooks off, and so could not be ended. */
static int handle_unless_stopping(lua_State *lua)
{
	if (vm_from(lua)->run->stop_reason)
		return 1;
	lua_pushvalue(lua, lua_upvalueindex(1));
	lua_insert(lua, 1);
	lua_call(lua, 1, 1);
	return 1;
}

static int guard_xpcall(lua_State *lua)
{
	luaL_checkany(lua, 2);
	lua_settop(lua, 2);
	lua_pushcclosure(lua, handle_unless_stopping, 1);
	return guard_stop(lua);
}

static int compile_for_script(lua_State *lua, struct span source, const char *chunk_name)
{
	if (!vm_compile(lua, source, chunk_name)) {
		lua_pushnil(lua);
		lua_insert(lua, -2);
		return 2;
	}
	lua_getfield(lua, LUA_REGISTRYINDEX,
		     vm_from(lua)->run->kind == RUN_EVAL ? REGISTRY_EVAL_ENVIRONMENT
							 : REGISTRY_FUNCTION_ENVIRONMENT);
	lua_setfenv(lua, -2);
	return 1;
}

static int guard_loadstring(lua_State *lua)
{
	struct span source = check_span(lua, 1);

	return compile_for_script(lua, source, luaL_optstring(lua, 2, source.data));
}

static int gather_source(lua_State *lua)
{
	luaL_Buffer source;

	luaL_buffinit(lua, &source);
	for (size_t len = 0; len <= SOURCE_BYTES_MAX;) {
		lua_pushvalue(lua, 1);
		lua_call(lua, 0, 1);
		if (!lua_isnil(lua, -1) && !lua_isstring(lua, -1))
			return luaL_error(lua, "reader function must return a string");

		size_t piece_len = to_span(lua, -1).len;

		if (!piece_len) {
			lua_pop(lua, 1);
			break;
		}
		len += piece_len;
		luaL_addvalue(&source);
	}
	luaL_pushresult(&source);
	return 1;
}

/* Reads the whole source first, so that no script code runs inside the parser. */
static int guard_load(lua_State *lua)
{
	const char *chunk_name = luaL_optstring(lua, 2, "=(load)");

	luaL_checktype(lua, 1, LUA_TFUNCTION);
	lua_pushnil(lua);
	lua_pushcfunction(lua, gather_source);
	lua_pushvalue(lua, 1);
	if (lua_pcall(lua, 1, 1, 0)) {
		run_check(lua);
		return 2;
	}
	return compile_for_script(lua, to_span(lua, -1), chunk_name);
}

static int guard_collectgarbage(lua_State *lua)
{
	if (strcmp(luaL_optstring(lua, 1, ""), "count") != 0)
		vm_from(lua)->reconfigured = true;
	return guard_stop(lua);
}

static int guard_pattern(lua_State *lua)
{
	if (lua_type(lua, 2) == LUA_TSTRING && lua_objlen(lua, 2) > PATTERN_OPERATORS_MAX) {
		size_t operators = 0;

		for (const char *at = lua_tostring(lua, 2); (at = strpbrk(at, PATTERN_OPERATORS));
		     at++)
			if (++operators > PATTERN_OPERATORS_MAX)
				return luaL_error(lua, "pattern too complex");
	}
	return run_original(lua);
}

static int guard_find(lua_State *lua)
{
	bool plain = lua_toboolean(lua, 4);

	return plain ? run_original(lua) : guard_pattern(lua);
}

static int guard_rep(lua_State *lua)
{
	size_t len = check_span(lua, 1).len;
	lua_Integer count = luaL_checkinteger(lua, 2);

	if (!len || count <= 0) {
		lua_pushliteral(lua, "");
		return 1;
	}
	if (count > INT_MAX || (size_t)count > vm_room(vm_from(lua)) / len)
		return vm_refuse_memory(lua);
	return run_original(lua);
}

/* The library negates the number of digits, which overflows for the lowest one. */
static int guard_tohex(lua_State *lua)
{
	if (lua_isnumber(lua, 2)) {
		/* As in the library, this leaves the number modulo 2^32 in the low bits. */
		double shifted = lua_tonumber(lua, 2) + 0x1.8p52;
		int32_t digits = (int32_t)load_u32(&shifted);

		lua_pushinteger(lua, MAX(digits, -8));
		lua_replace(lua, 2);
	}
	return run_original(lua);
}

/* POSIX's rand48, scaled as in Redis, so that a seed gives the same numbers in both. */
static double next_fraction(struct vm *vm)
{
	vm->random_state = (vm->random_state * 0x5deece66d + 0xb) & (UINT64_MAX >> 16);
	return (double)((vm->random_state >> 17) % INT32_MAX) / INT32_MAX;
}

static int guard_random(lua_State *lua)
{
	double fraction = next_fraction(vm_from(lua));
	int count = lua_gettop(lua);

	if (count > 2)
		return luaL_error(lua, "wrong number of arguments");
	if (count) {
		double least = count == 2 ? luaL_checkint(lua, 1) : 1;
		double most = luaL_checkint(lua, count);

		luaL_argcheck(lua, least <= most, count, "interval is empty");
		fraction = floor(fraction * (most - least + 1)) + least;
	}
	lua_pushnumber(lua, fraction);
	return 1;
}

static int guard_randomseed(lua_State *lua)
{
	vm_from(lua)->random_state = (uint64_t)(uint32_t)luaL_checkint(lua, 1) << 16 | 0x330e;
	return 0;
}

static const struct guard {
	const char *library, *name;
	lua_CFunction function;
	const char *upvalue; /* NULL for the function that it replaces */
} guards[] = {
	{ "_G", "collectgarbage", guard_collectgarbage },
	{ "_G", "load", guard_load },
	{ "_G", "loadstring", guard_loadstring },
	{ "_G", "next", guard_read },
	{ "_G", "pairs", guard_pairs, "next" },
	{ "_G", "pcall", guard_pcall },
	{ "_G", "rawget", guard_read },
	{ "_G", "rawset", guard_write },
	{ "_G", "setmetatable", guard_write },
	{ "_G", "unpack", guard_unpack },
	{ "_G", "xpcall", guard_xpcall },
	{ "bit", "tohex", guard_tohex },
	{ "coroutine", "create", guard_stop },
	{ "coroutine", "resume", guard_stop },
	{ "coroutine", "wrap", guard_stop },
	{ "math", "random", guard_random },
	{ "math", "randomseed", guard_randomseed },
	{ "string", "find", guard_find },
	{ "string", "gfind", guard_pattern },
	{ "string", "gmatch", guard_pattern },
	{ "string", "gsub", guard_pattern },
	{ "string", "match", guard_pattern },
	{ "string", "rep", guard_rep },
	{ "table", "insert", guard_write },
};

void guards_install(lua_State *lua, const char *library)
{
	for (const struct guard *guard = guards; guard < guards + COUNT_OF(guards); guard++) {
		if (strcmp(guard->library, library) != 0)
			continue;
		lua_getfield(lua, -1, guard->upvalue ? guard->upvalue : guard->name);
		lua_pushcclosure(lua, guard->function, 1);
		lua_setfield(lua, -2, guard->name);
	}
}
