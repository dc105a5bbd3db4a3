/* Commands on whole databases. */
#include "commands/key/key.h"

static void database_size(struct call *call)
{
	reply_integer(call, call_count_keys(call));
}

static void random_key(struct call *call)
{
	struct key key;

	if (call_random_key(call, &key))
		reply_bulk(call, entry_key(key.entry));
	else
		reply_null(call);
}

static void flush(struct call *call, int db)
{
	bool asynchronous = call->argc == 2 && argument_is(call, 1, "async");

	if (call->argc > 2 || (call->argc == 2 && !asynchronous && !argument_is(call, 1, "sync"))) {
		reply_error(call, ERROR_SYNTAX);
		return;
	}
	call_flush(call, db, !asynchronous);
	reply_ok(call);
}

static void flush_database(struct call *call)
{
	flush(call, call->db);
}

static void flush_all(struct call *call)
{
	flush(call, -1);
}

static void swap_databases(struct call *call)
{
	unsigned first, second;
	int64_t number;

	if (call_refuse_in_cluster(call, "SWAPDB") ||
	    !argument_in_range(call, 1, INT32_MIN, INT32_MAX, "ERR invalid first DB index",
			       &number) ||
	    !argument_in_range(call, 2, INT32_MIN, INT32_MAX, "ERR invalid second DB index",
			       &number) ||
	    !argument_database(call, 1, &first) || !argument_database(call, 2, &second))
		return;
	if (first != second)
		call_swap(call, first, second);
	reply_ok(call);
}

#define FLUSHES                                                                 \
	.arity = -1, .flags = CMD_WRITE | CMD_WHOLE_NODE,                       \
	.categories = ACL_KEYSPACE | ACL_DANGEROUS, .syntax = "[ASYNC | SYNC]", \
	.tips = "request_policy:all_shards response_policy:all_succeeded"

const struct command key_database_commands[] = {
	{ "dbsize", database_size, .arity = 1, .flags = CMD_READ | CMD_FAST,
	  .categories = ACL_KEYSPACE, .summary = "Counts the keys of the current database.",
	  .tips = "request_policy:all_shards response_policy:agg_sum" },
	{ "randomkey", random_key, .arity = 1, .flags = CMD_READ | CMD_OPEN,
	  .categories = ACL_KEYSPACE, .summary = "Picks any key of the current database.",
	  .tips = "request_policy:all_shards response_policy:special nondeterministic_output" },
	{ "flushdb", flush_database, FLUSHES, .summary = "Empties the current database." },
	{ "flushall", flush_all, FLUSHES, .summary = "Empties every database." },
	{ "swapdb", swap_databases, .arity = 3, .flags = CMD_WRITE | CMD_FAST | CMD_WHOLE_NODE,
	  .categories = ACL_KEYSPACE | ACL_DANGEROUS, .syntax = "index1 index2",
	  .summary = "Exchanges the contents of two databases." },
	{ 0 },
};
