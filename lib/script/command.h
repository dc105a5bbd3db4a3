/* The functions of the `redis` module that take a command. */
#pragma once

#include "script/run.h"

int redis_call(lua_State *lua);
int redis_pcall(lua_State *lua);
int redis_acl_check_cmd(lua_State *lua);

/* Before an effect that must not happen twice. Ends the run if it has to start again. */
void run_commit(lua_State *lua, struct run *run);
