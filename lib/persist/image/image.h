/* The node as an RDB image: writing one, loading one, and what clients see meanwhile. */
#pragma once

#include "persist/snapshot.h"
#include "rdb/version.h"

/* It also has the settings rdbcompression and rdbchecksum, and DUMP and RESTORE. */
extern const struct feature image_feature;

/* Writing */

struct image_save;

struct image_save_ops {
	/*
	 * The cut: on an lcore, with the others frozen. It may set `newest` and `functions_only`,
	 * and call image_save_aux(). A negative errno skips straight to `end`.
	 */
	int (*begin)(struct image_save *save, struct call *call);
	/* The whole image, in order, on a control thread. It may block. An error ends the image. */
	int (*write)(struct image_save *save, struct span bytes);
	/*
	 * Always called, and last, as a snapshot's is. It may free the save. With -ENOTSUP, nothing
	 * has been written and `cause` says what the reader's version cannot hold.
	 */
	void (*end)(struct image_save *save, int result);
};

/* Embedded in its owner's record. */
struct image_save {
	struct snapshot snapshot; /* for its progress, and for snapshot_fail() */
	enum rdb_version newest;  /* that the reader knows; RDB_NEWEST unless `begin` sets it */
	bool functions_only;
	const char *cause;

	/* The rest is the library's own. */
	const struct image_save_ops *ops;
	enum rdb_version version;
	bool compress, checksum, by_recency;
	struct access_policy access;
	int64_t cut_ms;
	uint64_t crc;
	struct buffer aux;
};

/* From any thread. It waits its turn among snapshots. */
void image_save_request(struct node *node, struct image_save *save,
			const struct image_save_ops *ops);

/* Only in `begin`. redis-ver, redis-bits, ctime and used-mem are added for every image. */
void image_save_aux(struct image_save *save, const char *name, struct span value);

/*
 * Loading. Keys always go to a side keyspace. Once the image is whole, its checksum right and the
 * load closed, they and its functions replace the node's in one step. Nothing is logged for that.
 */

struct image_load;

struct image_load_ops {
	/* Optional. Inside image_load_push(). */
	void (*aux)(void *owner, struct span name, struct span value);
	/* Optional. On any thread, after image_load_is_full() was true: push again. */
	void (*drained)(void *owner);
	/* Optional. On an lcore with the others frozen, right after the data was replaced. */
	void (*installed)(void *owner, struct call *call);
	/*
	 * Always called, and last, after image_load_close(): on an lcore, or on the thread that
	 * stops the node. Then the load is freed. Unless `result` is 0, nothing was installed, and
	 * `error` gives the cause and its offset.
	 */
	void (*end)(void *owner, int result, const char *error);
};

struct image_load_options {
	const struct image_load_ops *ops;
	void *owner;
	/* As a replica must, and the base of an AOF. */
	bool keep_expired;
};

/*
 * From any thread, once the features have started or from the `start` of a later one. The node's
 * data stays as it is meanwhile; an owner that wants its memory back flushes it first.
 */
struct image_load *image_load_start(struct node *node, const struct image_load_options *options);

/* The rest are for one thread at a time: a control thread or an lcore. */

enum image_progress {
	IMAGE_PARTIAL, /* all the bytes were taken, and more are needed */
	IMAGE_WHOLE,   /* its last byte has been taken: close the load */
	IMAGE_FAILED,  /* close the load, and `end` gives the cause */
};

/*
 * Copies the image's bytes off the front of `*bytes`, and leaves there what follows the image.
 * It never blocks, and takes time in proportion to the bytes, so an lcore pushes up to 256 KiB.
 */
enum image_progress image_load_push(struct image_load *load, struct span *bytes);
/* From `aux`, whose fields come before the keys: as if `keep_expired` had been set. */
void image_load_keep_expired(struct image_load *load);
/* Whether the lcores are behind. If so, push no more until `drained`. */
bool image_load_is_full(struct image_load *load);
/* For a control thread: returns once the load is not full, or the node is stopping. */
void image_load_wait(struct image_load *load);
/*
 * Exactly once, and the last use of the load; at the latest in the owner's `stop`. An image that is
 * not whole fails as cut off. With `abandon`, even a whole one ends with -ECANCELED.
 */
void image_load_close(struct image_load *load, bool abandon);

/* The node's loading state. All of these are for any thread. */

enum loading_mode {
	LOADING_NONE,
	LOADING_BLOCKING, /* commands without CMD_LOADING are answered LOADING */
	LOADING_ASYNC,	  /* only those with CMD_NO_ASYNC_LOADING are */
};

/* It lasts until loading_end(), so that it can span an AOF's files. `total_bytes` may be 0. */
void loading_begin(struct node *node, enum loading_mode mode, uint64_t total_bytes);
/* Counts bytes for INFO, and logs progress every few seconds. image_load_push() does so itself. */
void loading_advance(struct node *node, uint64_t bytes);
void loading_end(struct node *node);
enum loading_mode loading_mode(const struct node *node);
