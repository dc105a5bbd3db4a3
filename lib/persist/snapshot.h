/*
 * The keyspace as of one instant, without a fork. At the cut every entry becomes unsaved. Each
 * lcore then walks its shard in slices, and a writer saves an entry itself before it first changes
 * it.
 */
#pragma once

#include "dispatch/dispatch.h"

struct snapshot;

struct snapshot_ops {
	/*
	 * The cut: on an lcore, with the others frozen. Appends whatever goes before the keys. A
	 * negative errno skips straight to `end`.
	 */
	int (*begin)(struct snapshot *snapshot, struct call *call, struct buffer *out);
	/* On any thread, several at once. Databases come in any order, and more than once. */
	void (*select)(struct snapshot *snapshot, unsigned db, struct buffer *out);
	void (*encode)(struct snapshot *snapshot, const struct entry *entry, struct buffer *out);
	/* These two run in order on a control thread, and may block. An error ends the output. */
	int (*write)(struct snapshot *snapshot, struct span bytes);
	/* Always called, and last: 0 if every key was written. It may free the snapshot. */
	void (*end)(struct snapshot *snapshot, int result);
};

/* Embedded in its owner's record. */
struct snapshot {
	const struct snapshot_ops *ops;
	_Atomic int result;
	_Atomic uint64_t keys_saved;
	uint64_t keys_total;
	STAILQ_ENTRY(snapshot) link;
};

extern const struct feature snapshot_feature;

/*
 * From any thread. Snapshots are taken and written one at a time, in the order of their requests.
 * One may begin while the last bytes of the one before are being written.
 */
void snapshot_request(struct node *node, struct snapshot *snapshot, const struct snapshot_ops *ops);

/* With the others frozen: makes the next cut now, unless a snapshot is under way. */
void snapshot_advance(struct call *call);
/* On an lcore: the one whose keys are being walked, or NULL. */
const struct snapshot *snapshot_current(const struct node *node);
/* From any thread: fails that one and those that wait with -ECANCELED. */
void snapshot_cancel_all(struct node *node);

/* From any thread, until `end` returns: ends the output with this negative errno. */
static inline void snapshot_fail(struct snapshot *snapshot, int error)
{
	atomic_compare_exchange_strong(&snapshot->result, &(int){ 0 }, error);
}
