/* Running a file's commands. The control thread reads and checks them, and an lcore runs them. */
#include <inttypes.h>
#include <stdio.h>

#include "persist/aof/scan.h"
#include "persist/aof/state.h"

#define READ_BYTES (512 * KIB)
/* How far reading may be ahead of running. */
#define AHEAD_BYTES (2 * READ_BYTES)
#define LOGGED_FAILURES_MAX 10
#define NAME_SHOWN_MAX 64

struct reading {
	struct aof *aof;
	struct replay_end *end;
	struct buffer text; /* read and not yet fed */
	uint64_t offset;    /* of that */
	size_t checked;
	bool in_transaction;
};

/* Redis goes on after any error. These would put keys in the wrong place, or lose whole ones. */
static bool must_succeed(const char *name)
{
	static const char *const names[] = { "select", "swapdb",	"move",
					     "copy",   "restore",	"restore-asking",
					     "exec",   "function|load", "function|restore" };

	for (size_t i = 0; i < COUNT_OF(names); i++)
		if (strcmp(name, names[i]) == 0)
			return true;
	return false;
}

void aof_replay_finished(struct call *call, UNUSED uint64_t duration_ns)
{
	struct replay *replay = &aof_of(call->node)->replay;

	if (LIKELY(!call_failed(call)) || call->flags & CALL_IN_SCRIPT || replay->fatal_command)
		return;
	if (must_succeed(call->command->name)) {
		size_t len = outbox_end(call->out) - call->reply_start - strlen("-\r\n");

		len = MIN(len, sizeof(replay->fatal_error) - 1);
		outbox_copy(call->out, call->reply_start + 1, len, replay->fatal_error);
		replay->fatal_error[len] = '\0';
		replay->fatal_command = call->command->name;
		replay->fatal_offset = replay->offset;
		session_abort(replay->session);
	} else if (replay->failures++ < LOGGED_FAILURES_MAX) {
		logger_print(LOGGER_WARNING, "%s: at offset %" PRIu64 ": %s failed, and is skipped",
			     replay->file_name, replay->offset, call->command->name);
	}
}

static void count_applied(struct session *session, UNUSED const struct call *call,
			  struct span bytes)
{
	struct replay *replay = session->replay_owner;
	uint64_t offset = atomic_load_explicit(&replay->offset, memory_order_relaxed);

	atomic_store_explicit(&replay->offset, offset + bytes.len, memory_order_release);
}

static void forget_session(struct session *session)
{
	((struct replay *)session->replay_owner)->session = NULL;
}

static void ignore_send(UNUSED struct stream *stream)
{
}

static void ignore_pause(UNUSED struct stream *stream, UNUSED bool paused)
{
}

static void close_stream(struct stream *stream)
{
	outbox_free(&stream->out);
	CONTAINER_OF(stream, struct replay, stream)->ended = true;
}

static void open_session(struct call *call, void *context)
{
	static const struct stream_ops stream_ops = { ignore_send, ignore_pause, close_stream,
						      close_stream };
	static const struct replay_ops ops = { NULL, count_applied, forget_session };
	struct replay *replay = context;

	replay->stream = (struct stream){ .ops = &stream_ops, .fd = -1 };
	replay->session = session_replay(call->worker, &replay->stream, &ops, replay);
	session_listen(replay->session, FEATURE_PERSIST, true);
}

static void close_session(UNUSED struct call *call, void *context)
{
	struct replay *replay = context;

	if (replay->session)
		session_abort(replay->session);
}

static void feed_session(UNUSED struct call *call, void *context)
{
	const struct reading *reading = context;
	struct session *session = reading->aof->replay.session;

	if (session)
		session_feed(session, (struct span){ reading->text.data, reading->checked });
}

/* Returns false if the session ended before it had run the file up to `offset`. */
static bool await_offset(const struct aof *aof, uint64_t offset)
{
	while (aof->replay.offset < offset)
		if (aof->replay.ended || !task_pause(aof->node))
			return false;
	return true;
}

static bool feed(struct reading *reading)
{
	struct aof *aof = reading->aof;

	if (reading->checked == 0)
		return true;
	if (!await_offset(aof, reading->offset - MIN(reading->offset, AHEAD_BYTES)) ||
	    !task_run(&persist_of(aof->node)->task, 0, feed_session, reading))
		return false;
	loading_advance(aof->node, reading->checked);
	buffer_drop(&reading->text, reading->checked);
	reading->offset += reading->checked;
	reading->checked = 0;
	return true;
}

static void note_damage(struct reading *reading, const char *fault, struct span name)
{
	struct replay_end *end = reading->end;

	end->damage_offset = reading->offset + reading->checked;
	snprintf(end->damage, sizeof(end->damage), name.len ? "%s '%.*s'" : "%s", fault,
		 SPAN_ARGS(name, NAME_SHOWN_MAX));
}

/* Returns what is wrong, or NULL. */
static const char *track_transaction(struct reading *reading, const struct command *command)
{
	if (!command || !(command->categories & ACL_TRANSACTION))
		return NULL;
	if (strcmp(command->name, reading->in_transaction ? "exec" : "multi") != 0)
		return "misplaced";
	reading->in_transaction = !reading->in_transaction;
	return NULL;
}

static void check_text(struct reading *reading)
{
	for (;;) {
		struct span rest = span_skip(buffer_span(&reading->text), reading->checked);
		struct scanned item;
		ssize_t len = scan_item(&reading->aof->node->commands, rest, &item);

		if (len > 0)
			item.fault = track_transaction(reading, item.command);
		if (item.fault)
			note_damage(reading, item.fault, item.name);
		if (item.fault || len == 0)
			return;
		/* The session takes a blank line for an empty request, so offsets stay right. */
		if (!item.command)
			memset(reading->text.data + reading->checked, ' ', len - 1);
		reading->checked += len;
		if (!reading->in_transaction)
			reading->end->offset = reading->offset + reading->checked;
	}
}

static int read_commands(struct reading *reading, int fd)
{
	struct buffer *text = &reading->text;
	ssize_t count;

	/* Reads grow with a long command, so that it is not scanned from its start many times. */
	while ((count = file_read(fd, reading->offset + text->len, MAX(READ_BYTES, text->len),
				  text)) > 0) {
		check_text(reading);
		if (!feed(reading))
			return -ECANCELED;
		if (*reading->end->damage)
			break;
	}
	if (count < 0)
		return (int)count;
	if (count == 0 && scan_hides_commands(&reading->aof->node->commands, buffer_span(text)))
		note_damage(reading, "a length runs past the commands that follow it",
			    (struct span){ 0 });
	return await_offset(reading->aof, reading->offset) ? 0 : -ECANCELED;
}

int aof_replay(struct aof *aof, int fd, const char *name, struct replay_end *end,
	       struct buffer *error)
{
	struct task *task = &persist_of(aof->node)->task;
	struct reading reading = { aof, end, .offset = end->offset };
	struct replay *replay = &aof->replay;

	*replay = (struct replay){ .offset = end->offset };
	snprintf(replay->file_name, sizeof(replay->file_name), "%s", name);
	if (!task_run(task, 0, open_session, replay))
		return -ECANCELED;

	int result = read_commands(&reading, fd);

	buffer_free(&reading.text);
	/* This drops a transaction that has no EXEC. */
	task_run(task, 0, close_session, replay);
	while (!replay->ended)
		if (!task_pause(aof->node))
			return -ECANCELED;
	if (replay->fatal_command)
		return config_refuse(error, "at offset %" PRIu64 ": %s failed: %s",
				     replay->fatal_offset, replay->fatal_command,
				     replay->fatal_error);
	if (result)
		buffer_printf(error, "%s", strerror(-result));
	return result;
}
