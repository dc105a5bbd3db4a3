/* What saving, the append-only file, loading and shutting down share. */
#pragma once

#include <pthread.h>

#include "persist/disk/file.h"
#include "persist/disk/task.h"
#include "persist/history.h"
#include "persist/persist.h"

#define SAVE_RULES_MAX 32

/* Why some commands may not run. */
enum restriction {
	HOLD_ALL = 1 << 0,	     /* the data is about to be replaced */
	HOLD_FOR_SHUTDOWN = 1 << 1,  /* writes wait */
	HOLD_FOR_SLOW_DISK = 1 << 2, /* writes wait */
	REFUSE_AFTER_SAVE = 1 << 3,  /* the last background save failed */
	REFUSE_AFTER_APPEND = 1 << 4,
};

struct save_rule {
	int64_t seconds, changes;
};

struct save_rules {
	struct save_rule list[SAVE_RULES_MAX];
	uint32_t count;
	_Atomic bool any; /* for control threads */
	/* The lines of a config file add up. The default, and CONFIG SET, stand alone. */
	enum {
		RULES_UNSET,
		RULES_DEFAULT,
		RULES_FROM_FILE,
		RULES_IN_USE
	} origin;
};

struct saves {
	struct save_rules rules;
	char file_name[NAME_MAX + 1];
	bool stop_writes_on_error;

	_Atomic unsigned running, in_background;
	_Atomic int awaited_result; /* of the control thread's save */
	_Atomic uint64_t epoch;	    /* a background save from an earlier one is cancelled */
	_Atomic uint64_t saved_changes, count;
	_Atomic int64_t saved_unix_s, last_duration_s;
	_Atomic uint64_t saved_ns, started_ns; /* monotonic */
};

struct shutdowns {
	int64_t timeout_s;
	_Atomic unsigned on_sigterm, on_sigint; /* their options */
	_Atomic unsigned options;		/* of the latest request */
	_Atomic unsigned pending, aborts;
	bool (*replicas_lag)(struct node *node);
};

/* The outcome of loading an image. */
struct loaded_image {
	_Atomic bool ended;
	int result;
	char error[2 * NAME_MAX];
	struct image_load *load;
	struct history_mark place;
};

struct persist {
	struct saves saves;
	struct shutdowns shutdowns;
	struct loaded_image image;

	struct background *control; /* loads and shuts down */
	struct task task;	    /* that thread's */
	enum {
		SOURCE_NONE,
		SOURCE_RDB,
		SOURCE_AOF
	} first_source;
	bool launched; /* the first load has been handed to that thread */
	_Atomic bool starting, loading;
	char failure[KIB]; /* why the node has stopped itself */

	pthread_mutex_t mutex; /* orders changes of `restrictions` */
	_Atomic unsigned restrictions;
	_Atomic int append_error; /* an errno, with REFUSE_AFTER_APPEND */
};

static inline struct persist *persist_of(const struct node *node)
{
	return node->state[FEATURE_PERSIST];
}

/* From any thread: whether the data is such that it must not replace the files. */
bool persist_lacks_data(const struct node *node);

/* From any thread. Commands that have been admitted are over by the next freeze. */
void persist_restrict(struct node *node, enum restriction restriction, bool on);
enum verdict persist_admit(struct call *call);

/*
 * On the control thread: replaces the node's data with the image at the start of a file. Returns
 * the image's length; or a negative errno, with the cause in `error` and the data as it was.
 */
int64_t persist_load_image(struct node *node, int fd, bool keep_expired, struct buffer *error);
