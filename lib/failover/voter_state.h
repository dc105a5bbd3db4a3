/* The inside of a voter. */
#pragma once

#include "failover/message.h"
#include "failover/voter.h"

#define PEERS_MAX (2 * ROSTER_MAX)

/* A data node that has answered. */
struct peer {
	uint64_t seat, heard_ms;
	struct status status;
	char address[VOTER_ADDRESS_BYTES_MAX];
};

/* What the voter would like to see elected. */
struct nomination {
	const struct peer *peer;
	bool afresh;
};

struct voter {
	const struct voter_ops *ops;
	void *host;
	struct voter_view view; /* without its strings */
	uint64_t seat, primary_seat;

	struct voter_state state;
	struct group_record accepted;
	struct group_record newest; /* seen anywhere; never before `accepted` */
	/* Nodes hear only what is on disk. */
	struct {
		struct ballot vote;
		struct stamp stamp;
	} storing, stored;
	bool is_dirty, is_storing;

	struct peer peers[PEERS_MAX];
	unsigned peer_count;
	uint64_t highest_epoch, resigned_epoch;
	bool stock;

	struct nomination nomination;
	uint64_t headless_since_ms; /* 0 while the group seems to have a primary */
	const char *warning;	    /* the last that has been logged since then */
	struct {
		uint64_t seat, epoch, until_ms;
	} order;
};

static inline bool peer_is_fresh(const struct peer *peer, uint64_t now_ms)
{
	return peer && now_ms < peer->heard_ms + FRESH_MS;
}

/* NULL if it has never answered. */
const struct peer *voter_peer(const struct voter *voter, uint64_t seat);
const struct peer *voter_serving_peer(const struct voter *voter, uint64_t now_ms);
uint64_t voter_live_nodes(const struct voter *voter, uint64_t now_ms);
struct nomination voter_nominate(struct voter *voter, uint64_t now_ms);
