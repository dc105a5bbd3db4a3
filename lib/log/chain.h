/*
 * The log's bytes: a chain of segments that any thread appends to, and that readers follow at their
 * own pace. Appending never waits for a reader. What is appended together stays together.
 */
#pragma once

#include "base/base.h"

/* A place between two appends. */
struct log_point {
	uint64_t position; /* bytes of records in this process; it only ever grows */
	uint64_t offset;   /* the replication offset: bytes of RESP in the history */
	int db;		   /* which database is selected there; -1 if the next change will say */
};

struct log_entry {
	struct span records;
	size_t resp_len;
	int first_db; /* what must be selected before the records; -1 for anything */
	int last_db;  /* what is selected after them; -1 if that does not change */
	bool local;   /* they are outside the history, whose database is to be selected again */
};

struct log;
struct log_segment;

/* Belongs to one thread. While it is attached, the log keeps all that it has yet to read. */
struct log_reader {
	struct log_point point;
	/* Called by log_wake(), on any thread. It must be quick, and must not call the log. */
	void (*wake)(struct log_reader *reader);
	struct log_segment *segment;
	_Atomic uint64_t needed; /* the position that the log must keep from */
	LIST_ENTRY(log_reader) link;
};

/* Whole appends. The bytes never change; retain `blob` to use them after the next log_read(). */
struct log_piece {
	struct blob *blob;
	struct span records;
};

struct log *log_create(void);
void log_destroy(struct log *log);

/* Returns the new end. */
struct log_point log_append(struct log *log, const struct log_entry *entry);
struct log_point log_end(struct log *log);
/* The earliest point that log_attach_at() can still find. */
struct log_point log_start(struct log *log);

/* Makes the next change select its database, as a new replica or file needs. Returns the end. */
struct log_point log_forget_database(struct log *log);
/* Goes on with another history, from `offset`. Readers that are attached read across the seam. */
void log_restart(struct log *log, uint64_t offset, int db);

/* Starts a reader at the end, or at an offset (-ERANGE unless a record that is kept starts there).
 */
void log_attach(struct log *log, struct log_reader *reader);
int log_attach_at(struct log *log, struct log_reader *reader, uint64_t offset);
void log_detach(struct log *log, struct log_reader *reader);

/* Moves the reader past some records and returns them; none at the end. */
struct log_piece log_read(struct log *log, struct log_reader *reader);
/* Whether log_read() would return anything. Costs no lock. */
bool log_has_more(const struct log *log, const struct log_reader *reader);

/* Tells every reader that there is more. Appenders call it once for a burst. */
void log_wake(struct log *log);

/* Frees what no reader needs, beyond the last `backlog_bytes` of history. Returns the bytes held.
 */
size_t log_trim(struct log *log, size_t backlog_bytes);
