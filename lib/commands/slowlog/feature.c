/* SLOWLOG: the latest commands that ran for long, from all lcores. */
#include <inttypes.h>
#include <limits.h>
#include <pthread.h>

#include "commands/acl/acl.h"
#include "commands/commands.h"
#include "commands/connection/connection.h"
#include "commands/queue.h"

#define SHOWN_BY_DEFAULT 10

struct slow_entry {
	TAILQ_ENTRY(slow_entry) link;
	int64_t id, time_s, duration_us;
	uint32_t argc;
	struct buffer texts; /* each after its length: the arguments, the address and the name */
};

struct slowlog {
	int64_t threshold_us, entries_max, arguments_max, argument_bytes_max;
	pthread_mutex_t lock;			      /* for the rest */
	TAILQ_HEAD(slow_entries, slow_entry) entries; /* newest first */
	int64_t count, next_id;
	uint64_t logged, total_ns, longest_ns;
};

static struct slowlog *slowlog_of(const struct node *node)
{
	return node->state[FEATURE_SLOWLOG];
}

static void trim(struct slowlog *log, int64_t most)
{
	struct slow_entry *oldest = QUEUE_LAST(&log->entries, struct slow_entry, link);

	for (; oldest && log->count > most; log->count--) {
		struct slow_entry *newer =
			QUEUE_BEFORE(&log->entries, oldest, struct slow_entry, link);

		TAILQ_REMOVE(&log->entries, oldest, link);
		buffer_free(&oldest->texts);
		mem_free(oldest);
		oldest = newer;
	}
}

/* `omitted` counts the units that were left out after the text. */
static void add_text(struct buffer *texts, struct span text, size_t omitted, const char *units)
{
	size_t start = texts->len;

	buffer_extend(texts, sizeof(uint64_t));
	buffer_append(texts, text);
	if (omitted)
		buffer_printf(texts, "... (%zu more %s)", omitted, units);
	store_u64(texts->data + start, texts->len - start - sizeof(uint64_t));
}

static void add_arguments(const struct slowlog *log, const struct call *call,
			  struct slow_entry *entry)
{
	uint32_t shown = call->argc > log->arguments_max ? log->arguments_max - 1 : call->argc;

	for (uint32_t i = 0; i < shown; i++) {
		struct span text = acl_shown_argument(call, i);
		size_t len = MIN(text.len, (size_t)log->argument_bytes_max);

		add_text(&entry->texts, (struct span){ text.data, len }, text.len - len, "bytes");
	}
	if (shown < call->argc)
		add_text(&entry->texts, SPAN(""), call->argc - shown, "arguments");
	entry->argc = shown + (shown < call->argc);
}

/* A woken command has no session, and so no address or name. */
static void add_client(const struct session *session, struct buffer *texts)
{
	struct buffer address = { 0 };

	if (session)
		client_append_address(session, &session->stream->peer, &address);
	add_text(texts, buffer_span(&address), 0, NULL);
	add_text(texts, span_of(session && session->facts.name ? session->facts.name : ""), 0,
		 NULL);
	buffer_free(&address);
}

/* A blocking command is logged by the run that answers it. */
static bool is_waiting(const struct call *call)
{
	return call->session ? call->session->flags & SESSION_BLOCKED
			     : outbox_end(call->out) == call->reply_start;
}

static void record(struct call *call, uint64_t duration_ns)
{
	struct slowlog *log = slowlog_of(call->node);

	if (call->command->flags & CMD_SKIP_SLOWLOG || is_waiting(call))
		return;

	struct slow_entry *entry = mem_alloc(sizeof(*entry));

	*entry = (struct slow_entry){ .time_s = call->now_ms / MS_PER_S,
				      .duration_us = (int64_t)(duration_ns / NS_PER_US) };
	add_arguments(log, call, entry);
	add_client(call->session, &entry->texts);

	pthread_mutex_lock(&log->lock);
	entry->id = log->next_id++;
	TAILQ_INSERT_HEAD(&log->entries, entry, link);
	log->count++;
	log->logged++;
	log->total_ns += duration_ns;
	log->longest_ns = MAX(log->longest_ns, duration_ns);
	trim(log, log->entries_max);
	pthread_mutex_unlock(&log->lock);
}

static void reply_entry(struct call *call, const struct slow_entry *entry)
{
	reply_array(call, 6);
	reply_integer(call, entry->id);
	reply_integer(call, entry->time_s);
	reply_integer(call, entry->duration_us);
	reply_array(call, entry->argc);
	for (struct span rest = buffer_span(&entry->texts); rest.len;) {
		struct span text = { rest.data + sizeof(uint64_t), load_u64(rest.data) };

		reply_bulk(call, text);
		rest = span_skip(rest, sizeof(uint64_t) + text.len);
	}
}

static void slowlog_get(struct call *call)
{
	struct slowlog *log = slowlog_of(call->node);
	int64_t count = SHOWN_BY_DEFAULT;

	if (call->argc > 3) {
		reply_subcommand_error(call);
		return;
	}
	if (call->argc == 3 &&
	    !argument_in_range(call, 2, -1, INT64_MAX,
			       "ERR count should be greater than or equal to -1", &count))
		return;
	pthread_mutex_lock(&log->lock);
	count = count < 0 ? log->count : MIN(count, log->count);
	reply_array(call, count);
	for (const struct slow_entry *entry = TAILQ_FIRST(&log->entries); count > 0;
	     entry = TAILQ_NEXT(entry, link), count--)
		reply_entry(call, entry);
	pthread_mutex_unlock(&log->lock);
}

static void slowlog_len(struct call *call)
{
	struct slowlog *log = slowlog_of(call->node);

	pthread_mutex_lock(&log->lock);
	reply_integer(call, log->count);
	pthread_mutex_unlock(&log->lock);
}

static void slowlog_reset(struct call *call)
{
	struct slowlog *log = slowlog_of(call->node);

	pthread_mutex_lock(&log->lock);
	trim(log, 0);
	pthread_mutex_unlock(&log->lock);
	reply_ok(call);
}

static int apply_threshold(void *node, UNUSED struct buffer *error)
{
	uint64_t threshold_us = slowlog_of(node)->threshold_us; /* -1 becomes the largest */

	node_set_slow_threshold(node, FEATURE_SLOWLOG,
				threshold_us > UINT64_MAX / NS_PER_US ? UINT64_MAX
								      : threshold_us * NS_PER_US);
	return 0;
}

static int start(struct node *node, struct buffer *error)
{
	pthread_mutex_init(&slowlog_of(node)->lock, NULL);
	TAILQ_INIT(&slowlog_of(node)->entries);
	return apply_threshold(node, error);
}

static void stop(struct node *node)
{
	trim(slowlog_of(node), 0);
	pthread_mutex_destroy(&slowlog_of(node)->lock);
}

static void info(struct node *node, const char *section, struct buffer *text)
{
	struct slowlog *log = slowlog_of(node);

	if (strcmp(section, "stats") != 0)
		return;
	pthread_mutex_lock(&log->lock);
	buffer_printf(text,
		      "slowlog_commands_count:%" PRIu64 "\r\n"
		      "slowlog_commands_time_ms_max:%.2f\r\n"
		      "slowlog_commands_time_ms_sum:%.2f\r\n",
		      log->logged, (double)log->longest_ns / NS_PER_MS,
		      (double)log->total_ns / NS_PER_MS);
	pthread_mutex_unlock(&log->lock);
}

static void reset_stats(struct node *node)
{
	struct slowlog *log = slowlog_of(node);

	log->logged = log->total_ns = log->longest_ns = 0;
}

static const struct command commands[] = {
	{ "slowlog", .arity = -2, .summary = "Shows the commands that ran for long." },
	{ "slowlog|help", reply_help, .arity = 2, .flags = CMD_ANY_STATE,
	  .summary = "Lists these subcommands." },
	{ "slowlog|get", slowlog_get, .arity = -2, .flags = CMD_ADMIN | CMD_ANY_STATE,
	  .syntax = "[count]", .summary = "Gives the newest entries: 10 by default, all for -1.",
	  .tips = "request_policy:all_nodes nondeterministic_output" },
	{ "slowlog|len", slowlog_len, .arity = 2, .flags = CMD_ADMIN | CMD_ANY_STATE,
	  .summary = "Counts the entries.",
	  .tips = "request_policy:all_nodes response_policy:agg_sum nondeterministic_output" },
	{ "slowlog|reset", slowlog_reset, .arity = 2, .flags = CMD_ADMIN | CMD_ANY_STATE,
	  .summary = "Forgets the entries.", .tips = TIPS_ALL_NODES },
	{ 0 },
};

#define SETTINGS_OWNER struct slowlog
static const struct setting settings[] = {
	SETTING_INT("slowlog-log-slower-than", threshold_us, .min = -1, .initial = 10000,
		    .apply = apply_threshold,
		    .help = "Microseconds from which a command enters the slow log; -1 for never"),
	SETTING_INT("slowlog-max-len", entries_max, .initial = 128,
		    .help = "How many entries the slow log keeps"),
	SETTING_INT("slowlog-entry-max-argc", arguments_max, .min = 2, .max = INT_MAX,
		    .initial = 32, .help = "How many arguments a slow log entry keeps"),
	SETTING_INT("slowlog-entry-max-string-len", argument_bytes_max, .min = 1, .initial = 128,
		    .help = "How many bytes of an argument a slow log entry keeps"),
	{ 0 },
};

const struct feature slowlog_feature = {
	.group = "server",
	.commands = COMMAND_TABLES(commands),
	.settings = settings,
	.state_size = sizeof(struct slowlog),
	.start = start,
	.stop = stop,
	.info = info,
	.reset_stats = reset_stats,
	.slow = record,
};
