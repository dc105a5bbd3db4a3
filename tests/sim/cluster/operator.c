/* What an operator does to a cluster, and what they check. */
#include "world.h"

#define FORMING_LIMIT_MS 120000

static bool all_know_each_other(struct world *world)
{
	FOR_EACH_HOST(host, world)
		FOR_EACH_HOST(other, world)
			if (host->topology && other->topology && !host_peer(host, other))
				return false;
	return true;
}

static const char *primary_id(const struct cluster_peer *peer)
{
	return peer->primary ? peer->primary->node.id : "";
}

static bool knows_truly(const struct host *host, const struct host *other)
{
	const struct cluster_peer *known = host_peer(host, other), *real = other->topology->myself;
	unsigned compared = CLUSTER_PRIMARY | CLUSTER_REPLICA | CLUSTER_SUSPECTED | CLUSTER_FAILED;

	return known && !((known->node.flags ^ real->node.flags) & compared) &&
	       strcmp(primary_id(known), primary_id(real)) == 0 &&
	       strcmp(known->node.shard_id, real->node.shard_id) == 0 &&
	       memcmp(known->slots, real->slots, SLOT_MAP_BYTES) == 0 &&
	       (real->primary ? peer_is(real->primary, CLUSTER_PRIMARY)
			      : known->node.config_epoch == real->node.config_epoch);
}

bool world_is_settled(struct world *world)
{
	unsigned served_slots = 0;

	FOR_EACH_HOST(host, world) {
		if (!host->topology)
			continue;
		if (!host->topology->up)
			return false;
		served_slots += host->topology->myself->node.slot_count;
		FOR_EACH_HOST(other, world)
			if (other->topology && !knows_truly(host, other))
				return false;
	}
	return served_slots == SLOT_COUNT;
}

int64_t world_form(struct world *world, unsigned primaries, unsigned replicas_each)
{
	int64_t start_ms = world->now_ms;

	for (unsigned i = 0; i < primaries * (1 + replicas_each); i++) {
		struct host *host = world_add_host(world);

		topology_set_config_epoch(host->topology, i + 1);
		if (i)
			host_meet(host, world->hosts);
	}
	for (unsigned slot = 0; slot < SLOT_COUNT; slot++) {
		struct topology *topology = world->hosts[slot * primaries / SLOT_COUNT].topology;

		topology_assign(topology, slot, topology->myself);
	}
	if (world_run_until(world, all_know_each_other, FORMING_LIMIT_MS) < 0)
		return -1;
	for (struct host *host = world->hosts + primaries; host < world->hosts + world->host_count;
	     host++)
		topology_follow(host_command(host),
				host_peer(host, &world->hosts[host->index % primaries]));
	if (world_run_until(world, world_is_settled, FORMING_LIMIT_MS) < 0)
		return -1;
	return world->now_ms - start_ms;
}

struct host *world_owner(struct world *world, unsigned slot)
{
	struct host *owner = NULL;

	FOR_EACH_HOST(host, world) {
		if (!host->topology || host->topology->owners[slot] != host->topology->myself)
			continue;
		if (owner)
			return NULL;
		owner = host;
	}
	return owner;
}
