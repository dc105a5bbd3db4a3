/* Which node a voter takes for the primary, and which it would have in its place. */
#include "failover/voter_state.h"

/* Beyond down-after: the time that a failover with a leader gets before voters act without one. */
#define LEADER_GRACE_MS 1000
/* A nominee that has a majority is elected well within this. */
#define ELECTION_MS 3000
#define FORCE_ADVICE "INSYNC FORCE on a node promotes it, and may lose writes"

#define FOR_EACH_PEER(peer, voter)                     \
	for (const struct peer *peer = (voter)->peers; \
	     peer < (voter)->peers + (voter)->peer_count; peer++)

const struct peer *voter_peer(const struct voter *voter, uint64_t seat)
{
	FOR_EACH_PEER(peer, voter) {
		if (peer->seat == seat)
			return peer;
	}
	return NULL;
}

/* A node that answers at two addresses counts once. */
uint64_t voter_live_nodes(const struct voter *voter, uint64_t now_ms)
{
	struct roster live;

	live.count = 0;
	FOR_EACH_PEER(peer, voter) {
		if (peer_is_fresh(peer, now_ms) && !roster_has(&live, peer->status.id))
			roster_add(&live, (struct party){ peer->seat, peer->status.id });
	}
	return live.count;
}

const struct peer *voter_serving_peer(const struct voter *voter, uint64_t now_ms)
{
	const struct peer *serving = NULL;

	FOR_EACH_PEER(peer, voter) {
		if (!(peer->status.flags & STATUS_SERVING) || !peer_is_fresh(peer, now_ms) ||
		    peer->status.epoch != voter->newest.stamp.epoch)
			continue;
		if (peer->seat == voter->primary_seat)
			return voter->view.primary_down ? NULL : peer;
		serving = peer;
	}
	return serving;
}

const char *voter_primary(const struct voter *voter, uint64_t now_ms)
{
	const struct peer *peer = voter_guards(voter) ? voter_serving_peer(voter, now_ms) : NULL;

	return peer ? peer->address : NULL;
}

static bool is_ahead(const struct status *a, const struct status *b)
{
	if ((a->flags ^ b->flags) & STATUS_HAS_DATA)
		return a->flags & STATUS_HAS_DATA;
	return a->data_epoch != b->data_epoch ? a->data_epoch > b->data_epoch
					      : a->offset > b->offset;
}

/* Every member has every acknowledged write, so the operator's preference can come first. */
static bool is_better_member(const struct status *a, const struct status *b)
{
	if (a->priority != b->priority)
		return a->priority - 1 < b->priority - 1; /* 0 is last */
	if (a->data_epoch != b->data_epoch)
		return a->data_epoch > b->data_epoch;
	return a->offset != b->offset ? a->offset > b->offset : a->id < b->id;
}

static bool is_ready_member(const struct voter *voter, const struct peer *peer, uint64_t now_ms)
{
	return peer_is_fresh(peer, now_ms) && peer->status.flags & STATUS_READY &&
	       roster_has(&voter->newest.members, peer->status.id);
}

static const struct peer *best_member(const struct voter *voter, uint64_t other_than_seat,
				      uint64_t now_ms)
{
	const struct peer *best = NULL;

	FOR_EACH_PEER(peer, voter) {
		const struct status *status = &peer->status;

		if (peer->seat != other_than_seat && is_ready_member(voter, peer, now_ms) &&
		    (status->priority || status->flags & STATUS_PRIMARY) &&
		    (!best || is_better_member(status, &best->status)))
			best = peer;
	}
	return best;
}

const char *voter_choice(const struct voter *voter, uint64_t now_ms)
{
	const struct peer *peer = best_member(voter, voter->primary_seat, now_ms);

	return peer ? peer->address : NULL;
}

/* Only an answer proves it: a member that cannot be reached may still have its data. */
static bool all_members_are_lost(const struct voter *voter, uint64_t now_ms)
{
	const struct roster *members = &voter->newest.members;

	for (unsigned i = 0; i < members->count; i++) {
		const struct peer *peer = voter_peer(voter, members->parties[i].seat);

		if (!peer_is_fresh(peer, now_ms) || peer->status.id == members->parties[i].id)
			return false;
	}
	return true;
}

/* The node with the latest data. An empty one has to wait until every node has been heard. */
static const struct peer *best_survivor(const struct voter *voter, uint64_t now_ms)
{
	const struct peer *best = NULL;
	/* Among equals all voters must choose alike, though their hosts may disagree. */
	uint64_t favourite = voter_guards(voter) ? voter->newest.primary.seat : voter->primary_seat;

	FOR_EACH_PEER(peer, voter) {
		if (!peer_is_fresh(peer, now_ms))
			continue;
		if (!(peer->status.flags & STATUS_READY))
			return NULL;
		if (!best || is_ahead(&peer->status, &best->status) ||
		    (!is_ahead(&best->status, &peer->status) && best->seat != favourite &&
		     (peer->seat == favourite || peer->seat < best->seat)))
			best = peer;
	}
	if (best && !(best->status.flags & STATUS_HAS_DATA) &&
	    voter_live_nodes(voter, now_ms) < voter->view.node_count)
		return NULL;
	return best;
}

/* Before a first primary has served, any replica that has copied it has all its data. */
static const struct peer *best_copy(const struct voter *voter, uint64_t original_seat,
				    uint64_t now_ms)
{
	const struct peer *original = voter_peer(voter, original_seat), *best = NULL;
	bool was_empty = original && (original->status.flags & (STATUS_READY | STATUS_HAS_DATA)) ==
					     STATUS_READY;
	uint64_t needed = STATUS_READY | (was_empty ? 0 : STATUS_COPY | STATUS_HAS_DATA);

	FOR_EACH_PEER(peer, voter) {
		if (peer_is_fresh(peer, now_ms) && (peer->status.flags & needed) == needed &&
		    peer->status.priority &&
		    (!best || is_ahead(&peer->status, &best->status) ||
		     (!is_ahead(&best->status, &peer->status) &&
		      is_better_member(&peer->status, &best->status))))
			best = peer;
	}
	return best;
}

static bool knows_earlier_group(const struct voter *voter)
{
	FOR_EACH_PEER(peer, voter) {
		if (peer->status.data_epoch)
			return true;
	}
	return false;
}

/* With no record in force it is the host's primary, unless a node has data of an earlier group. */
static const struct peer *founder(const struct voter *voter, uint64_t now_ms)
{
	const struct peer *primary = voter_peer(voter, voter->primary_seat);
	/* Until there is a record, a cluster replaces a primary by Redis's election. */
	bool defers = voter->view.in_cluster && voter->view.primary_down;

	if (voter->stock || !peer_is_fresh(primary, now_ms))
		return NULL;
	if (voter->newest.stamp.epoch || !knows_earlier_group(voter))
		return primary->status.flags & STATUS_PRIMARY && !defers ? primary : NULL;
	/* A cluster's voters change, so the record may be with others. */
	if (voter->view.in_cluster && voter_live_nodes(voter, now_ms) < voter->view.node_count)
		return NULL;
	return best_survivor(voter, now_ms);
}

static bool is_headless(const struct voter *voter, uint64_t now_ms)
{
	return !voter_serving_peer(voter, now_ms) &&
	       (voter->view.primary_down ||
		peer_is_fresh(voter_peer(voter, voter->primary_seat), now_ms));
}

/* The group's first primary has died before there was any record. */
static bool is_orphaned(const struct voter *voter, uint64_t now_ms)
{
	return !voter->newest.stamp.epoch && !voter->stock && !voter->view.in_cluster &&
	       voter->view.primary_down &&
	       !peer_is_fresh(voter_peer(voter, voter->primary_seat), now_ms) &&
	       !knows_earlier_group(voter);
}

static struct nomination successor(const struct voter *voter, uint64_t now_ms)
{
	if (!voter_guards(voter))
		return (struct nomination){ best_copy(voter, voter->primary_seat, now_ms), true };
	if (all_members_are_lost(voter, now_ms))
		return (struct nomination){ best_survivor(voter, now_ms), true };

	const struct peer *member = best_member(voter, 0, now_ms);

	if (member || !record_is_forming(&voter->newest))
		return (struct nomination){ member, false };
	return (struct nomination){ best_copy(voter, voter->newest.primary.seat, now_ms), true };
}

static void warn(struct voter *voter, const char *text)
{
	if (voter->warning != text)
		voter->ops->notice(voter->host, text);
	voter->warning = text;
}

/* A member that answers and is not nominated has been barred by its settings. */
static const char *why_nobody_is_nominated(const struct voter *voter, uint64_t now_ms)
{
	FOR_EACH_PEER(peer, voter) {
		if (!is_ready_member(voter, peer, now_ms))
			continue;
		return voter->view.in_cluster
			       ? "Only a replica with cluster-replica-no-failover has every "
				 "acknowledged write. CLUSTER FAILOVER FORCE on it loses nothing"
			       : "Only a replica with replica-priority 0 has every acknowledged "
				 "write. REPLICAOF NO ONE on it loses nothing";
	}
	return "No reachable node is known to have every acknowledged write. "
	       "Waiting for one; " FORCE_ADVICE;
}

struct nomination voter_nominate(struct voter *voter, uint64_t now_ms)
{
	if (!(voter_guards(voter) ? is_headless(voter, now_ms) : is_orphaned(voter, now_ms))) {
		voter->headless_since_ms = 0;
		voter->warning = NULL;
		return (struct nomination){ voter_guards(voter) ? NULL : founder(voter, now_ms),
					    !voter_guards(voter) };
	}
	if (!voter->headless_since_ms)
		voter->headless_since_ms = now_ms;

	bool is_urgent = voter->view.in_cluster && voter->view.primary_down;
	uint64_t due_ms = voter->headless_since_ms +
			  (is_urgent ? 0 : voter->view.down_after_ms + LEADER_GRACE_MS);

	if (now_ms < due_ms)
		return (struct nomination){ 0 };

	struct nomination nomination = successor(voter, now_ms);

	if (!nomination.peer)
		warn(voter, why_nobody_is_nominated(voter, now_ms));
	else if (now_ms >= due_ms + ELECTION_MS)
		warn(voter, "No node has been elected: that takes a majority of the listed voters. "
			    "Waiting for them; " FORCE_ADVICE);
	return nomination;
}
