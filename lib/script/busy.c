/* Scripts that run long: BUSY for other clients, and the ways to end one. */
#include "script/state.h"

#define LISTED_AFTER_MS 1
#define LIBRARY_LOAD_MS_MAX 500

#define ERROR_KILLED "ERR Script killed by user with SCRIPT KILL..."

static struct long_runs *lock_long_runs(const struct node *node)
{
	struct long_runs *runs = &scripting_of(node)->long_runs;

	pthread_mutex_lock(&runs->lock);
	return runs;
}

static int64_t elapsed_ms(const struct run *run)
{
	/* Another CPU's counter may be slightly behind. */
	int64_t ticks = (int64_t)(clock_ticks() - run->start_ticks);

	return (int64_t)(clock_ticks_to_ns(MAX(ticks, 0), run->worker->node->tick) / NS_PER_MS);
}

static const char *kill_command(enum run_kind kind)
{
	return kind == RUN_EVAL ? "SCRIPT KILL" : "FUNCTION KILL";
}

static void list_run(struct run *run)
{
	struct long_runs *runs = lock_long_runs(run->worker->node);

	run->listed = true;
	LIST_INSERT_HEAD(&runs->list, run, link);
	pthread_mutex_unlock(&runs->lock);
}

static void become_busy(struct run *run, int64_t elapsed)
{
	struct node *node = run->worker->node;
	struct long_runs *runs = lock_long_runs(node);

	run->busy = true;
	node_listen(node, FEATURE_SCRIPT, HOOKS_ADMIT, true);
	node->busy++;
	pthread_mutex_unlock(&runs->lock);
	logger_print(LOGGER_WARNING,
		     "Script %s has run for %lld ms. Clients get BUSY until it ends or %s ends it",
		     run->name, (long long)elapsed, kill_command(run->kind));
}

void run_unlist(struct run *run)
{
	struct node *node = run->worker->node;
	struct long_runs *runs = lock_long_runs(node);

	LIST_REMOVE(run, link);
	if (run->busy && --node->busy == 0)
		node_listen(node, FEATURE_SCRIPT, HOOKS_ADMIT, false);
	pthread_mutex_unlock(&runs->lock);
}

static void watch_script(struct run *run, int64_t elapsed)
{
	int64_t threshold_ms = scripting_of(run->worker->node)->busy_threshold_ms;

	if (!run->listed)
		list_run(run);
	if (!run->busy && threshold_ms && elapsed >= threshold_ms)
		become_busy(run, elapsed);
	call_keep_alive(run->call);
	if (run->fate == FATE_KILLED)
		run->stop_reason = ERROR_KILLED;
	else if (run->worker->node->stopping)
		run->stop_reason = "ERR The server is shutting down";
}

bool run_continues(struct run *run)
{
	if (run->stop_reason)
		return false;

	int64_t elapsed = elapsed_ms(run);

	if (run->kind != RUN_LIBRARY && elapsed >= LISTED_AFTER_MS)
		watch_script(run, elapsed);
	else if (run->first_load && elapsed > LIBRARY_LOAD_MS_MAX)
		run->stop_reason = "ERR FUNCTION LOAD timeout";
	return !run->stop_reason;
}

void run_check(lua_State *lua)
{
	struct run *run = vm_from(lua)->run;

	if (!run_continues(run))
		run_stop(lua, run->stop_reason);
}

/* Returns the fate that it now has. */
static enum fate seal(struct run *run, enum fate fate)
{
	uint8_t found = FATE_OPEN;

	return atomic_compare_exchange_strong(&run->fate, &found, fate) ? fate : found;
}

bool run_forbid_kill(struct run *run)
{
	if (LIKELY(!run->listed))
		atomic_store_explicit(&run->fate, FATE_WROTE, memory_order_relaxed);
	else if (seal(run, FATE_WROTE) == FATE_KILLED)
		run->stop_reason = ERROR_KILLED;
	return !run->stop_reason;
}

static void reply_busy(struct call *call, enum run_kind kind)
{
	reply_error(call,
		    "BUSY Redis is busy running a script. You can only call %s or SHUTDOWN NOSAVE.",
		    kill_command(kind));
}

/* Replies BUSY if a run of one of these kinds, given as bits, is busy. */
static bool refuse_if_busy(struct call *call, unsigned kinds)
{
	struct long_runs *runs = lock_long_runs(call->node);
	const struct run *run;

	LIST_FOREACH(run, &runs->list, link)
		if (run->busy && kinds & 1U << run->kind)
			break;
	if (run)
		reply_busy(call, run->kind);
	pthread_mutex_unlock(&runs->lock);
	return run;
}

enum verdict busy_admit(struct call *call)
{
	if (call->command->flags & CMD_ALLOW_BUSY)
		return VERDICT_GO;
	return refuse_if_busy(call, 1U << RUN_EVAL | 1U << RUN_FUNCTION) ? VERDICT_REFUSED
									 : VERDICT_GO;
}

bool busy_allows_stats(struct call *call)
{
	return !refuse_if_busy(call, 1U << RUN_EVAL);
}

void busy_kill(struct call *call, enum run_kind kind)
{
	struct long_runs *runs = lock_long_runs(call->node);
	bool killed = false, unkillable = false, other_kind = false;
	struct run *run;

	LIST_FOREACH(run, &runs->list, link) {
		enum fate fate = run->kind == kind ? seal(run, FATE_KILLED) : run->fate;

		killed |= run->kind == kind && fate == FATE_KILLED;
		unkillable |= fate == FATE_WROTE;
		other_kind |= run->kind != kind;
	}
	pthread_mutex_unlock(&runs->lock);
	if (killed)
		reply_ok(call);
	else if (unkillable)
		reply_error(
			call,
			"UNKILLABLE Sorry the script already executed write commands against the "
			"dataset. You can either wait the script termination or kill the server in "
			"a hard way using the SHUTDOWN NOSAVE command.");
	else if (other_kind)
		reply_busy(call, kind == RUN_EVAL ? RUN_FUNCTION : RUN_EVAL);
	else
		reply_error(call, "NOTBUSY No scripts in execution right now.");
}

static void reply_with_run(struct call *call, const struct run *run)
{
	reply_map(call, 3);
	reply_text(call, "name");
	reply_text(call, run->name);
	reply_text(call, "command");
	reply_array(call, run->call->argc);
	for (uint32_t i = 0; i < run->call->argc; i++)
		reply_bulk(call, run->call->argv[i]);
	reply_text(call, "duration_ms");
	reply_integer(call, elapsed_ms(run));
}

void busy_reply_running_function(struct call *call)
{
	struct long_runs *runs = lock_long_runs(call->node);
	const struct run *run, *oldest = NULL;

	LIST_FOREACH(run, &runs->list, link)
		if (run->kind == RUN_FUNCTION)
			oldest = run;
	if (oldest)
		reply_with_run(call, oldest);
	else
		reply_null(call);
	pthread_mutex_unlock(&runs->lock);
}
