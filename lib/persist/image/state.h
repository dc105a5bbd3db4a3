/* What the parts of this feature share. */
#pragma once

#include <pthread.h>

#include "persist/image/image.h"
#include "rdb/rdb.h"

struct images {
	bool compress, checksum;

	_Atomic enum loading_mode mode;
	_Atomic uint64_t started_ns, started_unix_s, logged_ns;
	_Atomic uint64_t total_bytes, loaded_bytes;
	_Atomic uint64_t last_keys_loaded, last_keys_expired;

	struct background *decoder; /* for large values */
	pthread_mutex_t mutex;	    /* guards the rest, and each load's error and queued bytes */
	pthread_cond_t drained;
	LIST_HEAD(, image_load) loads;
	STAILQ_HEAD(, parcel) parcels; /* for whichever lcore is free */
	uint64_t resting;	       /* the lcores that have to be told of the next one */
};

static inline struct images *images_of(const struct node *node)
{
	return node->state[FEATURE_IMAGE];
}

extern const struct command image_commands[], image_function_commands[];

/* Fills an empty buffer with what DUMP gives. */
void image_dump(const struct node *node, const struct entry *entry, struct buffer *payload);

struct rdb_limits image_limits(struct node *node);

/* Appends a record for each library. */
void image_encode_functions(const struct node *node, const struct rdb_encoder *encoder);

enum restore_policy {
	RESTORE_APPEND,
	RESTORE_REPLACE,
	RESTORE_FLUSH,
};

/* With the whole node. Loads all the records or, with the text of an error reply, none. */
bool image_restore_functions(struct worker *worker, struct span records, enum restore_policy policy,
			     struct buffer *error);

#define ERROR_PAYLOAD "ERR DUMP payload version or checksum are wrong"
