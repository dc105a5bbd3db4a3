/* When to defragment, and how much of an lcore that may take. */
#include "base/cell.h"
#include "base/pace.h"
#include "commands/commands.h"
#include "commands/defrag/pass.h"
#include "commands/eviction/eviction.h"

#define SETTINGS_OWNER struct defrag
#define SLICE_NS (20 * NS_PER_US)
#define SLICE_MAX_NS (10 * NS_PER_MS)
#define CHECK_PERIOD_NS (100 * NS_PER_MS)
#define ALERT_PERIOD_NS (10 * NS_PER_MS) /* while there is spare room to speak of, and it grows */
/* This far over `maxmemory`, moving gets all that `active-defrag-cycle-full` allows. */
#define OVERSHOOT_MAX_PERCENT 10

struct defrag {
	bool enabled;
	int64_t ignored_bytes, lower_percent, upper_percent, duty_min_percent, duty_max_percent;
	int64_t duty_full_percent;
};

struct defragger {
	struct defrag_pass pass;
	struct counter duty_percent; /* 0 between passes */
	struct counter busy_ns;
	struct pace pace;
	uint64_t seen_commands, next_check_ns;
	size_t seen_spare_bytes;
	struct cell_report before; /* the pass */
	size_t stubborn_bytes;	   /* what a pass has failed to win back, which starts no other */
};

static struct defragger *defragger_of(const struct node *node, unsigned lcore)
{
	return node->workers[lcore]->state[FEATURE_DEFRAG];
}

/* Writes of a new size take new slabs, so moving must keep pace with them in a full cache. */
static int64_t duty_when_full(const struct node *node, size_t spare_bytes)
{
	const struct defrag *settings = node->state[FEATURE_DEFRAG];
	const struct eviction *eviction = node->state[FEATURE_EVICTION];
	int64_t limit_bytes = eviction->limit_bytes;
	int64_t over_bytes =
		MIN((int64_t)eviction_counted_bytes(node) - limit_bytes, 0) + (int64_t)spare_bytes;

	if (!limit_bytes || over_bytes <= 0)
		return 0;
	return settings->duty_full_percent *
	       MIN(over_bytes * 100 / limit_bytes, OVERSHOOT_MAX_PERCENT) / OVERSHOOT_MAX_PERCENT;
}

/* The share of an lcore that this much spare room deserves; 0 for none. */
static int64_t duty_for(const struct node *node, size_t spare_bytes)
{
	const struct defrag *settings = node->state[FEATURE_DEFRAG];
	int64_t percent = (int64_t)(spare_bytes * 100 / MAX(mem_used(), 1));
	int64_t range = MAX(settings->upper_percent - settings->lower_percent, 1);

	if (spare_bytes < (size_t)settings->ignored_bytes || percent < settings->lower_percent)
		return 0;

	int64_t duty = settings->duty_min_percent +
		       MAX(settings->duty_max_percent - settings->duty_min_percent, 0) *
			       MIN(percent - settings->lower_percent, range) / range;
	int64_t full_duty = duty_when_full(node, spare_bytes);

	return MAX(duty, full_duty);
}

/* Starts a pass, or hurries the one that is running. Returns how soon to look again. */
static uint64_t check(const struct node *node, struct defragger *defragger)
{
	const struct defrag *settings = node->state[FEATURE_DEFRAG];
	struct cell_report cells = cell_report();
	size_t spare_bytes = cells.winnable_bytes;
	bool growing = spare_bytes > defragger->seen_spare_bytes;
	int64_t duty = (int64_t)counter_read(&defragger->duty_percent);

	defragger->seen_spare_bytes = spare_bytes;
	defragger->stubborn_bytes = MIN(defragger->stubborn_bytes, spare_bytes);

	int64_t deserved = duty_for(node, spare_bytes - defragger->stubborn_bytes);

	if (deserved && !duty) {
		defragger->before = cells;
		cell_return_stashed();
	}
	counter_set(&defragger->duty_percent, MAX(duty, deserved));
	return deserved || (growing && spare_bytes >= (size_t)settings->ignored_bytes)
		       ? ALERT_PERIOD_NS
		       : CHECK_PERIOD_NS;
}

static void end_pass(struct defragger *defragger)
{
	struct cell_report now = cell_report(), before = defragger->before;
	size_t little = before.winnable_bytes / 8;
	size_t change = MAX(now.winnable_bytes, before.winnable_bytes) -
			MIN(now.winnable_bytes, before.winnable_bytes);
	bool failed = change < little && now.won_bytes - before.won_bytes < little;

	defragger->stubborn_bytes = failed ? now.winnable_bytes : 0;
	counter_set(&defragger->duty_percent, 0);
}

static uint64_t run_slice(struct worker *worker, const struct defrag *settings)
{
	struct defragger *defragger = worker->state[FEATURE_DEFRAG];
	uint64_t commands = counter_read(&worker->counters.total_commands_processed);
	uint64_t duty = counter_read(&defragger->duty_percent);
	uint64_t slice_ns = pace_begin(&defragger->pace, SLICE_NS, SLICE_MAX_NS,
				       counter_read(&worker->lcore_counters.busy_ns));
	uint64_t start_ns = clock_monotonic_ns(), now_ns;
	bool more;

	if (commands == defragger->seen_commands)
		duty = MAX(duty, (uint64_t)settings->duty_max_percent);
	do {
		more = defrag_pass_step(&defragger->pass, worker);
		now_ns = clock_monotonic_ns();
	} while (more && now_ns - start_ns < slice_ns);
	defragger->seen_commands = commands;
	counter_add(&defragger->busy_ns, now_ns - start_ns);
	if (more)
		return now_ns + pace_rest_ns(&defragger->pace, now_ns - start_ns, duty);
	end_pass(defragger);
	return defragger->next_check_ns;
}

static uint64_t upkeep(struct worker *worker)
{
	const struct node *node = worker->node;
	const struct defrag *settings = node->state[FEATURE_DEFRAG];
	struct defragger *defragger = worker->state[FEATURE_DEFRAG];

	if (!settings->enabled) {
		counter_set(&defragger->duty_percent, 0);
		return worker->now_ns + CHECK_PERIOD_NS;
	}
	if (worker->now_ns >= defragger->next_check_ns)
		defragger->next_check_ns = worker->now_ns + check(node, defragger);
	/* A snapshot reads large collections on a control thread, which holds no slot. */
	if (!counter_read(&defragger->duty_percent) ||
	    node_listeners(node, HOOKS_CHANGE) & FEATURE_BIT(FEATURE_SNAPSHOT))
		return defragger->next_check_ns;
	return run_slice(worker, settings);
}

static void describe(struct node *node, const char *section, struct buffer *text)
{
	uint64_t duty = 0, moves = 0, busy_ns = 0;

	for (unsigned lcore = 0; lcore < node->worker_count; lcore++) {
		const struct defragger *defragger = defragger_of(node, lcore);

		duty = MAX(duty, counter_read(&defragger->duty_percent));
		moves += counter_read(&defragger->pass.moves);
		busy_ns += counter_read(&defragger->busy_ns);
	}
	if (strcmp(section, "memory") == 0)
		buffer_printf(text, "active_defrag_running:%lu\r\n", duty);
	if (strcmp(section, "stats") == 0)
		buffer_printf(text, "active_defrag_hits:%lu\r\ntotal_active_defrag_time:%lu\r\n",
			      moves, busy_ns / NS_PER_MS);
}

static void reset_stats(struct node *node)
{
	for (unsigned lcore = 0; lcore < node->worker_count; lcore++) {
		counter_set(&defragger_of(node, lcore)->pass.moves, 0);
		counter_set(&defragger_of(node, lcore)->busy_ns, 0);
	}
}

static void stop(struct node *node)
{
	for (unsigned lcore = 0; lcore < node->worker_count; lcore++)
		buffer_free(&defragger_of(node, lcore)->pass.names);
}

static const struct setting settings[] = {
	SETTING_BOOL("activedefrag", enabled, .initial = true,
		     .help = "Whether keys and members are moved together, so that memory left "
			     "by deleted ones can be used again"),
	SETTING_BYTES("active-defrag-ignore-bytes", ignored_bytes, .min = 1, .initial = 4 * MIB,
		      .help = "Less spare room than this is left alone"),
	SETTING_INT("active-defrag-threshold-lower", lower_percent, .max = 1000, .initial = 5,
		    .help = "Spare room, as a percentage of used memory, at which moving starts"),
	SETTING_INT("active-defrag-threshold-upper", upper_percent, .max = 1000, .initial = 30,
		    .help = "Spare room at which moving gets its greatest share of an lcore"),
	SETTING_INT("active-defrag-cycle-min", duty_min_percent, .min = 1, .max = 99, .initial = 1,
		    .help = "The percentage of an lcore that moving gets at the lower threshold"),
	SETTING_INT("active-defrag-cycle-max", duty_max_percent, .min = 1, .max = 99, .initial = 25,
		    .help = "The percentage that it gets at the upper one, or on an idle lcore"),
	SETTING_INT(
		"active-defrag-cycle-full", duty_full_percent, .max = 99, .initial = 80,
		.help = "The percentage that moving may get while spare room takes the node past "
			"`maxmemory`; 0 for no more than usual"),
	{ 0 },
};

const struct feature defrag_feature = {
	.settings = settings,
	.state_size = sizeof(struct defrag),
	.worker_state_size = sizeof(struct defragger),
	.stop = stop,
	.info = describe,
	.reset_stats = reset_stats,
	.upkeep = upkeep,
};
