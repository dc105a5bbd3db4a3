/* Describing connections, and closing those that match a filter. */
#include <inttypes.h>

#include "commands/acl/auth.h"
#include "commands/connection/connection.h"

enum client_type {
	TYPE_OF_ANY,
	TYPE_OF_NORMAL,
	TYPE_OF_PUBSUB,
	TYPE_OF_PRIMARY,
	TYPE_OF_REPLICA
};

/* A zeroed member matches every session. */
struct filter {
	int64_t id, age_s;
	enum client_type type;
	struct span peer, local, user;
	const struct session *spared;
};

void client_append_address(const struct session *session, const struct address *address,
			   struct buffer *out)
{
	char text[ADDRESS_TEXT_MAX];

	if (session->stream->local.family == ADDRESS_UNIX)
		buffer_printf(out, "%s:0", session->worker->node->identity.unix_socket);
	else
		buffer_printf(out, "%s", address_format(address, text));
}

static void append_flags(const struct session *session, struct buffer *out)
{
	const uint32_t flags = session->flags;
	const struct {
		char letter;
		bool set;
	} letters[] = {
		{ 'O', flags & SESSION_MONITOR },
		{ 'S', flags & SESSION_REPLICA },
		{ 'M', session->replay },
		{ 'P', flags & SESSION_SUBSCRIBED },
		{ 'x', flags & SESSION_IN_MULTI },
		{ 'b', (flags & SESSION_BLOCKED) || session->state[FEATURE_CONNECTION] },
		{ 't', flags & SESSION_TRACKING },
		{ 'R', flags & SESSION_TRACKING_BROKEN },
		{ 'B', flags & SESSION_TRACKING_BCAST },
		{ 'r', flags & SESSION_READS_REPLICA },
		{ 'U', session->stream->local.family == ADDRESS_UNIX },
		{ 'e', flags & SESSION_NO_EVICT },
		{ 'T', flags & SESSION_NO_TOUCH },
	};
	size_t start = out->len;

	for (size_t i = 0; i < COUNT_OF(letters); i++)
		if (letters[i].set)
			buffer_printf(out, "%c", letters[i].letter);
	if (out->len == start)
		buffer_printf(out, "N");
}

static const char *or_else(const char *text, const char *fallback)
{
	return text ? text : fallback;
}

static int64_t seconds_since(uint64_t then_ns)
{
	uint64_t now_ns = clock_monotonic_ns();

	return now_ns > then_ns ? (int64_t)((now_ns - then_ns) / NS_PER_S) : 0;
}

size_t client_memory(const struct session *session)
{
	return sizeof(*session) + session->input.copy.capacity + session->facts.queued_bytes +
	       outbox_len(&session->stream->out);
}

/* There is no fixed reply buffer, and arguments stay in the input, so those fields are 0. */
static void append_memory(const struct session *session, struct buffer *out)
{
	const struct outbox *outbox = &session->stream->out;
	const struct input *input = &session->input;
	size_t unsent = outbox_len(outbox), chunks = 0;

	for (const struct outbox_chunk *chunk = outbox->first; unsent && chunk; chunk = chunk->next)
		chunks++;
	buffer_printf(out,
		      " qbuf=%zu qbuf-free=%zu argv-mem=0 multi-mem=%zu rbs=0 rbp=0 obl=0 oll=%zu"
		      " omem=%zu tot-mem=%zu events=%s",
		      input->unread.len, input->copy.capacity - input->copy.len,
		      session->facts.queued_bytes, chunks, unsent, client_memory(session),
		      unsent ? "rw" : "r");
}

void client_describe(const struct session *session, struct buffer *out)
{
	const struct session_facts *facts = &session->facts;

	buffer_printf(out, "id=%" PRIu64 " addr=", session->id);
	client_append_address(session, &session->stream->peer, out);
	buffer_printf(out, " laddr=");
	client_append_address(session, &session->stream->local, out);
	buffer_printf(out,
		      " fd=%d name=%s age=%" PRId64 " idle=%" PRId64 " flags=", session->stream->fd,
		      or_else(facts->name, ""), seconds_since(session->created_ns),
		      seconds_since(session->active_ns));
	append_flags(session, out);
	buffer_printf(out, " db=%u sub=%u psub=%u ssub=%u multi=%d watch=%u", session->db,
		      facts->channels, facts->patterns, facts->shard_channels,
		      session->flags & SESSION_IN_MULTI ? (int)facts->queued_commands : -1,
		      facts->watched_keys);
	append_memory(session, out);
	buffer_printf(out, " cmd=%s user=%s redir=%" PRId64 " resp=%u lib-name=%s lib-ver=%s",
		      session->last_command ? session->last_command->name : "NULL",
		      or_else(facts->user_name, DEFAULT_USER),
		      session->flags & SESSION_TRACKING ? (int64_t)facts->redirect_id : -1,
		      session->protocol, or_else(facts->library_name, ""),
		      or_else(facts->library_version, ""));
	buffer_printf(out,
		      " io-thread=%u tot-net-in=%" PRIu64 " tot-net-out=%" PRIu64
		      " tot-cmds=%" PRIu64,
		      session->worker->index, session->received_bytes, session->sent_bytes,
		      session->commands);
}

static bool address_matches(const struct session *session, const struct address *address,
			    struct span wanted)
{
	struct buffer text = { 0 };

	if (!wanted.data)
		return true;
	client_append_address(session, address, &text);

	bool equal = span_equal(buffer_span(&text), wanted);

	buffer_free(&text);
	return equal;
}

static bool matches(const struct session *session, const struct filter *filter)
{
	enum client_type type = session->replay			      ? TYPE_OF_PRIMARY
				: session->flags & SESSION_REPLICA    ? TYPE_OF_REPLICA
				: session->flags & SESSION_SUBSCRIBED ? TYPE_OF_PUBSUB
								      : TYPE_OF_NORMAL;
	struct span user = span_of(or_else(session->facts.user_name, DEFAULT_USER));

	return !(session->flags & (SESSION_CLOSING | SESSION_ABORTED)) &&
	       session != filter->spared && (!filter->id || session->id == (uint64_t)filter->id) &&
	       (!filter->type || type == filter->type) &&
	       (!filter->age_s || seconds_since(session->created_ns) >= filter->age_s) &&
	       (!filter->user.data || span_equal(user, filter->user)) &&
	       address_matches(session, &session->stream->peer, filter->peer) &&
	       address_matches(session, &session->stream->local, filter->local);
}

/* The caller has frozen the other lcores. Returns how many sessions matched. */
static size_t visit_matches(const struct node *node, const struct filter *filter,
			    void (*visit)(struct session *session, void *context), void *context)
{
	struct session *session;
	size_t count = 0;

	for (unsigned i = 0; i < node->worker_count; i++) {
		TAILQ_FOREACH(session, &node->workers[i]->sessions, link) {
			if (matches(session, filter)) {
				visit(session, context);
				count++;
			}
		}
	}
	return count;
}

static void read_type(struct call *call, uint32_t index, enum client_type *type)
{
	if (argument_is(call, index, "normal"))
		*type = TYPE_OF_NORMAL;
	else if (argument_is(call, index, "pubsub"))
		*type = TYPE_OF_PUBSUB;
	else if (argument_is(call, index, "master"))
		*type = TYPE_OF_PRIMARY;
	else if (argument_is(call, index, "replica") || argument_is(call, index, "slave"))
		*type = TYPE_OF_REPLICA;
	else
		reply_error(call, "ERR Unknown client type '%.*s'",
			    SPAN_ARGS(call->argv[index], KIB));
}

static void append_line(struct session *session, void *text)
{
	client_describe(session, text);
	buffer_append(text, SPAN("\n"));
}

static void list_by_id(struct call *call, struct buffer *text)
{
	size_t capacity = 0;
	int64_t id;

	for (uint32_t i = 3; i < call->argc; i++) {
		if (!argument_in_range(call, i, INT64_MIN, INT64_MAX, "ERR Invalid client ID", &id))
			return;

		struct session *session = worker_session(node_worker_of(call->node, id), id);

		if (session)
			append_line(session, text);
		/* One id may be repeated any number of times. */
		if (text->capacity != capacity && !room_check(call, 2 * text->capacity))
			return;
		capacity = text->capacity;
	}
}

static void client_list(struct call *call)
{
	struct filter filter = { 0 };
	struct buffer text = { 0 };
	bool by_id = call->argc > 3 && argument_is(call, 2, "id");

	if (by_id)
		list_by_id(call, &text);
	else if (call->argc == 4 && argument_is(call, 2, "type"))
		read_type(call, 3, &filter.type);
	else if (call->argc != 2)
		reply_error(call, ERROR_SYNTAX);
	if (!call_failed(call)) {
		if (!by_id)
			visit_matches(call->node, &filter, append_line, &text);
		reply_verbatim(call, buffer_span(&text));
	}
	buffer_free(&text);
}

static void client_info(struct call *call)
{
	struct buffer text = { 0 };

	append_line(call->session, &text);
	reply_verbatim(call, buffer_span(&text));
	buffer_free(&text);
}

static void read_age(struct call *call, uint32_t index, int64_t *age_s)
{
	if (!integer_parse(call->argv[index], age_s))
		reply_error(call, "ERR maxage is not an integer or out of range");
	else if (*age_s <= 0)
		reply_error(call, "ERR maxage should be greater than 0");
}

static void read_condition(struct call *call, uint32_t index, struct filter *filter)
{
	struct span name = call->argv[index], value = call->argv[index + 1];

	if (span_is(name, "id")) {
		argument_in_range(call, index + 1, 1, INT64_MAX,
				  "ERR client-id should be greater than 0", &filter->id);
	} else if (span_is(name, "maxage")) {
		read_age(call, index + 1, &filter->age_s);
	} else if (span_is(name, "type")) {
		read_type(call, index + 1, &filter->type);
	} else if (span_is(name, "addr")) {
		filter->peer = value;
	} else if (span_is(name, "laddr")) {
		filter->local = value;
	} else if (span_is(name, "user")) {
		filter->user = value;
		if (!auth_user_exists(call->node, value))
			reply_error(call, "ERR No such user '%.*s'", SPAN_ARGS(value, KIB));
	} else if (span_is(name, "skipme") && (span_is(value, "yes") || span_is(value, "no"))) {
		filter->spared = span_is(value, "yes") ? call->session : NULL;
	} else {
		reply_error(call, ERROR_SYNTAX);
	}
}

/* The caller still gets its reply. */
static void end_session(struct session *session, void *caller)
{
	if (session == caller)
		session_close(session);
	else
		session_abort(session);
}

static void kill_by_address(struct call *call)
{
	const struct filter filter = { .peer = call->argv[2] };

	if (visit_matches(call->node, &filter, end_session, call->session))
		reply_ok(call);
	else
		reply_error(call, "ERR No such client");
}

static void client_kill(struct call *call)
{
	struct filter filter = { .spared = call->session };

	if (call->argc == 3) {
		kill_by_address(call);
		return;
	}
	for (uint32_t i = 2; i < call->argc && !call_failed(call); i += 2) {
		if (i + 1 < call->argc)
			read_condition(call, i, &filter);
		else
			reply_error(call, ERROR_SYNTAX);
	}
	if (!call_failed(call))
		reply_integer(call, visit_matches(call->node, &filter, end_session, call->session));
}

const struct command client_list_commands[] = {
	{ "client|info", client_info, .arity = 2, .flags = CMD_CLIENT, .categories = ACL_CONNECTION,
	  .summary = "Gives this connection's line of CLIENT LIST.",
	  .tips = "nondeterministic_output" },
	{ "client|list", client_list, .arity = -2, .flags = CMD_CLIENT | CMD_ADMIN | CMD_FREEZE,
	  .categories = ACL_CONNECTION,
	  .syntax = "[TYPE <NORMAL | MASTER | REPLICA | PUBSUB> | ID client-id [client-id ...]]",
	  .summary = "Describes connections, one to a line; io-thread is the lcore.",
	  .tips = "nondeterministic_output" },
	{ "client|kill", client_kill, .arity = -3, .flags = CMD_CLIENT | CMD_ADMIN | CMD_FREEZE,
	  .categories = ACL_CONNECTION,
	  .syntax = "<ip:port | [ID client-id] [TYPE <NORMAL | MASTER | REPLICA | PUBSUB>] "
		    "[USER username] [ADDR ip:port] [LADDR ip:port] [SKIPME <YES | NO>] "
		    "[MAXAGE seconds]>",
	  .summary = "Closes the connections that meet every condition." },
	{ 0 },
};
