/*
 * A load's parts. Whoever pushes splits the bytes into parcels of whole records. Any lcore takes a
 * parcel and puts its keys in the side keyspace, which the last step swaps in.
 */
#pragma once

#include "persist/image/state.h"

#define LOAD_BATCH_KEYS 32

/* What only the pushing thread uses. */
struct splitter {
	struct buffer bytes; /* not yet in a parcel */
	uint64_t offset;     /* of those in the image */
	size_t framed;	     /* how many of them are whole records */
	size_t settled;	     /* and how many of those do not wait for their key's record */
	unsigned db, first_db;
	struct rdb_frame frame;
	uint64_t crc;
	struct buffer functions;
	bool whole;
};

struct image_load {
	struct node *node;
	struct image_load_options options;
	struct rdb_limits limits;
	struct keyspace *side;
	unsigned version;
	bool checksum;
	struct splitter splitter;

	_Atomic unsigned parts; /* parcels, and one until it is closed */
	_Atomic int result;
	struct buffer error;
	size_t queued_bytes;
	bool full;
	struct chore last_step;
	LIST_ENTRY(image_load) link;

	_Atomic uint64_t keys_expired;
	_Atomic uint64_t *expected_keys; /* by database */
	_Atomic bool busy[SLOT_COUNT];	 /* locks for the side keyspace's slots */
};

/* One key, read and not yet stored. */
struct record {
	const char *start;
	struct span name, string;
	struct key value; /* unless it is a short string */
	bool is_string;
	unsigned db;
	int64_t expiry_ms, idle_s, frequency;
	uint64_t hash;
	struct rdb_text name_text, string_text;
};

struct parcel {
	STAILQ_ENTRY(parcel) link;
	struct image_load *load;
	struct buffer bytes;
	uint64_t offset;	  /* in the image */
	struct rdb_reader reader; /* the records that remain */
	unsigned db;		  /* as of the first of those */
	/* A last record that is too large for an lcore, which a control thread reads first. */
	struct span large_bytes;
	struct record large;
};

/* An lcore's state. */
struct loader {
	struct mail wake;
	struct parcel *parcel;
	struct rdb_decoder decoder;
	struct record batch[LOAD_BATCH_KEYS];
};

/* load.c */

/* From any thread. The first failure stands. */
void load_fail(struct image_load *load, uint64_t offset, const char *format, ...) PRINTF_LIKE(3);
/* With a reader's error. */
void load_fail_reading(struct image_load *load, uint64_t offset, const char *cause);
/* Takes the parcel. `large_db` is the database of its large record, if it has one. */
void load_send(struct parcel *parcel, unsigned large_db);
uint64_t load_upkeep(struct worker *worker);
int load_feature_start(struct node *node, struct buffer *error);
void load_feature_stop(struct node *node);

/* load_keys.c */

/* On any thread. */
void parcel_read_large(struct parcel *parcel);
/* Stores a batch of keys. Returns whether more remain. */
bool parcel_store_some(struct worker *worker, struct parcel *parcel);
void record_free(struct record *record);
