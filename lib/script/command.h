/* The functions of the `redis` module that take a command. */
#pragma once

#include "script/run.h"

/* Adds them to the table on top of the stack. */
void api_add_commands(lua_State *lua);

/* Before an effect that must not happen twice. Ends the run if it has to start again. */
void run_commit(lua_State *lua, struct run *run);
