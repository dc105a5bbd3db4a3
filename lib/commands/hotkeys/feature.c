/* HOTKEYS: which keys take the most time and traffic. Each lcore ranks the commands that it runs.
 */
#include <inttypes.h>
#include <limits.h>
#include <sys/resource.h>

#include "commands/commands.h"
#include "commands/connection/connection.h"
#include "commands/hotkeys/ranking.h"

#define SHOWN_BY_DEFAULT 10
#define SHOWN_MAX 64
#define DURATION_MAX_S 1000000

enum metric {
	METRIC_CPU, /* in nanoseconds */
	METRIC_NET, /* in bytes */
	METRIC_COUNT
};

struct options {
	bool metrics[METRIC_COUNT];
	int64_t shown, duration_s, sample_ratio;
};

/* The process's clocks at one moment. */
struct moment {
	int64_t wall_ms, user_ms, system_ms;
};

/* Changes while the lcores are frozen, except that the first one's upkeep ends a timed run. */
struct hotkeys {
	_Atomic bool active;
	bool has_run;
	struct options options;
	int64_t started_unix_ms;
	uint64_t deadline_ns;
	struct moment started, stopped;
};

struct hotkeys_worker {
	struct ranking *rankings; /* by metric; NULL until it has seen a key */
	uint64_t totals[METRIC_COUNT], sampled_bytes;
	struct counter overhead_ns;
};

static struct hotkeys *hotkeys_of(const struct node *node)
{
	return node->state[FEATURE_HOTKEYS];
}

static struct hotkeys_worker *hotkeys_worker(const struct node *node, unsigned lcore)
{
	return node->workers[lcore]->state[FEATURE_HOTKEYS];
}

static int64_t milliseconds_of(struct timeval time)
{
	return time.tv_sec * MS_PER_S + time.tv_usec / 1000;
}

static struct moment moment_now(void)
{
	struct rusage usage;

	getrusage(RUSAGE_SELF, &usage);
	return (struct moment){ (int64_t)(clock_monotonic_ns() / NS_PER_MS),
				milliseconds_of(usage.ru_utime), milliseconds_of(usage.ru_stime) };
}

static size_t header_bytes(size_t count)
{
	char text[ENCODE_HEADER_MAX_BYTES];

	return encode_header_at(text, '*', count) - text;
}

/* The request as RESP, and the reply. */
static uint64_t bytes_of(const struct call *call)
{
	uint64_t bytes = outbox_end(call->out) - call->reply_start;

	/* A woken command's request was counted when it blocked. */
	if (call->flags & CALL_WOKEN)
		return bytes;
	for (uint32_t i = 0; i < call->argc; i++)
		bytes += header_bytes(call->argv[i].len) + call->argv[i].len + strlen("\r\n");
	return bytes + header_bytes(call->argc);
}

/* A command's cost is shared equally among its keys. */
struct shares {
	const struct call *call;
	uint32_t key_count;
	uint64_t costs[METRIC_COUNT];
};

static void count_key(void *context, UNUSED uint32_t argument, unsigned flags)
{
	((struct shares *)context)->key_count += !(flags & KEY_NOT_KEY);
}

static void charge_key(void *context, uint32_t argument, unsigned flags)
{
	const struct shares *shares = context;
	const struct call *call = shares->call;
	struct hotkeys_worker *own = call_worker_state(call, FEATURE_HOTKEYS);
	uint64_t hash = hash_bytes(call->argv[argument]);

	if (!own->rankings)
		own->rankings = mem_zalloc(METRIC_COUNT * sizeof(*own->rankings));
	for (int metric = 0; metric < METRIC_COUNT && !(flags & KEY_NOT_KEY); metric++)
		if (hotkeys_of(call->node)->options.metrics[metric])
			ranking_add(&own->rankings[metric], call->argv[argument], hash,
				    shares->costs[metric] / shares->key_count);
}

/* Totals count outermost commands. Keys count inside EXEC too; a script pays for its own calls. */
static void finished(struct call *call, uint64_t duration_ns)
{
	const struct hotkeys *hotkeys = hotkeys_of(call->node);
	struct hotkeys_worker *own = call_worker_state(call, FEATURE_HOTKEYS);
	bool outermost = !call->outer || call->flags & CALL_WOKEN;
	uint64_t start_ticks = clock_ticks();

	if (!hotkeys->active || call->flags & CALL_IN_SCRIPT)
		return;

	struct shares shares = { call, .costs = { duration_ns, bytes_of(call) } };

	for (int metric = 0; outermost && metric < METRIC_COUNT; metric++)
		own->totals[metric] += shares.costs[metric];
	if (random_below(&call->worker->random, hotkeys->options.sample_ratio) == 0) {
		own->sampled_bytes += outermost ? shares.costs[METRIC_NET] : 0;
		command_keys(call->command, call->argv, call->argc, count_key, &shares);
		command_keys(call->command, call->argv, call->argc, charge_key, &shares);
	}
	counter_add(&own->overhead_ns,
		    clock_ticks_to_ns(MAX((int64_t)(clock_ticks() - start_ticks), 0),
				      call->node->tick));
}

static void set_active(struct node *node, bool active)
{
	struct hotkeys *hotkeys = hotkeys_of(node);

	*(active ? &hotkeys->started : &hotkeys->stopped) = moment_now();
	hotkeys->active = active;
	node_listen(node, FEATURE_HOTKEYS, HOOKS_CALL, active);
}

static uint64_t upkeep(struct worker *worker)
{
	const struct hotkeys *hotkeys = hotkeys_of(worker->node);

	if (worker->index != 0 || !hotkeys->active)
		return UINT64_MAX;
	if (worker->now_ns < hotkeys->deadline_ns)
		return hotkeys->deadline_ns;
	set_active(worker->node, false);
	return UINT64_MAX;
}

static void forget(struct node *node)
{
	hotkeys_of(node)->has_run = false;
	for (unsigned lcore = 0; lcore < node->worker_count; lcore++) {
		struct hotkeys_worker *own = hotkeys_worker(node, lcore);

		for (int metric = 0; own->rankings && metric < METRIC_COUNT; metric++)
			ranking_free(&own->rankings[metric]);
		mem_free(own->rankings);
		memset(own, 0, sizeof(*own));
	}
}

/* Returns the argument that follows the metrics. */
static uint32_t read_metrics(struct call *call, struct options *options)
{
	int64_t count = 0;

	if (call->argc < 4 || !argument_is(call, 2, "metrics"))
		reply_error(call, "ERR METRICS parameter is required");
	else if (argument_in_range(call, 3, 1, METRIC_COUNT,
				   "ERR METRICS count must be > 0 and <= 2", &count) &&
		 4 + count > call->argc)
		reply_error(call,
			    "ERR METRICS count does not match number of metric types provided");
	for (uint32_t i = 4; !call_failed(call) && i < 4 + count; i++) {
		enum metric metric = argument_is(call, i, "cpu") ? METRIC_CPU : METRIC_NET;

		if (metric == METRIC_NET && !argument_is(call, i, "net"))
			continue;
		if (options->metrics[metric])
			reply_error(call, "ERR METRICS %s defined more than once!",
				    metric == METRIC_CPU ? "CPU" : "NET");
		options->metrics[metric] = true;
	}
	if (!call_failed(call) && !options->metrics[METRIC_CPU] && !options->metrics[METRIC_NET])
		reply_error(call, "ERR METRICS no valid metrics passed. Supported: CPU|NET");
	return 4 + count;
}

static bool read_options(struct call *call, struct options *options)
{
	for (uint32_t i = read_metrics(call, options); !call_failed(call) && i < call->argc;
	     i += 2) {
		bool has_value = i + 1 < call->argc;

		if (has_value && argument_is(call, i, "count"))
			argument_in_range(call, i + 1, 1, SHOWN_MAX,
					  "ERR COUNT must be between 1 and 64", &options->shown);
		else if (has_value && argument_is(call, i, "duration"))
			argument_in_range(call, i + 1, 1, DURATION_MAX_S,
					  "ERR DURATION must be between 1 and 1000000",
					  &options->duration_s);
		else if (has_value && argument_is(call, i, "sample"))
			argument_in_range(call, i + 1, 1, INT_MAX,
					  "ERR SAMPLE ratio must be positive",
					  &options->sample_ratio);
		else if (has_value && argument_is(call, i, "slots"))
			reply_error(
				call, "%s",
				call->node->clustered
					? "ERR Shrike does not implement SLOTS"
					: "ERR SLOTS parameter cannot be used in non-cluster mode");
		else
			reply_error(call, ERROR_SYNTAX);
	}
	return !call_failed(call);
}

static void hotkeys_start(struct call *call)
{
	struct hotkeys *hotkeys = hotkeys_of(call->node);
	struct options options = { .shown = SHOWN_BY_DEFAULT, .sample_ratio = 1 };

	if (hotkeys->active) {
		reply_error(call, "ERR hotkey tracking session already in progress");
		return;
	}
	if (!read_options(call, &options))
		return;
	forget(call->node);
	hotkeys->has_run = true;
	hotkeys->options = options;
	hotkeys->started_unix_ms = call->now_ms;
	set_active(call->node, true);
	hotkeys->deadline_ns = options.duration_s
				       ? clock_monotonic_ns() + options.duration_s * NS_PER_S
				       : UINT64_MAX;
	worker_schedule(call->node->workers[0], FEATURE_HOTKEYS, hotkeys->deadline_ns);
	worker_wake(call->node->workers[0]);
	reply_ok(call);
}

static void hotkeys_stop(struct call *call)
{
	if (!hotkeys_of(call->node)->active) {
		reply_null(call);
		return;
	}
	set_active(call->node, false);
	reply_ok(call);
}

static void hotkeys_reset(struct call *call)
{
	if (hotkeys_of(call->node)->active) {
		reply_error(call, "ERR hotkey tracking session in progress, stop tracking first");
		return;
	}
	forget(call->node);
	reply_ok(call);
}

static void reply_field(struct call *call, const char *name, uint64_t value)
{
	reply_text(call, name);
	reply_integer(call, (int64_t)value);
}

static void reply_ranking(struct call *call, const char *name, enum metric metric, uint64_t unit)
{
	struct buffer all = { 0 };

	for (unsigned lcore = 0; lcore < call->node->worker_count; lcore++)
		if (hotkeys_worker(call->node, lcore)->rankings)
			ranking_gather(&hotkeys_worker(call->node, lcore)->rankings[metric], &all);

	size_t count = ranking_sort(&all);
	const struct ranked *keys = (const struct ranked *)all.data;

	count = MIN(count, (size_t)hotkeys_of(call->node)->options.shown);
	reply_text(call, name);
	reply_array(call, 2 * count);
	for (size_t i = 0; i < count; i++) {
		reply_bulk(call, buffer_span(&keys[i].key));
		reply_integer(call, (int64_t)(keys[i].total / unit));
	}
	buffer_free(&all);
}

static void reply_report(struct call *call, const struct hotkeys *hotkeys)
{
	bool cpu = hotkeys->options.metrics[METRIC_CPU], net = hotkeys->options.metrics[METRIC_NET];
	struct moment end = hotkeys->active ? moment_now() : hotkeys->stopped;
	uint64_t total_ns = 0, total_bytes = 0, sampled_bytes = 0;

	for (unsigned lcore = 0; lcore < call->node->worker_count; lcore++) {
		const struct hotkeys_worker *own = hotkeys_worker(call->node, lcore);

		total_ns += own->totals[METRIC_CPU];
		total_bytes += own->totals[METRIC_NET];
		sampled_bytes += own->sampled_bytes;
	}
	reply_map(call, 7 + 3 * cpu + 2 * net);
	reply_field(call, "tracking-active", hotkeys->active);
	reply_field(call, "sample-ratio", hotkeys->options.sample_ratio);
	reply_text(call, "selected-slots");
	reply_array(call, 1);
	reply_array(call, 2);
	reply_integer(call, 0);
	reply_integer(call, SLOT_COUNT - 1);
	reply_field(call, "all-commands-all-slots-us", total_ns / NS_PER_US);
	reply_field(call, "net-bytes-all-commands-all-slots", total_bytes);
	reply_field(call, "collection-start-time-unix-ms", hotkeys->started_unix_ms);
	reply_field(call, "collection-duration-ms", end.wall_ms - hotkeys->started.wall_ms);
	if (cpu) {
		reply_field(call, "total-cpu-time-user-ms", end.user_ms - hotkeys->started.user_ms);
		reply_field(call, "total-cpu-time-sys-ms",
			    end.system_ms - hotkeys->started.system_ms);
	}
	if (net)
		reply_field(call, "total-net-bytes", sampled_bytes);
	if (cpu)
		reply_ranking(call, "by-cpu-time-us", METRIC_CPU, NS_PER_US);
	if (net)
		reply_ranking(call, "by-net-bytes", METRIC_NET, 1);
}

static void hotkeys_get(struct call *call)
{
	if (!hotkeys_of(call->node)->has_run) {
		reply_null(call);
		return;
	}
	reply_array(call, 1);
	reply_report(call, hotkeys_of(call->node));
}

static void info(struct node *node, const char *section, struct buffer *text)
{
	uint64_t overhead_ns = 0;

	if (strcmp(section, "hotkeys") != 0 || !hotkeys_of(node)->has_run)
		return;
	for (unsigned lcore = 0; lcore < node->worker_count; lcore++)
		overhead_ns += counter_read(&hotkeys_worker(node, lcore)->overhead_ns);
	buffer_printf(text, "hotkeys-tracking-active:%d\r\nhotkeys-cmd-cpu-time:%" PRIu64 "\r\n",
		      hotkeys_of(node)->active, overhead_ns / NS_PER_MS);
}

#define CMD_HOTKEYS (CMD_ADMIN | CMD_NO_SCRIPT | CMD_FREEZE)
#define TIPS_SPECIAL "request_policy:special"

static const struct command commands[] = {
	{ "hotkeys", .arity = -2, .summary = "Finds the keys that take most time or traffic." },
	{ "hotkeys|help", reply_help, .arity = 2, .flags = CMD_ANY_STATE,
	  .summary = "Lists these subcommands." },
	{ "hotkeys|start", hotkeys_start, .arity = -2, .flags = CMD_HOTKEYS,
	  .syntax = "METRICS count [CPU] [NET] [COUNT keys] [DURATION seconds] [SAMPLE ratio]",
	  .summary = "Begins a new measurement.", .tips = TIPS_SPECIAL },
	{ "hotkeys|stop", hotkeys_stop, .arity = 2, .flags = CMD_HOTKEYS,
	  .summary = "Ends the measurement and keeps its results.", .tips = TIPS_SPECIAL },
	{ "hotkeys|get", hotkeys_get, .arity = 2, .flags = CMD_HOTKEYS,
	  .summary = "Gives the heaviest keys so far, and the totals.",
	  .tips = "nondeterministic_output " TIPS_SPECIAL " response_policy:special" },
	{ "hotkeys|reset", hotkeys_reset, .arity = 2, .flags = CMD_HOTKEYS,
	  .summary = "Frees the results of a measurement that has ended.", .tips = TIPS_SPECIAL },
	{ 0 },
};

const struct feature hotkeys_feature = {
	.group = "server",
	.commands = COMMAND_TABLES(commands),
	.state_size = sizeof(struct hotkeys),
	.worker_state_size = sizeof(struct hotkeys_worker),
	.stop = forget,
	.info = info,
	.upkeep = upkeep,
	.finished = finished,
};
