#include "script/sandbox.h"
#include "script/state.h"

#define SHORT_NAME_BYTES_MAX 128

static struct span library_key(const void *item)
{
	return span_of(((const struct library *)item)->name);
}

static struct span function_key(const void *item)
{
	return span_of(((const struct function *)item)->lower_name);
}

static struct libraries *libraries_of(const struct node *node)
{
	return &scripting_of(node)->libraries;
}

struct library *library_find(const struct node *node, struct span name)
{
	return table_find(&libraries_of(node)->by_name, hash_bytes(name), name, library_key);
}

static void copy_lower(char *to, struct span from)
{
	for (size_t i = 0; i < from.len; i++)
		to[i] = ascii_lower(from.data[i]);
}

static struct function *find_in(const struct table *functions, struct span name)
{
	char room[SHORT_NAME_BYTES_MAX];
	char *text = name.len <= sizeof(room) ? room : mem_alloc(name.len);
	struct span lower = { text, name.len };

	copy_lower(text, name);

	struct function *function = table_find(functions, hash_bytes(lower), lower, function_key);

	if (text != room)
		mem_free(text);
	return function;
}

const struct function *function_find(const struct node *node, struct span name)
{
	return find_in(&libraries_of(node)->functions, name);
}

static void insert_function(struct table *table, struct function *function)
{
	table_insert(table, hash_bytes(function_key(function)), function, false, function_key);
}

struct function *library_add_function(struct library *library, struct span name)
{
	if (find_in(&library->by_name, name))
		return NULL;

	struct function *function = mem_zalloc(sizeof(*function));

	function->library = library;
	function->index = (int)library->by_name.count + 1;
	function->name = mem_strdup(name);
	function->lower_name = mem_strdup(name);
	copy_lower(function->lower_name, name);
	STAILQ_INSERT_TAIL(&library->functions, function, link);
	insert_function(&library->by_name, function);
	return function;
}

static void free_function(void *item)
{
	struct function *function = item;

	mem_free(function->name);
	mem_free(function->lower_name);
	buffer_free(&function->description);
	mem_free(function);
}

static void free_library(struct node *node, struct library *library)
{
	for (unsigned i = 0; i < node->worker_count; i++)
		if (library->callbacks[i])
			luaL_unref(vm_of(node->workers[i])->lua, LUA_REGISTRYINDEX,
				   library->callbacks[i]);
	table_clear(&library->by_name, free_function);
	blob_release(library->source);
	mem_free(library->name);
	mem_free(library);
}

/* Runs the compiled code on top of the stack, and keeps the callbacks that it registers. */
static bool register_callbacks(struct run *run, struct buffer *error)
{
	lua_State *lua = run->vm->lua;

	lua_pushvalue(lua, FIXTURE_FUNCTION_ENVIRONMENT);
	lua_setfenv(lua, -2);
	lua_newtable(lua);
	lua_setfield(lua, LUA_REGISTRYINDEX, REGISTRY_CALLBACKS);
	sandbox_set_function_globals(lua, FIXTURE_LOADING_GLOBALS);

	int status = run_protected(run, 0);

	sandbox_set_function_globals(lua, FIXTURE_FUNCTION_GLOBALS);
	if (status) {
		buffer_printf(error, "ERR Error registering functions: ");
		run_describe_error(run, status, error);
	} else {
		lua_getfield(lua, LUA_REGISTRYINDEX, REGISTRY_CALLBACKS);
		run->library->callbacks[run->worker->index] = luaL_ref(lua, LUA_REGISTRYINDEX);
	}
	lua_pushnil(lua);
	lua_setfield(lua, LUA_REGISTRYINDEX, REGISTRY_CALLBACKS);
	return !status;
}

/* A library's code sees no clock, chance or data, so it registers the same on every lcore. */
static bool load_on(struct worker *worker, struct library *library, bool first,
		    struct buffer *error)
{
	struct run run = { .kind = RUN_LIBRARY,
			   .vm = vm_of(worker),
			   .worker = worker,
			   .library = library,
			   .first_load = first };
	lua_State *lua = run.vm->lua;
	bool loaded = vm_compile(lua, shebang_skip(blob_span(library->source)), "@user_function");

	run.start_ticks = clock_ticks();
	if (loaded)
		loaded = register_callbacks(&run, error);
	else
		buffer_printf(error, "ERR Error compiling function: %s", lua_tostring(lua, -1));
	vm_tidy(run.vm);
	return loaded;
}

bool function_push(struct worker *worker, const struct function *function, struct buffer *error)
{
	struct library *library = function->library;
	lua_State *lua = vm_of(worker)->lua;

	if (!library->callbacks[worker->index] && !load_on(worker, library, false, error))
		return false;
	lua_rawgeti(lua, LUA_REGISTRYINDEX, library->callbacks[worker->index]);
	lua_rawgeti(lua, -1, function->index);
	return true;
}

static void count_library(struct libraries *libraries, const struct library *library, int sign)
{
	int64_t functions = library->by_name.count;
	int64_t bytes = (int64_t)(mem_size(library) + mem_size(library->source)) +
			functions * (int64_t)sizeof(struct function);

	counter_add(&libraries->count, sign);
	counter_add(&libraries->function_count, sign * functions);
	counter_add(&libraries->bytes, sign * bytes);
}

static void add_library(struct libraries *libraries, struct library *library)
{
	struct function *function;

	STAILQ_FOREACH(function, &library->functions, link)
		insert_function(&libraries->functions, function);
	table_insert(&libraries->by_name, hash_bytes(library_key(library)), library, false,
		     library_key);
	TAILQ_INSERT_TAIL(&libraries->list, library, link);
	count_library(libraries, library, 1);
}

void library_delete(struct node *node, struct library *library)
{
	struct libraries *libraries = libraries_of(node);
	struct function *function;

	STAILQ_FOREACH(function, &library->functions, link)
		table_remove(&libraries->functions, hash_bytes(function_key(function)), function,
			     function_key);
	table_remove(&libraries->by_name, hash_bytes(library_key(library)), library, library_key);
	TAILQ_REMOVE(&libraries->list, library, link);
	count_library(libraries, library, -1);
	free_library(node, library);
}

static bool check_functions(const struct node *node, const struct library *library,
			    const struct library *replaced, struct buffer *error)
{
	const struct function *function;

	if (STAILQ_EMPTY(&library->functions)) {
		buffer_printf(error, "ERR No functions registered");
		return false;
	}
	STAILQ_FOREACH(function, &library->functions, link) {
		const struct function *other = function_find(node, function_key(function));

		if (other && other->library != replaced) {
			buffer_printf(error, "ERR Function %s already exists", function->name);
			return false;
		}
	}
	return true;
}

static const char *load_named(struct worker *worker, struct span name, struct span source,
			      bool replace, struct buffer *error)
{
	struct node *node = worker->node;
	struct library *old = library_find(node, name);

	if (old && !replace) {
		buffer_printf(error, "ERR Library '%s' already exists", old->name);
		return NULL;
	}

	struct library *library = mem_zalloc(sizeof(*library));

	STAILQ_INIT(&library->functions);
	library->name = mem_strdup(name);
	library->source = blob_from(source);
	if (!load_on(worker, library, true, error) || !check_functions(node, library, old, error)) {
		free_library(node, library);
		return NULL;
	}
	if (old)
		library_delete(node, old);
	add_library(libraries_of(node), library);
	return library->name;
}

const char *script_load_library(struct worker *worker, struct span source, bool replace,
				struct buffer *error)
{
	struct buffer name = { 0 };
	const char *loaded = NULL;

	if (shebang_read_library(source, &name, error))
		loaded = load_named(worker, buffer_span(&name), source, replace, error);
	buffer_free(&name);
	return loaded;
}

void script_flush_libraries(struct node *node)
{
	struct libraries *libraries = libraries_of(node);

	for (struct library *next, *at = TAILQ_FIRST(&libraries->list); at; at = next) {
		next = TAILQ_NEXT(at, link);
		library_delete(node, at);
	}
	table_clear(&libraries->by_name, NULL);
	table_clear(&libraries->functions, NULL);
	for (unsigned i = 0; i < node->worker_count; i++)
		lcore_release_memory(node->workers[i]);
}

void script_each_library(const struct node *node, void (*visit)(void *context, struct span source),
			 void *context)
{
	const struct library *library;

	TAILQ_FOREACH(library, &libraries_of(node)->list, link)
		visit(context, blob_span(library->source));
}
