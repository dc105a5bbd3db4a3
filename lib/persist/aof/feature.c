/* The settings, BGREWRITEAOF and INFO, and holding writers back for a slow disk. */
#include <inttypes.h>

#include "persist/aof/state.h"

/* Writes wait while this much of the log has yet to be written. */
#define LAG_BYTES_MAX (32 * MIB)
#define LAG_PERIOD_NS (10 * NS_PER_MS)

bool aof_is_enabled(const struct node *node)
{
	return aof_of(node)->settings.enabled;
}

bool aof_is_rewriting(const struct node *node)
{
	return aof_of(node)->rewrites_answered < aof_of(node)->rewrites_asked;
}

static bool is_current(const struct aof *aof)
{
	return !aof->replaced && aof->whole;
}

bool aof_is_synced(const struct node *node, uint64_t position)
{
	return is_current(aof_of(node)) && aof_of(node)->synced_position >= position;
}

int64_t aof_synced_offset(const struct node *node)
{
	return is_current(aof_of(node)) ? (int64_t)aof_of(node)->synced_offset : -1;
}

void aof_hurry(struct node *node)
{
	struct aof *aof = aof_of(node);

	if (aof->attached) {
		aof->hurry_position = log_end(aof_log(aof)).position;
		sem_post(&aof->alarm);
	}
}

void aof_data_replaced(struct call *call)
{
	struct aof *aof = aof_of(call->node);

	if (aof->settings.enabled) {
		aof->replaced = true;
		aof_ask_for_rewrite(aof);
	}
}

static uint64_t lag_bytes(const struct aof *aof)
{
	uint64_t written = aof->written_position;

	return aof->attached ? log_end(aof_log(aof)).position - written : 0;
}

static uint64_t upkeep(struct worker *worker)
{
	struct node *node = worker->node;
	struct aof *aof = aof_of(node);

	if (worker->index != 0)
		return UINT64_MAX;

	bool behind = !aof->error && lag_bytes(aof) > LAG_BYTES_MAX;

	aof->following = node->is_replica;
	if (behind != !!(persist_of(node)->restrictions & HOLD_FOR_SLOW_DISK))
		persist_restrict(node, HOLD_FOR_SLOW_DISK, behind);
	return aof->attached ? worker->now_ns + (behind ? NS_PER_MS : LAG_PERIOD_NS) : UINT64_MAX;
}

static void rewrite_in_background(struct call *call)
{
	if (aof_is_rewriting(call->node)) {
		reply_error(call, "ERR Background append only file rewriting already in progress");
		return;
	}
	aof_ask_for_rewrite(aof_of(call->node));
	reply_status(call, call->outer || persist_of(call->node)->saves.in_background
				   ? "Background append only file rewriting scheduled"
				   : "Background append only file rewriting started");
}

static void info(struct node *node, const char *section, struct buffer *text)
{
	const struct aof *aof = aof_of(node);

	if (strcmp(section, "persistence") != 0)
		return;

	bool due = aof_is_rewriting(node);
	bool scheduled = due ? persist_of(node)->saves.in_background &&
					 snapshot_current(node) != &aof->rewrite.image.snapshot
			     : aof->settings.enabled && !is_current(aof) && !aof->rewrite_failures;
	uint64_t started_ns = aof->rewrite_started_ns;

	buffer_printf(text,
		      "aof_enabled:%d\r\n"
		      "aof_rewrite_in_progress:%d\r\n"
		      "aof_rewrite_scheduled:%d\r\n"
		      "aof_last_rewrite_time_sec:%" PRId64 "\r\n"
		      "aof_current_rewrite_time_sec:%" PRId64 "\r\n"
		      "aof_last_bgrewrite_status:%s\r\n"
		      "aof_rewrites:%" PRIu64 "\r\n"
		      "aof_rewrites_consecutive_failures:%" PRIu64 "\r\n"
		      "aof_last_write_status:%s\r\n",
		      aof->settings.enabled, due && !scheduled, scheduled, aof->last_rewrite_s,
		      due ? (int64_t)((clock_monotonic_ns() - started_ns) / NS_PER_S) : -1,
		      aof->rewrite_failures ? "err" : "ok", aof->rewrite_count,
		      aof->rewrite_failures, aof->refusing ? "err" : "ok");
	if (aof->settings.enabled)
		buffer_printf(text,
			      "aof_current_size:%" PRIu64 "\r\n"
			      "aof_base_size:%" PRIu64 "\r\n"
			      "aof_pending_rewrite:%d\r\n"
			      "aof_buffer_length:%" PRIu64 "\r\n",
			      aof->total_bytes, aof->rewritten_bytes, scheduled, lag_bytes(aof));
}

static void reset_stats(struct node *node)
{
	aof_of(node)->rewrite_count = 0;
}

static int apply(void *node, UNUSED struct buffer *error)
{
	struct aof *aof = aof_of(node);

	pthread_mutex_lock(&aof->mutex);
	if (aof->settings.enabled && !aof->shared_settings.enabled)
		aof_ask_for_rewrite(aof);
	else if (!aof->settings.enabled && aof->shared_settings.enabled)
		aof->rewrites_answered = aof->rewrites_asked;
	aof->shared_settings = aof->settings;
	pthread_mutex_unlock(&aof->mutex);
	aof_update_gate(aof);
	sem_post(&aof->alarm);
	return 0;
}

static int start(struct node *node, UNUSED struct buffer *error)
{
	struct aof *aof = aof_of(node);

	aof->node = node;
	aof->shared_settings = aof->settings;
	aof->manifest.folder = aof->increment.fd = aof->rewrite.draft.fd = -1;
	aof->last_position = aof->rewrite.cut_position = POSITION_NONE;
	aof->last_rewrite_s = -1;
	pthread_mutex_init(&aof->mutex, NULL);
	pthread_mutex_init(&aof->files_mutex, NULL);
	sem_init(&aof->alarm, 0, 0);
	task_init(&aof->task, node);
	return 0;
}

static void stop(struct node *node)
{
	aof_stop_writer(aof_of(node));
}

void aof_close(struct node *node)
{
	struct aof *aof = aof_of(node);

	if (!aof->node)
		return;
	draft_discard(&aof->rewrite.draft);
	aof_abandon(aof);
	manifest_close(&aof->manifest);
}

static int parse_file_name(void *field, const struct span *words, UNUSED uint32_t count,
			   struct buffer *error)
{
	return file_name_parse(field, "appendfilename", words[0], error);
}

static int parse_folder_name(void *field, const struct span *words, UNUSED uint32_t count,
			     struct buffer *error)
{
	return file_name_parse(field, "appenddirname", words[0], error);
}

static const char *const fsync_names[] = { "everysec", "always", "no", NULL };

#define SETTINGS_OWNER struct aof
static const struct setting settings[] = {
	SETTING_BOOL("appendonly", settings.enabled, .apply = apply,
		     .help = "Log every change to the append-only file, and load that at start-up"),
	SETTING_ENUM(
		"appendfsync", settings.fsync, .choices = fsync_names, .apply = apply,
		.help = "When changes are synced to the disk: once a second, before each reply, "
			"or when the kernel chooses"),
	SETTING_CUSTOM("appendfilename", file_name, .initial_text = "appendonly.aof",
		       .parse = parse_file_name, .format = file_name_format,
		       .flags = SETTING_ONE_WORD | SETTING_STARTUP_ONLY,
		       .help = "How the names of the append-only files begin"),
	SETTING_CUSTOM("appenddirname", folder_name, .initial_text = "appendonlydir",
		       .parse = parse_folder_name, .format = file_name_format,
		       .flags = SETTING_ONE_WORD | SETTING_STARTUP_ONLY,
		       .help = "Their folder, inside `dir`"),
	SETTING_INT("auto-aof-rewrite-percentage", settings.rewrite_percent, .max = INT32_MAX,
		    .initial = 100, .apply = apply,
		    .help = "Rewrite once the files have grown this much since the last rewrite; 0 "
			    "never"),
	SETTING_BYTES("auto-aof-rewrite-min-size", settings.rewrite_bytes_min, .initial = 64 * MIB,
		      .apply = apply, .help = "Smaller files are not rewritten automatically"),
	SETTING_BOOL("no-appendfsync-on-rewrite", settings.no_fsync_on_rewrite, .apply = apply,
		     .help = "Act as `appendfsync no` during a save or a rewrite"),
	SETTING_BOOL("aof-load-truncated", settings.load_truncated, .initial = true, .apply = apply,
		     .help = "Drop a last command that was cut off, rather than refuse to start"),
	SETTING_BYTES(
		"aof-load-corrupt-tail-max-size", settings.corrupt_tail_bytes_max, .apply = apply,
		.help = "Drop a damaged tail of up to this size, rather than refuse to start"),
	SETTING_BOOL("aof-timestamp-enabled", settings.timestamps, .apply = apply,
		     .help = "Note the time in the file, for `redis-check-aof "
			     "--truncate-to-timestamp`"),
	SETTING_BOOL(
		"aof-use-rdb-preamble", settings.rdb_base, .initial = true, .apply = apply,
		.help = "Write a rewrite's base as an RDB image, rather than as RESTORE commands"),
	{ 0 },
};

static const struct command commands[] = {
	{ "bgrewriteaof", rewrite_in_background, .arity = 1,
	  .flags = CMD_ADMIN | CMD_NO_SCRIPT | CMD_NO_ASYNC_LOADING | CMD_OPEN,
	  .summary = "Starts to replace the append-only files with a snapshot of the data." },
	{ 0 },
};

const struct feature aof_feature = {
	.group = "server",
	.commands = COMMAND_TABLES(commands),
	.settings = settings,
	.state_size = sizeof(struct aof),
	.start = start,
	.stop = stop,
	.info = info,
	.reset_stats = reset_stats,
	.upkeep = upkeep,
};
