/* Replica migration: a primary that has lost its replicas gets one from the best supplied. */
#include "cluster/topology/internal.h"

/* Time for the replicas of a replaced primary to find the new one. */
#define ORPHAN_WAIT_MS 5000

/* Leaves in each `scratch` the number of working replicas, and returns the highest. */
static unsigned count_replicas(struct topology *topology)
{
	unsigned most = 0;

	FOR_EACH_PEER(peer, topology)
		peer->scratch = 0;
	FOR_EACH_PEER(peer, topology) {
		if (!peer->primary || peer_is(peer, CLUSTER_DOWN_FLAGS))
			continue;
		peer->primary->scratch++;
		most = MAX(most, peer->primary->scratch);
	}
	return most;
}

static struct cluster_peer *find_orphan(struct topology *topology)
{
	struct cluster_peer *found = NULL;

	FOR_EACH_PEER(peer, topology) {
		if (peer->scratch || !peer_votes(peer) || peer_is(peer, CLUSTER_FAILED) ||
		    !peer_is(peer, CLUSTER_ADOPTABLE))
			peer->orphaned_ms = 0;
		else if (!peer->orphaned_ms)
			peer->orphaned_ms = topology->now_ms;
		else if (!found && topology->now_ms - peer->orphaned_ms > ORPHAN_WAIT_MS)
			found = peer;
	}
	return found;
}

/* Every node picks the same one, that with the lowest id, and so only one moves. */
static const struct cluster_peer *find_spare(const struct topology *topology, unsigned most)
{
	FOR_EACH_PEER(peer, topology)
		if (peer->primary && peer->primary->scratch == most &&
		    !peer_is(peer, CLUSTER_DOWN_FLAGS))
			return peer;
	return NULL;
}

void adoption_tick(struct topology *topology)
{
	if (!topology->myself->primary)
		return;

	unsigned most = count_replicas(topology);
	struct cluster_peer *orphan = find_orphan(topology);

	if (orphan && topology->up && topology->options.replicas_migrate &&
	    most > MAX(topology->options.migration_barrier, 1) &&
	    find_spare(topology, most) == topology->myself)
		topology_follow(topology, orphan);
}
