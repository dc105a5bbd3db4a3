/* The small commands that only describe the server. */
#include "commands/connection/connection.h"
#include "commands/server/server.h"

static void server_time(struct call *call)
{
	/* Within a transaction or script, time stands still. */
	uint64_t now_ns = call->outer ? call->now_ms * NS_PER_MS : clock_unix_ns();

	reply_array(call, 2);
	reply_integer_as_bulk(call, (int64_t)(now_ns / NS_PER_S));
	reply_integer_as_bulk(call, (int64_t)(now_ns % NS_PER_S / NS_PER_US));
}

static void server_lolwut(struct call *call)
{
	int64_t version;

	if (call->argc >= 3 && argument_is(call, 1, "version") &&
	    !argument_integer(call, 2, &version))
		return;
	reply_verbatim(call, SPAN("        .--.\n"
				  "      <(=o= \\\n"
				  "        \\  \\ `-.____\n"
				  "         `.__.--'---'\n"
				  "  -x----x--\"-\"--x----x-\n"
				  "\n"
				  "Shrike " SHRIKE_VERSION ", Redis ver. " REDIS_VERSION "\n"));
}

static void module_list(struct call *call)
{
	reply_array(call, 0);
}

const struct command admin_commands[] = {
	{ "time", server_time, .arity = 1, .flags = CMD_ANY_STATE | CMD_FAST,
	  .summary = "Gives the Unix time, as seconds and microseconds.",
	  .tips = "nondeterministic_output" },
	{ "lolwut", server_lolwut, .arity = -1, .flags = CMD_READ | CMD_FAST,
	  .syntax = "[VERSION version]", .summary = "Draws a shrike, and gives the version." },
	{ "module", .arity = -2, .summary = "Answers tools that ask about modules." },
	{ "module|help", reply_help, .arity = 2, .flags = CMD_ANY_STATE,
	  .summary = "Lists these subcommands." },
	{ "module|list", module_list, .arity = 2, .flags = CMD_ADMIN | CMD_NO_SCRIPT,
	  .summary = "Gives an empty list, since Shrike loads no modules.",
	  .tips = "nondeterministic_output_order" },
	{ 0 },
};
