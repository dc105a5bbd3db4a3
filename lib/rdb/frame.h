/* Finds where records end in bytes that arrive piece by piece, reading no byte twice. */
#pragma once

#include "rdb/reader.h"

#define RDB_FRAME_DEPTH_MAX 3

/* How far into one record it has come. It starts zeroed, and is again after each record. */
struct rdb_frame {
	const char *step;
	size_t offset;
	unsigned depth;
	struct {
		const char *first_step;
		uint64_t left;
	} loops[RDB_FRAME_DEPTH_MAX];
};

/*
 * Moves a reader that is at the start of a record to its end. If it fails with `rdb_cut_off`, call
 * again with the same record and more bytes. A module's record ends, here, with the module's id.
 */
void rdb_frame_record(struct rdb_frame *frame, struct rdb_reader *reader, unsigned version);

#define RDB_MODULE_NAME_BYTES 9

/* The name of a module's type, with a terminator, from its id. */
void rdb_module_name(char name[RDB_MODULE_NAME_BYTES + 1], uint64_t id);

/* The version that the first RDB_MAGIC_BYTES declare, known or not; 0 if they are not RDB's. */
unsigned rdb_read_magic(struct rdb_reader *reader);
