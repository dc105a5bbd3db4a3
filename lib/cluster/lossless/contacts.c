/* Nodes by seat and by shard, and the choice of voters among them. */
#include <stdlib.h>

#include "cluster/lossless/state.h"

/* Every voter hears from every member five times a second, so a large cluster has only so many. */
#define VOTERS_MAX 9

struct contact *contact_of(struct cluster_peer *peer)
{
	struct contact *contact = peer->guard_state;

	if (!contact)
		contact = peer->guard_state = mem_zalloc(sizeof(*contact));
	contact->peer = peer;
	contact->seat = seat_of(peer->node.id);
	contact->group = seat_of(peer->node.shard_id);
	return contact;
}

void contact_free(struct cluster_peer *peer)
{
	struct contact *contact = peer->guard_state;

	if (!contact)
		return;
	mem_free(contact->heard);
	mem_free(contact->question);
	mem_free(contact->owed);
	mem_free(contact);
	peer->guard_state = NULL;
}

struct contact *contact_at(const struct guard *guard, uint64_t seat)
{
	FOR_EACH_CONTACT(contact, guard)
		if (contact->seat == seat)
			return contact;
	return NULL;
}

/* One that has been replaced keeps the role, as others see it, until it returns. */
struct contact *shard_primary(const struct guard *guard, uint64_t group)
{
	struct contact *best = NULL;

	FOR_EACH_CONTACT(contact, guard)
		if (contact->group == group && peer_is(contact->peer, CLUSTER_PRIMARY) &&
		    (!best || contact->peer->node.config_epoch > best->peer->node.config_epoch))
			best = contact;
	return best;
}

struct nominee {
	const char *ip;
	uint64_t seat;
};

static int by_address(const void *a, const void *b)
{
	const struct nominee *left = a, *right = b;
	int order = strcmp(left->ip, right->ip);

	return order ? order : (left->seat > right->seat) - (left->seat < right->seat);
}

/*
 * One from each ninth of the list of addresses, so that they are spread over hosts and subnets as
 * the primaries are. Taking the lowest seat keeps the choice steady when the list shifts.
 */
static struct roster spread(struct nominee *nominees, size_t count)
{
	struct roster voters = { MIN(count, VOTERS_MAX) };

	qsort(nominees, count, sizeof(*nominees), by_address);
	for (size_t i = 0; i < count; i++) {
		struct party *voter = &voters.parties[i * voters.count / count];

		if (!voter->seat || nominees[i].seat < voter->seat)
			voter->seat = nominees[i].seat;
	}
	return voters;
}

/* Primaries with slots, or any primaries while no slot has been assigned. */
static struct roster choose_voters(const struct guard *guard)
{
	struct nominee *nominees = mem_alloc(guard->topology->peer_count * sizeof(*nominees));
	bool needs_slots = topology_voter_count(guard->topology);
	size_t count = 0;

	FOR_EACH_CONTACT(contact, guard)
		if (needs_slots ? peer_votes(contact->peer)
				: peer_is(contact->peer, CLUSTER_PRIMARY))
			nominees[count++] =
				(struct nominee){ contact->peer->node.ip, contact->seat };

	struct roster voters = spread(nominees, count);

	mem_free(nominees);
	return voters;
}

void contacts_survey(struct guard *guard)
{
	const struct topology *topology = guard->topology;

	guard->shard = (struct member_shard){ .group = guard_group(topology),
					      .never_stands = topology->options.never_fails_over };
	guard->shard_size = 0;
	FOR_EACH_PEER(peer, topology) {
		if (peer_is(peer, CLUSTER_HANDSHAKE))
			continue;
		guard->shard_size += contact_of(peer)->group == guard->shard.group;
		guard->shard.has_stock |= peer->heard_ms && !peer->node.is_shrike;
	}
	guard->shard.voters = choose_voters(guard);
	guard->survey_ms = topology->now_ms + TOPOLOGY_TICK_MS;
}

uint64_t guard_group(const struct topology *topology)
{
	return seat_of(topology->myself->node.shard_id);
}

bool guard_expects_voters(const struct topology *topology)
{
	FOR_EACH_PEER(peer, topology)
		if (peer->primary == topology->myself)
			return true;
	return peer_is(topology->myself, CLUSTER_REPLICA);
}
