#include <inttypes.h>

#include "commands/server/server.h"
#include "script/state.h"

#define SETTINGS_OWNER struct scripting
static const struct setting settings[] = {
	SETTING_INT("busy-reply-threshold", busy_threshold_ms, .alias = "lua-time-limit",
		    .initial = 5000,
		    .help = "Milliseconds that a script runs before other clients get BUSY; 0 for "
			    "never"),
	SETTING_BYTES(
		"script-memory-limit", memory_bytes_max, .min = 16 * MIB, .initial = GIB,
		.help = "The most memory that Lua may use on each lcore, and the largest reply "
			"of a script"),
	{ 0 },
};

static int start(struct node *node, struct buffer *error UNUSED)
{
	struct scripting *scripting = scripting_of(node);

	pthread_mutex_init(&scripting->cache.lock, NULL);
	pthread_mutex_init(&scripting->long_runs.lock, NULL);
	TAILQ_INIT(&scripting->libraries.list);
	return 0;
}

void lcore_release_memory(struct worker *worker)
{
	struct lcore_scripting *lcore = lcore_scripting_of(worker);
	bool holds_code = !LIST_EMPTY(&lcore->compiled.list);
	const struct library *library;

	TAILQ_FOREACH(library, &scripting_of(worker->node)->libraries.list, link)
		holds_code |= library->callbacks[worker->index] != 0;
	if (holds_code)
		vm_collect(&lcore->vm);
	else
		vm_close(&lcore->vm);
}

static void stop(struct node *node)
{
	cache_flush(node);
	script_flush_libraries(node);
}

static void add_field(struct buffer *text, const char *name, uint64_t value)
{
	buffer_printf(text, "%s:%" PRIu64 "\r\n", name, value);
}

static void describe_memory(struct node *node, struct buffer *text)
{
	const struct scripting *scripting = scripting_of(node);
	uint64_t script_bytes = counter_read(&scripting->cache.bytes);
	uint64_t library_bytes = counter_read(&scripting->libraries.bytes);
	uint64_t lua_bytes = 0;

	for (unsigned i = 0; i < node->worker_count; i++)
		lua_bytes += counter_read(&lcore_scripting_of(node->workers[i])->vm.bytes);
	info_append_bytes(text, "used_memory_lua", lua_bytes);
	add_field(text, "used_memory_scripts_eval", script_bytes);
	add_field(text, "number_of_cached_scripts", counter_read(&scripting->cache.count));
	add_field(text, "number_of_functions", counter_read(&scripting->libraries.function_count));
	add_field(text, "number_of_libraries", counter_read(&scripting->libraries.count));
	info_append_bytes(text, "used_memory_vm_total", lua_bytes);
	add_field(text, "used_memory_functions", library_bytes);
	info_append_bytes(text, "used_memory_scripts", script_bytes + library_bytes);
}

static void describe(struct node *node, const char *section, struct buffer *text)
{
	const struct scripting *scripting = scripting_of(node);

	if (strcmp(section, "memory") == 0)
		describe_memory(node, text);
	else if (strcmp(section, "stats") == 0)
		add_field(text, "evicted_scripts",
			  counter_read(&scripting->cache.evictions) -
				  scripting->evictions_at_reset);
}

static void reset_stats(struct node *node)
{
	struct scripting *scripting = scripting_of(node);

	scripting->evictions_at_reset = counter_read(&scripting->cache.evictions);
}

const struct feature script_feature = {
	.group = "scripting",
	.commands = COMMAND_TABLES(eval_commands, function_commands),
	.settings = settings,
	.state_size = sizeof(struct scripting),
	.worker_state_size = sizeof(struct lcore_scripting),
	.start = start,
	.stop = stop,
	.info = describe,
	.reset_stats = reset_stats,
	.admit = busy_admit,
};
