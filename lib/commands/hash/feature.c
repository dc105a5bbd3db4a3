#include <inttypes.h>

#include "commands/hash/family.h"

#define SETTINGS_OWNER struct member_limits
static const struct setting settings[] = {
	SETTING_INT("hash-max-listpack-entries", entries, .alias = "hash-max-ziplist-entries",
		    .initial = 512, .max = INT64_MAX,
		    .help = "The most fields of a hash that is kept packed"),
	SETTING_BYTES("hash-max-listpack-value", text_bytes, .alias = "hash-max-ziplist-value",
		      .initial = 64, .max = INT64_MAX,
		      .help = "The longest field or value of a packed hash"),
	{ 0 },
};

static struct hash_counters *counters_of(const struct node *node, unsigned lcore)
{
	return node->workers[lcore]->state[FEATURE_HASH];
}

static size_t expire_actively(struct call *call, struct key *key, size_t most)
{
	size_t count = expire_due_fields(call, key, most);

	counter_add(&counters_of(call->node, call->worker->index)->actively_expired_fields, count);
	return count;
}

static void describe(struct node *node, const char *section, struct buffer *text)
{
	uint64_t expired = 0, actively = 0;

	if (strcmp(section, "stats") != 0)
		return;
	for (unsigned lcore = 0; lcore < node->worker_count; lcore++) {
		expired += counter_read(&counters_of(node, lcore)->expired_fields);
		actively += counter_read(&counters_of(node, lcore)->actively_expired_fields);
	}
	buffer_printf(text, "expired_subkeys:%" PRIu64 "\r\nexpired_subkeys_active:%" PRIu64 "\r\n",
		      expired, actively);
}

static void reset_stats(struct node *node)
{
	for (unsigned lcore = 0; lcore < node->worker_count; lcore++) {
		counter_set(&counters_of(node, lcore)->expired_fields, 0);
		counter_set(&counters_of(node, lcore)->actively_expired_fields, 0);
	}
}

const struct feature hash_feature = {
	.group = "hash",
	.commands = COMMAND_TABLES(hash_read_commands, hash_write_commands, hash_lifetime_commands),
	.settings = settings,
	.state_size = sizeof(struct member_limits),
	.worker_state_size = sizeof(struct hash_counters),
	.type_ops = &(const struct type_ops){ members_encoding, walk_members, expire_actively },
	.info = describe,
	.reset_stats = reset_stats,
};
