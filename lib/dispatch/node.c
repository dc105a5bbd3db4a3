#include "dispatch/internal.h"

struct node *node_create(const struct feature *const features[FEATURE_COUNT])
{
	static const struct feature absent;
	struct node *node = mem_zalloc_aligned(sizeof(*node));

	node->ceiling = PHASE_COMMANDS;
	node->slow_ns = UINT64_MAX;
	for (int keeper = 0; keeper < GATE_KEEPER_COUNT; keeper++)
		node->safe_positions[keeper] = UINT64_MAX;
	node->config = config_create(node);
	config_add(node->config, node_setting_rows, &node->settings);
	for (int id = 0; id < FEATURE_COUNT; id++) {
		const struct feature *feature = features[id] ? features[id] : &absent;

		node->features[id] = feature;
		node->slow_thresholds_ns[id] = UINT64_MAX;
		if (feature->state_size)
			node->state[id] = mem_zalloc_aligned(feature->state_size);
		if (feature->settings)
			config_add(node->config, feature->settings, node->state[id]);
		for (const struct command *const *rows = feature->commands; rows && *rows; rows++)
			command_table_add(&node->commands, *rows, feature->group);
	}
	command_table_build(&node->commands);

	static const enum feature_id providers[TYPE_ANY] = {
		[TYPE_STRING] = FEATURE_STRING, [TYPE_LIST] = FEATURE_LIST,
		[TYPE_SET] = FEATURE_SET,	[TYPE_ZSET] = FEATURE_ZSET,
		[TYPE_HASH] = FEATURE_HASH,	[TYPE_STREAM] = FEATURE_STREAM,
	};

	for (int type = 0; type < TYPE_ANY; type++)
		node->types[type] = node->features[providers[type]]->type_ops;
	return node;
}

void node_assign_shards(struct node *node, const uint8_t lcores[SLOT_COUNT])
{
	for (unsigned lcore = 0, slot = 0; lcore < node->worker_count; lcore++) {
		for (; slot < SLOT_COUNT && lcores[slot] == lcore; slot++) {
			node->slots[slot].owner = lcore;
			node->slots[slot].numa_node = node->workers[lcore]->numa_node;
		}
		node->shard_starts[lcore + 1] = slot;
	}
}

static void divide_all_slots(struct node *node)
{
	uint8_t lcores[SLOT_COUNT];

	for (unsigned slot = 0; slot < SLOT_COUNT; slot++)
		lcores[slot] = shard_of_rank(slot, SLOT_COUNT, node->worker_count);
	node_assign_shards(node, lcores);
}

int node_start(struct node *node, const struct lcores *lcores, struct buffer *error)
{
	const struct resp_path *parser = resp_paths()[0];

	node->parse = parser->parse;
	node->identity.parser_name = parser->name;
	node->identity.started_ns = clock_monotonic_ns();
	random_hex(node->identity.run_id, sizeof(node->identity.run_id) - 1);
	node->tick = clock_measure_tick();
	node->worker_count = lcores->count;
	node->locking = lcores->count > 1;
	node->keyspace = keyspace_create(node->settings.databases, lcores->count);
	for (unsigned lcore = 0; lcore < lcores->count; lcore++) {
		node->many_numa_nodes |= lcores->numa_nodes[lcore] != lcores->numa_nodes[0];
		mem_place(lcores->numa_nodes[lcore]);
		node->workers[lcore] = worker_create(node, lcore, lcores->numa_nodes[lcore]);
	}
	mem_place(0);
	divide_all_slots(node);
	for (; node->started_features < FEATURE_COUNT; node->started_features++) {
		const struct feature *feature = node->features[node->started_features];
		int result = feature->start ? feature->start(node, error) : 0;

		if (result)
			return result;
	}
	return 0;
}

static void wake_all(struct node *node)
{
	for (unsigned lcore = 0; lcore < node->worker_count; lcore++)
		worker_wake(node->workers[lcore]);
}

void node_stop(struct node *node)
{
	node->stopping = true;
	wake_all(node);
}

void node_finish(struct node *node)
{
	for (bool more = true; more;) {
		more = false;
		for (unsigned lcore = 0; lcore < node->worker_count; lcore++)
			more |= worker_drain(node->workers[lcore]);
	}
	while (node->started_features) {
		const struct feature *feature = node->features[--node->started_features];

		if (feature->stop)
			feature->stop(node);
	}
}

void node_destroy(struct node *node)
{
	node_finish(node);
	for (unsigned lcore = 0; lcore < node->worker_count; lcore++)
		worker_destroy(node->workers[lcore]);
	if (node->keyspace)
		keyspace_destroy(node->keyspace);
	config_destroy(node->config);
	command_table_free(&node->commands);
	for (int id = 0; id < FEATURE_COUNT; id++)
		mem_free(node->state[id]);
	mem_free(node);
}

void node_listen(struct node *node, enum feature_id feature, enum hook_group group, bool on)
{
	if (on)
		node->listening[group] |= FEATURE_BIT(feature);
	else
		node->listening[group] &= ~FEATURE_BIT(feature);
}

void node_set_slow_threshold(struct node *node, enum feature_id feature, uint64_t threshold_ns)
{
	node->slow_thresholds_ns[feature] = threshold_ns;
	node->slow_ns = UINT64_MAX;
	for (int id = 0; id < FEATURE_COUNT; id++)
		node->slow_ns = MIN(node->slow_ns, node->slow_thresholds_ns[id]);
}

void node_confirm(struct node *node, enum gate_keeper keeper, uint64_t position)
{
	node->safe_positions[keeper] = position;
	wake_all(node);
}

void node_set_gate(struct node *node, enum gate_keeper keeper, bool on)
{
	node->gate_keepers = (node->gate_keepers & ~(1U << keeper)) | (unsigned)on << keeper;
	/* The gate goes by the slots that a command holds, so even a lone lcore must take them. */
	node->locking = node->worker_count > 1 || node->gate_keepers;
	if (!on)
		node_confirm(node, keeper, UINT64_MAX);
}
