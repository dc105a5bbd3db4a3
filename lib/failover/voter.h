/*
 * One voter of one group. Its host polls every data node that it knows with voter_request() and
 * voter_reply(), one request at a time for each, and keeps the voter's state on disk. Nodes are
 * named by their addresses, as text that the voter only compares.
 */
#pragma once

#include "base/base.h"

#define VOTER_POLL_PERIOD_MS 50
#define VOTER_ADDRESS_BYTES_MAX 288

/* None of these may call the voter. */
struct voter_ops {
	/* Replace the state on disk, sync it, and then call voter_stored(). One at a time. */
	void (*store)(void *host, struct span state);
	/* There is news: poll each node as soon as its last request has been answered. */
	void (*hurry)(void *host);
	/* A line for the log. */
	void (*notice)(void *host, const char *text);
};

/* What the host's own monitoring says. The strings are needed only during the call. */
struct voter_view {
	const char *own_address; /* as announced: it tells a voter that has lost its state */
	const char *primary;	 /* the node that the host names to clients */
	bool primary_down;	 /* by a quorum */
	bool stock;		 /* some node or voter of the group does not speak this protocol */
	bool in_cluster; /* no failover has a leader, and one voter may be all that there is */
	unsigned quorum;
	unsigned voter_count, node_count; /* all that it knows, with itself and the primary */
	uint64_t down_after_ms;
};

struct voter;

/* `state` is what was last stored, or empty; `fresh_id` is random. NULL if the state is damaged. */
struct voter *voter_create(const struct voter_ops *ops, void *host, struct span state,
			   uint64_t fresh_id);
void voter_destroy(struct voter *voter);

/* Before the first request, and then whenever the view may have changed or a poll is due. */
void voter_observe(struct voter *voter, const struct voter_view *view, uint64_t now_ms);
void voter_stored(struct voter *voter);

void voter_request(struct voter *voter, const char *address, uint64_t now_ms, struct buffer *out);
/* Returns -EPROTO for bytes that no member of this version sends. */
int voter_reply(struct voter *voter, const char *address, struct span reply, uint64_t now_ms);

/* Whether the rules are in force. If not, the host fails over in its own way. */
bool voter_guards(const struct voter *voter);

/* The addresses that these return are valid until the next voter_reply(); NULL is for none. */

/* The node that is serving as the elected primary. It overrules whatever the host has heard. */
const char *voter_primary(const struct voter *voter, uint64_t now_ms);
/* The best node, other than the host's primary, that can be promoted without loss. */
const char *voter_choice(const struct voter *voter, uint64_t now_ms);

/*
 * For the leader of a failover: has that node stand for election, after the primary, if it is still
 * serving, has drained and stepped down. voter_primary() tells when it has won. A group with no
 * primary and no leader elects one by itself, a little later.
 */
void voter_promote(struct voter *voter, const char *address, uint64_t now_ms);
