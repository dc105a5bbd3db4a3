/* When to defragment, and how much of an lcore that may take. */
#include "base/cell.h"
#include "commands/commands.h"
#include "commands/defrag/pass.h"

#define SETTINGS_OWNER struct defrag
#define SLICE_NS (20 * NS_PER_US)
#define CHECK_PERIOD_NS (100 * NS_PER_MS)

struct defrag {
	bool enabled;
	int64_t ignored_bytes, lower_percent, upper_percent, duty_min_percent, duty_max_percent;
};

struct defragger {
	struct defrag_pass pass;
	struct counter duty_percent; /* 0 between passes */
	struct counter busy_ns;
	uint64_t seen_commands, next_check_ns;
	size_t spare_before_bytes; /* the pass */
	size_t stubborn_bytes;	   /* what a pass has failed to win back, which starts no other */
};

static struct defragger *defragger_of(const struct node *node, unsigned lcore)
{
	return node->workers[lcore]->state[FEATURE_DEFRAG];
}

/* The share of an lcore that this much spare room deserves; 0 for none. */
static int64_t duty_for(const struct defrag *settings, size_t spare_bytes)
{
	int64_t percent = (int64_t)(spare_bytes * 100 / MAX(mem_used(), 1));
	int64_t range = MAX(settings->upper_percent - settings->lower_percent, 1);

	if (spare_bytes < (size_t)settings->ignored_bytes || percent < settings->lower_percent)
		return 0;
	return settings->duty_min_percent +
	       MAX(settings->duty_max_percent - settings->duty_min_percent, 0) *
		       MIN(percent - settings->lower_percent, range) / range;
}

/* Starts a pass, or hurries the one that is running. */
static void check(struct defragger *defragger, const struct defrag *settings)
{
	size_t spare_bytes = cell_spare_bytes();
	int64_t duty = (int64_t)counter_read(&defragger->duty_percent);

	defragger->stubborn_bytes = MIN(defragger->stubborn_bytes, spare_bytes);

	int64_t deserved = duty_for(settings, spare_bytes - defragger->stubborn_bytes);

	if (deserved && !duty) {
		defragger->spare_before_bytes = spare_bytes;
		cell_return_stashed();
	}
	counter_set(&defragger->duty_percent, MAX(duty, deserved));
}

static void end_pass(struct defragger *defragger)
{
	size_t spare_bytes = cell_spare_bytes(), before = defragger->spare_before_bytes;
	bool unchanged = MAX(spare_bytes, before) - MIN(spare_bytes, before) < before / 8;

	defragger->stubborn_bytes = unchanged ? spare_bytes : 0;
	counter_set(&defragger->duty_percent, 0);
}

static uint64_t run_slice(struct worker *worker, const struct defrag *settings)
{
	struct defragger *defragger = worker->state[FEATURE_DEFRAG];
	uint64_t commands = counter_read(&worker->counters.total_commands_processed);
	uint64_t duty = commands == defragger->seen_commands
				? (uint64_t)settings->duty_max_percent
				: counter_read(&defragger->duty_percent);
	uint64_t start_ns = clock_monotonic_ns(), now_ns;
	bool more;

	do {
		more = defrag_pass_step(&defragger->pass, worker);
		now_ns = clock_monotonic_ns();
	} while (more && now_ns - start_ns < SLICE_NS);
	defragger->seen_commands = commands;
	counter_add(&defragger->busy_ns, now_ns - start_ns);
	if (more)
		return now_ns + MIN(now_ns - start_ns, 4 * SLICE_NS) * (100 - duty) / duty;
	end_pass(defragger);
	return now_ns + CHECK_PERIOD_NS;
}

static uint64_t upkeep(struct worker *worker)
{
	const struct defrag *settings = worker->node->state[FEATURE_DEFRAG];
	struct defragger *defragger = worker->state[FEATURE_DEFRAG];

	if (!settings->enabled) {
		counter_set(&defragger->duty_percent, 0);
	} else if (worker->now_ns >= defragger->next_check_ns) {
		defragger->next_check_ns = worker->now_ns + CHECK_PERIOD_NS;
		check(defragger, settings);
	}
	/* A snapshot reads large collections on a control thread, which holds no slot. */
	if (!counter_read(&defragger->duty_percent) ||
	    node_listeners(worker->node, HOOKS_CHANGE) & FEATURE_BIT(FEATURE_SNAPSHOT))
		return worker->now_ns + CHECK_PERIOD_NS;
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
