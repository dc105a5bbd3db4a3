/* Between RESP and Lua values, by Redis's rules. */
#pragma once

#include "script/run.h"

/* Pushes the one whole reply in `input`. May raise an error. */
void convert_from_reply(lua_State *lua, struct span input);

/* Replies with the value on top of the stack. Runs no script code, and raises no error. */
void convert_to_reply(struct run *run);

/* Pushes { [name] = text }. */
void push_tagged(lua_State *lua, const char *name, struct span text);

/* Pushes { err = text }. `counted` says that INFO has counted this error already. */
void push_error(lua_State *lua, struct span text, bool counted);

/* The same from what a user wrote, which may have a dash and lack a code. */
void push_loose_error(lua_State *lua, const char *text);

/* Replies with an error, which INFO counts unless the error table at `index` says that it has. */
void reply_script_error(struct call *call, lua_State *lua, int index, struct span text);

/* Raises { err = text }, which reaches the client without a position in front. */
int raise_error(lua_State *lua, const char *text);
