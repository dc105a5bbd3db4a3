/* What a replica sends: REPLCONF, and then PSYNC or SYNC. */
#include <arpa/inet.h>

#include "replication/state.h"

static void read_capability(struct greeting *greeting, struct span name)
{
	greeting->reads_mark |= span_is(name, "eof");
	greeting->reads_id |= span_is(name, "psync2");
	/* Redis does not give its version, but has had this since 8.0. */
	if (span_is(name, "rdb-channel-repl") && greeting->dialect == DIALECT_REDIS_7)
		greeting->dialect = DIALECT_REDIS_8;
}

static void read_version(struct greeting *greeting, struct span release)
{
	if (greeting->dialect != DIALECT_SHRIKE)
		greeting->dialect = rdb_version_of_server(true, release) == RDB_VALKEY_9
					    ? DIALECT_VALKEY_9
					    : DIALECT_VALKEY_8;
}

static void read_host(struct call *call, struct greeting *greeting, struct span host)
{
	struct endpoint checked;

	if (endpoint_set(&checked, host, 0))
		memcpy(greeting->host, checked.host, sizeof(greeting->host));
	else
		reply_error(call,
			    "ERR REPLCONF ip-address provided by replica instance is not valid");
}

static void read_option(struct call *call, uint32_t index, struct greeting *greeting)
{
	struct span name = call->argv[index], value = call->argv[index + 1];
	int64_t number = 0;

	if (span_is(name, "listening-port")) {
		if (argument_in_range(call, index + 1, 0, UINT16_MAX, NULL, &number))
			greeting->port = number;
	} else if (span_is(name, "ip-address")) {
		read_host(call, greeting, value);
	} else if (span_is(name, "capa")) {
		read_capability(greeting, value);
	} else if (span_is(name, "version")) {
		read_version(greeting, value);
	} else if (span_is(name, "shrike-stream") && span_is(value, STREAM_VERSION)) {
		greeting->dialect = DIALECT_SHRIKE;
	} else if (span_is(name, "rdb-only")) {
		if (argument_in_range(call, index + 1, 0, 1, NULL, &number))
			greeting->copy_only = number;
	} else if (span_is(name, "rdb-filter-only")) {
		greeting->functions_only = span_is(value, "functions");
		if (!greeting->functions_only)
			reply_error(call, "ERR Unsupported rdb-filter-only option: %.*s",
				    SPAN_ARGS(value, KIB));
	} else {
		reply_error(call, "ERR Unrecognized REPLCONF option: %.*s", SPAN_ARGS(name, KIB));
	}
}

static void read_acknowledgement(struct call *call)
{
	const struct peer *peer = call->session->state[FEATURE_REPLICATION];
	int64_t offset, synced_offset = -1;

	if (peer && peer->replica && integer_parse(call->argv[2], &offset) &&
	    (call->argc < 5 || !argument_is(call, 3, "fack") ||
	     integer_parse(call->argv[4], &synced_offset)))
		replica_acknowledge(peer->replica, offset, synced_offset);
}

static void replconf(struct call *call)
{
	if (call->argc % 2 == 0) {
		reply_error(call, ERROR_SYNTAX);
	} else if (call->argc == 3 && argument_is(call, 1, "shrike-insync")) {
		insync_welcome(call, call->argv[2], &peer_of(call->session)->greeting.ticket);
	} else if (call->argc > 1 && argument_is(call, 1, "ack") && !call->outer) {
		read_acknowledgement(call);
	} else if (call->argc > 1 && argument_is(call, 1, "getack") && !call->outer) {
		if (call->session == replication_of(call->node)->link.session)
			replication_of(call->node)->link.ack_wanted = true;
	} else {
		for (uint32_t i = 1; i < call->argc && !call_failed(call); i += 2)
			read_option(call, i, &peer_of(call->session)->greeting);
		if (!call_failed(call))
			reply_ok(call);
	}
}

static bool may_sync(struct call *call)
{
	const struct replication *state = replication_of(call->node);
	const struct session *session = call->session;
	const struct greeting *greeting = &peer_of(call->session)->greeting;

	if (state->failover.state != FAILOVER_NONE)
		reply_error(call, "NOMASTERLINK Can't SYNC while failing over");
	else if (call->node->is_replica && state->link.state != LINK_UP)
		reply_error(call, "NOMASTERLINK Can't SYNC while not connected with my master");
	else if (greeting->functions_only && !greeting->copy_only)
		reply_error(call, "ERR Invalid REPLCONF rdb-filter-only without rdb-only");
	else if (session->replay || gate_is_holding(&session->gate) ||
		 session->flags & (SESSION_SUBSCRIBED | SESSION_MONITOR | SESSION_TRACKING))
		reply_error(call, "ERR SYNC and PSYNC are invalid with pending output");
	return !call_failed(call);
}

static struct replica *enlist(struct call *call, bool acknowledges)
{
	struct greeting *greeting = &peer_of(call->session)->greeting;
	const struct address *peer = &call->session->stream->peer;

	if (!greeting->host[0])
		inet_ntop(peer->family == ADDRESS_IPV6 ? AF_INET6 : AF_INET, peer->ip,
			  greeting->host, sizeof(greeting->host));
	if (!greeting->copy_only && !journal_of(call->node)->history.kept)
		history_keep(call->node, true);
	return replica_create(call->session, greeting, acknowledges);
}

static void send_copy(struct call *call, struct replica *replica)
{
	counter_add(&replication_worker_of(call->worker)->counters.sync_full, 1);
	transfer_join(replica);
}

/* NULL if the replica's reader is now attached where it left off; otherwise why not. */
static const char *attach(struct replica *replica, struct span id, int64_t offset)
{
	struct node *node = replica->session->worker->node;
	const struct journal *journal = journal_of(node);
	const struct history *history = &journal->history;

	if (!span_is(id, history->id) &&
	    (!span_is(id, history->former_id) || offset > history->former_end))
		return "its history is another";
	if (offset < 0 || log_attach_at(journal->log, &replica->reader, offset))
		return "its offset is not in the backlog";
	if (replica->reader.point.position >=
	    replication_of(node)->unreadable_before[replica->greeting.dialect])
		return NULL;
	log_detach(journal->log, &replica->reader);
	return "the backlog has a command that it cannot run";
}

/* A replica asks for the first byte that it lacks, counting from 1. */
static bool resume(struct call *call, struct replica *replica, int64_t wanted)
{
	struct replication_counters *counters = &replication_worker_of(call->worker)->counters;

	if (argument_is(call, 1, "?") || replica->greeting.copy_only)
		return false;

	const char *obstacle = attach(replica, call->argv[1], MAX(wanted, 0) - 1);

	counter_add(obstacle ? &counters->sync_partial_err : &counters->sync_partial_ok, 1);
	if (obstacle) {
		replica_log(replica, LOGGER_NOTICE, "cannot resume: %s", obstacle);
		return false;
	}
	replica_log(replica, LOGGER_NOTICE, "resumes at offset %ld", wanted - 1);
	outbox_append(call->out, SPAN("+CONTINUE"));
	if (replica->greeting.reads_id) {
		outbox_append(call->out, SPAN(" "));
		outbox_append(call->out, span_of(journal_of(call->node)->history.id));
	}
	outbox_append(call->out, SPAN("\r\n"));
	/* That is the stream's first line, and not a reply, which the dispatcher takes back. */
	call->reply_start = outbox_end(call->out);
	replica_start_stream(replica);
	return true;
}

/* A primary that has stepped down for this node asks it to take over. */
static bool take_over(struct call *call)
{
	if (!call->node->is_replica)
		reply_error(call, "ERR PSYNC FAILOVER can't be sent to a master.");
	else if (insync_is_guarded(call->node))
		reply_error(call,
			    "ERR PSYNC FAILOVER is not valid in a group with an in-sync set.");
	else if (!argument_is(call, 1, journal_of(call->node)->history.id) ||
		 !replication_role_may_change(call->node))
		reply_error(call, "ERR PSYNC FAILOVER replid must match my replid.");
	else
		replication_promote(call->node);
	return !call_failed(call);
}

static void psync(struct call *call)
{
	int64_t wanted;

	if (!argument_integer(call, 2, &wanted) ||
	    (call->argc > 3 && argument_is(call, 3, "failover") && !take_over(call)) ||
	    !may_sync(call))
		return;

	struct replica *replica = enlist(call, true);

	if (!resume(call, replica, wanted))
		send_copy(call, replica);
}

static void sync_from_scratch(struct call *call)
{
	if (may_sync(call))
		send_copy(call, enlist(call, false));
}

#define CMD_SYNC (CMD_ADMIN | CMD_NO_SCRIPT | CMD_NO_ASYNC_LOADING | CMD_NO_MULTI | CMD_FREEZE)

const struct command sync_commands[] = {
	{ "replconf", replconf, .arity = -1,
	  .flags = CMD_ADMIN | CMD_NO_SCRIPT | CMD_LOADING | CMD_STALE | CMD_ALLOW_BUSY,
	  .syntax = "[option value [option value ...]]",
	  .summary = "Tells a primary what a replica can read, and how far it has got." },
	{ "psync", psync, .arity = -3, .flags = CMD_SYNC,
	  .syntax = "replicationid offset [FAILOVER]",
	  .summary = "Asks for the stream of changes from an offset on, or else for a full copy." },
	{ "sync", sync_from_scratch, .arity = 1, .flags = CMD_SYNC,
	  .summary = "Asks for a full copy, and the stream of changes after it." },
	{ 0 },
};
