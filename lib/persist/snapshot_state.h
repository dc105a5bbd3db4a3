/* What a snapshot's life cycle shares with its walk. */
#pragma once

#include <pthread.h>

#include "persist/snapshot.h"

struct snapshots {
	struct node *node;
	struct background *writer;
	struct background *encoder; /* for large values */
	struct chore chore;	    /* makes the cut, and later the end */

	_Atomic bool posted;

	pthread_mutex_t mutex; /* guards changes of these two */
	STAILQ_HEAD(, snapshot) waiting;
	struct snapshot *current; /* changes only with the other lcores frozen as well */

	struct database **databases; /* as they were numbered at the cut */
	_Atomic unsigned walking;    /* lcores and large values that are not yet done */
	_Atomic size_t queued_bytes;
	_Atomic uint32_t lent[SLOT_COUNT]; /* objects that the encoder is reading */
};

/* One lcore's share. */
struct walk {
	bool active;
	struct slot_range shard; /* as it was at the cut */
	unsigned db, slot;	 /* the slot counts from its start */
	uint64_t cursor;
	struct buffer out;
	unsigned out_db;
	uint64_t out_keys;
};

static inline struct snapshots *snapshots_of(const struct node *node)
{
	return node->state[FEATURE_SNAPSHOT];
}

/* Hands the bytes to the writer, and leaves the buffer empty. */
void snapshot_queue(struct snapshots *snapshots, struct buffer *out, uint64_t keys);
/* An lcore or a large value is done. */
void snapshot_part_done(struct snapshots *snapshots);

uint64_t snapshot_walk(struct worker *worker);
void snapshot_save_before_change(struct call *call, const struct key *key);
