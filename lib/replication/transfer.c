/* A full copy for replicas, written straight from a snapshot at the pace of the slowest. */
#include <unistd.h>

#include "persist/persist.h"
#include "replication/state.h"

#define HELD_BYTES_MAX (2 * MIB)
#define POLL_US 200

static struct transfer *transfer_of(struct image_save *save)
{
	return CONTAINER_OF(save, struct transfer, save);
}

/* Evicting keys would not make room for these bytes, so `maxmemory` leaves them out. */
static void set_held(struct transfer *transfer, size_t held_bytes)
{
	transfer->node->uncounted_bytes += held_bytes - transfer->held_bytes;
	transfer->held_bytes = held_bytes;
}

static void release(struct transfer *transfer)
{
	if (--transfer->references)
		return;
	set_held(transfer, 0);
	log_destroy(transfer->bytes);
	mem_free(transfer);
}

static int begin(struct image_save *save, struct call *call)
{
	struct transfer *transfer = transfer_of(save);
	struct journal *journal = journal_of(call->node);
	struct replica *replica;

	save->newest = transfer->newest;
	save->functions_only = transfer->functions_only;
	history_save_aux(save, call);
	memcpy(transfer->history_id, journal->history.id, HISTORY_ID_DIGITS);
	transfer->offset = call->node->is_replica ? log_end(journal->log).offset
						  : log_forget_database(journal->log).offset;
	TAILQ_FOREACH(replica, &replication_of(call->node)->replicas, link) {
		if (replica->transfer != transfer)
			continue;
		if (!replica->greeting.copy_only)
			log_attach(journal->log, &replica->reader);
		replica->state = REPLICA_CUT;
	}
	return 0;
}

static int write_bytes(struct image_save *save, struct span bytes)
{
	struct transfer *transfer = transfer_of(save);
	uint64_t start = log_end(transfer->bytes).position;

	if (transfer->held_whole && !(reserve_lets_grow(start) && reserve_has_room(bytes.len)))
		return -ENOMEM;
	log_append(transfer->bytes, &(struct log_entry){ bytes, 0, -1, -1 });
	log_wake(transfer->bytes);
	for (;;) {
		set_held(transfer, log_trim(transfer->bytes, 0));
		if (transfer->held_whole || save->snapshot.result ||
		    start - log_start(transfer->bytes).position < HELD_BYTES_MAX)
			return 0;
		/* A shutdown's save or rewrite must not wait for a replica. */
		if (persist_is_shutting_down(transfer->node))
			return -ECANCELED;
		usleep(POLL_US);
	}
}

static void end(struct image_save *save, int result)
{
	struct transfer *transfer = transfer_of(save);

	transfer->result = result;
	transfer->ended = true;
	log_wake(transfer->bytes);
	release(transfer);
}

static struct transfer *find_uncut(struct node *node, const struct transfer *wanted)
{
	const struct replica *other;

	TAILQ_FOREACH(other, &replication_of(node)->replicas, link) {
		struct transfer *transfer = other->transfer;

		if (transfer && other->state == REPLICA_WAITING &&
		    transfer->newest == wanted->newest &&
		    transfer->held_whole == wanted->held_whole &&
		    transfer->functions_only == wanted->functions_only)
			return transfer;
	}
	return NULL;
}

static struct transfer *start(const struct transfer *wanted)
{
	static const struct image_save_ops ops = { begin, write_bytes, end };
	struct transfer *transfer = memcpy(mem_alloc(sizeof(*transfer)), wanted, sizeof(*wanted));

	transfer->bytes = log_create();
	transfer->references = 1;
	random_hex(transfer->mark, COPY_MARK_BYTES);
	image_save_request(transfer->node, &transfer->save, &ops);
	return transfer;
}

void transfer_join(struct replica *replica)
{
	const struct greeting *greeting = &replica->greeting;
	/* Whoever only wants a file, or only watches the stream, gets whatever the data needs. */
	bool is_server = replica->acknowledges || (greeting->port && !greeting->copy_only);
	const struct transfer wanted = {
		.node = replica->session->worker->node,
		.newest = is_server ? dialect_newest_rdb(greeting->dialect) : RDB_NEWEST,
		.functions_only = greeting->functions_only,
		.held_whole = !greeting->reads_mark,
	};
	struct transfer *transfer = find_uncut(wanted.node, &wanted);

	replica_log(replica, LOGGER_NOTICE, transfer ? "shares a full copy" : "gets a full copy");
	if (!transfer)
		transfer = start(&wanted);
	transfer->members++;
	transfer->references++;
	log_attach(transfer->bytes, &replica->copy_reader);
	replica->transfer = transfer;
}

void transfer_leave(struct replica *replica)
{
	struct transfer *transfer = replica->transfer;

	log_detach(transfer->bytes, &replica->copy_reader);
	replica->transfer = NULL;
	if (--transfer->members == 0)
		snapshot_fail(&transfer->save.snapshot, -ECANCELED);
	release(transfer);
}
