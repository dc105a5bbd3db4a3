/*
 * Bytes that arrived ahead of a gap, copied to the heap. What is held is never thrown away while
 * the connection lives, so every SACK is honoured; at a limit it is the newcomer that is refused.
 */
#pragma once

#include "tcp/header.h"

#define REASSEMBLY_FLOW_MAX_BYTES (2 * MIB)
#define REASSEMBLY_TOTAL_MAX_BYTES (32 * MIB)

struct piece {
	struct piece *next;
	uint32_t seq, len;
	char data[]; /* followed by STREAM_OVERREAD_BYTES */
};

/* One connection's pieces. A pointer to it is NULL when there are none. */
struct reassembly;

/*
 * Copies the bytes that are not held yet. `total_bytes` is the memory of all the connections.
 * Returns -ENOBUFS at a limit, and -EEXIST when nothing was new.
 */
int reassembly_add(struct reassembly **held, struct counter *total_bytes, uint32_t seq,
		   struct span bytes);
/* Takes out the lowest piece if it starts at or before `seq`. The caller frees it. */
struct piece *reassembly_take(struct reassembly **held, struct counter *total_bytes, uint32_t seq);
void reassembly_free(struct reassembly **held, struct counter *total_bytes);

/* Lists up to `most` SACK blocks, the most recently touched first (RFC 2018 section 4). */
unsigned reassembly_blocks(const struct reassembly *held, struct seq_range *blocks, unsigned most);
