/* The CLIENT subcommands that concern the caller's own connection. */
#include "commands/connection/connection.h"

/* Labels appear in CLIENT LIST, whose fields are separated by spaces and rows by line breaks. */
static bool check_label(struct call *call, struct span label, struct span what)
{
	for (size_t i = 0; i < label.len; i++) {
		if (label.data[i] < '!' || label.data[i] > '~') {
			reply_error(
				call,
				"ERR %.*s cannot contain spaces, newlines or special characters.",
				SPAN_ARGS(what, KIB));
			return false;
		}
	}
	return true;
}

static void set_label(char **field, struct span label)
{
	mem_free(*field);
	*field = label.len ? mem_strdup(label) : NULL;
}

bool client_check_name(struct call *call, struct span name)
{
	return check_label(call, name, SPAN("Client names"));
}

void client_set_name(struct session *session, struct span name)
{
	set_label(&session->facts.name, name);
}

static void client_id(struct call *call)
{
	reply_integer(call, (int64_t)call->session->id);
}

static void client_getname(struct call *call)
{
	if (call->session->facts.name)
		reply_text(call, call->session->facts.name);
	else
		reply_null(call);
}

static void client_setname(struct call *call)
{
	if (!client_check_name(call, call->argv[2]))
		return;
	client_set_name(call->session, call->argv[2]);
	reply_ok(call);
}

static void client_setinfo(struct call *call)
{
	struct session_facts *facts = &call->session->facts;
	bool is_name = argument_is(call, 2, "lib-name");

	if (!is_name && !argument_is(call, 2, "lib-ver")) {
		reply_error(call, "ERR Unrecognized option '%.*s'", SPAN_ARGS(call->argv[2], KIB));
	} else if (check_label(call, call->argv[3], call->argv[2])) {
		set_label(is_name ? &facts->library_name : &facts->library_version, call->argv[3]);
		reply_ok(call);
	}
}

static void client_reply(struct call *call)
{
	struct session *session = call->session;

	if (argument_is(call, 2, "on")) {
		session->flags &= ~(SESSION_REPLY_OFF | SESSION_REPLY_SKIP);
		reply_ok(call);
	} else if (argument_is(call, 2, "off")) {
		session->flags |= SESSION_REPLY_OFF;
	} else if (!argument_is(call, 2, "skip")) {
		reply_error(call, ERROR_SYNTAX);
	} else if (!(session->flags & SESSION_REPLY_OFF)) {
		session->flags |= SESSION_REPLY_SKIP_NEXT;
	}
}

static void switch_flag(struct call *call, enum session_flag flag)
{
	if (argument_is(call, 2, "on"))
		call->session->flags |= flag;
	else if (argument_is(call, 2, "off"))
		call->session->flags &= ~flag;
	else
		reply_error(call, ERROR_SYNTAX);
	if (!call_failed(call))
		reply_ok(call);
}

static void client_no_evict(struct call *call)
{
	switch_flag(call, SESSION_NO_EVICT);
}

static void client_no_touch(struct call *call)
{
	switch_flag(call, SESSION_NO_TOUCH);
}

const struct command client_commands[] = {
	{ "client", .arity = -2, .summary = "Inspects and controls connections." },
	{ "client|help", reply_help, .arity = 2, .flags = CMD_ANY_STATE,
	  .categories = ACL_CONNECTION, .summary = "Lists these subcommands." },
	{ "client|id", client_id, .arity = 2, .flags = CMD_CLIENT, .categories = ACL_CONNECTION,
	  .summary = "Gives this connection's id, which is never reused." },
	{ "client|getname", client_getname, .arity = 2, .flags = CMD_CLIENT,
	  .categories = ACL_CONNECTION, .summary = "Gives this connection's name." },
	{ "client|setname", client_setname, .arity = 3, .flags = CMD_CLIENT,
	  .categories = ACL_CONNECTION, .syntax = "connection-name",
	  .summary = "Names this connection in CLIENT LIST.", .tips = TIPS_ALL_NODES },
	{ "client|setinfo", client_setinfo, .arity = 4, .flags = CMD_CLIENT,
	  .categories = ACL_CONNECTION, .syntax = "<LIB-NAME libname | LIB-VER libver>",
	  .summary = "Records which client library this connection uses.", .tips = TIPS_ALL_NODES },
	{ "client|reply", client_reply, .arity = 3, .flags = CMD_CLIENT,
	  .categories = ACL_CONNECTION, .syntax = "<ON | OFF | SKIP>",
	  .summary = "Turns replies on or off, or drops the next one." },
	{ "client|no-evict", client_no_evict, .arity = 3, .flags = CMD_CLIENT | CMD_ADMIN,
	  .categories = ACL_CONNECTION, .syntax = "<ON | OFF>",
	  .summary = "Exempts this connection from being closed to save memory." },
	{ "client|no-touch", client_no_touch, .arity = 3, .flags = CMD_CLIENT,
	  .categories = ACL_CONNECTION, .syntax = "<ON | OFF>",
	  .summary = "Stops this connection's commands from counting as use of a key." },
	{ 0 },
};
