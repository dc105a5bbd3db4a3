#include "script/sandbox.h"

#include <lua-bitop.h>
#include <lualib.h>

#include "script/modules.h"

/* Its address is the key of the viewed table in a view's metatable. No script can name it. */
static const char viewed_key;

static const struct standard_library {
	const char *name;
	lua_CFunction open;
	const char *allowed;
} standard_libraries[] = {
	{ "_G", luaopen_base,
	  "_VERSION assert collectgarbage error gcinfo getmetatable ipairs load loadstring next "
	  "pairs pcall rawequal rawget rawset select setmetatable tonumber tostring type unpack "
	  "xpcall" },
	{ "coroutine", NULL, "create resume running status wrap yield" },
	{ "string", luaopen_string,
	  "byte char find format gfind gmatch gsub len lower match rep reverse sub upper" },
	{ "table", luaopen_table, "concat foreach foreachi getn insert maxn remove setn sort" },
	{ "math", luaopen_math,
	  "abs acos asin atan atan2 ceil cos cosh deg exp floor fmod frexp huge ldexp log log10 "
	  "max "
	  "min mod modf pi pow rad random randomseed sin sinh sqrt tan tanh" },
	{ "os", luaopen_os, "clock" },
	{ "bit", luaopen_bit,
	  "arshift band bnot bor bswap bxor lshift rol ror rshift tobit tohex" },
};

static int refuse_write(lua_State *lua)
{
	return luaL_error(lua, ERROR_READ_ONLY);
}

static int refuse_missing_global(lua_State *lua)
{
	return luaL_error(lua, "Script attempted to access nonexistent global variable '%s'",
			  lua_isstring(lua, 2) ? lua_tostring(lua, 2) : luaL_typename(lua, 2));
}

/* Pops a table, and makes the metatable below it forward reads there. */
static void aim_view(lua_State *lua)
{
	lua_pushlightuserdata(lua, (void *)&viewed_key);
	lua_pushvalue(lua, -2);
	lua_rawset(lua, -4);
	lua_setfield(lua, -2, "__index");
}

/* Replaces the table on top with a view of it. */
static void make_view(lua_State *lua)
{
	lua_newtable(lua);
	lua_newtable(lua);
	lua_pushcfunction(lua, refuse_write);
	lua_setfield(lua, -2, "__newindex");
	/* getmetatable() gives this in place of the real one. */
	lua_pushvalue(lua, -2);
	lua_setfield(lua, -2, "__metatable");
	lua_pushvalue(lua, -3);
	aim_view(lua);
	lua_setmetatable(lua, -2);
	lua_replace(lua, -2);
}

bool sandbox_push_viewed(lua_State *lua, int index)
{
	if (!lua_getmetatable(lua, index))
		return false;
	lua_pushlightuserdata(lua, (void *)&viewed_key);
	lua_rawget(lua, -2);
	lua_remove(lua, -2);
	if (!lua_isnil(lua, -1))
		return true;
	lua_pop(lua, 1);
	return false;
}

/* Makes reading an absent field of the table on top an error. */
static void make_strict(lua_State *lua)
{
	lua_newtable(lua);
	lua_pushcfunction(lua, refuse_missing_global);
	lua_setfield(lua, -2, "__index");
	lua_setmetatable(lua, -2);
}

static void push_allowed(lua_State *lua, const struct standard_library *library)
{
	if (library->open) {
		lua_pushcfunction(lua, library->open);
		lua_pushstring(lua, library->name);
		lua_call(lua, 1, 0);
	}
	lua_getglobal(lua, library->name);
	lua_newtable(lua);
	for (const char *name = library->allowed; *name;) {
		size_t len = strcspn(name, " ");

		lua_pushlstring(lua, name, len);
		lua_pushvalue(lua, -1);
		lua_rawget(lua, -4);
		lua_rawset(lua, -3);
		name += len + (name[len] == ' ');
	}
	lua_remove(lua, -2);
	guards_install(lua, library->name);
}

/* Gives strings the methods of the table on top, in a metatable that scripts see only a view of. */
static void set_string_methods(lua_State *lua)
{
	lua_pushliteral(lua, "");
	lua_newtable(lua);
	lua_pushvalue(lua, -3);
	lua_setfield(lua, -2, "__index");

	lua_newtable(lua);
	lua_pushvalue(lua, -4);
	make_view(lua);
	lua_setfield(lua, -2, "__index");
	make_view(lua);
	lua_setfield(lua, -2, "__metatable");

	lua_setmetatable(lua, -2);
	lua_pop(lua, 1);
}

/* Pops a table, and adds a view of it to the globals below. */
static void add_module(lua_State *lua, const char *name)
{
	make_view(lua);
	lua_setfield(lua, -2, name);
}

static void push_common_globals(lua_State *lua)
{
	push_allowed(lua, &standard_libraries[0]);
	for (size_t i = 1; i < COUNT_OF(standard_libraries); i++) {
		push_allowed(lua, &standard_libraries[i]);
		if (standard_libraries[i].open == luaopen_string)
			set_string_methods(lua);
		add_module(lua, standard_libraries[i].name);
	}
	lua_newtable(lua);
	lua_replace(lua, FIXTURE_JSON);
	json_fill(lua, FIXTURE_JSON);
	lua_pushvalue(lua, FIXTURE_JSON);
	add_module(lua, "cjson");
	msgpack_push(lua);
	add_module(lua, "cmsgpack");
	struct_push(lua);
	add_module(lua, "struct");
}

static void push_copy(lua_State *lua, int index)
{
	lua_newtable(lua);
	for (lua_pushnil(lua); lua_next(lua, index);) {
		lua_pushvalue(lua, -2);
		lua_insert(lua, -2);
		lua_rawset(lua, -4);
	}
}

/* Pops the `redis` module and the globals below it, which become a fixture. */
static void finish_globals(lua_State *lua, enum vm_fixture fixture)
{
	add_module(lua, "redis");
	lua_getfield(lua, -1, "redis");
	lua_setfield(lua, -2, "server");
	make_strict(lua);
	lua_replace(lua, fixture);
}

static void make_environment(lua_State *lua, enum vm_fixture globals, enum vm_fixture environment,
			     const char *name)
{
	lua_pushvalue(lua, globals);
	make_view(lua);
	lua_pushvalue(lua, -1);
	lua_setfield(lua, globals, "_G");
	lua_pushvalue(lua, -1);
	lua_setfield(lua, LUA_REGISTRYINDEX, name);
	lua_replace(lua, environment);
}

static void empty_table(lua_State *lua, int index)
{
	for (lua_pushnil(lua); lua_next(lua, index);) {
		lua_pop(lua, 1);
		lua_pushvalue(lua, -1);
		lua_pushnil(lua);
		lua_rawset(lua, index);
	}
}

/* Lets the collector take the libraries as they were opened, with all that was not allowed. */
static void drop_originals(lua_State *lua)
{
	empty_table(lua, LUA_GLOBALSINDEX);
	lua_pushnil(lua);
	lua_setfield(lua, LUA_REGISTRYINDEX, "_LOADED");
}

void sandbox_build(lua_State *lua)
{
	push_common_globals(lua);
	push_copy(lua, lua_gettop(lua));
	api_push(lua, true);
	finish_globals(lua, FIXTURE_EVAL_GLOBALS);
	make_environment(lua, FIXTURE_EVAL_GLOBALS, FIXTURE_EVAL_ENVIRONMENT,
			 REGISTRY_EVAL_ENVIRONMENT);

	api_push(lua, false);
	finish_globals(lua, FIXTURE_FUNCTION_GLOBALS);
	make_environment(lua, FIXTURE_FUNCTION_GLOBALS, FIXTURE_FUNCTION_ENVIRONMENT,
			 REGISTRY_FUNCTION_ENVIRONMENT);

	lua_newtable(lua);
	api_push_for_loading(lua);
	make_strict(lua);
	finish_globals(lua, FIXTURE_LOADING_GLOBALS);
	drop_originals(lua);
}

void sandbox_set_arguments(lua_State *lua, enum vm_fixture fixture)
{
	lua_pushvalue(lua, -1);
	lua_setfield(lua, FIXTURE_EVAL_GLOBALS, fixture == FIXTURE_KEYS ? "KEYS" : "ARGV");
	lua_replace(lua, fixture);
}

void sandbox_set_function_globals(lua_State *lua, enum vm_fixture globals)
{
	lua_getmetatable(lua, FIXTURE_FUNCTION_ENVIRONMENT);
	lua_pushvalue(lua, globals);
	aim_view(lua);
	lua_pop(lua, 1);
}
