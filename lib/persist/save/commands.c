/* SAVE, BGSAVE, LASTSAVE, and FLUSHALL's effect on the file. */
#include <inttypes.h>

#include "persist/aof/aof.h"
#include "persist/save/save.h"
#include "persist/snapshot.h"

#define ERROR_IN_PROGRESS "ERR Background save already in progress"

static struct saves *saves_of(const struct call *call)
{
	return &persist_of(call->node)->saves;
}

static void answer_save(void *answer, int result)
{
	answer_send(answer, result ? "ERR" : NULL);
}

/* Only its own client waits. */
static void save(struct call *call)
{
	if (saves_of(call)->in_background)
		reply_error(call, ERROR_IN_PROGRESS);
	else
		save_request(call->node,
			     (struct save_order){ false, answer_save, answer_later(call) });
}

static void save_in_background(struct call *call)
{
	bool schedule = call->argc == 2 && argument_is(call, 1, "schedule");
	bool later = call->outer || aof_is_rewriting(call->node);

	if (call->argc > 1 && !schedule) {
		reply_error(call, ERROR_SYNTAX);
	} else if (saves_of(call)->in_background) {
		reply_error(call, ERROR_IN_PROGRESS);
	} else if (later && !schedule && !call->outer) {
		reply_error(call, "ERR Another child process is active (AOF?): can't BGSAVE right "
				  "now. Use BGSAVE SCHEDULE in order to schedule a BGSAVE whenever "
				  "possible.");
	} else {
		save_request(call->node, (struct save_order){ .in_background = true });
		if (!later)
			snapshot_advance(call);
		reply_status(call,
			     later ? "Background saving scheduled" : "Background saving started");
	}
}

static void last_save(struct call *call)
{
	reply_integer(call, saves_of(call)->saved_unix_s);
}

void save_on_replacing(struct call *call, unsigned db, UNUSED int other)
{
	if (db != 0 || !call->command || strcmp(call->command->name, "flushall") != 0 ||
	    persist_is_loading(call->node))
		return;
	saves_of(call)->epoch++;
	if (saves_of(call)->rules.count)
		call_settle(call, FEATURE_PERSIST);
}

/* The keys are gone whether or not the file could be written. */
static void answer_flush(void *answer, UNUSED int result)
{
	answer_send(answer, NULL);
}

void save_after_flush(struct call *call)
{
	struct answer *answer = NULL;

	/* The reply waits, so that a crash after it cannot bring the keys back. */
	if (!(call->flags & CALL_REPLAY) && strcmp(call->command->name, "flushall") == 0) {
		outbox_rewind(call->out, call->reply_start);
		answer = answer_later(call);
	}
	save_request(call->node, (struct save_order){ false, answer_flush, answer });
}

void save_info(struct node *node, struct buffer *text)
{
	const struct persist *persist = persist_of(node);
	const struct saves *saves = &persist->saves;
	const struct snapshot *snapshot = snapshot_current(node);
	bool in_background = saves->in_background;
	uint64_t started_ns = saves->started_ns;

	buffer_printf(
		text,
		"current_save_keys_processed:%" PRIu64 "\r\n"
		"current_save_keys_total:%" PRIu64 "\r\n"
		"rdb_changes_since_last_save:%" PRIu64 "\r\n"
		"rdb_bgsave_in_progress:%d\r\n"
		"rdb_last_save_time:%" PRId64 "\r\n"
		"rdb_last_bgsave_status:%s\r\n"
		"rdb_last_bgsave_time_sec:%" PRId64 "\r\n"
		"rdb_current_bgsave_time_sec:%" PRId64 "\r\n"
		"rdb_saves:%" PRIu64 "\r\n",
		snapshot ? snapshot->keys_saved : 0, snapshot ? snapshot->keys_total : 0,
		save_unsaved_changes(node), in_background, saves->saved_unix_s,
		persist->restrictions & REFUSE_AFTER_SAVE ? "err" : "ok", saves->last_duration_s,
		in_background ? (int64_t)((clock_monotonic_ns() - started_ns) / NS_PER_S) : -1,
		saves->count);
}

#define SAVES (CMD_ADMIN | CMD_NO_SCRIPT | CMD_NO_ASYNC_LOADING)

const struct command save_commands[] = {
	{ "save", save, .arity = 1, .flags = SAVES | CMD_NO_MULTI,
	  .summary = "Writes the RDB file, and replies when it is on the disk." },
	{ "bgsave", save_in_background, .arity = -1, .flags = SAVES | CMD_FREEZE,
	  .syntax = "[SCHEDULE]", .summary = "Starts to write the RDB file, and replies at once." },
	{ "lastsave", last_save, .arity = 1, .flags = CMD_LOADING | CMD_STALE | CMD_FAST,
	  .categories = ACL_ADMIN | ACL_DANGEROUS,
	  .summary = "Gives the Unix time of the last save that succeeded.",
	  .tips = "nondeterministic_output" },
	{ 0 },
};
