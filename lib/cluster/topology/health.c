/* Pinging, suspecting and failing nodes, and whether the cluster is up. */
#include "cluster/topology/internal.h"

#define HANDSHAKE_MIN_MS 1000
#define TICKS_PER_RANDOM_PING 10
#define RANDOM_PING_SAMPLES 5
/* These two count timeouts. */
#define SUSPICION_LIFE 2
#define FAILOVER_ALLOWANCE 2
#define REJOIN_MIN_MS 500
#define REJOIN_MAX_MS 5000

unsigned topology_voter_count(const struct topology *topology)
{
	unsigned count = 0;

	FOR_EACH_PEER(peer, topology)
		count += peer_votes(peer);
	return count;
}

/* Keeps those that are not the accuser's, and were heard at or after this time. */
static void sift_suspicions(struct cluster_peer *peer, const struct cluster_peer *accuser,
			    int64_t since_ms)
{
	struct suspicion *all = (struct suspicion *)peer->suspicions.data;
	size_t kept = 0;

	for (size_t i = 0; i < peer->suspicions.len / sizeof(*all); i++)
		if (all[i].accuser != accuser && all[i].heard_ms >= since_ms)
			all[kept++] = all[i];
	peer->suspicions.len = kept * sizeof(*all);
}

void suspicion_withdraw(struct cluster_peer *peer, const struct cluster_peer *accuser)
{
	sift_suspicions(peer, accuser, INT64_MIN);
}

unsigned topology_suspicion_count(struct topology *topology, struct cluster_peer *peer)
{
	sift_suspicions(peer, NULL,
			topology->now_ms - SUSPICION_LIFE * topology->options.timeout_ms);
	return peer->suspicions.len / sizeof(struct suspicion);
}

void health_mark_failed(struct topology *topology, struct cluster_peer *peer)
{
	peer->node.flags = (peer->node.flags & ~CLUSTER_SUSPECTED) | CLUSTER_FAILED;
	peer->failed_ms = topology->now_ms;
	topology_changed(topology);
}

static void fail_if_most_agree(struct topology *topology, struct cluster_peer *peer)
{
	if (!peer_is(peer, CLUSTER_SUSPECTED))
		return;

	unsigned count = topology_suspicion_count(topology, peer);
	const struct suspicion *all = (const struct suspicion *)peer->suspicions.data;
	unsigned agreeing = peer_votes(topology->myself);

	for (unsigned i = 0; i < count; i++)
		agreeing += peer_votes(all[i].accuser);
	if (agreeing < majority_of(topology_voter_count(topology)))
		return;
	logger_print(LOGGER_NOTICE, "Node %s (%s) has failed, as most primaries agree",
		     peer->node.id, peer->node.human_name);
	health_mark_failed(topology, peer);

	struct bus_message message = message_begin(topology, BUS_FAIL);

	SET_TEXT(message.subject, span_of(peer->node.id));
	message_broadcast(topology, &message);
}

void suspicion_note(struct topology *topology, struct cluster_peer *peer,
		    const struct cluster_peer *accuser)
{
	size_t before = peer->suspicions.len;

	suspicion_withdraw(peer, accuser);
	if (peer->suspicions.len == before)
		logger_print(LOGGER_VERBOSE, "Node %s (%s) reported node %s (%s) as not reachable.",
			     accuser->node.id, accuser->node.human_name, peer->node.id,
			     peer->node.human_name);
	*(struct suspicion *)buffer_extend(&peer->suspicions, sizeof(struct suspicion)) =
		(struct suspicion){ accuser, topology->now_ms };
	fail_if_most_agree(topology, peer);
}

void health_answered(struct topology *topology, struct cluster_peer *peer)
{
	int64_t allowance_ms = FAILOVER_ALLOWANCE * topology->options.timeout_ms;

	peer->pong_received_ms = topology->now_ms;
	peer->ping_sent_ms = 0;
	/* A failover that has begun is left to finish. */
	if (!peer_is(peer, CLUSTER_DOWN_FLAGS) ||
	    (peer_is(peer, CLUSTER_FAILED) && peer_votes(peer) &&
	     topology->now_ms - peer->failed_ms <= allowance_ms))
		return;
	logger_print(LOGGER_NOTICE, "Node %s (%s) answers again", peer->node.id,
		     peer->node.human_name);
	peer->node.flags &= ~CLUSTER_DOWN_FLAGS;
	topology_changed(topology);
}

static bool may_be_pinged(const struct cluster_peer *peer)
{
	return link_is_open(peer->link) && !peer->ping_sent_ms;
}

static void ping_the_stalest_of_a_few(struct topology *topology)
{
	struct cluster_peer *stalest = NULL;

	for (unsigned i = 0; i < RANDOM_PING_SAMPLES; i++) {
		struct cluster_peer *peer =
			topology->peers[random_below(&topology->random, topology->peer_count)];

		if (may_be_pinged(peer) &&
		    (!stalest || peer->pong_received_ms < stalest->pong_received_ms))
			stalest = peer;
	}
	if (stalest)
		ping_send(topology, stalest->link, BUS_PING);
}

/* Returns whether the peer has just become a suspect. */
static bool probe(struct topology *topology, struct cluster_peer *peer)
{
	int64_t now_ms = topology->now_ms, timeout_ms = topology->options.timeout_ms;
	int64_t period_ms = topology->options.ping_period_ms;

	if (may_be_pinged(peer) &&
	    now_ms - peer->pong_received_ms > (period_ms ? period_ms : timeout_ms / 2))
		ping_send(topology, peer->link, BUS_PING);

	int64_t silent_ms =
		peer->ping_sent_ms ? now_ms - MAX(peer->ping_sent_ms, peer->heard_ms) : 0;

	/* The fault may be the connection's. */
	if (peer->link && silent_ms > timeout_ms / 2 &&
	    now_ms - peer->link->created_ms > timeout_ms)
		topology_drop_link(topology, peer->link);
	if (!peer->link && !peer_is(peer, CLUSTER_NO_ADDRESS))
		peer_dial(topology, peer);
	if (silent_ms <= timeout_ms || peer_is(peer, CLUSTER_DOWN_FLAGS | CLUSTER_HANDSHAKE))
		return false;
	peer->node.flags |= CLUSTER_SUSPECTED;
	topology->unpublished = true;
	fail_if_most_agree(topology, peer);
	return peer_is(peer, CLUSTER_SUSPECTED) && peer_votes(peer);
}

static void abandon_old_handshakes(struct topology *topology)
{
	int64_t since_ms = topology->now_ms - MAX(topology->options.timeout_ms, HANDSHAKE_MIN_MS);

	for (unsigned i = topology->peer_count; i--;)
		if (peer_is(topology->peers[i], CLUSTER_HANDSHAKE) &&
		    topology->peers[i]->created_ms < since_ms)
			peer_remove(topology, topology->peers[i]);
}

void health_tick(struct topology *topology)
{
	bool suspects_a_primary = false;

	abandon_old_handshakes(topology);
	if (topology->ticks % TICKS_PER_RANDOM_PING == 0)
		ping_the_stalest_of_a_few(topology);
	FOR_EACH_PEER(peer, topology)
		if (peer != topology->myself)
			suspects_a_primary |= probe(topology, peer);
	/* The voters then agree a round of pings sooner. */
	if (suspects_a_primary && peer_votes(topology->myself))
		FOR_EACH_PEER(peer, topology)
			if (peer_votes(peer))
				ping_send(topology, peer->link, BUS_PONG);
}

void health_settle(struct topology *topology)
{
	unsigned voters = 0, reachable = 0, served_slots = 0;

	FOR_EACH_PEER(peer, topology) {
		voters += peer_votes(peer);
		reachable += peer_votes(peer) && !peer_is(peer, CLUSTER_DOWN_FLAGS);
		served_slots += peer_is(peer, CLUSTER_FAILED) ? 0 : peer->node.slot_count;
	}

	bool up = reachable >= majority_of(voters);

	/* A primary that has been cut off waits to hear whether it has been replaced. */
	if (!up && voters)
		topology->down_until_ms =
			topology->now_ms +
			MIN(MAX(topology->options.timeout_ms, REJOIN_MIN_MS), REJOIN_MAX_MS);
	if ((topology->options.needs_full_coverage && served_slots < SLOT_COUNT) ||
	    (peer_is(topology->myself, CLUSTER_PRIMARY) &&
	     topology->now_ms < topology->down_until_ms))
		up = false;
	if (up == topology->up)
		return;
	logger_print(up ? LOGGER_NOTICE : LOGGER_WARNING, "Cluster state changed: %s",
		     up ? "ok" : "fail");
	topology->up = up;
	topology->unpublished = true;
}
