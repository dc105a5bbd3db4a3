/* The machine's life, its rounds, and the views that it gives. */
#include "cluster/topology/internal.h"

/* How often a handover looks at the replication offset. */
#define HANDOVER_POLL_MS 2

struct topology *topology_create(const struct topology_options *options, struct random seed,
				 int64_t now_ms)
{
	struct topology *topology = mem_zalloc(sizeof(*topology));

	topology->options = *options;
	topology->random = seed;
	topology->now_ms = topology->tick_ms = now_ms;
	topology->ignored_type = BUS_NO_TYPE;
	TAILQ_INIT(&topology->links);
	TAILQ_INIT(&topology->queue);
	topology->myself = peer_add(topology, SPAN(""), CLUSTER_MYSELF | CLUSTER_PRIMARY);
	topology->myself->node.is_shrike = true;
	topology_changed_for_good(topology);
	return topology;
}

void topology_destroy(struct topology *topology)
{
	for (struct bus_link *link = TAILQ_FIRST(&topology->links), *next; link; link = next) {
		next = TAILQ_NEXT(link, entry);
		topology_free_link(topology, link);
	}
	FOR_EACH_PEER(peer, topology) {
		buffer_free(&peer->suspicions);
		mem_free(peer);
	}
	mem_free(topology->peers);
	buffer_free(&topology->bans);
	mem_free(topology);
}

void topology_announce(struct topology *topology, const struct cluster_node *announced)
{
	struct cluster_node *node = &topology->myself->node;

	if (announced->ip[0] || topology->announces_ip)
		SET_TEXT(node->ip, span_of(announced->ip));
	topology->announces_ip = announced->ip[0];
	SET_TEXT(node->hostname, span_of(announced->hostname));
	SET_TEXT(node->human_name, span_of(announced->human_name));
	node->plain_port = announced->plain_port;
	node->tls_port = announced->tls_port;
	node->bus_port = announced->bus_port;
	node->shard_port = announced->shard_port;
	node->shard_count = announced->shard_count;
	node->flags &= ~CLUSTER_NO_FAILOVER;
	node->flags |= topology->options.never_fails_over ? CLUSTER_NO_FAILOVER : 0;
	topology_changed(topology);
	FOR_EACH_PEER(peer, topology)
		if (!peer_is(peer, CLUSTER_HANDSHAKE))
			ping_send(topology, peer->link, BUS_PING);
}

void topology_reset(struct topology *topology, bool hard)
{
	struct cluster_peer *myself = topology->myself;
	char id[CLUSTER_ID_DIGITS + 1];

	peer_make_primary(topology, myself);
	myself->node.flags &= ~CLUSTER_ADOPTABLE;
	slots_transfer(topology, myself, NULL);
	slots_unmark_all(topology);
	handover_end(topology);
	for (unsigned i = topology->peer_count; i--;)
		if (topology->peers[i] != myself)
			peer_remove(topology, topology->peers[i]);
	make_up_id(topology, myself->node.shard_id);
	topology->candidacy = (struct candidacy){ 0 };
	topology->bans.len = 0;
	topology->down_until_ms = 0;
	topology_changed_for_good(topology);
	if (hard) {
		topology->current_epoch = topology->voted_epoch = myself->node.config_epoch = 0;
		make_up_id(topology, id);
		peer_rename(topology, myself, span_of(id));
	}
}

int64_t topology_step(struct topology *topology)
{
	if (topology->now_ms >= topology->tick_ms) {
		topology->tick_ms = topology->now_ms + TOPOLOGY_TICK_MS;
		topology->ticks++;
		bans_expire(topology);
		health_tick(topology);
		adoption_tick(topology);
	}
	handover_step(topology);
	candidacy_step(topology);

	int64_t due_ms = ASK_GUARD(topology, step, INT64_MAX);

	health_settle(topology);
	if (topology->handover.until_ms)
		due_ms = MIN(due_ms, topology->now_ms + HANDOVER_POLL_MS);
	return MIN(due_ms, topology->tick_ms);
}

static uint16_t index_of(const struct cluster_peer *peer)
{
	return peer ? peer->scratch : CLUSTER_NOBODY;
}

static int64_t unix_ms(const struct topology *topology, int64_t time_ms)
{
	return time_ms ? time_ms + topology->unix_offset_ms : 0;
}

struct cluster_view *topology_view(struct topology *topology)
{
	struct cluster_view *view = cluster_view_create(topology->peer_count);
	unsigned count = 0;

	health_settle(topology);
	topology->myself->node.offset = topology->data.offset;
	FOR_EACH_PEER(peer, topology)
		peer->scratch = count++;
	FOR_EACH_PEER(peer, topology)
		view->nodes[index_of(peer)] = (struct view_node){
			.node = peer->node,
			.primary = index_of(peer->primary),
			.connected = peer == topology->myself || link_is_open(peer->link),
			.ping_sent_ms = unix_ms(topology, peer->ping_sent_ms),
			.pong_received_ms = unix_ms(topology, peer->pong_received_ms),
		};
	for (unsigned slot = 0; slot < SLOT_COUNT; slot++) {
		view->owners[slot] = index_of(topology->owners[slot]);
		view->migrating_to[slot] = index_of(topology->migrating_to[slot]);
		view->importing_from[slot] = index_of(topology->importing_from[slot]);
	}
	view->up = topology->up;
	view->current_epoch = topology->current_epoch;
	view->myself = index_of(topology->myself);
	return view;
}
