/* The commands of a cluster that concern keys and connections, and not its topology. */
#include "cluster/lossless/lossless.h"
#include "cluster/route/state.h"

static bool is_enabled(struct call *call)
{
	if (!session_sees_cluster(call->session))
		reply_error(call, ERROR_CLUSTER_DISABLED);
	return !call_failed(call);
}

static void change_flags(struct call *call, uint32_t set, uint32_t cleared)
{
	if (!is_enabled(call))
		return;
	call->session->flags = (call->session->flags & ~cleared) | set;
	reply_ok(call);
}

static void asking(struct call *call)
{
	change_flags(call, call->outer ? SESSION_ASKING : SESSION_ASKING_NEXT, 0);
}

static void read_only(struct call *call)
{
	change_flags(call, SESSION_READS_REPLICA, 0);
}

static void read_write(struct call *call)
{
	change_flags(call, 0, SESSION_READS_REPLICA);
}

static void key_slot(struct call *call)
{
	if (is_enabled(call))
		reply_integer(call, slot_of(call->argv[2]));
}

static bool is_slot(int64_t number)
{
	return number >= 0 && number < SLOT_COUNT;
}

/*
 * In open mode, so taking the slot cannot fail. `absent` gets the spans of keys that are gone, but
 * that MIGRATE has yet to clear from the slot's target.
 */
static const struct table *keys_of(struct call *call, unsigned slot, struct buffer *absent)
{
	call_take(call, slot);
	lossless_list_absent(call, slot, absent);
	return &keyspace_database(call->node->keyspace, call->db)->shelves[slot].table;
}

static void count_keys(struct call *call)
{
	struct buffer absent = { 0 };
	int64_t slot;

	if (!is_enabled(call) || !argument_integer(call, 2, &slot))
		return;
	if (!is_slot(slot)) {
		reply_error(call, "ERR Invalid slot");
		return;
	}

	size_t count = keys_of(call, slot, &absent)->count;

	reply_integer(call, (int64_t)(count + absent.len / sizeof(struct span)));
	buffer_free(&absent);
}

static void get_keys(struct call *call)
{
	int64_t slot, most;

	if (!is_enabled(call) || !argument_integer(call, 2, &slot) ||
	    !argument_integer(call, 3, &most))
		return;
	if (!is_slot(slot) || most < 0) {
		reply_error(call, "ERR Invalid slot or number of keys");
		return;
	}

	struct buffer absent = { 0 };
	const struct table *table = keys_of(call, slot, &absent);
	struct table_iterator iterator = table_iterate(table);
	size_t count = MIN((size_t)most, table->count + absent.len / sizeof(struct span));

	reply_array(call, count);
	for (size_t i = 0; i < count; i++) {
		reply_bulk(call, i < table->count
					 ? entry_key(table_next(&iterator))
					 : ((const struct span *)absent.data)[i - table->count]);
		call_keep_alive_at(call, i);
	}
	buffer_free(&absent);
}

#define CONNECTION_ROW .arity = 1, .categories = ACL_CONNECTION

const struct command route_commands[] = {
	{ "asking", asking, CONNECTION_ROW, .flags = CMD_FAST,
	  .summary = "Lets the next command, or transaction, use a slot that is being imported." },
	{ "readonly", read_only, CONNECTION_ROW, .flags = CMD_LOADING | CMD_STALE | CMD_FAST,
	  .summary = "Lets this connection read from a replica in a cluster." },
	{ "readwrite", read_write, CONNECTION_ROW, .flags = CMD_LOADING | CMD_STALE | CMD_FAST,
	  .summary = "Undoes READONLY." },
	{ "cluster|keyslot", key_slot, .arity = 3, .flags = CMD_LOADING | CMD_STALE,
	  .syntax = "key", .summary = "Gives the slot that a key belongs to." },
	{ "cluster|countkeysinslot", count_keys, .arity = 3, .flags = CMD_STALE | CMD_OPEN,
	  .syntax = "slot", .summary = "Counts this node's keys in a slot." },
	{ "cluster|getkeysinslot", get_keys, .arity = 4, .flags = CMD_STALE | CMD_OPEN,
	  .syntax = "slot count", .summary = "Lists some of this node's keys in a slot.",
	  .tips = "nondeterministic_output" },
	{ 0 },
};
