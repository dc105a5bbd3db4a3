/*
 * lua-cjson, behind guards. It sizes its buffers with `int`, outside the interpreter's heap, exits
 * when it cannot get one, and leaks one if Lua runs out of memory. So every job is measured first.
 */
#include "base/reserve.h"
#include "script/modules.h"
#include "script/run.h"

#include <lua-cjson.h> /* needs lua.h first */

#define JSON_BYTES_MAX GIB
#define ESCAPE_BYTES_MAX 6 /* \u0000 */
#define VALUE_BYTES_MAX 64 /* a number, a numeric key, and the punctuation around them */
#define HOLE_BYTES 5	   /* "null," */
#define DECODED_VALUE_BYTES_MAX 128
/* The defaults of cjson.encode_sparse_array(). */
#define SPARSE_RATIO 2
#define SPARSE_SAFE 10

/* A guard's upvalues: cjson's settings, the function that it stands for, encode_sparse_array. */
static int run_original(lua_State *lua)
{
	return lua_tocfunction(lua, lua_upvalueindex(2))(lua);
}

struct measure {
	lua_State *lua;
	double bytes_left;
	unsigned values;
};

static void spend(struct measure *measure, double bytes)
{
	measure->bytes_left -= bytes;
	if (measure->bytes_left < 0)
		vm_refuse_memory(measure->lua);
	if (++measure->values % VALUES_PER_CHECK == 0)
		run_check(measure->lua);
}

/* By default an array that is mostly holes is an error, or becomes an object. */
static bool allows_any_holes(lua_State *lua)
{
	lua_pushvalue(lua, lua_upvalueindex(3));
	lua_call(lua, 0, 3);

	bool allows =
		lua_tointeger(lua, -2) != SPARSE_RATIO || lua_tointeger(lua, -1) != SPARSE_SAFE;

	lua_pop(lua, 3);
	return allows;
}

static void measure_value(struct measure *measure, int index, int depth);

static void measure_table(struct measure *measure, int index, int depth)
{
	lua_State *lua = measure->lua;
	double highest = 0, count = 0;

	if (depth > NESTING_MAX || !lua_checkstack(lua, 6))
		luaL_error(lua, "Cannot serialise, excessive nesting (%d)", depth);
	for (lua_pushnil(lua); lua_next(lua, index); lua_pop(lua, 1), count++) {
		int key_type = lua_type(lua, index + 1);

		if (key_type == LUA_TSTRING)
			measure_value(measure, index + 1, depth);
		else if (key_type == LUA_TNUMBER)
			highest = MAX(highest, lua_tonumber(lua, index + 1));
		measure_value(measure, index + 2, depth);
	}
	if (highest > count &&
	    (highest <= MAX(SPARSE_RATIO * count, SPARSE_SAFE) || allows_any_holes(lua)))
		spend(measure, highest * HOLE_BYTES);
}

/* A table must be on top of the stack. */
static void measure_value(struct measure *measure, int index, int depth)
{
	int type = lua_type(measure->lua, index);
	size_t len = type == LUA_TSTRING ? lua_objlen(measure->lua, index) : 0;

	spend(measure, (double)(VALUE_BYTES_MAX + len * ESCAPE_BYTES_MAX));
	if (type == LUA_TTABLE)
		measure_table(measure, index, depth + 1);
}

static size_t room_for_json(lua_State *lua)
{
	return MIN(vm_room(vm_from(lua)), JSON_BYTES_MAX);
}

static int guard_encode(lua_State *lua)
{
	size_t room = room_for_json(lua);
	struct measure measure = { lua, (double)room };

	if (lua_gettop(lua) == 1)
		measure_value(&measure, 1, 0);
	/* Its buffer grows by doubling. */
	if (!reserve_has_room(2 * (room - (size_t)measure.bytes_left)))
		return vm_refuse_memory(lua);
	return run_original(lua);
}

static size_t count_values(struct span text)
{
	size_t count = 1;

	for (size_t i = 0; i < text.len; i++) {
		char c = text.data[i];

		count += c == ',' || c == ':' || c == '[' || c == '{';
	}
	return count;
}

static int guard_decode(lua_State *lua)
{
	size_t room = room_for_json(lua);
	struct span text = to_span(lua, 1);

	if (text.len * DECODED_VALUE_BYTES_MAX > room / 2 &&
	    text.len + count_values(text) * DECODED_VALUE_BYTES_MAX > room)
		return vm_refuse_memory(lua);
	if (!reserve_has_room(text.len))
		return vm_refuse_memory(lua);
	return run_original(lua);
}

static int guard_setting(lua_State *lua)
{
	if (lua_gettop(lua))
		vm_from(lua)->reconfigured = true;
	return run_original(lua);
}

/* A kept buffer would escape the memory limit, so this setting stays off. */
static int keep_no_buffer(lua_State *lua)
{
	lua_pushboolean(lua, false);
	return 1;
}

static int new_instance(lua_State *lua)
{
	lua_newtable(lua);
	json_fill(lua, lua_gettop(lua));
	return 1;
}

static const luaL_Reg guards[] = {
	{ "decode", guard_decode },
	{ "decode_invalid_numbers", guard_setting },
	{ "decode_max_depth", guard_setting },
	{ "encode", guard_encode },
	{ "encode_invalid_numbers", guard_setting },
	{ "encode_keep_buffer", keep_no_buffer },
	{ "encode_max_depth", guard_setting },
	{ "encode_number_precision", guard_setting },
	{ "encode_sparse_array", guard_setting },
	{ "new", new_instance },
};

void json_fill(lua_State *lua, int index)
{
	static const char *const constants[] = { "null", "_NAME", "_VERSION" };
	int original = lua_gettop(lua) + 1;

	lua_pushcfunction(lua, luaopen_cjson);
	lua_call(lua, 0, 1);
	lua_getfield(lua, original, "encode_keep_buffer");
	lua_pushboolean(lua, false);
	lua_call(lua, 1, 0);
	for (size_t i = 0; i < COUNT_OF(guards); i++) {
		lua_getfield(lua, original, guards[i].name);
		ASSERT(lua_getupvalue(lua, -1, 1));
		lua_insert(lua, -2);
		lua_getfield(lua, original, "encode_sparse_array");
		lua_pushcclosure(lua, guards[i].func, 3);
		lua_setfield(lua, index, guards[i].name);
	}
	for (size_t i = 0; i < COUNT_OF(constants); i++) {
		lua_getfield(lua, original, constants[i]);
		lua_setfield(lua, index, constants[i]);
	}
	lua_pop(lua, 1);
}
