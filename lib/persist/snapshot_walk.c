/* Saving entries: those that an lcore meets in its shard, and those that are about to change. */
#include <sched.h>
#include <unistd.h>

#include "persist/snapshot_state.h"
#include "rdb/encode.h"

#define SLICE_NS (50 * NS_PER_US)
#define STEP_ENTRIES 1024
#define CHUNK_BYTES (64 * KIB)
/* The walk waits for the output beyond this. Writers cannot, and so may queue more. */
#define QUEUED_BYTES_MAX (4 * MIB)
#define THROTTLED_NS (200 * NS_PER_US)
/* A value this large is encoded on a control thread. */
#define LARGE_BYTES (128 * KIB)
#define LENT_POLL_US 50

struct step {
	struct snapshots *snapshots;
	struct walk *walk;
	const struct database *database;
	unsigned slot;
};

/* A copy of a large value's entry, which shares its blob or object. */
struct loan {
	struct snapshots *snapshots;
	struct entry *entry;
	unsigned db, slot;
};

static void encode_loan(void *argument)
{
	struct loan *loan = argument;
	struct snapshots *snapshots = loan->snapshots;
	struct snapshot *snapshot = snapshots->current;
	struct buffer out = { 0 };

	if (!snapshot->result && !rdb_has_room_for(loan->entry))
		snapshot_fail(snapshot, -ENOMEM);
	if (!snapshot->result) {
		snapshot->ops->select(snapshot, loan->db, &out);
		snapshot->ops->encode(snapshot, loan->entry, &out);
	}
	if (loan->entry->form == FORM_BLOB)
		blob_release(entry_blob(loan->entry));
	else
		snapshots->lent[loan->slot]--;
	snapshot_queue(snapshots, &out, 1);
	snapshots->queued_bytes -= QUEUED_BYTES_MAX;
	mem_free(loan->entry);
	mem_free(loan);
	snapshot_part_done(snapshots);
}

/* A blob is copied on write. An object is not, so its writers wait for the encoder. */
static void lend(const struct step *step, const struct entry *entry)
{
	struct snapshots *snapshots = step->snapshots;
	struct loan *loan = mem_alloc(sizeof(*loan));

	*loan = (struct loan){ snapshots, mem_alloc(entry_size(entry)), step->database->pinned_as,
			       step->slot };
	memcpy(loan->entry, entry, entry_size(entry));
	if (entry->form == FORM_BLOB)
		blob_retain(entry_blob(entry));
	else
		snapshots->lent[step->slot]++;
	/* This holds the walk back until the value's real size is known. */
	snapshots->queued_bytes += QUEUED_BYTES_MAX;
	snapshots->walking++;
	background_run(snapshots->encoder, encode_loan, loan);
}

static void encode(const struct step *step, const struct entry *entry)
{
	struct snapshot *snapshot = step->snapshots->current;
	struct walk *walk = step->walk;

	if (walk->out.len == 0)
		buffer_reserve(&walk->out, CHUNK_BYTES + CHUNK_BYTES / 8);
	if (walk->out.len == 0 || walk->out_db != step->database->pinned_as)
		snapshot->ops->select(snapshot, walk->out_db = step->database->pinned_as,
				      &walk->out);
	snapshot->ops->encode(snapshot, entry, &walk->out);
	walk->out_keys++;
	if (walk->out.len >= CHUNK_BYTES) {
		snapshot_queue(step->snapshots, &walk->out, walk->out_keys);
		walk->out_keys = 0;
	}
}

/* After a failure the walk goes on, because the next cut needs every entry marked as saved. */
static void save(void *context, void *item)
{
	const struct step *step = context;
	struct entry *entry = item;

	if (entry->generation == step->database->generation)
		return;
	entry->generation = step->database->generation;
	if (UNLIKELY(entry_key(entry).len > RESERVE_COVERED_BYTES) && !rdb_has_room_for(entry))
		snapshot_fail(step->snapshots->current, -ENOMEM);
	if (UNLIKELY(step->snapshots->current->result))
		return;
	if (UNLIKELY(entry->form != FORM_INLINE) && entry_memory(entry) >= LARGE_BYTES)
		lend(step, entry);
	else
		encode(step, entry);
}

void snapshot_save_before_change(struct call *call, const struct key *key)
{
	struct step step = { snapshots_of(call->node), call_worker_state(call, FEATURE_SNAPSHOT),
			     keyspace_database(key->keyspace, key->db), hash_slot(key->hash) };

	if (!key->entry)
		return;
	/* Writers do not wait for the output, so the old values that they queue have no bound. */
	if (UNLIKELY(reserve_is_low()))
		snapshot_fail(step.snapshots->current, -ENOMEM);
	save(&step, key->entry);
	/* The encoder takes no lock, so waiting for it with slots held cannot deadlock. */
	while (UNLIKELY(key->entry->form == FORM_OBJECT) && step.snapshots->lent[step.slot]) {
		usleep(LENT_POLL_US);
		if (call->command)
			call_keep_alive(call);
	}
}

/* Moves to the next shelf of the shard that may hold keys; false if there is none. */
static bool find_shelf(const struct worker *worker, struct step *step)
{
	const struct node *node = worker->node;
	struct walk *walk = step->walk;
	unsigned first = walk->shard.first, end = walk->shard.end;

	for (; walk->db < node->keyspace->database_count; walk->db++, walk->slot = 0) {
		step->database = step->snapshots->databases[walk->db];
		for (; step->database && first + walk->slot < end; walk->slot++, walk->cursor = 0) {
			step->slot = first + walk->slot;
			if (shelf_glance(&step->database->shelves[step->slot]).count)
				return true;
		}
	}
	return false;
}

/* Returns false if another lcore has the slot. */
static bool walk_part(struct worker *worker, struct step *step)
{
	struct table_scan scan = { entry_key, save, step, false, STEP_ENTRIES };
	struct call call = call_begin(worker);
	struct walk *walk = step->walk;
	bool taken = call_try_take(&call, step->slot);

	if (taken) {
		walk->cursor =
			table_scan(&step->database->shelves[step->slot].table, walk->cursor, &scan);
		walk->slot += walk->cursor == 0;
	}
	call_end(&call);
	return taken;
}

uint64_t snapshot_walk(struct worker *worker)
{
	struct step step = { snapshots_of(worker->node), worker->state[FEATURE_SNAPSHOT] };
	uint64_t start_ns = clock_monotonic_ns();

	if (!step.walk->active)
		return UINT64_MAX;
	while (find_shelf(worker, &step)) {
		if (step.snapshots->queued_bytes >= QUEUED_BYTES_MAX) {
			sched_yield(); /* The writer may be waiting for this CPU. */
			return start_ns + THROTTLED_NS;
		}
		if (!walk_part(worker, &step) || clock_monotonic_ns() - start_ns >= SLICE_NS)
			return start_ns;
	}
	step.walk->active = false;
	snapshot_part_done(step.snapshots);
	return UINT64_MAX;
}
