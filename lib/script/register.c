/* redis.register_function() */
#include "script/convert.h"
#include "script/library.h"
#include "script/modules.h"

#define NAME "redis.register_function"

/* Where the parts of a registration go on the stack, above the arguments. */
enum part {
	PART_NAME = 3,
	PART_CALLBACK,
	PART_DESCRIPTION,
	PART_FLAGS
};

static const struct named_argument {
	const char *name;
	enum part part;
	int type;
	const char *error;
} named_arguments[] = {
	{ "function_name", PART_NAME, LUA_TSTRING,
	  "ERR function_name argument given to " NAME " must be a string" },
	{ "callback", PART_CALLBACK, LUA_TFUNCTION,
	  "ERR callback argument given to " NAME " must be a function" },
	{ "description", PART_DESCRIPTION, LUA_TSTRING,
	  "ERR description argument given to " NAME " must be a string" },
	{ "flags", PART_FLAGS, LUA_TTABLE,
	  "ERR flags argument to " NAME " must be a table representing function flags" },
};

/* Pops the value on top into its part. */
static void take_part(lua_State *lua, enum part part, int type, const char *error)
{
	if (type == LUA_TSTRING ? !lua_tostring(lua, -1) : lua_type(lua, -1) != type)
		raise_error(lua, error);
	lua_replace(lua, part);
}

static void take_named_part(lua_State *lua)
{
	if (!lua_isstring(lua, -2))
		raise_error(lua, "ERR named argument key given to " NAME " is not a string");
	for (size_t i = 0; i < COUNT_OF(named_arguments); i++) {
		const struct named_argument *named = &named_arguments[i];

		if (lua_type(lua, -2) == LUA_TSTRING && span_is(to_span(lua, -2), named->name)) {
			take_part(lua, named->part, named->type, named->error);
			return;
		}
	}
	raise_error(lua, "ERR unknown argument given to " NAME);
}

static unsigned read_flags(lua_State *lua)
{
	unsigned flags = 0;

	for (int i = 1; lua_istable(lua, PART_FLAGS); i++, lua_pop(lua, 1)) {
		lua_rawgeti(lua, PART_FLAGS, i);
		if (lua_isnil(lua, -1))
			break;

		unsigned flag = script_flag_named(to_span(lua, -1));

		if (!flag)
			raise_error(lua, "ERR unknown flag given");
		flags |= flag;
	}
	return flags;
}

static void take_parts(lua_State *lua)
{
	int count = lua_gettop(lua);

	if (count < 1 || count > 2)
		raise_error(lua, "ERR wrong number of arguments to " NAME);
	lua_settop(lua, PART_FLAGS);
	if (count == 2) {
		lua_pushvalue(lua, 1);
		take_part(lua, PART_NAME, LUA_TSTRING,
			  "ERR first argument to " NAME " must be a string");
		lua_pushvalue(lua, 2);
		take_part(lua, PART_CALLBACK, LUA_TFUNCTION,
			  "ERR second argument to " NAME " must be a function");
		return;
	}
	if (!lua_istable(lua, 1))
		raise_error(lua,
			    "ERR calling " NAME " with a single argument is only applicable to "
			    "Lua table (representing named arguments).");
	for (lua_pushnil(lua); lua_next(lua, 1);)
		take_named_part(lua);
}

static void declare_function(lua_State *lua, struct library *library, unsigned flags)
{
	struct span name = to_span(lua, PART_NAME), description = to_span(lua, PART_DESCRIPTION);
	struct vm *vm = vm_from(lua);
	size_t bytes = sizeof(struct function) + 2 * name.len + description.len;

	if (!name_is_valid(name))
		raise_error(lua, ERROR_BAD_NAME);
	/* These copies are outside Lua's heap, but count towards its limit during the load. */
	if (bytes > vm_room(vm))
		vm_refuse_memory(lua);
	vm->bytes_max -= bytes;

	struct function *function = library_add_function(library, name);

	if (!function) {
		raise_error(lua, "ERR Function already exists in the library");
		return;
	}
	function->flags = flags;
	if (description.data)
		buffer_append(&function->description, description);
}

int library_register(lua_State *lua)
{
	struct run *run = vm_from(lua)->run;

	if (run->kind != RUN_LIBRARY)
		return raise_error(lua, "ERR " NAME " can only be called on FUNCTION LOAD command");
	take_parts(lua);

	unsigned flags = read_flags(lua);

	if (lua_isnil(lua, PART_NAME))
		return raise_error(lua, "ERR " NAME " must get a function name argument");
	if (lua_isnil(lua, PART_CALLBACK))
		return raise_error(lua, "ERR " NAME " must get a callback argument");
	if (run->first_load)
		declare_function(lua, run->library, flags);
	lua_getfield(lua, LUA_REGISTRYINDEX, REGISTRY_CALLBACKS);
	lua_pushvalue(lua, PART_CALLBACK);
	lua_rawseti(lua, -2, (int)lua_objlen(lua, -2) + 1);
	return 0;
}
