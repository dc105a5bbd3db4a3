/*
 * A record is one command of Redis's replication stream in fewer bytes: an opcode for its name,
 * then varints for the count and lengths of its arguments. It turns back into the same RESP, so
 * offsets in RESP bytes mean the same to Shrike and to Redis.
 */
#pragma once

#include "base/base.h"

enum record_opcode {
	OPCODE_FRAME,	/* never in the log: the replication stream's envelope */
	OPCODE_LITERAL, /* a command whose name is spelled out, as its first argument */
	OPCODE_RAW,	/* a Redis primary's bytes that are not canonical, and what they mean */
	OPCODE_LOCAL,	/* a length, and records that are for this node's disk alone */
	OPCODE_NAMED,	/* from here on, each name has two: in upper case, then in lower case */
	OPCODE_SELECT = OPCODE_NAMED,
	OPCODE_MULTI = OPCODE_NAMED + 2,
	OPCODE_EXEC = OPCODE_NAMED + 4,
};

/* The opcode for exactly this spelling, or OPCODE_LITERAL. Slow: for filling tables. */
unsigned opcode_of(struct span name);
/* Empty for an opcode that stands for no name. */
struct span opcode_name(uint64_t opcode);

/* Appends a record, and returns its length in RESP. With a named opcode, argv[0] gives a length. */
size_t record_write(struct buffer *out, unsigned opcode, const struct span *argv, uint32_t argc);
size_t record_write_select(struct buffer *out, unsigned db);
void record_write_local(struct buffer *out, struct span records);
/* `argv` is the command that `bytes` spell in their own way; there may be none. */
void record_write_raw(struct buffer *out, struct span bytes, const struct span *argv,
		      uint32_t argc);

size_t record_resp_len(const struct span *argv, uint32_t argc);

struct record {
	unsigned opcode;
	uint32_t argc;	     /* 0 if it has no command for a replica to run */
	struct span wrapped; /* the bytes of OPCODE_RAW, or the records of OPCODE_LOCAL */
	size_t len, resp_len;
};

/*
 * Reads the record at the start of `input`, which may be damaged. Fills `argv` only if it has room
 * for all the arguments. Returns -EPROTO unless the record is whole, and for OPCODE_FRAME.
 */
int record_read(struct span input, struct record *record, struct span *argv, uint32_t room);

enum record_audience {
	RECORDS_FOR_REPLICA, /* exactly the history: leaves out what is local */
	RECORDS_FOR_DISK,    /* only what changes data: leaves out PING, REPLCONF and PUBLISH */
};

/* Reads whole records from the log one after another. Zero all but `rest`. */
struct record_cursor {
	struct span rest;
	struct record record;
	struct span *argv; /* the record's */
	struct span few[16];
};

/* A caller that stops before this is false must call record_cursor_end(). */
bool record_next(struct record_cursor *cursor);
void record_cursor_end(struct record_cursor *cursor);
/* Appends the cursor's record as RESP. This and the next may return -ENOMEM, part-way. */
int record_to_resp(struct buffer *out, const struct record_cursor *cursor,
		   enum record_audience audience);

/* Appends whole records from the log as RESP. */
int records_to_resp(struct buffer *out, struct span records, enum record_audience audience);
