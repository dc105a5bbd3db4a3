/* Opening, checking and closing a connection. */
#include "commands/acl/auth.h"
#include "commands/connection/connection.h"
#include "commands/server/server.h"

#define CMD_HANDSHAKE (CMD_CLIENT | CMD_FAST | CMD_NO_AUTH | CMD_ALLOW_BUSY)

static void connection_ping(struct call *call)
{
	if (call->argc > 2) {
		reply_wrong_arity(call);
	} else if ((call->session->flags & SESSION_SUBSCRIBED) && call->session->protocol == 2) {
		reply_array(call, 2);
		reply_text(call, "pong");
		reply_bulk(call, call->argc == 2 ? call->argv[1] : SPAN(""));
	} else if (call->argc == 2) {
		reply_bulk(call, call->argv[1]);
	} else {
		outbox_append(call->out, SPAN("+PONG\r\n"));
	}
}

static void connection_echo(struct call *call)
{
	reply_bulk(call, call->argv[1]);
}

static void connection_select(struct call *call)
{
	int64_t db;

	if (integer_parse(call->argv[1], &db) && db && db == (int32_t)db &&
	    call_refuse_in_cluster(call, "SELECT"))
		return;
	if (argument_database(call, 1, &call->db))
		reply_ok(call);
}

static void connection_quit(struct call *call)
{
	reply_ok(call);
	session_close(call->session);
}

static void connection_reset(struct call *call)
{
	session_reset(call->session);
	call->db = 0;
	reply_status(call, "RESET");
}

struct hello {
	int64_t protocol;
	const struct span *login; /* the user, then the password */
	const struct span *name;
};

static bool read_hello(struct call *call, struct hello *hello)
{
	if (call->argc > 1 && !integer_parse(call->argv[1], &hello->protocol)) {
		reply_error(call, "ERR Protocol version is not an integer or out of range");
		return false;
	}
	if (hello->protocol != 2 && hello->protocol != 3) {
		reply_error(call, "NOPROTO unsupported protocol version");
		return false;
	}
	for (uint32_t i = 2; i < call->argc && !call_failed(call); i++) {
		if (argument_is(call, i, "auth") && i + 2 < call->argc) {
			hello->login = &call->argv[i + 1];
			i += 2;
		} else if (argument_is(call, i, "setname") && i + 1 < call->argc) {
			hello->name = &call->argv[++i];
			client_check_name(call, *hello->name);
		} else {
			reply_error(call, "ERR Syntax error in HELLO option '%.*s'",
				    SPAN_ARGS(call->argv[i], KIB));
		}
	}
	return !call_failed(call);
}

static void reply_hello(struct call *call)
{
	reply_map(call, 7);
	reply_text(call, "server");
	reply_text(call, "redis");
	reply_text(call, "version");
	reply_text(call, REDIS_VERSION);
	reply_text(call, "proto");
	reply_integer(call, call->protocol);
	reply_text(call, "id");
	reply_integer(call, (int64_t)call->session->id);
	reply_text(call, "mode");
	reply_text(call, session_sees_cluster(call->session) ? "cluster" : "standalone");
	reply_text(call, "role");
	reply_text(call, call->node->is_replica ? "replica" : "master");
	reply_text(call, "modules");
	reply_array(call, 0);
}

static void connection_hello(struct call *call)
{
	struct hello hello = { .protocol = call->session->protocol };

	for (uint32_t i = 1; i < call->argc; i++)
		if (argument_is(call, i, "auth"))
			call->flags |= CALL_SECRET;
	if (!read_hello(call, &hello) ||
	    (hello.login && !auth_log_in(call, hello.login[0], hello.login[1])))
		return;
	if (call->session->flags & SESSION_NEEDS_AUTH) {
		reply_error(call,
			    "NOAUTH HELLO must be called with the client already authenticated, "
			    "otherwise the HELLO <proto> AUTH <user> <pass> option can be used to "
			    "authenticate the client and select the RESP protocol version at the "
			    "same time");
		return;
	}
	if (hello.name)
		client_set_name(call->session, *hello.name);
	call->protocol = call->session->protocol = hello.protocol;
	reply_hello(call);
}

const struct command handshake_commands[] = {
	{ "ping", connection_ping, .arity = -1, .flags = CMD_FAST, .categories = ACL_CONNECTION,
	  .syntax = "[message]", .summary = "Answers PONG, or repeats the message.",
	  .tips = "request_policy:all_shards response_policy:all_succeeded" },
	{ "echo", connection_echo, .arity = 2, .flags = CMD_ANY_STATE | CMD_FAST,
	  .categories = ACL_CONNECTION, .syntax = "message", .summary = "Repeats the message." },
	{ "select", connection_select, .arity = 2, .flags = CMD_ANY_STATE | CMD_FAST,
	  .categories = ACL_CONNECTION, .syntax = "index",
	  .summary = "Moves the connection to another database." },
	{ "quit", connection_quit, .arity = -1, .flags = CMD_HANDSHAKE,
	  .categories = ACL_CONNECTION, .summary = "Hangs up once the replies so far are sent." },
	{ "reset", connection_reset, .arity = 1, .flags = CMD_HANDSHAKE,
	  .categories = ACL_CONNECTION, .summary = "Makes the connection like a new one." },
	{ "hello", connection_hello, .arity = -1, .flags = CMD_HANDSHAKE,
	  .categories = ACL_CONNECTION,
	  .syntax = "[protover [AUTH username password] [SETNAME clientname]]",
	  .summary = "Chooses the protocol version, logs in, and describes the server." },
	{ 0 },
};
