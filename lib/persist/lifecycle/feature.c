#include "persist/aof/state.h"
#include "persist/lifecycle/lifecycle.h"
#include "persist/save/save.h"

#define RULES_PERIOD_NS (100 * NS_PER_MS)

const char *persist_failure(const struct node *node)
{
	const char *failure = persist_of(node)->failure;

	return *failure ? failure : NULL;
}

static uint64_t upkeep(struct worker *worker)
{
	struct persist *persist = persist_of(worker->node);

	if (worker->index != 0)
		return UINT64_MAX;
	if (!persist->launched)
		background_run(persist->control, load_at_start, worker->node);
	persist->launched = true;
	save_apply_rules(worker->node);
	return worker->now_ns + RULES_PERIOD_NS;
}

static int start(struct node *node, struct buffer *error)
{
	struct persist *persist = persist_of(node);

	persist->saves.rules.origin = RULES_IN_USE;
	persist->saves.last_duration_s = -1;
	pthread_mutex_init(&persist->mutex, NULL);
	task_init(&persist->task, node);
	save_mark_clean(node);
	debug_add_actions(node, reload_actions);
	if (load_prepare(node, error))
		return -EINVAL;
	persist->control = background_start("shrike-persist");
	return 0;
}

static void stop(struct node *node)
{
	background_stop(persist_of(node)->control);
	aof_close(node);
}

static void info(struct node *node, const char *section, struct buffer *text)
{
	if (strcmp(section, "persistence") == 0)
		save_info(node, text);
}

static void reset_stats(struct node *node)
{
	persist_of(node)->saves.count = 0;
}

static int parse_file_name(void *field, const struct span *words, UNUSED uint32_t count,
			   struct buffer *error)
{
	return file_name_parse(field, "dbfilename", words[0], error);
}

#define SIGNAL_ROW                                                  \
	.initial_text = "default", .parse = shutdown_options_parse, \
	.format = shutdown_options_format

#define SETTINGS_OWNER struct persist
static const struct setting settings[] = {
	SETTING_CUSTOM("save", saves.rules, .initial_text = "3600 1 300 100 60 10000",
		       .parse = save_rules_parse, .format = save_rules_format,
		       .help = "Pairs of seconds and changes: the RDB file is saved once both of a "
			       "pair have passed, and at shutdown; empty for never"),
	SETTING_CUSTOM("dbfilename", saves.file_name, .initial_text = "dump.rdb",
		       .parse = parse_file_name, .format = file_name_format,
		       .flags = SETTING_ONE_WORD | SETTING_PROTECTED,
		       .help = "The RDB file's name, inside `dir`"),
	SETTING_BOOL("stop-writes-on-bgsave-error", saves.stop_writes_on_error, .initial = true,
		     .help = "With save rules, refuse writes after a background save has failed"),
	SETTING_CUSTOM("shutdown-on-sigterm", shutdowns.on_sigterm, SIGNAL_ROW,
		       .help = "The options of SHUTDOWN that SIGTERM stands for"),
	SETTING_CUSTOM("shutdown-on-sigint", shutdowns.on_sigint, SIGNAL_ROW,
		       .help = "The options of SHUTDOWN that SIGINT stands for"),
	SETTING_INT("shutdown-timeout", shutdowns.timeout_s, .max = INT32_MAX, .initial = 10,
		    .help = "Seconds that a shutdown waits for replicas that are behind"),
	{ 0 },
};

const struct feature persist_feature = {
	.group = "server",
	.commands = COMMAND_TABLES(save_commands, shutdown_commands),
	.settings = settings,
	.state_size = sizeof(struct persist),
	.start = start,
	.stop = stop,
	.info = info,
	.reset_stats = reset_stats,
	.upkeep = upkeep,
	.admit = persist_admit,
	.finished = aof_replay_finished,
	.replacing = save_on_replacing,
	.settle = save_after_flush,
};
