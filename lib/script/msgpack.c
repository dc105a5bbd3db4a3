/* The `cmsgpack` module: MessagePack, without its binary and extension types. */
#include <float.h>
#include <math.h>

#include "script/modules.h"
#include "script/run.h"

/* A table that lies deeper is packed as nil, which is what ends a cycle. */
#define PACK_DEPTH_MAX 16
/* An array's header is only a claim. */
#define RESERVED_ITEMS_MAX 1024

/* A value's first byte. Types of one kind follow each other, each twice as wide as the last. */
enum marker {
	MARKER_SMALL_MAP = 0x80,
	MARKER_SMALL_ARRAY = 0x90,
	MARKER_SMALL_STRING = 0xa0,
	MARKER_NIL = 0xc0,
	MARKER_FALSE = 0xc2,
	MARKER_TRUE = 0xc3,
	MARKER_FLOAT = 0xca,
	MARKER_DOUBLE = 0xcb,
	MARKER_UINT8 = 0xcc,
	MARKER_INT8 = 0xd0,
	MARKER_STRING8 = 0xd9,
	MARKER_ARRAY16 = 0xdc,
	MARKER_MAP16 = 0xde,
	MARKER_SMALL_NEGATIVE = 0xe0,
};

struct packer {
	lua_State *lua;
	struct vm *vm;
	unsigned values;
};

static void put(struct packer *packer, struct span bytes)
{
	struct buffer *out = &packer->vm->scratch;

	if (out->len + bytes.len > MIN(vm_room(packer->vm), UINT32_MAX) ||
	    buffer_try_reserve(out, bytes.len))
		vm_refuse_memory(packer->lua);
	buffer_append(out, bytes);
}

static void put_header(struct packer *packer, unsigned marker, uint64_t value, unsigned width)
{
	char bytes[1 + sizeof(value)] = { (char)marker };

	for (unsigned i = width; i; i--, value >>= 8)
		bytes[i] = (char)value;
	put(packer, (struct span){ bytes, 1 + width });
}

/* The base-2 logarithm of the bytes that a number needs. */
static unsigned width_order(uint64_t value)
{
	return (value > UINT8_MAX) + (value > UINT16_MAX) + (value > UINT32_MAX);
}

static void pack_integer(struct packer *packer, int64_t value)
{
	unsigned order = width_order(value < 0 ? ~(uint64_t)value << 1 : (uint64_t)value);

	if (value >= -32 && value <= INT8_MAX)
		put_header(packer, (uint8_t)value, 0, 0);
	else
		put_header(packer, (value < 0 ? MARKER_INT8 : MARKER_UINT8) + order, value,
			   1U << order);
}

static void pack_number(struct packer *packer, double number)
{
	int64_t whole = number_to_integer(number);
	float narrow = (float)number;

	if ((double)whole == number)
		pack_integer(packer, whole);
	else if (narrow == number)
		put_header(packer, MARKER_FLOAT, load_u32(&narrow), sizeof(narrow));
	else
		put_header(packer, MARKER_DOUBLE, load_u64(&number), sizeof(number));
}

static void pack_string(struct packer *packer, struct span text)
{
	unsigned order = width_order(text.len);

	if (text.len < 32)
		put_header(packer, MARKER_SMALL_STRING + text.len, 0, 0);
	else
		put_header(packer, MARKER_STRING8 + order, text.len, 1U << order);
	put(packer, text);
}

static void pack_count(struct packer *packer, enum marker small, enum marker wide, size_t count)
{
	if (count < 16)
		put_header(packer, small + count, 0, 0);
	else if (count <= UINT16_MAX)
		put_header(packer, wide, count, 2);
	else
		put_header(packer, wide + 1, count, 4);
}

/* Counts a table's pairs, and says whether its keys are 1 to that count. */
static bool is_array(lua_State *lua, int index, size_t *count)
{
	double highest = 0;

	*count = 0;
	for (lua_pushnil(lua); lua_next(lua, index); lua_pop(lua, 1), ++*count) {
		double key = lua_type(lua, -2) == LUA_TNUMBER ? lua_tonumber(lua, -2) : 0;

		highest = key >= 1 && floor(key) == key ? MAX(highest, key) : DBL_MAX;
	}
	return highest == (double)*count;
}

static void pack_value(struct packer *packer, int index, int depth);

static void pack_table(struct packer *packer, int index, int depth)
{
	lua_State *lua = packer->lua;
	int top = lua_gettop(lua);
	size_t count;

	luaL_checkstack(lua, 3, "too many arguments to pack");
	if (is_array(lua, index, &count)) {
		pack_count(packer, MARKER_SMALL_ARRAY, MARKER_ARRAY16, count);
		for (size_t i = 1; i <= count; i++, lua_pop(lua, 1)) {
			lua_rawgeti(lua, index, (int)i);
			pack_value(packer, top + 1, depth);
		}
		return;
	}
	pack_count(packer, MARKER_SMALL_MAP, MARKER_MAP16, count);
	for (lua_pushnil(lua); lua_next(lua, index); lua_pop(lua, 1)) {
		pack_value(packer, top + 1, depth);
		pack_value(packer, top + 2, depth);
	}
}

static void pack_value(struct packer *packer, int index, int depth)
{
	lua_State *lua = packer->lua;
	int type = lua_type(lua, index);

	if (++packer->values % VALUES_PER_CHECK == 0)
		run_check(lua);
	if (type == LUA_TSTRING)
		pack_string(packer, to_span(lua, index));
	else if (type == LUA_TNUMBER)
		pack_number(packer, lua_tonumber(lua, index));
	else if (type == LUA_TBOOLEAN)
		put_header(packer, lua_toboolean(lua, index) ? MARKER_TRUE : MARKER_FALSE, 0, 0);
	else if (type == LUA_TTABLE && depth < PACK_DEPTH_MAX)
		pack_table(packer, index, depth + 1);
	else
		put_header(packer, MARKER_NIL, 0, 0);
}

static int pack(lua_State *lua)
{
	struct packer packer = { lua, vm_from(lua) };
	int count = lua_gettop(lua);

	luaL_argcheck(lua, count, 0, "MessagePack pack needs input.");
	packer.vm->scratch.len = 0;
	for (int index = 1; index <= count; index++)
		pack_value(&packer, index, 0);
	push_span(lua, buffer_span(&packer.vm->scratch));
	return 1;
}

struct unpacker {
	lua_State *lua;
	struct span rest;
};

static struct span take(struct unpacker *unpacker, size_t len)
{
	struct span taken = { unpacker->rest.data, len };

	if (len > unpacker->rest.len)
		luaL_error(unpacker->lua, "Missing bytes in input.");
	unpacker->rest = span_skip(unpacker->rest, len);
	return taken;
}

static uint64_t take_unsigned(struct unpacker *unpacker, unsigned width)
{
	struct span bytes = take(unpacker, width);
	uint64_t value = 0;

	for (unsigned i = 0; i < width; i++)
		value = value << 8 | (uint8_t)bytes.data[i];
	return value;
}

static double take_signed(struct unpacker *unpacker, unsigned width)
{
	unsigned unused_bits = 64 - 8 * width;

	return (double)((int64_t)(take_unsigned(unpacker, width) << unused_bits) >> unused_bits);
}

static double take_real(struct unpacker *unpacker, unsigned width)
{
	union {
		uint64_t bits;
		float narrow;
		double wide;
	} real = { take_unsigned(unpacker, width) };

	return width == sizeof(float) ? real.narrow : real.wide;
}

static void unpack_value(struct unpacker *unpacker, int depth);

static void unpack_table(struct unpacker *unpacker, size_t count, bool map, int depth)
{
	lua_State *lua = unpacker->lua;

	if (depth >= NESTING_MAX)
		luaL_error(lua, "Input is nested too deeply.");
	lua_createtable(lua, map ? 0 : (int)MIN(MIN(count, unpacker->rest.len), RESERVED_ITEMS_MAX),
			0);
	for (size_t i = 1; i <= count; i++) {
		if (map)
			unpack_value(unpacker, depth + 1);
		else
			lua_pushnumber(lua, (double)i);
		unpack_value(unpacker, depth + 1);
		lua_rawset(lua, -3);
	}
}

static bool within(unsigned marker, enum marker first, unsigned count)
{
	return marker >= first && marker < first + count;
}

static void unpack_value(struct unpacker *unpacker, int depth)
{
	lua_State *lua = unpacker->lua;
	unsigned marker = take_unsigned(unpacker, 1);

	luaL_checkstack(lua, 3, "too many return values at once; use unpack_one or unpack_limit");
	if (marker < MARKER_SMALL_MAP || marker >= MARKER_SMALL_NEGATIVE)
		lua_pushnumber(lua, (int8_t)marker);
	else if (marker < MARKER_SMALL_STRING)
		unpack_table(unpacker, marker % 16, marker < MARKER_SMALL_ARRAY, depth);
	else if (marker < MARKER_NIL)
		push_span(lua, take(unpacker, marker - MARKER_SMALL_STRING));
	else if (marker == MARKER_NIL)
		lua_pushnil(lua);
	else if (within(marker, MARKER_FALSE, 2))
		lua_pushboolean(lua, marker == MARKER_TRUE);
	else if (within(marker, MARKER_FLOAT, 2))
		lua_pushnumber(lua, take_real(unpacker, 4U << (marker - MARKER_FLOAT)));
	else if (within(marker, MARKER_UINT8, 4))
		lua_pushnumber(lua, (double)take_unsigned(unpacker, 1U << (marker - MARKER_UINT8)));
	else if (within(marker, MARKER_INT8, 4))
		lua_pushnumber(lua, take_signed(unpacker, 1U << (marker - MARKER_INT8)));
	else if (within(marker, MARKER_STRING8, 3))
		push_span(lua,
			  take(unpacker, take_unsigned(unpacker, 1U << (marker - MARKER_STRING8))));
	else if (within(marker, MARKER_ARRAY16, 4))
		unpack_table(unpacker, take_unsigned(unpacker, 2U << marker % 2),
			     marker >= MARKER_MAP16, depth);
	else
		luaL_error(lua, "Bad data format in input.");
}

/* With a limit or an offset, the first result is the next offset, or -1 at the end. */
static int unpack_some(lua_State *lua, int limit, int offset)
{
	struct span input = check_span(lua, 1);
	bool all = !limit && !offset;
	int count = 0;

	if (offset < 0 || limit < 0)
		return luaL_error(lua,
				  "Invalid request to unpack with offset of %d and limit of %d.",
				  offset, limit);
	if ((size_t)offset > input.len)
		return luaL_error(lua, "Start offset %d greater than input length %d.", offset,
				  (int)input.len);

	struct unpacker unpacker = { lua, span_skip(input, offset) };

	for (; unpacker.rest.len && (all || count < limit); count++)
		unpack_value(&unpacker, 0);
	if (all)
		return count;
	lua_pushnumber(lua, unpacker.rest.len ? (double)(input.len - unpacker.rest.len) : -1);
	lua_insert(lua, -count - 1);
	return count + 1;
}

static int unpack_all(lua_State *lua)
{
	return unpack_some(lua, 0, 0);
}

static int unpack_one(lua_State *lua)
{
	return unpack_some(lua, 1, luaL_optint(lua, 2, 0));
}

static int unpack_limit(lua_State *lua)
{
	int limit = luaL_checkint(lua, 2);

	return unpack_some(lua, limit, luaL_optint(lua, 3, 0));
}

void msgpack_push(lua_State *lua)
{
	static const luaL_Reg functions[] = {
		{ "pack", pack },
		{ "unpack", unpack_all },
		{ "unpack_one", unpack_one },
		{ "unpack_limit", unpack_limit },
		{ 0 },
	};

	lua_newtable(lua);
	luaL_register(lua, NULL, functions);
}
