#include <ctype.h>

#include "persist/journal.h"
#include "script/script.h"

#define TRIM_PERIOD_NS (100 * NS_PER_MS)
#define TRIM_AFTER_BYTES (64 * KIB)
#define STAGE_KEPT_BYTES_MAX (64 * KIB)
/* A longer record gains less from a streak than its second copy costs. */
#define STREAK_RECORD_BYTES_MAX KIB
#define NAME_BYTES_MAX 32

/* Records on their way to the log. */
struct effects {
	struct buffer records;
	size_t resp_len, count;
	int first_db, last_db;
};

/* Of one lcore. */
struct stage {
	struct effects command; /* they follow a MULTI, which a lone one leaves out */
	struct effects streak;
	size_t multi_len, multi_resp_len;
	size_t untrimmed_bytes;
	bool appended; /* in this burst */
};

static struct stage *stage_of(const struct worker *worker)
{
	return worker->state[FEATURE_JOURNAL];
}

static unsigned opcode_for(const struct node *node, const struct command *command)
{
	return command ? journal_of(node)->opcodes[command->id] : OPCODE_LITERAL;
}

unsigned journal_opcode(const struct node *node, const struct command *command, struct span name)
{
	unsigned upper = opcode_for(node, command);

	if (upper == OPCODE_LITERAL || span_equal(name, opcode_name(upper)))
		return upper;
	return span_equal(name, opcode_name(upper + 1)) ? upper + 1 : OPCODE_LITERAL;
}

/* Most effects are the running command, or have its name, which spares a look-up. */
static unsigned opcode_of_effect(const struct call *call, const struct span *argv)
{
	unsigned own = opcode_for(call->node, call->command);

	if (argv == call->argv || span_equal(argv[0], opcode_name(own)))
		return own;
	return opcode_for(call->node, command_named(&call->node->commands, argv[0]));
}

/* Before each addition, which begins in database `first_db` and ends in `last_db`. */
static void begin_effect(struct effects *effects, int first_db, int last_db)
{
	if (effects->count++ == 0)
		effects->first_db = first_db;
	else if (effects->last_db != first_db)
		effects->resp_len += record_write_select(&effects->records, first_db);
	effects->last_db = last_db;
}

static struct log_entry entry_of(const struct effects *effects, size_t skipped_bytes)
{
	return (struct log_entry){ span_skip(buffer_span(&effects->records), skipped_bytes),
				   effects->resp_len, effects->first_db, effects->last_db };
}

static NOINLINE void stage_for_disk(struct effects *effects, const struct span *argv, uint32_t argc)
{
	struct buffer record = { 0 };

	record_write(&record, OPCODE_LITERAL, argv, argc);
	record_write_local(&effects->records, buffer_span(&record));
	buffer_free(&record);
}

/* A key that a script finds expired is gone everywhere, wherever the script's own writes go. */
static bool is_discard(const struct call *call, const struct span *argv)
{
	return argv != call->argv && !(call->flags & CALL_OWN_EFFECTS);
}

static void stage_effect(struct call *call, unsigned db, const struct span *argv, uint32_t argc)
{
	struct effects *effects = &stage_of(call->worker)->command;
	unsigned targets = SCRIPT_TO_REPLICAS;

	if (call->flags & CALL_REPLAY)
		return;
	if (UNLIKELY(call->flags & CALL_IN_SCRIPT) && !is_discard(call, argv))
		targets = script_effect_targets(call);
	if (!targets)
		return;
	if (UNLIKELY(call->node->is_replica) && call->command && call->command->flags & CMD_WRITE)
		journal_of(call->node)->changed_locally = true;
	begin_effect(effects, (int)db, (int)db);
	if (LIKELY(targets & SCRIPT_TO_REPLICAS))
		effects->resp_len +=
			record_write(&effects->records, opcode_of_effect(call, argv), argv, argc);
	else
		stage_for_disk(effects, argv, argc);
	call_settle(call, FEATURE_JOURNAL);
}

static struct log_point append(struct worker *worker, const struct log_entry *entry)
{
	struct stage *stage = stage_of(worker);

	stage->appended = true;
	stage->untrimmed_bytes += entry->records.len;
	return log_append(journal_of(worker->node)->log, entry);
}

struct log_point journal_relay(struct worker *worker, const struct log_entry *entry)
{
	worker_end_streak(worker);
	return append(worker, entry);
}

static void join_streak(struct call *call, const struct log_entry *entry)
{
	struct effects *streak = &stage_of(call->worker)->streak;

	begin_effect(streak, entry->first_db, entry->last_db);
	buffer_append(&streak->records, entry->records);
	streak->resp_len += entry->resp_len;
	call_join_streak(call);
}

static uint64_t commit_streak(struct worker *worker, uint64_t *offset)
{
	struct effects *streak = &stage_of(worker)->streak;
	struct log_entry entry = entry_of(streak, 0);
	struct log_point end = append(worker, &entry);

	streak->records.len = streak->resp_len = streak->count = 0;
	*offset = end.offset;
	return end.position;
}

static NOINLINE struct log_point append_local(struct worker *worker, const struct log_entry *entry)
{
	struct buffer inner = { 0 }, wrapped = { 0 };

	record_write_select(&inner, entry->first_db);
	buffer_append(&inner, entry->records);
	record_write_local(&wrapped, buffer_span(&inner));

	struct log_point end = journal_relay(
		worker, &(struct log_entry){ buffer_span(&wrapped), 0, -1, -1, true });

	buffer_free(&inner);
	buffer_free(&wrapped);
	return end;
}

static void commit_alone(struct call *call, const struct log_entry *entry)
{
	struct log_point end = UNLIKELY(call->node->is_replica)
				       ? append_local(call->worker, entry)
				       : journal_relay(call->worker, entry);

	if (call->session) {
		call->session->written_position = end.position;
		call->session->written_offset = end.offset;
	}
	call_gate(call, end.position);
}

static void reset_stage(struct stage *stage)
{
	struct buffer *records = &stage->command.records;

	if (UNLIKELY(!records->data || records->capacity > STAGE_KEPT_BYTES_MAX)) {
		buffer_free(records);
		stage->multi_resp_len = record_write(records, OPCODE_MULTI, &SPAN("MULTI"), 1);
		stage->multi_len = records->len;
	}
	records->len = stage->multi_len;
	stage->command.resp_len = stage->command.count = 0;
}

void journal_commit(struct call *call)
{
	struct stage *stage = stage_of(call->worker);
	struct effects *effects = &stage->command;

	if (effects->count == 0)
		return;
	/* A shutdown may have stopped a script half-way, and half a script must not be repeated. */
	if (UNLIKELY(call->node->stopping) && call_failed(call)) {
		reset_stage(stage);
		return;
	}

	/* Keys that upkeep has expired or evicted together have nothing to do with each other. */
	bool is_transaction = effects->count > 1 && call->command;

	if (is_transaction)
		effects->resp_len += stage->multi_resp_len +
				     record_write(&effects->records, OPCODE_EXEC, &SPAN("EXEC"), 1);

	struct log_entry entry = entry_of(effects, is_transaction ? 0 : stage->multi_len);

	if (call->flags & CALL_MAY_JOIN && !call->node->is_replica &&
	    entry.records.len <= STREAK_RECORD_BYTES_MAX)
		join_streak(call, &entry);
	else
		commit_alone(call, &entry);
	reset_stage(stage);
}

struct log_point journal_announce(struct worker *worker, const struct span *argv, uint32_t argc)
{
	struct buffer record = { 0 };
	size_t resp_len = record_write(&record, opcode_of(argv[0]), argv, argc);
	struct log_point end = journal_relay(
		worker, &(struct log_entry){ buffer_span(&record), resp_len, -1, -1 });

	buffer_free(&record);
	return end;
}

/* The backlog counts towards `maxmemory`. What slow readers hold does not: evicting adds to it. */
static void trim(struct node *node)
{
	struct journal *journal = journal_of(node);
	size_t backlog_bytes = journal->history.kept ? atomic_load(&journal->backlog_bytes) : 0;
	size_t held_bytes = log_trim(journal->log, backlog_bytes);
	size_t excess_bytes = held_bytes - MIN(held_bytes, backlog_bytes);

	journal->held_bytes = held_bytes;
	node->uncounted_bytes +=
		excess_bytes - atomic_exchange(&journal->excess_bytes, excess_bytes);
}

static void end_burst(struct worker *worker)
{
	struct stage *stage = stage_of(worker);

	if (!stage->appended)
		return;
	stage->appended = false;
	log_wake(journal_of(worker->node)->log);
	if (stage->untrimmed_bytes >= TRIM_AFTER_BYTES) {
		stage->untrimmed_bytes = 0;
		trim(worker->node);
	}
}

static uint64_t upkeep(struct worker *worker)
{
	if (worker->index != 0)
		return UINT64_MAX;
	trim(worker->node);
	return worker->now_ns + TRIM_PERIOD_NS;
}

static void set_hooks(struct node *node)
{
	node_listen(node, FEATURE_JOURNAL, HOOKS_EFFECT, journal_of(node)->users);
	node_listen(node, FEATURE_JOURNAL, HOOKS_BURST, journal_of(node)->users);
}

void journal_open(struct node *node)
{
	journal_of(node)->users++;
	set_hooks(node);
}

void journal_close(struct node *node)
{
	journal_of(node)->users--;
	set_hooks(node);
}

static int start(struct node *node, UNUSED struct buffer *error)
{
	struct journal *journal = journal_of(node);

	journal->log = log_create();
	history_keep(node, false);
	journal->opcodes = mem_alloc(node->commands.count * sizeof(*journal->opcodes));
	for (uint32_t id = 0; id < node->commands.count; id++) {
		const char *name = node->commands.commands[id].name;
		char upper[NAME_BYTES_MAX];
		size_t len = 0;

		for (; len < sizeof(upper) && name[len] && name[len] != '|'; len++)
			upper[len] = (char)toupper(name[len]);
		journal->opcodes[id] = opcode_of((struct span){ upper, len });
	}
	for (unsigned lcore = 0; lcore < node->worker_count; lcore++)
		reset_stage(stage_of(node->workers[lcore]));
	return 0;
}

static void stop(struct node *node)
{
	for (unsigned lcore = 0; lcore < node->worker_count; lcore++) {
		buffer_free(&stage_of(node->workers[lcore])->command.records);
		buffer_free(&stage_of(node->workers[lcore])->streak.records);
	}
	mem_free(journal_of(node)->opcodes);
	log_destroy(journal_of(node)->log);
}

const struct feature journal_feature = {
	.state_size = sizeof(struct journal),
	.worker_state_size = sizeof(struct stage),
	.start = start,
	.stop = stop,
	.upkeep = upkeep,
	.effect = stage_effect,
	.settle = journal_commit,
	.commit = commit_streak,
	.burst = end_burst,
};
