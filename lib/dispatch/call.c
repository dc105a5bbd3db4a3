/* Running a handler, whether for a client or for another command. */
#include "dispatch/internal.h"
#include "dispatch/rename.h"

#define INHERITED_FLAGS (CALL_IN_TRANSACTION | CALL_IN_SCRIPT | CALL_WOKEN | CALL_REPLAY)
#define QUOTED_BYTES_MAX 128
/* After a command this long, the batch's reading of the clock is too old. */
#define STALE_CLOCK_NS (50 * NS_PER_US)

static NOINLINE void after_long_command(struct call *call, uint64_t duration_ns)
{
	const struct node *node = call->node;

	worker_read_clock(call->worker);
	for (int id = 0; duration_ns >= node->slow_ns && id < FEATURE_COUNT; id++)
		if (duration_ns >= node->slow_thresholds_ns[id])
			node->features[id]->slow(call, duration_ns);
}

static ALWAYS_INLINE void count(struct call *call, uint64_t duration_ns)
{
	struct worker *worker = call->worker;
	struct command_stats *stats = &worker->command_stats[call->command->id];
	struct histogram *latency = atomic_load_explicit(&stats->latency_ns, memory_order_relaxed);

	counter_add(&stats->total_ns, duration_ns);
	if (UNLIKELY(call->flags & (CALL_FAILED | CALL_WOKEN))) {
		counter_add(&stats->failed, call_failed(call));
		if (call->flags & CALL_WOKEN) /* It was counted when it blocked. */
			return;
	}
	counter_add(&worker->counters.total_commands_processed, 1);
	counter_add(&stats->calls, 1);
	if (!call->node->settings.latency_tracking)
		return;
	if (UNLIKELY(!latency))
		stats->latency_ns = latency = mem_zalloc(sizeof(*latency));
	histogram_add(latency, duration_ns, 1);
}

uint64_t call_invoke(struct call *call, uint64_t start_ticks)
{
	const struct node *node = call->node;
	uint64_t listeners = call_listeners(call, HOOKS_CALL);
	bool stops_others = call->command->flags & (CMD_WHOLE_NODE | CMD_FREEZE);

	if (UNLIKELY(stops_others))
		lock_stop_others(call, call->command->flags);
	if (UNLIKELY(listeners))
		RUN_HOOKS(node, listeners, starting, call);
	call->command->handler(call);
	if (UNLIKELY(stops_others))
		lock_thaw_others(call);

	uint64_t end_ticks = clock_ticks();
	/* The thread may have moved to a CPU whose counter is behind. */
	uint64_t duration_ns =
		clock_ticks_to_ns(MAX((int64_t)(end_ticks - start_ticks), 0), node->tick);

	if (UNLIKELY(call->flags & CALL_RESTART))
		return end_ticks;
	if (UNLIKELY(call_wants_effects(call)) &&
	    (call->flags & (CALL_CHANGED | CALL_OWN_EFFECTS)) == CALL_CHANGED)
		call_effect(call, call->argv, call->argc);
	count(call, duration_ns);
	if (UNLIKELY(listeners))
		RUN_HOOKS(node, listeners, finished, call, duration_ns);
	if (UNLIKELY(duration_ns >= MIN(node->slow_ns, STALE_CLOCK_NS)))
		after_long_command(call, duration_ns);
	return end_ticks;
}

void call_run_settlers(struct call *call)
{
	for (uint64_t asked; (asked = call->worker->settling);) {
		call->worker->settling = 0;
		RUN_HOOKS(call->node, asked, settle, call);
	}
}

struct call call_inner(struct call *outer, const struct command *command, const struct span *argv,
		       uint32_t argc)
{
	return (struct call){
		.argv = argv,
		.argc = argc,
		.flags = outer->flags & INHERITED_FLAGS,
		.out = outer->out,
		.protocol = outer->protocol,
		.db = outer->db,
		.now_ms = outer->now_ms,
		.command = command,
		.session = outer->session,
		.worker = outer->worker,
		.node = outer->node,
		.outer = outer,
	};
}

void call_run(struct call *call)
{
	call->reply_start = outbox_end(call->out);
	call_invoke(call, clock_ticks());
}

static void reply_unknown_command(struct call *call)
{
	struct buffer text = { 0 };

	buffer_printf(&text, "ERR unknown command '%.*s'",
		      SPAN_ARGS(call->argv[0], QUOTED_BYTES_MAX));
	if (call->argc > 1)
		buffer_printf(&text, ", with args beginning with: ");
	for (size_t i = 1, start = text.len; i < call->argc && text.len - start < QUOTED_BYTES_MAX;
	     i++)
		buffer_printf(&text, "'%.*s' ",
			      SPAN_ARGS(call->argv[i], QUOTED_BYTES_MAX - (text.len - start)));
	reply_error_span(call, buffer_span(&text));
	buffer_free(&text);
}

bool call_check_syntax(struct call *call)
{
	const struct command *command = call->command;

	if (command && command->handler && command_takes(command, call->argc))
		return true;
	if (command)
		reply_wrong_arity(call);
	else if (command_find(&call->node->commands, call->argv, 1) &&
		 !rename_conceals(&call->node->commands, call->argv[0]))
		reply_about_subcommand(call, "unknown subcommand");
	else
		reply_unknown_command(call);
	return false;
}

enum verdict call_admit(struct call *call, enum feature_id feature)
{
	if (!(call_admitters(call) & FEATURE_BIT(feature)))
		return VERDICT_GO;
	return call->node->features[feature]->admit(call);
}

void call_count_rejection(struct call *call)
{
	if (call->command)
		counter_add(&call->worker->command_stats[call->command->id].rejected, 1);
}

struct call call_begin(struct worker *worker)
{
	return (struct call){
		.protocol = 2, .now_ms = worker->now_ms, .worker = worker, .node = worker->node
	};
}

void call_end(struct call *call)
{
	call_run_settlers(call);
	lock_release(call);
}
