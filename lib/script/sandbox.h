/*
 * What scripts can reach. Stock Lua has no read-only tables, so each shared table hides behind a
 * view: an empty table whose metatable forwards reads and refuses writes.
 */
#pragma once

#include "script/vm.h"

/* Where code that runs inside a script, and so cannot reach the fixtures, finds two of them. */
#define REGISTRY_EVAL_ENVIRONMENT "eval environment"
#define REGISTRY_FUNCTION_ENVIRONMENT "function environment"

/* Fills the fixtures of a new interpreter. */
void sandbox_build(lua_State *lua);

/* Pops a table and makes it FIXTURE_KEYS or FIXTURE_ARGV, and the global of that name. */
void sandbox_set_arguments(lua_State *lua, enum vm_fixture fixture);

/* Chooses the globals of every function: FIXTURE_FUNCTION_GLOBALS or FIXTURE_LOADING_GLOBALS. */
void sandbox_set_function_globals(lua_State *lua, enum vm_fixture globals);

/* If the value is a view, pushes the table behind it. */
bool sandbox_push_viewed(lua_State *lua, int index);

#define ERROR_READ_ONLY "Attempt to modify a readonly table"

/* Replaces the functions of a standard library, on top of the stack, that need a guard. */
void guards_install(lua_State *lua, const char *library);
