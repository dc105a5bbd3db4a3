/* What the parts of the append-only file share. One thread, the writer, does all its disk work. */
#pragma once

#include "persist/aof/aof.h"
#include "persist/aof/manifest.h"
#include "persist/disk/state.h"
#include "persist/image/image.h"
#include "persist/journal.h"

#define POSITION_NONE UINT64_MAX

enum fsync_policy {
	FSYNC_EVERYSEC,
	FSYNC_ALWAYS,
	FSYNC_NO
};

struct aof_settings {
	bool enabled;
	int fsync; /* enum fsync_policy */
	bool no_fsync_on_rewrite, timestamps, rdb_base, load_truncated;
	int64_t rewrite_percent, rewrite_bytes_min, corrupt_tail_bytes_max;
};

/* The file that changes go to. */
struct increment {
	int fd; /* -1 while changes are dropped, for a rewrite to make up for */
	struct part part;
	bool listed, unsynced;
	uint64_t len, synced_ns;
	int64_t stamped_s;
	struct buffer pending; /* read from the log and not yet written */
};

struct rewrite {
	struct image_save image;
	struct draft draft;
	bool running, as_image;
	bool switched; /* the changes since the cut have their own file */
	uint64_t request, retry_ns;
	int failure; /* which the writer has met, or -ECANCELED */
	int cut_db;
	_Atomic uint64_t cut_position; /* POSITION_NONE unless the writer has yet to reach it */
	_Atomic int result;	       /* of writing the base; -EINPROGRESS until it is known */
};

/* The session that runs a file's commands. */
struct replay {
	struct stream stream;
	struct session *session;
	char file_name[NAME_MAX + 1];
	_Atomic uint64_t offset; /* in the file, of the next command to run */
	_Atomic bool ended;
	uint64_t failures;
	const char *fatal_command; /* NULL unless one has failed that the rest depend on */
	uint64_t fatal_offset;
	char fatal_error[NAME_MAX];
};

struct aof {
	struct node *node;
	struct aof_settings settings; /* the lcores' */
	char file_name[NAME_MAX + 1], folder_name[NAME_MAX + 1];

	pthread_mutex_t mutex; /* never held over disk work */
	struct aof_settings shared_settings;
	bool gated;    /* changes only with the lcores frozen as well */
	bool refusing; /* writes; changes only with the lcores frozen */
	/* A rewrite is due while these differ. */
	_Atomic uint64_t rewrites_asked, rewrites_answered;

	sem_t alarm;
	_Atomic bool asleep, stopping;
	_Atomic bool following;		 /* a copy of the journal's */
	_Atomic bool replaced;		 /* the data is no longer what the log has led to */
	_Atomic uint64_t last_position;	 /* what follows is a script that was cut short */
	_Atomic uint64_t hurry_position; /* to be synced soon */
	_Atomic uint64_t flush_position; /* the same, whatever the policy */

	/* The writer changes these, and others may read them. */
	_Atomic bool attached; /* to the log */
	_Atomic bool whole;    /* the manifest's files are the data, up to `written` */
	_Atomic int error;     /* an errno, until the files are right again */
	_Atomic uint64_t written_position, synced_position, synced_offset;
	_Atomic uint64_t total_bytes, rewritten_bytes; /* now, and after the last rewrite */
	_Atomic uint64_t rewrite_started_ns, rewrite_count, rewrite_failures;
	_Atomic int64_t last_rewrite_s;

	/* The writer's own. */
	pthread_t thread;
	bool has_thread;
	struct aof_settings policy;
	struct task task;
	struct log_reader reader;
	struct log_point written;
	uint64_t confirmed_position; /* under `mutex` */
	pthread_mutex_t files_mutex; /* held to remove files, and to load them */
	struct manifest manifest;
	struct increment increment;
	struct rewrite rewrite;

	struct replay replay;
};

static inline struct aof *aof_of(const struct node *node)
{
	return node->state[FEATURE_AOF];
}

static inline struct log *aof_log(const struct aof *aof)
{
	return journal_of(aof->node)->log;
}

/* Once no snapshot or control thread can use the files. */
void aof_close(struct node *node);

/* writer.c */

struct aof_settings aof_copy_settings(struct aof *aof);
void aof_start_writer(struct aof *aof);
void aof_stop_writer(struct aof *aof);
/* Starts to read the log. On the writer's thread, or before there is one. */
void aof_attach(struct aof *aof);
/* Adds a SELECT to what is pending. */
void aof_select(struct aof *aof, int db);
/* Writes and syncs all that has been read from the log, or sets `error`. */
void aof_sync(struct aof *aof);
/* Leaves the files as a true but old history, which only a rewrite brings up to date. */
void aof_abandon(struct aof *aof);
void aof_fail(struct aof *aof, const char *action, int result);

/* gate.c */

/* With the lcores frozen: holds replies for the disk if the settings and the files say to. */
void aof_update_gate(struct aof *aof);
/* On the writer's thread: brings the gate and the refusal of writes in line with the files. */
void aof_review_gate(struct aof *aof);
/* Lets the replies go that wait for what has been written. */
void aof_confirm(struct aof *aof);

/* base.c */

/* Asks for the snapshot that sets the rewrite's cut, fills its draft and gives its result. */
void aof_request_base(struct aof *aof);

/* rewrite.c: on the writer's thread, but for the first */

void aof_ask_for_rewrite(struct aof *aof);
/* Returns whether one has ended. */
bool aof_tend_rewrite(struct aof *aof);
void aof_cancel_rewrite(struct aof *aof);
/* The log has been read up to the rewrite's cut: goes on in a new file. */
void aof_switch_increment(struct aof *aof);
/* Makes the next file of commands the current one, and with `listed` adds it to the manifest. */
int aof_open_increment(struct aof *aof, bool listed);
/* Counts the bytes of the manifest's files. */
void aof_measure(struct aof *aof);

/* load.c: on the control thread, but for the first */

/* The bytes that there are to load: -ENOENT for none, or another errno with the cause. */
int64_t aof_find(struct node *node, struct buffer *error);
/* Runs the files' contents on the node's data. */
int aof_load(struct node *node, struct buffer *error);
/* Starts the writer. With `loaded` it goes on from the files, and otherwise writes new ones. */
int aof_resume(struct node *node, bool loaded, struct buffer *error);
/* Waits until the disk has all that is in the log, or cannot. Returns 0 if the AOF is off. */
int aof_flush(struct node *node);

/* replay.c */

/* Where a file stops being whole commands and transactions. */
struct replay_end {
	uint64_t offset;
	char damage[NAME_MAX]; /* empty if the file ends there, or is only cut off */
	uint64_t damage_offset;
};

/* Runs the commands of a file from `end->offset` on. */
int aof_replay(struct aof *aof, int fd, const char *name, struct replay_end *end,
	       struct buffer *error);
void aof_replay_finished(struct call *call, uint64_t duration_ns);
