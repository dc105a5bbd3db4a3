/* SHUTDOWN and the signals: writes stop, replicas catch up, the data is saved, the node stops. */
#include <signal.h>
#include <unistd.h>

#include "persist/aof/state.h"
#include "persist/lifecycle/lifecycle.h"
#include "persist/save/save.h"

#define REPLICA_POLL_US 5000

enum shutdown_option {
	SHUTDOWN_SAVE = 1 << 0,
	SHUTDOWN_NOSAVE = 1 << 1,
	SHUTDOWN_NOW = 1 << 2,
	SHUTDOWN_FORCE = 1 << 3,
	SHUTDOWN_ABORT = 1 << 4,
	SHUTDOWN_UNKNOWN = 1 << 5,
};

static const char *const option_names[] = { "save", "nosave", "now", "force", "abort" };

struct attempt {
	struct node *node;
	struct answer *answer; /* NULL for a signal */
	unsigned aborts;       /* before it */
	bool replicas_lag;
	int64_t timeout_s;
};

static struct shutdowns *shutdowns_of(const struct node *node)
{
	return &persist_of(node)->shutdowns;
}

static unsigned read_options(const struct span *words, uint32_t count)
{
	unsigned options = 0;

	for (uint32_t i = 0; i < count; i++) {
		size_t bit = 0;

		while (bit < COUNT_OF(option_names) && !span_is(words[i], option_names[bit]))
			bit++;
		options |= 1U << bit;
	}
	return options;
}

static bool is_contradictory(unsigned options)
{
	return options & SHUTDOWN_SAVE && options & SHUTDOWN_NOSAVE;
}

int shutdown_options_parse(void *field, const struct span *words, uint32_t count,
			   struct buffer *error)
{
	unsigned options = 0;

	for (uint32_t i = 0; i < count; i++)
		options |= span_is(words[i], "default") ? 0 : read_options(&words[i], 1);
	if (count == 0 || options >= SHUTDOWN_ABORT)
		return config_refuse(error, "argument(s) must be one of the following: default, "
					    "save, nosave, now, force");
	if (is_contradictory(options))
		return config_refuse(
			error, "shutdown options SAVE and NOSAVE can't be used simultaneously");
	*(_Atomic unsigned *)field = options;
	return 0;
}

void shutdown_options_format(const void *field, struct buffer *out)
{
	unsigned options = *(const _Atomic unsigned *)field;
	size_t start = out->len;

	FOR_EACH_BIT(bit, options)
		buffer_printf(out, "%s%s", out->len > start ? " " : "", option_names[bit]);
	if (!options)
		buffer_append(out, SPAN("default"));
}

void persist_set_replica_check(struct node *node, bool (*replicas_lag)(struct node *node))
{
	shutdowns_of(node)->replicas_lag = replicas_lag;
}

bool persist_is_shutting_down(const struct node *node)
{
	return persist_of(node)->restrictions & HOLD_FOR_SHUTDOWN;
}

static bool wants_save(const struct node *node)
{
	unsigned options = shutdowns_of(node)->options;

	return options & SHUTDOWN_SAVE ||
	       (!(options & SHUTDOWN_NOSAVE) && persist_of(node)->saves.rules.any);
}

/* A script that is running ends halfway, so what it logs must not reach the AOF. */
static void stop_beside_script(struct node *node)
{
	aof_of(node)->last_position = log_end(journal_of(node)->log).position;
	node_stop(node);
}

static bool is_aborted(const struct attempt *attempt)
{
	return attempt->aborts != shutdowns_of(attempt->node)->aborts;
}

static void check_replicas(struct call *call, void *context)
{
	const struct shutdowns *shutdowns = shutdowns_of(call->node);
	struct attempt *attempt = context;

	attempt->replicas_lag = shutdowns->replicas_lag && shutdowns->replicas_lag(call->node);
	attempt->timeout_s = shutdowns->timeout_s;
}

/* Lets the running writes end, and the replicas get them. False if a script would not end. */
static bool settle_writes(struct attempt *attempt)
{
	struct node *node = attempt->node;
	struct task *task = &persist_of(node)->task;
	uint64_t start_ns = clock_monotonic_ns();

	for (;; usleep(REPLICA_POLL_US)) {
		task->impatient = !wants_save(node);

		bool ran = task_run(task, CMD_FREEZE, check_replicas, attempt);

		task->impatient = false;
		if (!ran || !attempt->replicas_lag || is_aborted(attempt) ||
		    shutdowns_of(node)->options & SHUTDOWN_NOW)
			return ran;
		if ((int64_t)((clock_monotonic_ns() - start_ns) / NS_PER_S) >= attempt->timeout_s) {
			logger_print(LOGGER_WARNING, "Shutting down although a replica is behind");
			return true;
		}
	}
}

static bool store_data(struct node *node)
{
	bool forced = shutdowns_of(node)->options & SHUTDOWN_FORCE;

	if (aof_flush(node) == -EIO) {
		logger_print(LOGGER_WARNING, "The AOF lacks some changes");
		if (!forced)
			return false;
	}
	if (!wants_save(node))
		return true;
	snapshot_cancel_all(node);

	int result = save_and_wait(node);

	return result == 0 || result == -EBUSY || forced;
}

static void run_attempt(void *argument)
{
	struct attempt *attempt = argument;
	struct node *node = attempt->node;

	persist_restrict(node, HOLD_FOR_SHUTDOWN, true);
	node->keep_data++;
	if (node_listeners(node, HOOKS_EFFECT) && !settle_writes(attempt)) {
		if (!node->stopping)
			stop_beside_script(node);
	} else if (!is_aborted(attempt) && !node->stopping && store_data(node) &&
		   !is_aborted(attempt)) {
		node_stop(node);
	} else if (!node->stopping) {
		logger_print(LOGGER_WARNING, "The shutdown %s, so the server goes on",
			     is_aborted(attempt) ? "was aborted" : "could not save the data");
		persist_restrict(node, HOLD_FOR_SHUTDOWN, false);
		node->keep_data--;
	}
	shutdowns_of(node)->pending--;
	answer_send(attempt->answer, "ERR Errors trying to SHUTDOWN. Check logs.");
	mem_free(attempt);
}

/* If it succeeds, the client's connection ends with the node, and that is its answer. */
static void request(struct node *node, unsigned options, struct answer *answer)
{
	struct shutdowns *shutdowns = shutdowns_of(node);

	shutdowns->options = options;
	if (persist_lacks_data(node) || (node->busy && !wants_save(node))) {
		stop_beside_script(node);
		answer_send(answer, NULL);
		return;
	}

	struct attempt *attempt = mem_alloc(sizeof(*attempt));

	*attempt = (struct attempt){ node, answer, shutdowns->aborts };
	shutdowns->pending++;
	background_run(persist_of(node)->control, run_attempt, attempt);
}

void persist_on_signal(struct node *node, int number)
{
	const struct shutdowns *shutdowns = shutdowns_of(node);

	if (node->worker_count == 0) /* A sentinel alone has no data. */
		node_stop(node);
	else
		request(node, number == SIGINT ? shutdowns->on_sigint : shutdowns->on_sigterm,
			NULL);
}

static void abort_shutdown(struct call *call)
{
	if (shutdowns_of(call->node)->pending) {
		shutdowns_of(call->node)->aborts++;
		reply_ok(call);
	} else {
		reply_error(call, "ERR No shutdown in progress.");
	}
}

static void shut_down(struct call *call)
{
	unsigned options = read_options(call->argv + 1, call->argc - 1);

	if (options == SHUTDOWN_ABORT) {
		abort_shutdown(call);
	} else if (options >= SHUTDOWN_ABORT || is_contradictory(options)) {
		reply_error(call, ERROR_SYNTAX);
	} else if (call->node->busy && !(options & SHUTDOWN_NOSAVE)) {
		reply_error(call,
			    "BUSY Redis is busy running a script. You can only call SCRIPT KILL "
			    "or SHUTDOWN NOSAVE.");
	} else {
		logger_print(LOGGER_WARNING, "A client sent SHUTDOWN, shutting down");
		request(call->node, options, answer_later(call));
	}
}

const struct command shutdown_commands[] = {
	{ "shutdown", shut_down, .arity = -1,
	  .flags = CMD_ADMIN | CMD_NO_SCRIPT | CMD_LOADING | CMD_STALE | CMD_NO_MULTI |
		   CMD_ALLOW_BUSY,
	  .syntax = "[NOSAVE | SAVE] [NOW] [FORCE] [ABORT]",
	  .summary = "Saves the data if there are save rules, and stops the server." },
	{ 0 },
};
