/* A snapshot's turn, its cut, its output and its end. */
#include <sched.h>

#include "persist/snapshot_state.h"

#define YIELDING_BYTES_MAX (16 * MIB)

struct output {
	struct snapshots *snapshots;
	struct snapshot *snapshot;
	struct buffer bytes;
};

static void write_output(void *argument)
{
	struct output *output = argument;
	struct snapshot *snapshot = output->snapshot;

	if (!snapshot->result)
		snapshot_fail(snapshot,
			      snapshot->ops->write(snapshot, buffer_span(&output->bytes)));

	size_t queued_bytes =
		atomic_fetch_sub(&output->snapshots->queued_bytes, output->bytes.capacity);

	output->snapshots->node->uncounted_bytes -= output->bytes.capacity;
	buffer_free(&output->bytes);
	mem_free(output);
	/*
	 * On a CPU that it shares with an lcore, a whole time slice would be a stall for clients.
	 * But a busy lcore would take every turn that it is offered, and old values would pile up.
	 */
	if (queued_bytes < YIELDING_BYTES_MAX)
		sched_yield();
}

void snapshot_queue(struct snapshots *snapshots, struct buffer *out, uint64_t keys)
{
	if (out->len) {
		struct output *output = mem_alloc(sizeof(*output));

		*output = (struct output){ snapshots, snapshots->current, *out };
		snapshots->current->keys_saved += keys;
		snapshots->queued_bytes += out->capacity;
		snapshots->node->uncounted_bytes += out->capacity;
		background_run(snapshots->writer, write_output, output);
	} else {
		buffer_free(out);
	}
	*out = (struct buffer){ 0 };
}

static void post_chore(struct snapshots *snapshots)
{
	if (!snapshots->node->stopping && !atomic_exchange(&snapshots->posted, true))
		worker_post_chore(snapshots->node->workers[0], &snapshots->chore);
}

void snapshot_part_done(struct snapshots *snapshots)
{
	if (--snapshots->walking == 0)
		post_chore(snapshots);
}

void snapshot_request(struct node *node, struct snapshot *snapshot, const struct snapshot_ops *ops)
{
	struct snapshots *snapshots = snapshots_of(node);

	*snapshot = (struct snapshot){ .ops = ops };
	pthread_mutex_lock(&snapshots->mutex);
	STAILQ_INSERT_TAIL(&snapshots->waiting, snapshot, link);
	pthread_mutex_unlock(&snapshots->mutex);
	post_chore(snapshots);
}

void snapshot_cancel_all(struct node *node)
{
	struct snapshots *snapshots = snapshots_of(node);
	struct snapshot *snapshot;

	pthread_mutex_lock(&snapshots->mutex);
	if (snapshots->current)
		snapshot_fail(snapshots->current, -ECANCELED);
	STAILQ_FOREACH(snapshot, &snapshots->waiting, link)
		snapshot_fail(snapshot, -ECANCELED);
	pthread_mutex_unlock(&snapshots->mutex);
}

const struct snapshot *snapshot_current(const struct node *node)
{
	return snapshots_of(node)->current;
}

static void write_end(void *argument)
{
	struct snapshot *snapshot = argument;

	snapshot->ops->end(snapshot, snapshot->result);
}

static struct walk *walk_of(const struct node *node, unsigned lcore)
{
	return node->workers[lcore]->state[FEATURE_SNAPSHOT];
}

static void finish(struct snapshots *snapshots)
{
	struct node *node = snapshots->node;

	node_listen(node, FEATURE_SNAPSHOT, HOOKS_CHANGE, false);
	for (unsigned lcore = 0; lcore < node->worker_count; lcore++) {
		struct walk *walk = walk_of(node, lcore);

		snapshot_queue(snapshots, &walk->out, walk->out_keys);
		*walk = (struct walk){ 0 };
	}
	for (unsigned db = 0; db < node->keyspace->database_count; db++) {
		if (snapshots->databases[db])
			keyspace_unpin(node->keyspace, snapshots->databases[db]);
		snapshots->databases[db] = NULL;
	}

	struct snapshot *snapshot = snapshots->current;

	pthread_mutex_lock(&snapshots->mutex);
	snapshots->current = NULL;
	pthread_mutex_unlock(&snapshots->mutex);
	background_run(snapshots->writer, write_end, snapshot);
}

/* Makes the oldest request, or NULL, the current snapshot. */
static struct snapshot *take_request(struct snapshots *snapshots)
{
	pthread_mutex_lock(&snapshots->mutex);
	snapshots->current = STAILQ_FIRST(&snapshots->waiting);
	if (snapshots->current)
		STAILQ_REMOVE_HEAD(&snapshots->waiting, link);
	pthread_mutex_unlock(&snapshots->mutex);
	return snapshots->current;
}

static void cut(struct snapshots *snapshots, struct call *call)
{
	struct snapshot *snapshot = snapshots->current;
	struct node *node = snapshots->node;
	struct buffer head = { 0 };

	for (unsigned db = 0; db < node->keyspace->database_count; db++)
		snapshot->keys_total += keyspace_totals(node->keyspace, db).keys;
	if (!snapshot->result)
		snapshot_fail(snapshot, snapshot->ops->begin(snapshot, call, &head));
	snapshot_queue(snapshots, &head, 0);
	if (snapshot->result || snapshot->keys_total == 0) {
		finish(snapshots);
		return;
	}
	for (unsigned db = 0; db < node->keyspace->database_count; db++)
		snapshots->databases[db] = keyspace_pin(node->keyspace, db);
	node_listen(node, FEATURE_SNAPSHOT, HOOKS_CHANGE, true);
	snapshots->walking = node->worker_count;
	for (unsigned lcore = 0; lcore < node->worker_count; lcore++) {
		walk_of(node, lcore)->active = true;
		walk_of(node, lcore)->shard = node_shard(node, lcore);
		worker_schedule(node->workers[lcore], FEATURE_SNAPSHOT, 0);
	}
}

void snapshot_advance(struct call *call)
{
	struct snapshots *snapshots = snapshots_of(call->node);

	/* A script that the call waited for may have been cut short. */
	if (call->node->stopping)
		return;
	if (snapshots->current && snapshots->walking == 0)
		finish(snapshots);
	while (!snapshots->current && take_request(snapshots))
		cut(snapshots, call);
}

static bool cut_or_finish(struct call *call, struct chore *chore)
{
	if (call->node->stopping)
		return true;
	if (!call_take_node(call, CMD_FREEZE))
		return false;
	CONTAINER_OF(chore, struct snapshots, chore)->posted = false;
	snapshot_advance(call);
	return true;
}

static int start(struct node *node, UNUSED struct buffer *error)
{
	struct snapshots *snapshots = snapshots_of(node);

	snapshots->node = node;
	snapshots->writer = background_start("shrike-save");
	snapshots->encoder = background_start("shrike-encode");
	snapshots->chore.run = cut_or_finish;
	snapshots->databases =
		mem_zalloc(node->keyspace->database_count * sizeof(*snapshots->databases));
	pthread_mutex_init(&snapshots->mutex, NULL);
	STAILQ_INIT(&snapshots->waiting);
	return 0;
}

static void stop(struct node *node)
{
	struct snapshots *snapshots = snapshots_of(node);

	if (snapshots->current)
		snapshot_fail(snapshots->current, -ECANCELED);
	background_stop(snapshots->encoder);
	if (snapshots->current)
		finish(snapshots);
	background_stop(snapshots->writer);
	for (struct snapshot *snapshot; (snapshot = take_request(snapshots));)
		snapshot->ops->end(snapshot, -ECANCELED);
	mem_free(snapshots->databases);
}

const struct feature snapshot_feature = {
	.state_size = sizeof(struct snapshots),
	.worker_state_size = sizeof(struct walk),
	.start = start,
	.stop = stop,
	.upkeep = snapshot_walk,
	.changing = snapshot_save_before_change,
};
