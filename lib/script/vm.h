/* One lcore's Lua interpreter. Others touch it only with the whole node. */
#pragma once

#include <lauxlib.h>
#include <lua.h>

#include "dispatch/dispatch.h"

#define SOURCE_BYTES_MAX (16 * MIB)
#define NESTING_MAX 1000

/* What stays at the bottom of the main stack. */
enum vm_fixture {
	FIXTURE_ERROR_HANDLER = 1,
	FIXTURE_EVAL_GLOBALS, /* the table behind FIXTURE_EVAL_ENVIRONMENT */
	FIXTURE_EVAL_ENVIRONMENT,
	FIXTURE_FUNCTION_ENVIRONMENT,
	FIXTURE_FUNCTION_GLOBALS, /* behind that environment, except while a library loads */
	FIXTURE_LOADING_GLOBALS,
	FIXTURE_JSON, /* the table behind `cjson` */
	FIXTURE_KEYS,
	FIXTURE_ARGV,
	FIXTURE_COUNT = FIXTURE_ARGV,
};

struct run;

struct vm {
	lua_State *lua;
	struct counter bytes;
	size_t bytes_max;	/* SIZE_MAX except while a script's own code runs */
	size_t collected_bytes; /* after the last full collection */
	struct run *run;
	bool reconfigured; /* a script has changed the settings of cjson or the collector */
	uint64_t random_state;
	struct outbox replies; /* of the commands that a script calls */
	struct buffer argv, numbers, scratch;
};

static inline struct vm *vm_from(lua_State *lua)
{
	void *vm;

	lua_getallocf(lua, &vm);
	return vm;
}

/* How much more the running script may allocate. */
static inline size_t vm_room(const struct vm *vm)
{
	return vm->bytes_max - MIN(vm->bytes_max, counter_read(&vm->bytes));
}

void vm_open(struct vm *vm);
void vm_close(struct vm *vm);

/* Compiles source text, and never bytecode. Pushes the function, or a message and returns false. */
bool vm_compile(lua_State *lua, struct span source, const char *chunk_name);

/* After a script: empties the stack, and undoes what it did that the next one could notice. */
void vm_tidy(struct vm *vm);
void vm_collect(struct vm *vm);

/* Raises the error that a failed allocation would. */
int vm_refuse_memory(lua_State *lua);

static inline void push_span(lua_State *lua, struct span text)
{
	lua_pushlstring(lua, text.data, text.len);
}

/* `data` is NULL unless the value is a string or a number, which becomes a string. */
static inline struct span to_span(lua_State *lua, int index)
{
	struct span text;

	text.data = lua_tolstring(lua, index, &text.len);
	return text;
}

static inline struct span check_span(lua_State *lua, int index)
{
	struct span text;

	text.data = luaL_checklstring(lua, index, &text.len);
	return text;
}

/* Pushes a table's own field, without metamethods, and returns its type. `index` is absolute. */
static inline int push_raw_field(lua_State *lua, int index, const char *name)
{
	lua_pushstring(lua, name);
	lua_rawget(lua, index);
	return lua_type(lua, -1);
}

/* Truncates. What does not fit gives INT64_MIN, as it does in Redis on x86. */
static inline int64_t number_to_integer(double number)
{
	return number >= -0x1p63 && number < 0x1p63 ? (int64_t)number : INT64_MIN;
}

/* n if the table's keys are 1 to n, in that order, and n is at most `most`; otherwise -1. */
int sequence_length(lua_State *lua, int index, int most);
