#include <sha1.h>

#include "script/confine.h"
#include "script/state.h"

/* An lcore drops its copies of evicted scripts when there may be this many. */
#define EVICTIONS_PER_SWEEP 64

void digest_of(struct span text, char digest[DIGEST_DIGITS + 1])
{
	SHA1Data((const uint8_t *)text.data, text.len, digest);
}

static struct span script_digest(const void *item)
{
	return (struct span){ ((const struct script *)item)->digest, DIGEST_DIGITS };
}

static struct span compiled_digest(const void *item)
{
	return script_digest(((const struct compiled *)item)->script);
}

static struct span compiled_source(const void *item)
{
	const struct script *script = ((const struct compiled *)item)->script;

	return (struct span){ script->source, script->len };
}

static void release(void *item)
{
	struct script *script = item;

	if (--script->references == 0)
		mem_free(script);
}

/* The next three need the cache's lock. */

static struct script *find_script(struct cache *cache, struct span digest)
{
	return table_find(&cache->by_digest, hash_bytes(digest), digest, script_digest);
}

/* Frees a place in `evictable`. A script that has been pinned since only leaves that list. */
static void make_way(struct cache *cache)
{
	struct script **oldest = cache->evictable;

	for (struct script **at = oldest; at < cache->evictable + cache->evictable_count; at++) {
		if ((*at)->pinned) {
			oldest = at;
			break;
		}
		if ((*at)->used < (*oldest)->used)
			oldest = at;
	}

	struct script *script = *oldest;

	*oldest = cache->evictable[--cache->evictable_count];
	if (script->pinned)
		return;
	table_remove(&cache->by_digest, hash_bytes(script_digest(script)), script, script_digest);
	counter_add(&cache->count, -1);
	counter_add(&cache->bytes, -mem_size(script));
	counter_add(&cache->evictions, 1);
	script->evicted = true;
	release(script);
}

static void add_script(struct cache *cache, struct script *script, bool pin)
{
	if (!pin) {
		if (cache->evictable_count == EVICTABLE_SCRIPTS_MAX)
			make_way(cache);
		cache->evictable[cache->evictable_count++] = script;
	}
	table_insert(&cache->by_digest, hash_bytes(script_digest(script)), script, false,
		     script_digest);
	counter_add(&cache->count, 1);
	counter_add(&cache->bytes, mem_size(script));
	script->used = cache->clock + 1;
	cache->clock += 2;
}

/* Takes a new script, and returns a reference to the node's: that one, or one with its digest. */
static struct script *share(struct cache *cache, struct script *fresh, bool pin)
{
	pthread_mutex_lock(&cache->lock);

	struct script *script = find_script(cache, script_digest(fresh));

	if (script)
		release(fresh);
	else
		add_script(cache, script = fresh, pin);
	script->references++;
	if (pin)
		script->pinned = true;
	pthread_mutex_unlock(&cache->lock);
	return script;
}

/* Returns a reference, or NULL. */
static struct script *acquire(struct cache *cache, struct span digest)
{
	char lower[DIGEST_DIGITS];

	if (digest.len != DIGEST_DIGITS)
		return NULL;
	for (size_t i = 0; i < DIGEST_DIGITS; i++)
		lower[i] = ascii_lower(digest.data[i]);
	pthread_mutex_lock(&cache->lock);

	struct script *script = find_script(cache, (struct span){ lower, DIGEST_DIGITS });

	if (script)
		script->references++;
	pthread_mutex_unlock(&cache->lock);
	return script;
}

bool cache_find_flags(struct node *node, struct span digest, unsigned *flags)
{
	struct script *script = acquire(&scripting_of(node)->cache, digest);

	if (!script)
		return false;
	*flags = script->flags;
	release(script);
	return true;
}

static void forget(struct lcore_scripting *lcore, struct compiled *compiled)
{
	table_remove(&lcore->compiled.by_source, hash_bytes(compiled_source(compiled)), compiled,
		     compiled_source);
	table_remove(&lcore->compiled.by_digest, hash_bytes(compiled_digest(compiled)), compiled,
		     compiled_digest);
	LIST_REMOVE(compiled, link);
	luaL_unref(lcore->vm.lua, LUA_REGISTRYINDEX, compiled->function);
	release(compiled->script);
	mem_free(compiled);
}

static void sweep(struct lcore_scripting *lcore, bool all)
{
	for (struct compiled *next, *at = LIST_FIRST(&lcore->compiled.list); at; at = next) {
		next = LIST_NEXT(at, link);
		if (all || at->script->evicted)
			forget(lcore, at);
	}
}

/* The lcore's copy, if the node still has the script; it then counts as used. */
static ALWAYS_INLINE struct compiled *find_compiled(struct call *call, const struct table *table,
						    struct span key, table_key_fn *key_of)
{
	struct compiled *compiled = table_find(table, hash_bytes(key), key, key_of);

	if (!compiled)
		return NULL;
	if (UNLIKELY(compiled->script->evicted)) {
		forget(lcore_scripting_of(call->worker), compiled);
		return NULL;
	}

	uint64_t now = scripting_of(call->node)->cache.clock;

	if (UNLIKELY(compiled->script->used != now))
		compiled->script->used = now;
	return compiled;
}

/* Pushes the function, or replies with an error. */
static bool push_function(struct call *call, struct span source)
{
	struct vm *vm = vm_of(call->worker);

	if (!vm_compile(vm->lua, shebang_skip(source), "@user_script")) {
		reply_error(call, "ERR Error compiling script (new function): %s",
			    lua_tostring(vm->lua, -1));
		vm_tidy(vm);
		return false;
	}
	lua_pushvalue(vm->lua, FIXTURE_EVAL_ENVIRONMENT);
	lua_setfenv(vm->lua, -2);
	return true;
}

/* Takes the function on top of the stack, and the caller's reference to its script. */
static struct compiled *keep(struct call *call, struct script *script)
{
	struct lcore_scripting *lcore = lcore_scripting_of(call->worker);
	struct compiled_scripts *own = &lcore->compiled;
	uint64_t evictions = counter_read(&scripting_of(call->node)->cache.evictions);
	struct span digest = script_digest(script);
	struct compiled *compiled =
		table_find(&own->by_digest, hash_bytes(digest), digest, compiled_digest);

	if (compiled)
		forget(lcore, compiled);
	if (evictions - own->swept_evictions >= EVICTIONS_PER_SWEEP) {
		own->swept_evictions = evictions;
		sweep(lcore, false);
	}
	compiled = mem_alloc(sizeof(*compiled));
	*compiled = (struct compiled){ script, luaL_ref(lcore->vm.lua, LUA_REGISTRYINDEX) };
	table_insert(&own->by_source, hash_bytes(compiled_source(compiled)), compiled, false,
		     compiled_source);
	table_insert(&own->by_digest, hash_bytes(digest), compiled, false, compiled_digest);
	LIST_INSERT_HEAD(&own->list, compiled, link);
	return compiled;
}

static struct script *create_script(struct call *call, struct span source, unsigned flags)
{
	struct script *script = mem_zalloc(sizeof(*script) + source.len);

	script->references = 1;
	script->flags = flags;
	if (script_is_confined(&call->node->commands, shebang_skip(source)))
		script->flags |= SCRIPT_CONFINED;
	digest_of(source, script->digest);
	script->len = source.len;
	span_copy(script->source, source);
	return script;
}

static NOINLINE struct compiled *compile_new(struct call *call, struct span source, bool pin)
{
	struct buffer error = { 0 };
	unsigned flags;

	if (!shebang_read_script(source, &flags, &error)) {
		reply_error_span(call, buffer_span(&error));
		buffer_free(&error);
		return NULL;
	}
	if (!push_function(call, source))
		return NULL;
	return keep(call, share(&scripting_of(call->node)->cache,
				create_script(call, source, flags), pin));
}

const struct compiled *cache_compile(struct call *call, struct span source, bool pin)
{
	const struct table *table = &lcore_scripting_of(call->worker)->compiled.by_source;
	struct compiled *compiled = find_compiled(call, table, source, compiled_source);

	if (LIKELY(compiled && (!pin || compiled->script->pinned)))
		return compiled;
	return compile_new(call, source, pin);
}

const struct compiled *cache_compile_digest(struct call *call, struct span digest)
{
	const struct table *table = &lcore_scripting_of(call->worker)->compiled.by_digest;
	struct compiled *compiled = find_compiled(call, table, digest, compiled_digest);

	if (LIKELY(compiled))
		return compiled;

	struct script *script = acquire(&scripting_of(call->node)->cache, digest);

	if (!script) {
		reply_error(call, ERROR_NO_SCRIPT);
		return NULL;
	}
	/* The digest may have been in upper case. */
	compiled = find_compiled(call, table, script_digest(script), compiled_digest);
	if (!compiled && push_function(call, (struct span){ script->source, script->len }))
		return keep(call, script);
	release(script);
	return compiled;
}

void cache_flush(struct node *node)
{
	struct cache *cache = &scripting_of(node)->cache;

	for (unsigned i = 0; i < node->worker_count; i++) {
		struct lcore_scripting *lcore = lcore_scripting_of(node->workers[i]);

		sweep(lcore, true);
		table_clear(&lcore->compiled.by_source, NULL);
		table_clear(&lcore->compiled.by_digest, NULL);
		lcore_release_memory(node->workers[i]);
	}
	pthread_mutex_lock(&cache->lock);
	table_clear(&cache->by_digest, release);
	cache->evictable_count = 0;
	counter_set(&cache->count, 0);
	counter_set(&cache->bytes, 0);
	pthread_mutex_unlock(&cache->lock);
}
