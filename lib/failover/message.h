/*
 * All that crosses the network or reaches a disk. Each message is a format byte, a kind byte, and
 * the fields of its struct as little-endian 64-bit words; a record's rosters leave out their unused
 * places.
 */
#pragma once

#include "failover/roster.h"

/* How long the last message from a host counts as its present state. */
#define FRESH_MS 500

enum poll_flag {
	POLL_STORED = 1 << 0,	 /* the voter has accepted `record`, and has it on disk */
	POLL_STOCK = 1 << 1,	 /* the group cannot be guarded */
	POLL_NOMINATED = 1 << 2, /* stand, if a majority says so */
	POLL_ORDERED = 1 << 3,	 /* stand: the leader of a failover says so */
	POLL_AFRESH = 1 << 4,	 /* `record` has no member left, or guards nothing */
};

struct ballot {
	uint64_t epoch, candidate;
};

/* What a voter tells a node, besides the newest record that it has seen. */
struct poll {
	struct party voter;
	uint64_t flags;
	uint64_t node_seat;
	struct ballot vote; /* as on disk */
	uint64_t highest_epoch, resigned_epoch;
	uint64_t successor; /* asks a primary to make way for this member */
	uint64_t founders;  /* voters needed for a first record */
	uint64_t voter_count, node_count, live_node_count;
};

enum status_flag {
	STATUS_READY = 1 << 0, /* not loading */
	STATUS_HAS_DATA = 1 << 1,
	STATUS_PRIMARY = 1 << 2, /* it follows no other node */
	STATUS_SERVING = 1 << 3, /* as the elected primary of `epoch` */
	STATUS_ASYNC = 1 << 4,
	STATUS_COPY = 1 << 5, /* it has synchronised with another node since it started */
};

/* What a node answers, besides the newest record that it has seen or proposed. */
struct status {
	uint64_t id, flags, priority;
	uint64_t epoch;		 /* the highest that it has followed or won */
	uint64_t standing_epoch; /* in which it asks for a vote, or 0 */
	uint64_t resigned_epoch; /* in which it has served and never will again */
	uint64_t data_epoch, offset;
};

/* What a replica and its primary tell each other before any data moves. */
struct member_greeting {
	struct party party;
	uint64_t epoch; /* from a primary, the one that it leads, or 0 */
	uint64_t lease_ms, has_data;
	uint64_t group; /* only in MESSAGE_SHARD_GREETING */
};

/* What a voter keeps on disk, besides the record that it has accepted. */
struct voter_state {
	uint64_t id;
	struct ballot vote;
};

enum message_kind {
	MESSAGE_POLL = 1,
	MESSAGE_STATUS,
	MESSAGE_GREETING,
	MESSAGE_VOTER_STATE,
	MESSAGE_SHARD_GREETING,
};

/* `fields` is the kind's struct. A greeting's record is NULL. */
void message_write(struct buffer *out, enum message_kind kind, const void *fields,
		   const struct group_record *record);
/* Returns false unless the bytes are exactly one message of that kind. */
bool message_read(struct span bytes, enum message_kind kind, void *fields,
		  struct group_record *record);
