/* The commands of Redis Cluster. Clients try them, and learn from the error that this is none. */
#include "commands/connection/connection.h"
#include "commands/server/server.h"

static void refuse(struct call *call)
{
	reply_error(call, "ERR This instance has cluster support disabled");
}

#define ABOUT .group = "cluster", .summary = "Answers that cluster support is disabled."
#define REFUSED(name, arguments, ...)                                  \
	{                                                              \
		name, refuse, .arity = (arguments), ABOUT, __VA_ARGS__ \
	}
#define VARIES .tips = "nondeterministic_output"
#define ASKS .flags = CMD_ANY_STATE
#define CHANGES .flags = CMD_ADMIN | CMD_STALE | CMD_NO_ASYNC_LOADING

const struct command cluster_commands[] = {
	{ "cluster", .arity = -2, ABOUT },
	REFUSED("cluster|countkeysinslot", 3, .flags = CMD_STALE),
	REFUSED("cluster|getkeysinslot", 4, .flags = CMD_STALE, VARIES),
	REFUSED("cluster|help", 2, ASKS),
	REFUSED("cluster|keyslot", 3, ASKS),
	REFUSED("cluster|migration", -4, CHANGES),
	REFUSED("cluster|slot-stats", -4, ASKS,
		.tips = "nondeterministic_output request_policy:all_shards"),
	REFUSED("cluster|syncslots", -3, CHANGES, VARIES),
	REFUSED("asking", 1, .flags = CMD_FAST, .categories = ACL_CONNECTION),
	REFUSED("readonly", 1, .flags = CMD_ANY_STATE | CMD_FAST, .categories = ACL_CONNECTION),
	REFUSED("readwrite", 1, .flags = CMD_ANY_STATE | CMD_FAST, .categories = ACL_CONNECTION),
	REFUSED("trimslots", -5, .flags = CMD_WRITE, .categories = ACL_KEYSPACE | ACL_DANGEROUS),
	{ 0 },
};
