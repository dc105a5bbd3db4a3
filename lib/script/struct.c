/* The `struct` module: Lua values to and from the bytes of C types. */
#include <limits.h>

#include "script/modules.h"

#define INTEGER_BYTES_MAX 32
#define NATIVE_ALIGNMENT 8

enum field_kind {
	FIELD_SIGNED,
	FIELD_UNSIGNED,
	FIELD_REAL,
	FIELD_PAD,
	FIELD_CHARS,
	FIELD_STRING
};

struct field {
	enum field_kind kind;
	size_t size; /* 0 for a string, or characters whose number comes from the data */
};

struct format {
	lua_State *lua;
	const char *next;
	bool big_endian;
	size_t alignment;
};

union real {
	uint64_t bits;
	float narrow;
	double wide;
};

static struct format format_open(lua_State *lua)
{
	return (struct format){ lua, luaL_checkstring(lua, 1), .alignment = 1 };
}

static bool is_digit(char c)
{
	return c >= '0' && c <= '9';
}

static size_t read_size(struct format *format, size_t usual)
{
	size_t size = 0;

	if (!is_digit(*format->next))
		return usual;
	while (is_digit(*format->next)) {
		size = size * 10 + (*format->next++ - '0');
		if (size > INT_MAX)
			luaL_error(format->lua, "integral size overflow");
	}
	return size;
}

static size_t read_integer_size(struct format *format)
{
	size_t size = read_size(format, sizeof(int));

	if (size > INTEGER_BYTES_MAX)
		luaL_error(format->lua, "integral size %d is larger than limit of %d", (int)size,
			   INTEGER_BYTES_MAX);
	return size;
}

static void read_mode(struct format *format, char option)
{
	lua_State *lua = format->lua;

	if (option == '<' || option == '>') {
		format->big_endian = option == '>';
	} else if (option == '!') {
		format->alignment = read_size(format, NATIVE_ALIGNMENT);
		if (__builtin_popcountl(format->alignment) != 1)
			luaL_error(lua, "alignment %d is not a power of 2", (int)format->alignment);
	} else if (option != ' ') {
		luaL_argerror(lua, 1, lua_pushfstring(lua, "invalid format option '%c'", option));
	}
}

static bool read_field(struct format *format, struct field *field)
{
	static const char options[] = "bBhHlLTfdxs";
	static const struct field fixed[] = {
		{ FIELD_SIGNED, 1 },   { FIELD_UNSIGNED, 1 }, { FIELD_SIGNED, 2 },
		{ FIELD_UNSIGNED, 2 }, { FIELD_SIGNED, 8 },   { FIELD_UNSIGNED, 8 },
		{ FIELD_UNSIGNED, 8 }, { FIELD_REAL, 4 },     { FIELD_REAL, 8 },
		{ FIELD_PAD, 1 },      { FIELD_STRING, 0 },
	};

	while (*format->next) {
		char option = *format->next++;
		const char *known = strchr(options, option);

		if (known) {
			*field = fixed[known - options];
		} else if (option == 'i' || option == 'I') {
			*field = (struct field){ option == 'i' ? FIELD_SIGNED : FIELD_UNSIGNED,
						 read_integer_size(format) };
		} else if (option == 'c') {
			*field = (struct field){ FIELD_CHARS, read_size(format, 1) };
		} else {
			read_mode(format, option);
			continue;
		}
		return true;
	}
	return false;
}

static size_t padding_before(const struct format *format, struct field field, size_t offset)
{
	if (!field.size || field.kind == FIELD_CHARS)
		return 0;

	size_t unit = MIN(field.size, format->alignment);

	return (unit - (offset & (unit - 1))) & (unit - 1);
}

/* Which byte of a number, from the least significant, is at this place in its field. */
static size_t significance(const struct format *format, struct field field, size_t place)
{
	return format->big_endian ? field.size - 1 - place : place;
}

static uint64_t number_bits(struct field field, double number)
{
	union real real = { 0 };

	if (field.kind != FIELD_REAL)
		return number >= 0x1p63 && number < 0x1p64 ? (uint64_t)number
		       : number >= 0x1p64		   ? 0
							   : (uint64_t)number_to_integer(number);
	if (field.size == sizeof(float))
		real.narrow = (float)number;
	else
		real.wide = number;
	return real.bits;
}

/* Returns the number of bytes that it added. */
static size_t pack_value(const struct format *format, struct field field, int argument,
			 luaL_Buffer *out)
{
	if (field.kind == FIELD_CHARS || field.kind == FIELD_STRING) {
		struct span text = check_span(format->lua, argument);
		size_t len = field.size ? field.size : text.len;

		luaL_argcheck(format->lua, len <= text.len, argument + 1, "string too short");
		len += field.kind == FIELD_STRING; /* Lua's strings have a terminator */
		luaL_addlstring(out, text.data, len);
		return len;
	}

	uint64_t bits = number_bits(field, luaL_checknumber(format->lua, argument));

	for (size_t place = 0; place < field.size; place++) {
		size_t byte = significance(format, field, place);

		luaL_addchar(out, byte < sizeof(bits) ? bits >> 8 * byte : 0);
	}
	return field.size;
}

static int pack(lua_State *lua)
{
	struct format format = format_open(lua);
	struct field field;
	luaL_Buffer out;
	size_t len = 0;
	int argument = 2;

	lua_pushnil(lua); /* stands for a missing argument, below the buffer's pieces */
	luaL_buffinit(lua, &out);
	while (read_field(&format, &field)) {
		size_t zeros = padding_before(&format, field, len) + (field.kind == FIELD_PAD);

		for (len += zeros; zeros; zeros--)
			luaL_addchar(&out, '\0');
		if (field.kind != FIELD_PAD)
			len += pack_value(&format, field, argument++, &out);
	}
	luaL_pushresult(&out);
	return 1;
}

static double unpack_number(const struct format *format, struct field field, const char *bytes)
{
	union real number = { 0 };

	for (size_t place = 0; place < field.size; place++) {
		size_t byte = significance(format, field, place);

		if (byte < sizeof(number.bits))
			number.bits |= (uint64_t)(uint8_t)bytes[place] << 8 * byte;
	}
	if (field.kind == FIELD_REAL)
		return field.size == sizeof(float) ? number.narrow : number.wide;
	if (field.kind == FIELD_UNSIGNED || !field.size)
		return (double)number.bits;

	size_t unused_bits = 64 - 8 * MIN(field.size, sizeof(number.bits));

	return (double)((int64_t)(number.bits << unused_bits) >> unused_bits);
}

static void require_bytes(lua_State *lua, bool enough)
{
	luaL_argcheck(lua, enough, 2, "data string too short");
}

/* The value before "c0" is its length, and is not a result. */
static size_t pop_length(lua_State *lua, int arguments, size_t most)
{
	if (lua_gettop(lua) == arguments || !lua_isnumber(lua, -1))
		luaL_error(lua, "format 'c0' needs a previous size");

	double len = lua_tonumber(lua, -1);

	lua_pop(lua, 1);
	require_bytes(lua, len > -1 && len < (double)most + 1);
	return (size_t)len;
}

/* Returns the number of bytes that it took. */
static size_t unpack_value(const struct format *format, struct field field, struct span rest,
			   int arguments)
{
	lua_State *lua = format->lua;

	if (field.kind == FIELD_STRING) {
		size_t len = strnlen(rest.data, rest.len);

		if (len == rest.len)
			luaL_error(lua, "unfinished string in data");
		lua_pushlstring(lua, rest.data, len);
		return len + 1;
	}
	if (field.kind == FIELD_CHARS) {
		field.size = field.size ? field.size : pop_length(lua, arguments, rest.len);
		lua_pushlstring(lua, rest.data, field.size);
	} else if (field.kind != FIELD_PAD) {
		lua_pushnumber(lua, unpack_number(format, field, rest.data));
	}
	return field.size;
}

static int unpack(lua_State *lua)
{
	struct format format = format_open(lua);
	struct span data = check_span(lua, 2);
	lua_Integer start = luaL_optinteger(lua, 3, 1);
	size_t offset = (size_t)start - 1;
	int arguments = lua_gettop(lua);
	struct field field;

	luaL_argcheck(lua, start != 0, 3, "offset must be 1 or greater");
	require_bytes(lua, offset <= data.len);
	while (read_field(&format, &field)) {
		offset += padding_before(&format, field, offset);
		require_bytes(lua, offset + field.size <= data.len);
		luaL_checkstack(lua, 2, "too many results");
		offset += unpack_value(&format, field, span_skip(data, offset), arguments);
	}
	lua_pushnumber(lua, (double)offset + 1);
	return lua_gettop(lua) - arguments;
}

static int measure(lua_State *lua)
{
	struct format format = format_open(lua);
	struct field field;
	size_t len = 0;

	while (read_field(&format, &field)) {
		luaL_argcheck(lua, field.kind != FIELD_STRING, 1, "option 's' has no fixed size");
		luaL_argcheck(lua, field.kind != FIELD_CHARS || field.size, 1,
			      "option 'c0' has no fixed size");
		len += padding_before(&format, field, len) + field.size;
	}
	lua_pushnumber(lua, (double)len);
	return 1;
}

void struct_push(lua_State *lua)
{
	static const luaL_Reg functions[] = {
		{ "pack", pack },
		{ "unpack", unpack },
		{ "size", measure },
		{ 0 },
	};

	lua_newtable(lua);
	luaL_register(lua, NULL, functions);
}
