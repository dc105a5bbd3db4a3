/* Loading the files: at start-up, and for DEBUG RELOAD and DEBUG LOADAOF. */
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "persist/aof/state.h"
#include "persist/lifecycle/lifecycle.h"
#include "persist/save/save.h"
#include "script/script.h"

/* Up to this size, clients wait for the load, and are spared a LOADING that would soon be over. */
#define BRIEF_LOAD_BYTES (2 * MIB)

struct reload {
	struct node *node;
	struct answer *answer;
	bool from_aof, skips_save;
};

/* What the lcores know of the RDB file. */
struct source {
	char name[NAME_MAX + 1];
	bool keep_expired;
};

bool persist_is_loading(const struct node *node)
{
	return persist_of(node)->loading || loading_mode(node) == LOADING_BLOCKING;
}

bool persist_lacks_data(const struct node *node)
{
	return persist_is_loading(node) || journal_of(node)->discarded;
}

static void begin_loading(struct node *node, int64_t total_bytes)
{
	bool brief = total_bytes <= (int64_t)BRIEF_LOAD_BYTES;

	persist_of(node)->loading = true;
	node->keep_data++;
	if (!brief)
		loading_begin(node, LOADING_BLOCKING, total_bytes);
	persist_restrict(node, HOLD_ALL, brief);
}

static void end_loading(struct node *node)
{
	node->keep_data--;
	persist_of(node)->loading = false;
	loading_end(node);
	persist_restrict(node, HOLD_ALL, false);
}

/* The node stays in the loading state, so what it has loaded is neither served nor saved. */
static void stop_for(struct node *node, const struct buffer *error)
{
	if (node->stopping)
		return;
	snprintf(persist_of(node)->failure, sizeof(persist_of(node)->failure), "cannot load %s",
		 error->data);
	logger_print(LOGGER_WARNING, "Cannot load %s", error->data);
	node_stop(node);
}

static void describe_source(struct call *call, void *context)
{
	struct source *source = context;

	memcpy(source->name, persist_of(call->node)->saves.file_name, sizeof(source->name));
	/* Whoever follows the log has those keys, until it is told that they are deleted. */
	source->keep_expired = call->node->is_replica || call_wants_effects(call);
}

static int load_rdb(struct node *node, const struct source *source, struct buffer *error)
{
	int fd = open(source->name, O_RDONLY | O_CLOEXEC), cause = errno;

	buffer_printf(error, "%s: ", source->name);
	if (fd < 0)
		return config_refuse(error, "%s", strerror(cause));

	int64_t len = persist_load_image(node, fd, source->keep_expired, error);

	close(fd);
	if (len < 0)
		return (int)len;
	error->len = 0;
	return 0;
}

int load_prepare(struct node *node, struct buffer *error)
{
	struct persist *persist = persist_of(node);
	int64_t total = aof_is_enabled(node) ? aof_find(node, error) : -ENOENT;

	if (total < 0 && total != -ENOENT)
		return -EINVAL;
	if (total >= 0)
		persist->first_source = SOURCE_AOF;
	else if ((total = file_length(AT_FDCWD, persist->saves.file_name)) != -ENOENT)
		persist->first_source = SOURCE_RDB;
	persist->starting = true;
	begin_loading(node, total);
	return 0;
}

static void resume_history(struct call *call, UNUSED void *context)
{
	history_resume(call->node, &persist_of(call->node)->image.place);
}

static int load_first_source(struct node *node, struct buffer *error)
{
	struct persist *persist = persist_of(node);
	uint64_t start_ns = clock_monotonic_ns();
	struct source source;

	if (persist->first_source == SOURCE_NONE)
		return 0;
	if (!task_run(&persist->task, 0, describe_source, &source))
		return -ECANCELED;

	bool from_aof = persist->first_source == SOURCE_AOF;
	int result = from_aof ? aof_load(node, error) : load_rdb(node, &source, error);

	if (!result && !from_aof && !task_run(&persist->task, CMD_FREEZE, resume_history, NULL))
		return -ECANCELED;
	if (!result)
		logger_print(LOGGER_NOTICE, "DB loaded from %s: %.3f seconds",
			     from_aof ? "append only file" : "disk",
			     (double)(clock_monotonic_ns() - start_ns) / NS_PER_S);
	return result;
}

void load_at_start(void *node)
{
	struct persist *persist = persist_of(node);
	struct buffer error = { 0 };

	if (load_first_source(node, &error) ||
	    aof_resume(node, persist->first_source == SOURCE_AOF, &error)) {
		stop_for(node, &error);
	} else {
		save_mark_clean(node);
		end_loading(node);
		persist->starting = false;
	}
	buffer_free(&error);
}

bool persist_await_start(struct node *node)
{
	while (persist_of(node)->starting)
		if (!task_pause(node))
			return false;
	return true;
}

/* A primary's commands pass no admission, so its session is stopped here. */
static void hold_primary(struct call *call, void *hold)
{
	for (unsigned lcore = 0; lcore < call->node->worker_count; lcore++) {
		struct session *session;

		TAILQ_FOREACH(session, &call->node->workers[lcore]->sessions, link)
			if (session->replay && hold)
				session_suspend(session);
			else if (session->replay)
				session_resume(session);
	}
}

static void empty_node(struct call *call, UNUSED void *context)
{
	call_flush(call, -1, false);
	script_flush_libraries(call->node);
}

static void note_replacement(struct call *call, UNUSED void *context)
{
	aof_data_replaced(call);
}

static int reload_rdb(const struct reload *reload, struct buffer *error)
{
	struct node *node = reload->node;
	struct task *task = &persist_of(node)->task;
	struct source source;

	if ((!reload->skips_save && save_and_wait(node)) ||
	    !task_run(task, 0, describe_source, &source))
		return config_refuse(error, "the data could not be saved first");
	begin_loading(node, file_length(AT_FDCWD, source.name));

	int result = load_rdb(node, &source, error);

	if (!result && reload->skips_save)
		task_run(task, CMD_WHOLE_NODE, note_replacement, NULL);
	if (!result)
		save_mark_clean(node);
	end_loading(node);
	return result;
}

static int reload_aof(struct node *node, struct buffer *error)
{
	if (aof_flush(node))
		return config_refuse(error, "the AOF could not be written first");

	int64_t total = aof_find(node, error);

	if (total == -ENOENT)
		return config_refuse(error, "there is no AOF");
	if (total < 0)
		return -EINVAL;
	begin_loading(node, total);
	if (!task_run(&persist_of(node)->task, CMD_WHOLE_NODE, empty_node, NULL) ||
	    aof_load(node, error)) {
		stop_for(node, error);
		return -ECANCELED;
	}
	save_mark_clean(node);
	end_loading(node);
	return 0;
}

static void run_reload(void *argument)
{
	struct reload *reload = argument;
	struct node *node = reload->node;
	struct task *task = &persist_of(node)->task;
	struct buffer error = { 0 }, reply = { 0 };

	persist_restrict(node, HOLD_ALL, true);
	node->keep_data++;
	if (task_run(task, CMD_FREEZE, hold_primary, reload) &&
	    (reload->from_aof ? reload_aof(node, &error) : reload_rdb(reload, &error)))
		buffer_printf(&reply, "ERR Error trying to load the %s: %.*s",
			      reload->from_aof ? "AOF files" : "RDB dump",
			      SPAN_ARGS(buffer_span(&error), KIB));
	node->keep_data--;
	if (task_run(task, CMD_FREEZE, hold_primary, NULL))
		persist_restrict(node, HOLD_ALL, false);
	answer_send(reload->answer, reply.data);
	buffer_free(&error);
	buffer_free(&reply);
	mem_free(reload);
}

static void request_reload(struct call *call, bool from_aof, bool skips_save)
{
	if (call->outer) {
		reply_error(call, "ERR Command not allowed inside a transaction");
	} else if (persist_is_loading(call->node) || loading_mode(call->node) != LOADING_NONE) {
		reply_error(call, "LOADING Redis is loading the dataset in memory");
	} else {
		struct reload *reload = mem_alloc(sizeof(*reload));

		*reload = (struct reload){ call->node, answer_later(call), from_aof, skips_save };
		background_run(persist_of(call->node)->control, run_reload, reload);
	}
}

static void debug_reload(struct call *call)
{
	if (call->argc == 3 && !argument_is(call, 2, "nosave"))
		reply_error(call, "ERR DEBUG RELOAD only supports the NOSAVE option.");
	else
		request_reload(call, false, call->argc == 3);
}

static void debug_load_aof(struct call *call)
{
	request_reload(call, true, false);
}

const struct debug_action reload_actions[] = {
	{ "reload", debug_reload, .most = 1, .syntax = "[NOSAVE]",
	  .summary = "Saves the RDB file, and replaces the data with what it holds." },
	{ "loadaof", debug_load_aof, .summary = "Replaces the data with what the AOF holds." },
	{ 0 },
};
