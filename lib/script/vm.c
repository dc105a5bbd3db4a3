#include "script/vm.h"

#include "script/modules.h"
#include "script/run.h"
#include "script/sandbox.h"

#define HOOK_INSTRUCTIONS 2000
#define COLLECTOR_PAUSE_PERCENT 200
#define COLLECTOR_SPEED_PERCENT 200
#define KEPT_BUFFER_BYTES_MAX (64 * KIB)
#define KEPT_GARBAGE_BYTES_MAX (4 * MIB)

static void *allocate(void *context, void *block, size_t old_size, size_t size)
{
	struct vm *vm = context;

	if (!size) {
		mem_free_sized(block, old_size);
		block = NULL;
	} else {
		if (UNLIKELY(size > old_size && size - old_size > vm_room(vm)))
			return NULL;
		/* Outside a script's own code, nothing would catch the error. */
		block = vm->run ? mem_try_realloc(block, size) : mem_realloc(block, size);
		if (UNLIKELY(!block))
			return NULL;
	}
	counter_add(&vm->bytes, size - old_size);
	return block;
}

static int on_unprotected_error(lua_State *lua)
{
	panic("Lua failed outside a script: %s", lua_tostring(lua, -1));
}

static void on_instructions(lua_State *lua, lua_Debug *event UNUSED)
{
	run_check(lua);
}

static void reset_collector(lua_State *lua)
{
	lua_gc(lua, LUA_GCSETPAUSE, COLLECTOR_PAUSE_PERCENT);
	lua_gc(lua, LUA_GCSETSTEPMUL, COLLECTOR_SPEED_PERCENT);
	lua_gc(lua, LUA_GCRESTART, 0);
}

void vm_open(struct vm *vm)
{
	vm->bytes_max = SIZE_MAX;
	vm->lua = lua_newstate(allocate, vm);
	ASSERT(vm->lua);
	lua_atpanic(vm->lua, on_unprotected_error);
	random_secret(&vm->random_state, sizeof(vm->random_state));

	lua_settop(vm->lua, FIXTURE_COUNT);
	ASSERT(lua_checkstack(vm->lua, LUA_MINSTACK));
	lua_pushcfunction(vm->lua, run_locate_error);
	lua_replace(vm->lua, FIXTURE_ERROR_HANDLER);
	sandbox_build(vm->lua);
	reset_collector(vm->lua);
	vm_collect(vm);
	lua_sethook(vm->lua, on_instructions, LUA_MASKCOUNT, HOOK_INSTRUCTIONS);
}

static void free_buffers(struct vm *vm)
{
	buffer_free(&vm->argv);
	buffer_free(&vm->numbers);
	buffer_free(&vm->scratch);
}

void vm_close(struct vm *vm)
{
	if (vm->lua)
		lua_close(vm->lua);
	vm->lua = NULL;
	outbox_free(&vm->replies);
	free_buffers(vm);
}

struct source_reader {
	struct span pieces[3];
	unsigned next;
};

static const char *read_source(lua_State *lua UNUSED, void *context, size_t *len)
{
	struct source_reader *reader = context;
	struct span piece = reader->pieces[reader->next];

	reader->next += piece.len > 0;
	*len = piece.len;
	return piece.data;
}

bool vm_compile(lua_State *lua, struct span source, const char *chunk_name)
{
	/* Lua takes a chunk for bytecode by its first byte, so that is always a space. */
	struct source_reader reader = { .pieces = { SPAN(" "), source } };

	if (source.len > SOURCE_BYTES_MAX) {
		lua_pushfstring(lua, "the source is longer than %d bytes", (int)SOURCE_BYTES_MAX);
		return false;
	}
	/* Lua 5.1's parser does not anchor the chunk's name, so a collection could free it. */
	lua_gc(lua, LUA_GCSTOP, 0);

	int status = lua_load(lua, read_source, &reader, chunk_name);

	lua_gc(lua, LUA_GCRESTART, 0);
	return status == 0;
}

void vm_collect(struct vm *vm)
{
	for (int fixture = FIXTURE_KEYS; fixture <= FIXTURE_ARGV; fixture++) {
		lua_newtable(vm->lua);
		sandbox_set_arguments(vm->lua, fixture);
	}
	lua_gc(vm->lua, LUA_GCCOLLECT, 0);
	vm->collected_bytes = counter_read(&vm->bytes);
}

void vm_tidy(struct vm *vm)
{
	lua_settop(vm->lua, FIXTURE_COUNT);
	if (UNLIKELY(vm->reconfigured)) {
		vm->reconfigured = false;
		json_fill(vm->lua, FIXTURE_JSON);
		reset_collector(vm->lua);
	}
	if (UNLIKELY(vm->argv.capacity + vm->scratch.capacity > KEPT_BUFFER_BYTES_MAX))
		free_buffers(vm);
	/* The collector runs only as scripts allocate, and there may never be another. */
	if (UNLIKELY(counter_read(&vm->bytes) > 2 * vm->collected_bytes + KEPT_GARBAGE_BYTES_MAX))
		vm_collect(vm);
}

int vm_refuse_memory(lua_State *lua)
{
	lua_newuserdata(lua, MIN(vm_room(vm_from(lua)), SIZE_MAX / 2) + 1);
	/* Reached only if that step of the collector made room. */
	return luaL_error(lua, "not enough memory");
}

int sequence_length(lua_State *lua, int index, int most)
{
	int length = 0;

	lua_pushnil(lua);
	while (lua_next(lua, index)) {
		if (++length > most || lua_type(lua, -2) != LUA_TNUMBER ||
		    lua_tonumber(lua, -2) != length) {
			lua_pop(lua, 2);
			return -1;
		}
		lua_pop(lua, 1);
	}
	return length;
}
