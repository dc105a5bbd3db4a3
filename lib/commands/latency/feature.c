/* LATENCY: the history of spikes, and each command's histogram. */
#include <inttypes.h>
#include <pthread.h>

#include "commands/commands.h"
#include "commands/connection/connection.h"
#include "commands/latency/latency.h"
#include "commands/server/server.h"

#define SAMPLES_MAX 160
#define GRAPH_BAR_MAX 50
#define HISTOGRAM_FIRST_NS 1024

static const struct {
	const char *name, *advice;
} kinds[SPIKE_KIND_COUNT] = {
	{ "command", "SLOWLOG GET names the commands. Work on large values in smaller pieces, and "
		     "prefer SCAN to KEYS." },
	{ "fast-command", "These commands do little work, so the lcore probably lost its CPU. Give "
			  "each lcore a CPU of its own, and check for swapping." },
	{ "expire-cycle", "Expiry works in short slices, so the lcore probably lost its CPU." },
	{ "eviction-cycle",
	  "Lower maxmemory-eviction-tenacity, or lower maxmemory in smaller steps." },
};

/* The worst spike of each second that had one, oldest first. */
struct series {
	struct sample {
		int64_t time_s, duration_ms;
	} samples[SAMPLES_MAX];
	uint32_t count;
	int64_t worst_ms; /* also of samples that have been dropped */
};

struct latency {
	int64_t threshold_ms;
	pthread_mutex_t lock;
	struct series series[SPIKE_KIND_COUNT];
};

static struct latency *latency_of(const struct node *node)
{
	return node->state[FEATURE_LATENCY];
}

static void series_add(struct series *series, struct sample sample)
{
	struct sample *last = series->count ? &series->samples[series->count - 1] : NULL;

	series->worst_ms = MAX(series->worst_ms, sample.duration_ms);
	if (last && last->time_s >= sample.time_s) {
		last->duration_ms = MAX(last->duration_ms, sample.duration_ms);
		return;
	}
	if (series->count == SAMPLES_MAX)
		memmove(series->samples, series->samples + 1, --series->count * sizeof(sample));
	series->samples[series->count++] = sample;
}

void latency_note(const struct worker *worker, enum spike_kind kind, uint64_t duration_ns)
{
	struct latency *latency = latency_of(worker->node);

	if (duration_ns < worker->node->slow_thresholds_ns[FEATURE_LATENCY])
		return;
	pthread_mutex_lock(&latency->lock);
	series_add(&latency->series[kind], (struct sample){ worker->now_ms / MS_PER_S,
							    (int64_t)(duration_ns / NS_PER_MS) });
	pthread_mutex_unlock(&latency->lock);
}

static void record(struct call *call, uint64_t duration_ns)
{
	latency_note(call->worker,
		     call->command->flags & CMD_FAST ? SPIKE_FAST_COMMAND : SPIKE_COMMAND,
		     duration_ns);
}

/* A copy, which is empty for an unknown name. */
static struct series series_named(const struct call *call, struct span name)
{
	struct latency *latency = latency_of(call->node);
	struct series copy = { 0 };

	pthread_mutex_lock(&latency->lock);
	for (int kind = 0; kind < SPIKE_KIND_COUNT; kind++)
		if (span_equal(name, span_of(kinds[kind].name)))
			copy = latency->series[kind];
	pthread_mutex_unlock(&latency->lock);
	return copy;
}

static void latency_latest(struct call *call)
{
	struct outbox_gap gap = reply_open(call);
	size_t count = 0;

	for (int kind = 0; kind < SPIKE_KIND_COUNT; kind++) {
		struct series series = series_named(call, span_of(kinds[kind].name));

		if (!series.count)
			continue;
		reply_array(call, 4);
		reply_text(call, kinds[kind].name);
		reply_integer(call, series.samples[series.count - 1].time_s);
		reply_integer(call, series.samples[series.count - 1].duration_ms);
		reply_integer(call, series.worst_ms);
		count++;
	}
	reply_close_array(call, gap, count);
}

static void latency_history(struct call *call)
{
	struct series series = series_named(call, call->argv[2]);

	reply_array(call, series.count);
	for (uint32_t i = 0; i < series.count; i++) {
		reply_array(call, 2);
		reply_integer(call, series.samples[i].time_s);
		reply_integer(call, series.samples[i].duration_ms);
	}
}

static void latency_reset(struct call *call)
{
	struct latency *latency = latency_of(call->node);
	int64_t count = 0;

	pthread_mutex_lock(&latency->lock);
	for (int kind = 0; kind < SPIKE_KIND_COUNT; kind++) {
		bool named = call->argc == 2;

		for (uint32_t i = 2; i < call->argc; i++)
			named |= argument_is(call, i, kinds[kind].name);
		if (named && latency->series[kind].count) {
			latency->series[kind] = (struct series){ 0 };
			count++;
		}
	}
	pthread_mutex_unlock(&latency->lock);
	reply_integer(call, count);
}

/* Appends one line, and returns the highest sample. */
static int64_t summarise(struct span name, const struct series *series, struct buffer *text)
{
	int64_t low_ms = INT64_MAX, high_ms = 1;

	for (uint32_t i = 0; i < series->count; i++) {
		low_ms = MIN(low_ms, series->samples[i].duration_ms);
		high_ms = MAX(high_ms, series->samples[i].duration_ms);
	}
	buffer_printf(text,
		      "%.*s - high %" PRId64 " ms, low %" PRId64 " ms (all time high %" PRId64
		      " ms)\n",
		      SPAN_ARGS(name, KIB), high_ms, low_ms, series->worst_ms);
	return high_ms;
}

static void latency_graph(struct call *call)
{
	struct series series = series_named(call, call->argv[2]);
	struct buffer text = { 0 };

	if (!series.count) {
		reply_error(call, "ERR No samples available for event '%.*s'",
			    SPAN_ARGS(call->argv[2], KIB));
		return;
	}

	int64_t high_ms = summarise(call->argv[2], &series, &text);

	for (const struct sample *at = series.samples; at < series.samples + series.count; at++) {
		size_t bar = MAX(at->duration_ms * GRAPH_BAR_MAX / high_ms, 1);

		buffer_printf(&text, "%7" PRId64 " s ago %6" PRId64 " ms ",
			      MAX(call->now_ms / MS_PER_S - at->time_s, 0), at->duration_ms);
		memset(buffer_extend(&text, bar), '#', bar);
		buffer_printf(&text, "\n");
	}
	reply_verbatim(call, buffer_span(&text));
	buffer_free(&text);
}

static void latency_doctor(struct call *call)
{
	int64_t threshold_ms = latency_of(call->node)->threshold_ms;
	struct buffer text = { 0 };

	for (int kind = 0; kind < SPIKE_KIND_COUNT; kind++) {
		struct series series = series_named(call, span_of(kinds[kind].name));

		if (!series.count)
			continue;
		summarise(span_of(kinds[kind].name), &series, &text);
		buffer_printf(&text, "Seconds with a spike: %u. %s\n", series.count,
			      kinds[kind].advice);
	}
	if (!threshold_ms)
		buffer_printf(&text, "Spikes are not being recorded. To record them, set "
				     "latency-monitor-threshold to a number of milliseconds.\n");
	else if (!text.len)
		buffer_printf(&text, "No spike of %" PRId64 " ms or more is on record.\n",
			      threshold_ms);
	reply_verbatim(call, buffer_span(&text));
	buffer_free(&text);
}

/* Running totals at bounds that double, leaving out those that add nothing. */
static void reply_histogram(struct call *call, const struct histogram *latency_ns)
{
	uint64_t calls = histogram_count_up_to(latency_ns, UINT64_MAX), so_far = 0;
	size_t count = 0;

	reply_map(call, 2);
	reply_text(call, "calls");
	reply_integer(call, (int64_t)calls);
	reply_text(call, "histogram_usec");

	struct outbox_gap gap = reply_open(call);

	for (uint64_t bound_ns = HISTOGRAM_FIRST_NS; so_far < calls; bound_ns *= 2) {
		uint64_t within = histogram_count_up_to(latency_ns, bound_ns - 1);

		if (within == so_far)
			continue;
		/* Redis's bounds are 1/128 higher, and dashboards know those numbers. */
		reply_integer(call, (int64_t)((bound_ns + bound_ns / 128) / NS_PER_US));
		reply_integer(call, (int64_t)within);
		so_far = within;
		count++;
	}
	reply_close_map(call, gap, count);
}

static void latency_histogram(struct call *call)
{
	const struct command_table *table = &call->node->commands;
	struct histogram *latency_ns = mem_alloc(sizeof(*latency_ns));
	bool *named = mem_zalloc(table->count);
	struct outbox_gap gap = reply_open(call);
	size_t count = 0;

	for (uint32_t i = 2; i < call->argc; i++) {
		const struct command *command = command_named(table, call->argv[i]);

		if (command)
			named[command->id] = true;
	}
	for (const struct command *row = table->commands; row < table->commands + table->count;
	     row++) {
		if (call->argc > 2 && !named[row->id] && !(row->parent && named[row->parent->id]))
			continue;
		if (!server_command_latency(call->node, row, latency_ns))
			continue;
		reply_text(call, row->name);
		reply_histogram(call, latency_ns);
		count++;
	}
	reply_close_map(call, gap, count);
	mem_free(named);
	mem_free(latency_ns);
}

static int apply_threshold(void *node, UNUSED struct buffer *error)
{
	uint64_t threshold_ms = latency_of(node)->threshold_ms;
	bool off = !threshold_ms || threshold_ms > UINT64_MAX / NS_PER_MS;

	node_set_slow_threshold(node, FEATURE_LATENCY, off ? UINT64_MAX : threshold_ms * NS_PER_MS);
	return 0;
}

static int start(struct node *node, struct buffer *error)
{
	pthread_mutex_init(&latency_of(node)->lock, NULL);
	return apply_threshold(node, error);
}

#define CMD_LATENCY (CMD_ADMIN | CMD_NO_SCRIPT | CMD_ANY_STATE)
#define TIPS_REPORT "nondeterministic_output request_policy:all_nodes response_policy:special"

static const struct command commands[] = {
	{ "latency", .arity = -2, .summary = "Shows how long commands have taken." },
	{ "latency|help", reply_help, .arity = 2, .flags = CMD_ANY_STATE,
	  .summary = "Lists these subcommands." },
	{ "latency|doctor", latency_doctor, .arity = 2, .flags = CMD_LATENCY,
	  .summary = "Sums the spikes up, with what to try next.", .tips = TIPS_REPORT },
	{ "latency|graph", latency_graph, .arity = 3, .flags = CMD_LATENCY, .syntax = "event",
	  .summary = "Draws an event's spikes as bars of text.", .tips = TIPS_REPORT },
	{ "latency|histogram", latency_histogram, .arity = -2, .flags = CMD_LATENCY,
	  .syntax = "[command [command ...]]",
	  .summary = "Counts the calls that ended within 1, 2, 4 and more microseconds.",
	  .tips = TIPS_REPORT },
	{ "latency|history", latency_history, .arity = 3, .flags = CMD_LATENCY, .syntax = "event",
	  .summary = "Gives the time and length of an event's spikes.", .tips = TIPS_REPORT },
	{ "latency|latest", latency_latest, .arity = 2, .flags = CMD_LATENCY,
	  .summary = "Gives each event's last spike and its worst.", .tips = TIPS_REPORT },
	{ "latency|reset", latency_reset, .arity = -2, .flags = CMD_LATENCY,
	  .syntax = "[event [event ...]]", .summary = "Forgets the spikes of some events, or all.",
	  .tips = "request_policy:all_nodes response_policy:agg_sum" },
	{ 0 },
};

#define SETTINGS_OWNER struct latency
static const struct setting settings[] = {
	SETTING_INT("latency-monitor-threshold", threshold_ms, .apply = apply_threshold,
		    .help = "Milliseconds from which LATENCY records a spike; 0 for never"),
	{ 0 },
};

const struct feature latency_feature = {
	.group = "server",
	.commands = COMMAND_TABLES(commands),
	.settings = settings,
	.state_size = sizeof(struct latency),
	.start = start,
	.slow = record,
};
