/* CLUSTER itself, and those of Redis 8's cluster commands that Shrike knows but does not have. */
#include "commands/connection/connection.h"
#include "commands/server/server.h"

static void refuse(struct call *call)
{
	if (session_sees_cluster(call->session))
		reply_error(call, "ERR Shrike does not implement '%s'", call->command->name);
	else
		reply_error(call, "ERR This instance has cluster support disabled");
}

static void help(struct call *call)
{
	if (session_sees_cluster(call->session))
		reply_help(call);
	else
		refuse(call);
}

#define REFUSED(name, arguments, ...)                                    \
	{                                                                \
		name, refuse, .arity = (arguments), .group = "cluster",  \
			      .summary = "Not implemented.", __VA_ARGS__ \
	}
#define CHANGES .flags = CMD_ADMIN | CMD_STALE | CMD_NO_ASYNC_LOADING

const struct command cluster_commands[] = {
	{ "cluster", .arity = -2, .group = "cluster",
	  .summary = "Inspects and manages a cluster." },
	{ "cluster|help", help, .arity = 2, .flags = CMD_ANY_STATE, .group = "cluster",
	  .summary = "Lists the subcommands." },
	REFUSED("cluster|migration", -4, CHANGES),
	REFUSED("cluster|slot-stats", -4, .flags = CMD_ANY_STATE,
		.tips = "nondeterministic_output request_policy:all_shards"),
	REFUSED("cluster|syncslots", -3, CHANGES, .tips = "nondeterministic_output"),
	REFUSED("trimslots", -5, .flags = CMD_WRITE, .categories = ACL_KEYSPACE | ACL_DANGEROUS),
	{ 0 },
};
