#include "script/convert.h"

#include <stdlib.h>

#include "resp/resp.h"

#define FIELD_COUNTED "ignore_error_stats_update"
#define VERBATIM_FORMAT_BYTES 3
/* Up to this length, walking a table is quicker than looking for each field with a meaning. */
#define SHORT_ARRAY_MAX 8

void push_tagged(lua_State *lua, const char *name, struct span text)
{
	lua_createtable(lua, 0, 1);
	lua_pushstring(lua, name);
	push_span(lua, text);
	lua_rawset(lua, -3);
}

void push_error(lua_State *lua, struct span text, bool counted)
{
	push_tagged(lua, "err", text);
	if (counted) {
		lua_pushboolean(lua, true);
		lua_setfield(lua, -2, FIELD_COUNTED);
	}
}

int raise_error(lua_State *lua, const char *text)
{
	push_error(lua, span_of(text), false);
	return lua_error(lua);
}

static struct span without_final_breaks(struct span text)
{
	while (text.len && (text.data[text.len - 1] == '\r' || text.data[text.len - 1] == '\n'))
		text.len--;
	return text;
}

void push_loose_error(lua_State *lua, const char *text)
{
	text += *text == '-';
	text = lua_pushfstring(lua, "%s%s", strchr(text, ' ') ? "" : "ERR ", text);
	push_error(lua, without_final_breaks(span_of(text)), false);
	lua_remove(lua, -2);
}

static void push_next(lua_State *lua, struct span *input);

static void push_array(lua_State *lua, struct span *input, int count)
{
	luaL_checkstack(lua, 8, "the reply is nested too deeply");
	lua_createtable(lua, count, 0);
	for (int i = 1; i <= count; i++) {
		push_next(lua, input);
		lua_rawseti(lua, -2, i);
	}
}

static void push_map_or_set(lua_State *lua, struct span *input, int count, bool map)
{
	luaL_checkstack(lua, 8, "the reply is nested too deeply");
	lua_newtable(lua);
	lua_newtable(lua);
	for (int i = 0; i < count; i++) {
		push_next(lua, input);
		if (map)
			push_next(lua, input);
		else
			lua_pushboolean(lua, true);
		lua_rawset(lua, -3);
	}
	lua_setfield(lua, -2, map ? "map" : "set");
}

static void push_verbatim(lua_State *lua, struct span text)
{
	lua_newtable(lua);
	push_tagged(lua, "string", span_skip(text, VERBATIM_FORMAT_BYTES + 1));
	lua_pushlstring(lua, text.data, VERBATIM_FORMAT_BYTES);
	lua_setfield(lua, -2, "format");
	lua_setfield(lua, -2, "verbatim_string");
}

static void push_next(lua_State *lua, struct span *input)
{
	struct resp_element element;
	ssize_t taken = resp_read_element(*input, &element);

	ASSERT(taken > 0);
	*input = span_skip(*input, taken);
	switch (element.type) {
	case '$':
	case '*':
		if (element.null)
			lua_pushboolean(lua, false);
		else if (element.type == '$')
			push_span(lua, element.text);
		else
			push_array(lua, input, (int)element.number);
		break;
	case ':':
		lua_pushnumber(lua, (double)element.number);
		break;
	case '+':
		push_tagged(lua, "ok", element.text);
		break;
	case '-':
		push_error(lua, element.text, true);
		break;
	case '#':
		lua_pushboolean(lua, element.number != 0);
		break;
	case ',':
		lua_newtable(lua);
		lua_pushnumber(lua, strtod(element.text.data, NULL));
		lua_setfield(lua, -2, "double");
		break;
	case '(':
		push_tagged(lua, "big_number", element.text);
		break;
	case '=':
		push_verbatim(lua, element.text);
		break;
	case '%':
	case '~':
		push_map_or_set(lua, input, (int)element.number, element.type == '%');
		break;
	case '|': /* scripts do not see attributes */
		push_map_or_set(lua, input, (int)element.number, true);
		lua_pop(lua, 1);
		push_next(lua, input);
		break;
	default:
		lua_pushnil(lua);
	}
}

void convert_from_reply(lua_State *lua, struct span input)
{
	push_next(lua, &input);
}

void reply_script_error(struct call *call, lua_State *lua, int index, struct span text)
{
	bool counted = false;

	if (lua_istable(lua, index)) {
		push_raw_field(lua, index, FIELD_COUNTED);
		counted = lua_toboolean(lua, -1);
		lua_pop(lua, 1);
	}
	text = without_final_breaks(text);
	if (counted) {
		encode_line(call->out, '-', text);
		call->flags |= CALL_FAILED;
	} else {
		reply_error_span(call, text);
	}
}

struct replier {
	struct run *run;
	struct call *call;
	lua_State *lua;
	uint64_t end_max; /* tables may share parts, so a small value can stand for a vast reply */
	unsigned values;
	bool too_deep, abandoned;
};

/* Each of these replies with the value at `index`, which is the top of the stack. */
static void reply_with(struct replier *replier, int index, int depth);

static void reply_with_array(struct replier *replier, int index, int count, int depth)
{
	reply_array(replier->call, count);
	for (int i = 1; i <= count && !replier->abandoned; i++) {
		lua_rawgeti(replier->lua, index, i);
		reply_with(replier, index + 1, depth);
		lua_settop(replier->lua, index);
	}
}

static int count_until_nil(lua_State *lua, int index)
{
	for (int count = 0;; count++) {
		lua_rawgeti(lua, index, count + 1);

		bool end = lua_isnil(lua, -1);

		lua_settop(lua, index);
		if (end)
			return count;
	}
}

static void reply_with_map_or_set(struct replier *replier, int index, bool map, int depth)
{
	lua_State *lua = replier->lua;
	size_t count = 0;

	for (lua_pushnil(lua); lua_next(lua, index); lua_pop(lua, 1))
		count++;
	(map ? reply_map : reply_set)(replier->call, count);
	for (lua_pushnil(lua); !replier->abandoned && lua_next(lua, index);) {
		lua_pushvalue(lua, index + 1);
		reply_with(replier, index + 3, depth);
		lua_settop(lua, index + 2);
		if (map)
			reply_with(replier, index + 2, depth);
		lua_settop(lua, index + 1);
	}
}

static void reply_with_big_number(struct replier *replier, struct span text)
{
	struct outbox *out = replier->call->out;

	if (replier->call->protocol != 2) {
		encode_line(out, '(', text);
		return;
	}
	encode_header(out, '$', text.len);
	encode_unbroken(out, text);
	outbox_append(out, SPAN("\r\n"));
}

static bool reply_with_verbatim(struct replier *replier, int index)
{
	lua_State *lua = replier->lua;
	char format[] = "   ";

	if (push_raw_field(lua, index, "format") != LUA_TSTRING ||
	    push_raw_field(lua, index, "string") != LUA_TSTRING)
		return false;

	const char *given = lua_tostring(lua, -2);

	memcpy(format, given, strnlen(given, VERBATIM_FORMAT_BYTES));
	encode_verbatim(replier->call->out, replier->call->protocol, format, to_span(lua, -1));
	return true;
}

/* Leaves the field just above its table. */
static bool has_field(lua_State *lua, int index, const char *name, int type)
{
	lua_settop(lua, index);
	return push_raw_field(lua, index, name) == type;
}

/* Returns false if no field of the table gives it a type of its own. */
static bool reply_with_tagged(struct replier *replier, int index, int depth)
{
	lua_State *lua = replier->lua;
	struct call *call = replier->call;

	if (has_field(lua, index, "err", LUA_TSTRING))
		reply_script_error(call, lua, index, span_of(lua_tostring(lua, -1)));
	else if (has_field(lua, index, "ok", LUA_TSTRING))
		reply_status(call, lua_tostring(lua, -1));
	else if (has_field(lua, index, "double", LUA_TNUMBER))
		reply_double(call, lua_tonumber(lua, -1));
	else if (has_field(lua, index, "big_number", LUA_TSTRING))
		reply_with_big_number(replier, to_span(lua, -1));
	else if (has_field(lua, index, "verbatim_string", LUA_TTABLE) &&
		 reply_with_verbatim(replier, index + 1))
		return true;
	else if (has_field(lua, index, "map", LUA_TTABLE))
		reply_with_map_or_set(replier, index + 1, true, depth);
	else if (has_field(lua, index, "set", LUA_TTABLE))
		reply_with_map_or_set(replier, index + 1, false, depth);
	else
		return false;
	return true;
}

static void reply_with_table(struct replier *replier, int index, int depth)
{
	lua_State *lua = replier->lua;

	/* After the first, or a cycle with two ways round would take 2^NESTING_MAX steps. */
	replier->too_deep |= depth > NESTING_MAX || !lua_checkstack(lua, 8);
	if (replier->too_deep) {
		reply_error(replier->call, "ERR reached lua stack limit");
		return;
	}

	int count = lua_objlen(lua, index) ? sequence_length(lua, index, SHORT_ARRAY_MAX) : -1;

	if (count < 0) {
		if (reply_with_tagged(replier, index, depth))
			return;
		count = count_until_nil(lua, index);
	}
	reply_with_array(replier, index, count, depth);
}

static void reply_with(struct replier *replier, int index, int depth)
{
	lua_State *lua = replier->lua;
	struct call *call = replier->call;

	switch (lua_type(lua, index)) {
	case LUA_TSTRING:
		reply_bulk(call, to_span(lua, index));
		break;
	case LUA_TNUMBER:
		reply_integer(call, number_to_integer(lua_tonumber(lua, index)));
		break;
	case LUA_TBOOLEAN:
		if (replier->run->protocol != 2)
			reply_boolean(call, lua_toboolean(lua, index));
		else if (lua_toboolean(lua, index))
			reply_integer(call, 1);
		else
			reply_null(call);
		break;
	case LUA_TTABLE:
		reply_with_table(replier, index, depth + 1);
		break;
	default:
		reply_null(call);
	}
	if (UNLIKELY(outbox_end(call->out) > replier->end_max || outbox_is_spoiled(call->out) ||
		     (++replier->values % VALUES_PER_CHECK == 0 && !run_continues(replier->run))))
		replier->abandoned = true;
}

void convert_to_reply(struct run *run)
{
	struct call *call = run->call;
	uint64_t start = outbox_end(call->out);
	struct replier replier = { run, call, run->vm->lua, .end_max = start + run->bytes_max };

	reply_with(&replier, lua_gettop(replier.lua), 0);
	if (UNLIKELY(replier.abandoned)) {
		const char *cause =
			outbox_is_spoiled(call->out)
				? "OOM There is no memory for the script's reply"
				: "ERR The script's reply is larger than script-memory-limit";

		outbox_rewind(call->out, start);
		reply_error(call, "%s", run->stop_reason ? run->stop_reason : cause);
	}
}
