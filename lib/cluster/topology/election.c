/* Redis's election: a replica of a failed primary asks the other primaries for a new epoch. */
#include "cluster/topology/internal.h"

/* Time for the news of the failure to reach every voter. */
#define DELAY_MS 500
#define RANK_DELAY_MS 1000
#define BALLOT_MIN_MS 2000

static int64_t ballot_ms(const struct topology *topology)
{
	return MAX(2 * topology->options.timeout_ms, BALLOT_MIN_MS);
}

static bool has_fresh_data(const struct topology *topology)
{
	const struct topology_options *options = &topology->options;
	int64_t age_ms = topology->now_ms - topology->data.primary_heard_ms;

	/* The first timeout is what it took to notice the failure. */
	return !options->validity_factor ||
	       (topology->data.primary_heard_ms &&
		(age_ms - topology->data.ping_period_ms) / (options->validity_factor + 1) <=
			options->timeout_ms);
}

static bool has_cause_to_stand(struct topology *topology)
{
	const struct cluster_peer *primary = topology->myself->primary;

	return primary && primary->node.slot_count &&
	       (topology->handover.may_stand ||
		(peer_is(primary, CLUSTER_FAILED) && !topology->options.never_fails_over &&
		 has_fresh_data(topology))) &&
	       ASK_GUARD(topology, may_stand, true);
}

static bool is_sibling(const struct topology *topology, const struct cluster_peer *peer)
{
	return peer != topology->myself && peer->primary == topology->myself->primary;
}

/* Replicas with more of the data stand first. */
static void give_way(struct topology *topology)
{
	struct candidacy *candidacy = &topology->candidacy;
	unsigned rank = 0;

	FOR_EACH_PEER(peer, topology)
		rank += is_sibling(topology, peer) && !peer_is(peer, CLUSTER_NO_FAILOVER) &&
			peer->node.offset > topology->data.offset;
	if (rank <= candidacy->rank)
		return;
	candidacy->start_ms += (int64_t)(rank - candidacy->rank) * RANK_DELAY_MS;
	candidacy->rank = rank;
}

static void schedule(struct topology *topology)
{
	topology->candidacy = (struct candidacy){ .start_ms = topology->now_ms };
	if (topology->handover.may_stand)
		return;
	topology->candidacy.start_ms +=
		DELAY_MS + (int64_t)random_below(&topology->random, DELAY_MS);
	FOR_EACH_PEER(peer, topology)
		if (is_sibling(topology, peer))
			ping_send(topology, peer->link, BUS_PONG);
}

static void ask_for_votes(struct topology *topology)
{
	topology->candidacy.epoch = ++topology->current_epoch;
	topology_changed_for_good(topology);
	logger_print(LOGGER_NOTICE, "Standing for election in epoch %" PRIu64 ", with rank %u",
		     topology->current_epoch, topology->candidacy.rank);

	struct bus_message request = message_begin(topology, BUS_VOTE_REQUEST);

	request.header.planned = topology->handover.may_stand;
	message_broadcast(topology, &request);
}

void candidacy_step(struct topology *topology)
{
	struct candidacy *candidacy = &topology->candidacy;

	if (!has_cause_to_stand(topology))
		return;
	if (!candidacy->start_ms ||
	    topology->now_ms - candidacy->start_ms > 2 * ballot_ms(topology))
		schedule(topology);
	if (!candidacy->epoch && !topology->handover.may_stand)
		give_way(topology);
	if (topology->now_ms < candidacy->start_ms ||
	    topology->now_ms - candidacy->start_ms > ballot_ms(topology))
		return;
	if (!candidacy->epoch) {
		ask_for_votes(topology);
	} else if (candidacy->votes >= majority_of(topology_voter_count(topology))) {
		logger_print(LOGGER_NOTICE, "Failover election won in epoch %" PRIu64,
			     candidacy->epoch);
		topology_take_over(topology, candidacy->epoch);
	}
}

void vote_receive(struct topology *topology, struct cluster_peer *voter,
		  const struct bus_header *header)
{
	struct candidacy *candidacy = &topology->candidacy;

	if (!candidacy->epoch || !peer_votes(voter) || header->current_epoch < candidacy->epoch ||
	    voter->granted_epoch == candidacy->epoch)
		return;
	voter->granted_epoch = candidacy->epoch;
	candidacy->votes++;
}

static const char *objection_to(struct topology *topology, const struct cluster_peer *candidate,
				const struct bus_header *header)
{
	const struct cluster_peer *primary = candidate->primary;

	if (header->current_epoch < topology->current_epoch)
		return "its epoch is past";
	if (topology->voted_epoch == topology->current_epoch)
		return "this node has voted in that epoch";
	if (!primary)
		return "it is not known as a replica";
	if (!peer_is(primary, CLUSTER_FAILED) && !header->planned)
		return "its primary has not failed";
	if (primary->voted_ms && !header->planned &&
	    topology->now_ms - primary->voted_ms < 2 * topology->options.timeout_ms)
		return "a replica of that primary has just had a vote";
	if (slots_newer_owner(topology, header->slots, header->config_epoch))
		return "it claims a slot that has moved on";
	if (!ASK_GUARD(topology, may_vote, true, candidate))
		return "its shard has an in-sync set";
	return NULL;
}

void vote_request_receive(struct topology *topology, struct cluster_peer *candidate,
			  const struct bus_header *header)
{
	if (!peer_votes(topology->myself))
		return;

	const char *objection = objection_to(topology, candidate, header);

	if (objection) {
		logger_print(LOGGER_NOTICE, "No vote for %s in epoch %" PRIu64 ": %s",
			     candidate->node.id, header->current_epoch, objection);
		return;
	}
	topology->voted_epoch = topology->current_epoch;
	candidate->primary->voted_ms = topology->now_ms;
	topology->owed_vote = candidate;
	topology_changed_for_good(topology);
}

void topology_saved(struct topology *topology, uint64_t written)
{
	struct cluster_peer *candidate = topology->owed_vote;

	if (!candidate || written != topology->voted_epoch)
		return;
	topology->owed_vote = NULL;

	struct bus_message vote = message_begin(topology, BUS_VOTE);

	/* With a later epoch it could be counted in the candidate's next election. */
	vote.header.current_epoch = written;
	logger_print(LOGGER_NOTICE, "Voting for %s in epoch %" PRIu64, candidate->node.id, written);
	message_send(topology,
		     link_is_open(candidate->link) ? candidate->link : candidate->inbound_link,
		     &vote);
}
