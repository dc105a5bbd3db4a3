/* The replica's side of the handshake, up to the answer to PSYNC. */
#include "replication/state.h"

/* Valkey sends its newest RDB, which alone holds fields that expire, only to its equals. */
#define VALKEY_RELEASE_READ "9.0.0"

static bool send_insync_greeting(struct link *link)
{
	struct buffer greeting = { 0 };
	bool takes_part = insync_greet(link->node, &greeting);

	if (takes_part)
		LINK_REQUEST(link, SPAN("REPLCONF"), SPAN("shrike-insync"), buffer_span(&greeting));
	buffer_free(&greeting);
	return takes_part;
}

/* Returns whether the step has anything to send. */
static bool send_step(struct link *link, enum greeting_step step)
{
	const struct replication_settings *settings = &replication_of(link->node)->settings;
	int64_t port =
		settings->announced_port ? settings->announced_port : node_peer_port(link->node);
	char text[INTEGER_TEXT_MAX];

	if (step == STEP_AUTH && settings->password[0] && settings->user[0])
		LINK_REQUEST(link, SPAN("AUTH"), span_of(settings->user),
			     span_of(settings->password));
	else if (step == STEP_AUTH && settings->password[0])
		LINK_REQUEST(link, SPAN("AUTH"), span_of(settings->password));
	else if (step == STEP_PORT)
		LINK_REQUEST(link, SPAN("REPLCONF"), SPAN("listening-port"),
			     integer_text(text, port));
	else if (step == STEP_HOST && settings->announced_host[0])
		LINK_REQUEST(link, SPAN("REPLCONF"), SPAN("ip-address"),
			     span_of(settings->announced_host));
	else if (step == STEP_CAPABILITIES)
		LINK_REQUEST(link, SPAN("REPLCONF"), SPAN("capa"), SPAN("eof"), SPAN("capa"),
			     SPAN("psync2"));
	else if (step == STEP_VERSION)
		LINK_REQUEST(link, SPAN("REPLCONF"), SPAN("version"), SPAN(VALKEY_RELEASE_READ));
	else if (step == STEP_BINARY)
		LINK_REQUEST(link, SPAN("REPLCONF"), SPAN("shrike-stream"), SPAN(STREAM_VERSION));
	else
		return step == STEP_INSYNC && send_insync_greeting(link);
	return true;
}

void link_greet(struct link *link)
{
	link->state = LINK_GREETING;
	link->awaited = 0;
	for (unsigned step = 0; step < STEP_COUNT; step++)
		link->awaited |= (unsigned)send_step(link, step) << step;
}

/* Redis takes PSYNC only once it has no reply left to send. */
static void ask(struct link *link)
{
	const struct journal *journal = journal_of(link->node);
	bool failing_over = replication_of(link->node)->failover.state == FAILOVER_ASKING;
	char text[INTEGER_TEXT_MAX];
	const struct span argv[] = { SPAN("PSYNC"), span_of(journal->history.id),
				     integer_text(text, (int64_t)log_end(journal->log).offset + 1),
				     SPAN("FAILOVER") };
	/* As when a transaction goes on after its REPLICAOF. */
	bool has_strayed =
		journal->changed_locally && replication_of(link->node)->settings.read_only;

	link->state = LINK_ASKING;
	if (journal->history.kept && !has_strayed)
		link_request(link, argv, COUNT_OF(argv) - !failing_over);
	else
		LINK_REQUEST(link, SPAN("PSYNC"), SPAN("?"), SPAN("-1"));
}

/* A primary may well not know an option. Any other objection comes up again with PSYNC. */
static void read_greeting_reply(struct link *link, struct span line)
{
	enum greeting_step step = __builtin_ctz(link->awaited);
	bool agreed = line.data[0] == '+';

	link->awaited &= link->awaited - 1;
	if (step == STEP_AUTH && !agreed) {
		/* A server that does not know AUTH quotes the arguments. */
		const char *quote = memchr(line.data, '\'', line.len);

		line.len = quote ? (size_t)(quote - line.data) : line.len;
		link_fail(link, "it refuses masterauth: %.*s", SPAN_ARGS(line, KIB));
		return;
	}
	if (step == STEP_INSYNC && !insync_may_follow(link->node, line)) {
		link_fail(link, "it is not the elected primary%s%.*s", agreed ? "" : ": ",
			  SPAN_ARGS(line, agreed ? 0 : KIB));
		return;
	}
	if (step == STEP_BINARY)
		link->binary = agreed;
	if (!link->awaited)
		ask(link);
}

static bool take_prefix(struct span *text, struct span prefix)
{
	if (text->len < prefix.len || memcmp(text->data, prefix.data, prefix.len) != 0)
		return false;
	*text = span_skip(*text, prefix.len);
	return true;
}

static bool take_id(struct span *text, char *id)
{
	if (!take_prefix(text, SPAN(" ")) || text->len < HISTORY_ID_DIGITS)
		return false;
	memcpy(id, text->data, HISTORY_ID_DIGITS);
	*text = span_skip(*text, HISTORY_ID_DIGITS);
	return strspn(id, "0123456789abcdef") == HISTORY_ID_DIGITS;
}

static bool read_answer(struct link *link, struct span line)
{
	const struct history *history = &journal_of(link->node)->history;

	memcpy(link->answered_id, history->id, HISTORY_ID_DIGITS);
	link->full = take_prefix(&line, SPAN("+FULLRESYNC"));
	if (link->full)
		return take_id(&line, link->answered_id) && take_prefix(&line, SPAN(" ")) &&
		       integer_parse_unsigned(line, &link->answered_offset) &&
		       link->answered_offset <= INT64_MAX;
	return history->kept && take_prefix(&line, SPAN("+CONTINUE")) &&
	       (line.len == 0 || take_id(&line, link->answered_id));
}

void link_read_reply(struct link *link, struct span line)
{
	struct planned_failover *failover = &replication_of(link->node)->failover;

	if (link->state == LINK_GREETING) {
		read_greeting_reply(link, line);
		return;
	}
	if (read_answer(link, line)) {
		link->state = LINK_ANSWERED;
	} else {
		failover->refused = failover->state == FAILOVER_ASKING;
		link_fail(link, "it answers PSYNC with %.*s", SPAN_ARGS(line, KIB));
	}
	link_schedule(link);
}

void link_accept_answer(struct link *link, struct call *call)
{
	struct node *node = link->node;

	planned_failover_end(node);
	if (link->full) {
		copy_prepare(link, call);
		return;
	}
	if (strcmp(link->answered_id, journal_of(node)->history.id) != 0) {
		history_branch(node, link->answered_id);
		replication_drop_replicas(node);
	}
	logger_print(LOGGER_NOTICE, "Resuming from the primary's backlog");
	link_go_up(link);
}
