/* Who owns which slot. Of two claims to one, that with the higher configEpoch wins. */
#include "cluster/topology/internal.h"

void topology_assign(struct topology *topology, unsigned slot, struct cluster_peer *owner)
{
	struct cluster_peer *former = topology->owners[slot];

	if (former) {
		slot_map_set(former->slots, slot, false);
		former->node.slot_count--;
	}
	if (owner) {
		slot_map_set(owner->slots, slot, true);
		owner->node.slot_count++;
	}
	topology->owners[slot] = owner;
	slot_map_set(topology->disowned, slot, false);
	topology_changed(topology);
}

void slots_transfer(struct topology *topology, struct cluster_peer *from, struct cluster_peer *to)
{
	for (unsigned slot = 0; slot < SLOT_COUNT && from->node.slot_count; slot++)
		if (topology->owners[slot] == from)
			topology_assign(topology, slot, to);
}

void topology_mark(struct topology *topology, unsigned slot, struct cluster_peer *migrating_to,
		   struct cluster_peer *importing_from)
{
	topology->migrating_to[slot] = migrating_to;
	topology->importing_from[slot] = importing_from;
	topology_changed(topology);
}

void slots_unmark_all(struct topology *topology)
{
	for (unsigned slot = 0; slot < SLOT_COUNT; slot++)
		topology_mark(topology, slot, NULL, NULL);
}

void topology_set_config_epoch(struct topology *topology, uint64_t epoch)
{
	topology->myself->node.config_epoch = epoch;
	topology->current_epoch = MAX(topology->current_epoch, epoch);
	topology_changed_for_good(topology);
}

bool topology_bump_epoch(struct topology *topology)
{
	uint64_t highest = topology->current_epoch, own = topology->myself->node.config_epoch;

	FOR_EACH_PEER(peer, topology)
		highest = MAX(highest, peer->node.config_epoch);
	if (own && own == highest)
		return false;
	topology_set_config_epoch(topology, highest + 1);
	return true;
}

void topology_follow(struct topology *topology, struct cluster_peer *primary)
{
	if (topology->myself->primary == primary)
		return;
	logger_print(LOGGER_NOTICE, "Becoming a replica of node %s", primary->node.id);
	peer_make_replica(topology, topology->myself, primary);
	slots_unmark_all(topology);
	handover_end(topology);
	topology->candidacy = (struct candidacy){ 0 };
	topology->data.primary_heard_ms = 0;
	pong_broadcast(topology);
}

void topology_take_over(struct topology *topology, uint64_t config_epoch)
{
	struct cluster_peer *myself = topology->myself, *former = myself->primary;

	peer_make_primary(topology, myself);
	if (former)
		slots_transfer(topology, former, myself);
	topology_set_config_epoch(topology, MAX(config_epoch, myself->node.config_epoch));
	handover_end(topology);
	topology->candidacy = (struct candidacy){ 0 };
	pong_broadcast(topology);
}

void topology_hand_over_slot(struct topology *topology, unsigned slot, struct cluster_peer *owner)
{
	struct cluster_peer *myself = topology->myself;
	bool imported = owner == myself && topology->importing_from[slot];
	bool given = owner != myself && topology->owners[slot] == myself;

	topology_assign(topology, slot, owner);
	if (given && !myself->node.slot_count && topology->options.replicas_migrate &&
	    ASK_GUARD(topology, may_follow, true, owner))
		topology_follow(topology, owner);
	if (!imported)
		return;
	topology_mark(topology, slot, NULL, NULL);
	topology_bump_epoch(topology);
	pong_broadcast(topology);
}

/* An owner that has given a slot away no longer defends it, however high its epoch. */
static bool is_defended(const struct topology *topology, unsigned slot)
{
	return topology->owners[slot] && !slot_map_has(topology->disowned, slot);
}

struct cluster_peer *slots_newer_owner(const struct topology *topology, const uint8_t *slots,
				       uint64_t epoch)
{
	for (unsigned slot = 0; slot < SLOT_COUNT; slot++)
		if (slot_map_has(slots, slot) && is_defended(topology, slot) &&
		    topology->owners[slot]->node.config_epoch > epoch)
			return topology->owners[slot];
	return NULL;
}

/* A slot that is being imported changes hands only when its source is replaced or gives it up. */
static bool may_take(struct topology *topology, unsigned slot, struct cluster_peer *claimant,
		     uint64_t epoch)
{
	const struct cluster_peer *owner = topology->owners[slot];

	return !topology->in_transaction &&
	       (!topology->importing_from[slot] || topology->importing_from[slot] == claimant ||
		!is_defended(topology, slot)) &&
	       (!is_defended(topology, slot) || owner->node.config_epoch < epoch) &&
	       (owner != topology->myself || ASK_GUARD(topology, yields, true, slot, claimant));
}

/* Returns how many slots the claimant has won from this node's shard. */
static unsigned grant_slots(struct topology *topology, struct cluster_peer *claimant,
			    const uint8_t *slots, uint64_t epoch)
{
	const struct cluster_peer *own_primary = primary_or_self(topology->myself);
	unsigned won = 0;

	for (unsigned slot = 0; slot < SLOT_COUNT; slot++) {
		const struct cluster_peer *owner = topology->owners[slot];

		if (owner == claimant) {
			slot_map_set(topology->disowned, slot, !slot_map_has(slots, slot));
		} else if (slot_map_has(slots, slot) && may_take(topology, slot, claimant, epoch)) {
			won += owner == own_primary;
			topology_assign(topology, slot, claimant);
		}
	}
	return won;
}

static void accept_claim(struct topology *topology, struct cluster_peer *claimant,
			 const uint8_t *slots, uint64_t epoch)
{
	const struct cluster_peer *own_primary = primary_or_self(topology->myself);
	bool differs = memcmp(slots, claimant->slots, SLOT_MAP_BYTES) != 0;

	peer_make_primary(topology, claimant);
	if (epoch > claimant->node.config_epoch) {
		claimant->node.config_epoch = epoch;
		topology_changed(topology);
	}
	if (!differs) {
		for (size_t i = 0; i < SLOT_MAP_BYTES; i += sizeof(uint64_t))
			store_u64(topology->disowned + i,
				  load_u64(topology->disowned + i) & ~load_u64(slots + i));
		return;
	}

	unsigned won = grant_slots(topology, claimant, slots, epoch);

	/* One who has nothing but this shard's slots has replaced its primary. */
	if (won && !own_primary->node.slot_count &&
	    (topology->options.replicas_migrate || won == claimant->node.slot_count) &&
	    ASK_GUARD(topology, may_follow, true, claimant))
		topology_follow(topology, claimant);
}

void update_receive(struct topology *topology, const struct bus_message *message)
{
	struct cluster_peer *owner = topology_find(topology, span_of(message->subject));

	if (owner && owner != topology->myself && owner->node.config_epoch < message->subject_epoch)
		accept_claim(topology, owner, message->subject_slots, message->subject_epoch);
}

static void correct_if_stale(struct topology *topology, struct cluster_peer *sender,
			     const struct bus_header *header)
{
	if (memcmp(header->slots, primary_or_self(sender)->slots, SLOT_MAP_BYTES) == 0)
		return;

	const struct cluster_peer *owner =
		slots_newer_owner(topology, header->slots, header->config_epoch);

	if (!owner || owner == sender)
		return;

	struct bus_message update = message_begin(topology, BUS_UPDATE);

	SET_TEXT(update.subject, span_of(owner->node.id));
	update.subject_epoch = owner->node.config_epoch;
	update.subject_slots = owner->slots;
	message_send(topology, link_is_open(sender->link) ? sender->link : sender->inbound_link,
		     &update);
}

/* Of two primaries with one configEpoch, that with the lower id takes a new one. */
static void resolve_collision(struct topology *topology, const struct cluster_peer *sender)
{
	const struct cluster_peer *myself = topology->myself;

	if (peer_is(myself, CLUSTER_PRIMARY) &&
	    myself->node.config_epoch == sender->node.config_epoch &&
	    strcmp(myself->node.id, sender->node.id) < 0)
		topology_set_config_epoch(topology, topology->current_epoch + 1);
}

/* Two links lead from a node, so a ping from before its promotion can arrive after the news. */
static bool predates_promotion(const struct topology *topology, const struct cluster_peer *sender,
			       const struct bus_header *header)
{
	return peer_votes(sender) && header->config_epoch < sender->node.config_epoch &&
	       sender->promoted_ms &&
	       topology->now_ms - sender->promoted_ms < topology->options.timeout_ms;
}

static void accept_replica(struct topology *topology, struct cluster_peer *sender,
			   const struct bus_header *header)
{
	struct cluster_peer *primary = topology_find(topology, span_of(header->primary));

	if (primary == sender || predates_promotion(topology, sender, header))
		return;
	/* It tells of its own successor, whose slots would otherwise have no owner for a while. */
	if (primary && primary != topology->myself && peer_votes(sender) &&
	    header->config_epoch > sender->node.config_epoch &&
	    header->config_epoch >= primary->node.config_epoch)
		accept_claim(topology, primary, header->slots, header->config_epoch);
	peer_make_replica(topology, sender, primary);
}

/* Replicas have no replicas of their own. */
static void skip_to_primary(struct topology *topology)
{
	const struct cluster_peer *followed = topology->myself->primary;

	if (followed && followed->primary && followed->primary != topology->myself &&
	    peer_is(followed->primary, CLUSTER_PRIMARY))
		topology_follow(topology, followed->primary);
}

void claim_receive(struct topology *topology, struct cluster_peer *sender,
		   const struct bus_header *header)
{
	if (header->primary[0]) {
		accept_replica(topology, sender, header);
	} else if (header->flags & CLUSTER_PRIMARY) {
		accept_claim(topology, sender, header->slots, header->config_epoch);
		resolve_collision(topology, sender);
	}
	correct_if_stale(topology, sender, header);
	skip_to_primary(topology);
}
