/*
 * MONITOR. The lines of a command, and of those that it runs, are gathered until it finishes, so
 * that one that restarts is shown once. They are mailed before its slots are released, which gives
 * every monitor the commands on a key in the order in which they ran.
 */
#include <inttypes.h>
#include <pthread.h>

#include "commands/acl/acl.h"
#include "commands/commands.h"
#include "commands/connection/connection.h"

/* Lines being gathered on one lcore, or on their way to one. Past this its monitors are closed. */
#define BACKLOG_BYTES_MAX (64 * MIB)
#define LINE_HEAD_BYTES_MAX 256
#define KEPT_BYTES_MAX (64 * KIB)

struct monitor {
	pthread_mutex_t lock;	 /* keeps the hooks in step with `lcores` */
	_Atomic uint64_t lcores; /* a bit for each that has a monitor */
};

struct draft {
	struct buffer lines;
	bool overflowed;
};

struct monitor_worker {
	struct draft drafts[DRIVER_POLL_DEPTH_MAX]; /* commands also run beside a busy script */
	struct buffer sessions;			    /* of pointers */
	_Atomic size_t backlog_bytes;
	_Atomic bool overflowed; /* the mail that says so is on its way */
};

struct delivery {
	struct mail mail;
	struct blob *lines; /* NULL when lines have been lost */
};

static struct monitor_worker *monitor_worker(const struct worker *worker)
{
	return worker->state[FEATURE_MONITOR];
}

static struct draft *draft_of(const struct call *call)
{
	return &monitor_worker(call->worker)->drafts[call->worker->depth];
}

static void deliver(struct worker *worker, struct mail *mail)
{
	struct delivery *delivery = CONTAINER_OF(mail, struct delivery, mail);
	struct monitor_worker *own = monitor_worker(worker);
	struct session **sessions = (struct session **)own->sessions.data;
	struct blob *lines = delivery->lines;

	for (size_t i = 0; i < own->sessions.len / sizeof(struct session *); i++) {
		if (sessions[i]->flags & SESSION_CLOSING)
			continue;
		if (lines) {
			outbox_append(session_outbox(sessions[i]), blob_span(lines));
			session_wrote(sessions[i]);
		} else {
			session_drop(sessions[i], "MONITOR fell too far behind");
		}
	}
	if (lines) {
		own->backlog_bytes -= lines->len;
		blob_release(lines);
	} else {
		own->overflowed = false;
	}
	mem_free(delivery);
}

static void post(struct worker *to, struct blob *lines)
{
	struct monitor_worker *theirs = monitor_worker(to);
	bool fits = lines && theirs->backlog_bytes + lines->len <= BACKLOG_BYTES_MAX;

	if (fits ? theirs->overflowed : atomic_exchange(&theirs->overflowed, true))
		return;

	struct delivery *delivery = mem_alloc(sizeof(*delivery));

	*delivery = (struct delivery){ .mail.deliver = deliver,
				       .lines = fits ? blob_retain(lines) : NULL };
	theirs->backlog_bytes += fits ? lines->len : 0;
	worker_post(to, &delivery->mail);
}

static void append_origin(const struct call *call, struct buffer *out)
{
	const struct stream *stream = call->session->stream;
	char text[ADDRESS_TEXT_MAX];

	if (call->flags & CALL_IN_SCRIPT)
		buffer_printf(out, "lua");
	else if (stream->local.family == ADDRESS_UNIX)
		buffer_printf(out, "unix:%s", call->node->identity.unix_socket);
	else
		buffer_printf(out, "%s", address_format(&stream->peer, text));
}

/* A quoted byte may take four, and the buffer grows by half while its old bytes are held. */
static bool has_room(const struct buffer *lines, struct span argument)
{
	size_t most = lines->len + 4 * argument.len + LINE_HEAD_BYTES_MAX;

	return lines->len + argument.len <= BACKLOG_BYTES_MAX &&
	       (most <= lines->capacity || reserve_has_room(3 * most));
}

static void add_line(const struct call *call)
{
	struct draft *draft = draft_of(call);
	uint64_t now_ns = clock_unix_ns();

	if (draft->overflowed)
		return;
	buffer_printf(&draft->lines, "+%" PRIu64 ".%06" PRIu64 " [%u ", now_ns / NS_PER_S,
		      now_ns % NS_PER_S / NS_PER_US, call->db);
	append_origin(call, &draft->lines);
	buffer_append(&draft->lines, SPAN("]"));
	for (uint32_t i = 0; i < call->argc; i++) {
		struct span argument = acl_shown_argument(call, i);

		draft->overflowed = !has_room(&draft->lines, argument);
		if (draft->overflowed)
			return;
		buffer_append(&draft->lines, SPAN(" "));
		buffer_append_quoted(&draft->lines, argument);
	}
	buffer_append(&draft->lines, SPAN("\r\n"));
}

static void send_draft(const struct call *call)
{
	const struct monitor *monitor = call_state(call, FEATURE_MONITOR);
	struct draft *draft = draft_of(call);
	struct blob *lines = draft->overflowed || !reserve_has_room(draft->lines.len)
				     ? NULL
				     : blob_from(buffer_span(&draft->lines));

	FOR_EACH_BIT(lcore, monitor->lcores)
		post(call->node->workers[lcore], lines);
	if (lines)
		blob_release(lines);
	if (draft->lines.capacity > KEPT_BYTES_MAX)
		buffer_free(&draft->lines);
}

static void starting(struct call *call)
{
	if (!call->outer) {
		draft_of(call)->lines.len = 0;
		draft_of(call)->overflowed = false;
	}
	/* A script is shown before the commands that it runs. */
	if (call->command->flags & CMD_SKIP_MONITOR && call->command->categories & ACL_SCRIPTING)
		add_line(call);
}

static void finished(struct call *call, UNUSED uint64_t duration_ns)
{
	if (call->session && !(call->command->flags & (CMD_ADMIN | CMD_SKIP_MONITOR)))
		add_line(call);
	if (!call->outer && (draft_of(call)->lines.len || draft_of(call)->overflowed))
		send_draft(call);
}

static void announce(struct worker *worker)
{
	struct monitor *monitor = worker->node->state[FEATURE_MONITOR];
	uint64_t bit = UINT64_C(1) << worker->index;

	pthread_mutex_lock(&monitor->lock);
	monitor->lcores =
		(monitor->lcores & ~bit) | (monitor_worker(worker)->sessions.len ? bit : 0);
	node_listen(worker->node, FEATURE_MONITOR, HOOKS_CALL, monitor->lcores);
	pthread_mutex_unlock(&monitor->lock);
}

static void monitor_command(struct call *call)
{
	struct session *session = call->session;

	if (call->outer || session->replay) {
		reply_error(call, "ERR MONITOR isn't allowed for DENY BLOCKING client");
		return;
	}
	if (session->flags & SESSION_MONITOR)
		return;
	session->flags |= SESSION_MONITOR;
	session_listen(session, FEATURE_MONITOR, true);
	*(struct session **)buffer_extend(&monitor_worker(call->worker)->sessions,
					  sizeof(struct session *)) = session;
	announce(call->worker);
	reply_ok(call);
}

static enum verdict admit(struct call *call)
{
	if (!(call_command_flags(call) & (CMD_READ | CMD_WRITE | CMD_MAY_REPLICATE)))
		return VERDICT_GO;
	reply_error(call, "ERR Replica can't interact with the keyspace");
	return VERDICT_REFUSED;
}

static void leave(struct session *session, UNUSED bool closing)
{
	struct buffer *list = &monitor_worker(session->worker)->sessions;
	struct session **at = (struct session **)list->data;

	if (!(session->flags & SESSION_MONITOR))
		return;
	while (*at != session)
		at++;
	list->len -= sizeof(struct session *);
	*at = *(struct session **)(list->data + list->len);
	session->flags &= ~SESSION_MONITOR;
	session_listen(session, FEATURE_MONITOR, false);
	announce(session->worker);
}

static int start(struct node *node, UNUSED struct buffer *error)
{
	struct monitor *monitor = node->state[FEATURE_MONITOR];

	return -pthread_mutex_init(&monitor->lock, NULL);
}

static void stop(struct node *node)
{
	for (unsigned lcore = 0; lcore < node->worker_count; lcore++) {
		struct monitor_worker *own = monitor_worker(node->workers[lcore]);

		buffer_free(&own->sessions);
		for (size_t depth = 0; depth < COUNT_OF(own->drafts); depth++)
			buffer_free(&own->drafts[depth].lines);
	}
}

static const struct command commands[] = {
	{ "monitor", monitor_command, .arity = 1, .flags = CMD_ADMIN | CMD_CLIENT,
	  .summary = "Shows every command as it runs, except those for administration." },
	{ 0 },
};

const struct feature monitor_feature = {
	.group = "server",
	.commands = COMMAND_TABLES(commands),
	.state_size = sizeof(struct monitor),
	.worker_state_size = sizeof(struct monitor_worker),
	.start = start,
	.stop = stop,
	.reset = leave,
	.admit = admit,
	.starting = starting,
	.finished = finished,
};
