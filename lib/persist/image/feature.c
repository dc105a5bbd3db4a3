/* The feature's settings, and the node's loading state. */
#include <inttypes.h>

#include "commands/hash/family.h"
#include "commands/list/family.h"
#include "commands/set/family.h"
#include "commands/stream/family.h"
#include "commands/zset/family.h"
#include "persist/image/load.h"

#define PROGRESS_PERIOD_NS (2 * NS_PER_S)

#define SETTINGS_OWNER struct images
static const struct setting settings[] = {
	SETTING_BOOL("rdbcompression", compress, .initial = true,
		     .help = "Whether RDB files and DUMP compress strings of 64 bytes or more"),
	SETTING_BOOL("rdbchecksum", checksum, .initial = true, .flags = SETTING_STARTUP_ONLY,
		     .help = "Whether RDB files get a checksum, and have theirs checked"),
	{ 0 },
};

struct rdb_limits image_limits(struct node *node)
{
	const struct call call = { .node = node };
	/* A load may begin before the lists' feature has started and worked out its limit. */
	const struct list_settings *lists = call_state(&call, FEATURE_LIST);
	struct rdb_limits limits = { list_limit_for(lists->pack_size), *set_limits(&call),
				     *hash_limits(&call), zset_limits(&call) };

	limits.stream = xstream_settings(&call)->limits;
	limits.window = xstream_default_window(&call);
	return limits;
}

void loading_begin(struct node *node, enum loading_mode mode, uint64_t total_bytes)
{
	struct images *images = images_of(node);

	images->started_ns = images->logged_ns = clock_monotonic_ns();
	images->started_unix_s = clock_unix_ns() / NS_PER_S;
	images->total_bytes = total_bytes;
	images->loaded_bytes = 0;
	images->mode = mode;
	node_listen(node, FEATURE_IMAGE, HOOKS_ADMIT, mode != LOADING_NONE);
}

void loading_end(struct node *node)
{
	images_of(node)->mode = LOADING_NONE;
	images_of(node)->total_bytes = 0;
	node_listen(node, FEATURE_IMAGE, HOOKS_ADMIT, false);
}

enum loading_mode loading_mode(const struct node *node)
{
	return images_of(node)->mode;
}

void loading_advance(struct node *node, uint64_t bytes)
{
	struct images *images = images_of(node);
	uint64_t loaded = atomic_fetch_add(&images->loaded_bytes, bytes) + bytes;
	uint64_t total = images->total_bytes;
	uint64_t now_ns = clock_monotonic_ns();

	if (images->mode == LOADING_NONE || now_ns < images->logged_ns + PROGRESS_PERIOD_NS)
		return;
	images->logged_ns = now_ns;
	if (total)
		logger_print(LOGGER_NOTICE, "Loading: %" PRIu64 " of %" PRIu64 " MiB", loaded / MIB,
			     total / MIB);
	else
		logger_print(LOGGER_NOTICE, "Loading: %" PRIu64 " MiB so far", loaded / MIB);
}

static enum verdict admit(struct call *call)
{
	enum loading_mode mode = loading_mode(call->node);
	uint32_t flags = call->command->flags;

	if (mode == LOADING_NONE ||
	    (mode == LOADING_BLOCKING ? flags & CMD_LOADING : !(flags & CMD_NO_ASYNC_LOADING)))
		return VERDICT_GO;
	reply_error(call, "LOADING Redis is loading the dataset in memory");
	return VERDICT_REFUSED;
}

static void info_progress(const struct images *images, struct buffer *text)
{
	uint64_t loaded = images->loaded_bytes, total = images->total_bytes;
	double elapsed_s = (double)(clock_monotonic_ns() - images->started_ns) / NS_PER_S;
	double share = total ? (double)MIN(loaded, total) / (double)total : 0;

	buffer_printf(text,
		      "loading_start_time:%" PRIu64 "\r\n"
		      "loading_total_bytes:%" PRIu64 "\r\n"
		      "loading_loaded_bytes:%" PRIu64 "\r\n"
		      "loading_loaded_perc:%.2f\r\n"
		      "loading_eta_seconds:%.0f\r\n",
		      images->started_unix_s, total, loaded, 100 * share,
		      share > 0 ? elapsed_s / share - elapsed_s : 1);
}

static void info(struct node *node, const char *section, struct buffer *text)
{
	const struct images *images = images_of(node);
	enum loading_mode mode = images->mode;

	if (strcmp(section, "persistence") != 0)
		return;
	buffer_printf(text,
		      "loading:%d\r\n"
		      "async_loading:%d\r\n"
		      "rdb_last_load_keys_expired:%" PRIu64 "\r\n"
		      "rdb_last_load_keys_loaded:%" PRIu64 "\r\n",
		      mode == LOADING_BLOCKING, mode == LOADING_ASYNC, images->last_keys_expired,
		      images->last_keys_loaded);
	if (mode != LOADING_NONE)
		info_progress(images, text);
}

const struct feature image_feature = {
	.group = "generic",
	.commands = COMMAND_TABLES(image_commands, image_function_commands),
	.settings = settings,
	.state_size = sizeof(struct images),
	.worker_state_size = sizeof(struct loader),
	.start = load_feature_start,
	.stop = load_feature_stop,
	.upkeep = load_upkeep,
	.info = info,
	.admit = admit,
};
