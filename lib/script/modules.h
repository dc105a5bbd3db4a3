/* The Lua modules that scripts get, beyond the standard ones. */
#pragma once

#include "script/vm.h"

/* Each pushes its table. */
void api_push(lua_State *lua, bool for_eval);
void api_push_for_loading(lua_State *lua);
void msgpack_push(lua_State *lua);
void struct_push(lua_State *lua);

/* Fills the table at an absolute index with cjson, in its default settings. */
void json_fill(lua_State *lua, int index);

/* redis.register_function */
int library_register(lua_State *lua);
