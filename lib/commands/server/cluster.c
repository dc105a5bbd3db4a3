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
#define INSPECTS .flags = CMD_ADMIN | CMD_ANY_STATE, VARIES
#define CHANGES .flags = CMD_ADMIN | CMD_STALE | CMD_NO_ASYNC_LOADING

const struct command cluster_commands[] = {
	{ "cluster", .arity = -2, ABOUT },
	REFUSED("cluster|addslots", -3, CHANGES),
	REFUSED("cluster|addslotsrange", -4, CHANGES),
	REFUSED("cluster|bumpepoch", 2, CHANGES, VARIES),
	REFUSED("cluster|count-failure-reports", 3, INSPECTS),
	REFUSED("cluster|countkeysinslot", 3, .flags = CMD_STALE),
	REFUSED("cluster|delslots", -3, CHANGES),
	REFUSED("cluster|delslotsrange", -4, CHANGES),
	REFUSED("cluster|failover", -2, CHANGES),
	REFUSED("cluster|flushslots", 2, CHANGES),
	REFUSED("cluster|forget", 3, CHANGES),
	REFUSED("cluster|getkeysinslot", 4, .flags = CMD_STALE, VARIES),
	REFUSED("cluster|help", 2, ASKS),
	REFUSED("cluster|info", 2, ASKS, VARIES),
	REFUSED("cluster|keyslot", 3, ASKS),
	REFUSED("cluster|links", 2, ASKS, VARIES),
	REFUSED("cluster|meet", -4, CHANGES),
	REFUSED("cluster|migration", -4, CHANGES),
	REFUSED("cluster|myid", 2, ASKS),
	REFUSED("cluster|myshardid", 2, ASKS, VARIES),
	REFUSED("cluster|nodes", 2, ASKS, VARIES),
	REFUSED("cluster|replicas", 3, INSPECTS),
	REFUSED("cluster|replicate", 3, CHANGES),
	REFUSED("cluster|reset", -2, .flags = CMD_ADMIN | CMD_NO_SCRIPT | CMD_STALE),
	REFUSED("cluster|saveconfig", 2, CHANGES),
	REFUSED("cluster|set-config-epoch", 3, CHANGES),
	REFUSED("cluster|setslot", -4, CHANGES),
	REFUSED("cluster|shards", 2, ASKS, VARIES),
	REFUSED("cluster|slaves", 3, INSPECTS),
	REFUSED("cluster|slot-stats", -4, ASKS,
		.tips = "nondeterministic_output request_policy:all_shards"),
	REFUSED("cluster|slots", 2, ASKS, VARIES),
	REFUSED("cluster|syncslots", -3, CHANGES, VARIES),
	REFUSED("asking", 1, .flags = CMD_FAST, .categories = ACL_CONNECTION),
	REFUSED("readonly", 1, .flags = CMD_ANY_STATE | CMD_FAST, .categories = ACL_CONNECTION),
	REFUSED("readwrite", 1, .flags = CMD_ANY_STATE | CMD_FAST, .categories = ACL_CONNECTION),
	REFUSED("trimslots", -5, .flags = CMD_WRITE, .categories = ACL_KEYSPACE | ACL_DANGEROUS),
	{ 0 },
};
