/*
 * Active expiry: each lcore sweeps the shelves of its shard that have something due, in short
 * slices.
 */
#include "base/pace.h"
#include "commands/commands.h"
#include "commands/latency/latency.h"

#define SLICE_NS (25 * NS_PER_US)
#define SLICE_MAX_NS NS_PER_MS
#define PASS_PERIOD_NS (100 * NS_PER_MS)
#define STEP_ENTRIES 64
#define STEP_MEMBERS 64
/* Sweeping gets the share of the lcore that expired keys have of those it meets, within these. */
#define DUTY_MIN_PERCENT 2
#define DUTY_MAX_PERCENT 50
/* A shelf's due time for "look at it on the next pass". */
#define DUE_NOW_MS 1

struct sweep {
	unsigned db, slot;
	bool started; /* the shelf's due time is being worked out again, from `cursor` on */
	uint64_t cursor;
	struct buffer due; /* entries that the current step has found */
	struct pace pace;
	uint64_t seen_commands;
	struct counter busy_ns, expired_keys;
};

struct step {
	struct sweep *sweep;
	struct shelf *shelf;
	int64_t now_ms;
	uint64_t met, expired;
};

static int64_t due_time_ms(const struct entry *entry)
{
	return MIN(entry->expires ? entry_expiry_ms(entry) : INT64_MAX,
		   entry->timed_members ? entry_object(entry)->members_due_ms : INT64_MAX);
}

static void examine(void *context, void *entry)
{
	struct step *step = context;

	step->met++;
	if (due_time_ms(entry) < step->now_ms)
		*(void **)buffer_extend(&step->sweep->due, sizeof(entry)) = entry;
	else
		shelf_expect(step->shelf, due_time_ms(entry));
}

/* Returns whether more of its members are due. */
static bool expire(struct call *call, unsigned db, const struct entry *entry, struct step *step)
{
	struct key key;

	call_find_entry(call, &key, db, entry);
	if (entry_expired(entry, call->now_ms)) {
		call_discard(call, &key, EVENT_EXPIRED);
		counter_add(&step->sweep->expired_keys, 1);
		step->expired++;
		return false;
	}
	call->db = db;
	step->expired += !!call->node->types[entry->type]->expire_members(call, &key, STEP_MEMBERS);
	if (!key.entry || !entry_is_timed(key.entry))
		return false;
	shelf_expect(step->shelf, due_time_ms(key.entry));
	return due_time_ms(key.entry) < call->now_ms;
}

/* Sweeps a part of one shelf, and returns whether that was the last part. */
static bool sweep_part(struct call *call, struct step *step)
{
	struct sweep *sweep = step->sweep;
	struct table_scan scan = { entry_key, examine, step, true, STEP_ENTRIES };
	bool again = false;

	if (!sweep->started)
		step->shelf->due_ms = 0;
	sweep->due.len = 0;

	uint64_t next = table_scan(&step->shelf->table, sweep->cursor, &scan);
	const struct entry **due = (const struct entry **)sweep->due.data;

	for (size_t i = 0; i < sweep->due.len / sizeof(*due); i++)
		again |= expire(call, sweep->db, due[i], step);
	if (!again)
		sweep->cursor = next;
	sweep->started = again || next;
	return !sweep->started;
}

/* Moves to a shelf with something due, or returns NULL at the end of the pass. */
static struct shelf *find_due(const struct worker *worker, struct sweep *sweep)
{
	const struct node *node = worker->node;
	struct slot_range shard = node_shard(node, worker->index);

	for (; sweep->db < node->keyspace->database_count; sweep->db++, sweep->slot = 0) {
		struct database *database = keyspace_peek(node->keyspace, sweep->db);

		/* Even if the slot has since gone to another shard. */
		if (sweep->started)
			return &database->shelves[sweep->slot];
		if (!database || !keyspace_totals(node->keyspace, sweep->db).timed)
			continue;
		for (sweep->slot = MAX(sweep->slot, shard.first); sweep->slot < shard.end;
		     sweep->slot++) {
			struct shelf *shelf = &database->shelves[sweep->slot];
			int64_t due_ms = shelf_due_ms(shelf);

			if (due_ms && due_ms < worker->now_ms)
				return shelf;
		}
	}
	sweep->db = 0;
	return NULL;
}

static uint64_t rest_ns(struct worker *worker, const struct step *step, uint64_t spent_ns)
{
	uint64_t commands = counter_read(&worker->counters.total_commands_processed);
	uint64_t percent = step->met ? 100 * step->expired / step->met : DUTY_MAX_PERCENT;
	bool idle = commands == step->sweep->seen_commands;

	step->sweep->seen_commands = commands;
	percent = MIN(MAX(percent, DUTY_MIN_PERCENT), idle ? 100 : DUTY_MAX_PERCENT);
	return pace_rest_ns(&step->sweep->pace, spent_ns, percent);
}

static uint64_t sweep_slice(struct worker *worker)
{
	struct sweep *sweep = worker->state[FEATURE_EXPIRY];
	struct step step = { .sweep = sweep, .now_ms = worker->now_ms };
	const struct node *node = worker->node;
	uint64_t start_ns = clock_monotonic_ns(), now_ns = start_ns;
	uint64_t slice_ns = pace_begin(&sweep->pace, SLICE_NS, SLICE_MAX_NS,
				       counter_read(&worker->lcore_counters.busy_ns));

	if (node->keep_data || node->active_expiry_off)
		return now_ns + PASS_PERIOD_NS;
	while (now_ns - start_ns < slice_ns && (step.shelf = find_due(worker, sweep))) {
		struct call call = call_begin(worker);
		bool taken = call_try_take(&call, sweep->slot);

		if (taken ? sweep_part(&call, &step) : !sweep->started)
			sweep->slot++;
		call_end(&call);
		now_ns = clock_monotonic_ns();
	}
	counter_add(&sweep->busy_ns, now_ns - start_ns);
	latency_note(worker, SPIKE_EXPIRE_CYCLE, now_ns - start_ns);
	return now_ns + (step.shelf ? rest_ns(worker, &step, now_ns - start_ns) : PASS_PERIOD_NS);
}

/* A shelf that is half swept may be about to go, or to change its number. */
static void abandon_sweeps(struct call *call, UNUSED unsigned db, UNUSED int other)
{
	const struct node *node = call->node;

	for (unsigned lcore = 0; lcore < node->worker_count; lcore++) {
		struct sweep *sweep = node->workers[lcore]->state[FEATURE_EXPIRY];

		if (!sweep->started)
			continue;
		shelf_expect(&keyspace_database(node->keyspace, sweep->db)->shelves[sweep->slot],
			     DUE_NOW_MS);
		sweep->started = false;
		sweep->cursor = 0;
	}
}

static struct sweep *sweep_of(const struct node *node, unsigned lcore)
{
	return node->workers[lcore]->state[FEATURE_EXPIRY];
}

static void describe(struct node *node, const char *section, struct buffer *text)
{
	uint64_t busy_ns = 0, expired_keys = 0;

	if (strcmp(section, "stats") != 0)
		return;
	for (unsigned lcore = 0; lcore < node->worker_count; lcore++) {
		busy_ns += counter_read(&sweep_of(node, lcore)->busy_ns);
		expired_keys += counter_read(&sweep_of(node, lcore)->expired_keys);
	}
	buffer_printf(text, "expired_keys_active:%lu\r\nexpire_cycle_cpu_milliseconds:%lu\r\n",
		      expired_keys, busy_ns / NS_PER_MS);
}

static void reset_stats(struct node *node)
{
	for (unsigned lcore = 0; lcore < node->worker_count; lcore++) {
		counter_set(&sweep_of(node, lcore)->busy_ns, 0);
		counter_set(&sweep_of(node, lcore)->expired_keys, 0);
	}
}

static void stop(struct node *node)
{
	for (unsigned lcore = 0; lcore < node->worker_count; lcore++)
		buffer_free(&sweep_of(node, lcore)->due);
}

const struct feature expiry_feature = {
	.worker_state_size = sizeof(struct sweep),
	.stop = stop,
	.info = describe,
	.reset_stats = reset_stats,
	.upkeep = sweep_slice,
	.replacing = abandon_sweeps,
};
