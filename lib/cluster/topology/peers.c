/* The table of known nodes, their addresses and roles, and the forgotten ones. */
#include "cluster/topology/internal.h"

void make_up_id(struct topology *topology, char id[CLUSTER_ID_DIGITS + 1])
{
	for (unsigned i = 0; i < CLUSTER_ID_DIGITS; i++)
		id[i] = "0123456789abcdef"[random_below(&topology->random, 16)];
	id[CLUSTER_ID_DIGITS] = '\0';
}

/* The index of the first peer whose id is not below this one. */
static unsigned place_of(const struct topology *topology, struct span id)
{
	unsigned low = 0, high = topology->peer_count;

	while (low < high) {
		unsigned middle = (low + high) / 2;
		struct span other = { topology->peers[middle]->node.id, CLUSTER_ID_DIGITS };

		if (span_compare(other, id) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

struct cluster_peer *topology_find(const struct topology *topology, struct span id)
{
	unsigned place = place_of(topology, id);
	struct cluster_peer *peer = place < topology->peer_count ? topology->peers[place] : NULL;

	return peer && span_equal(span_of(peer->node.id), id) && !peer_is(peer, CLUSTER_HANDSHAKE)
		       ? peer
		       : NULL;
}

static void list_peer(struct topology *topology, struct cluster_peer *peer)
{
	unsigned place = place_of(topology, span_of(peer->node.id));
	size_t size = sizeof(struct cluster_peer *);

	topology->peers = mem_realloc(topology->peers, (topology->peer_count + 1) * size);
	memmove(topology->peers + place + 1, topology->peers + place,
		(topology->peer_count++ - place) * size);
	topology->peers[place] = peer;
	topology_changed(topology);
}

static void unlist_peer(struct topology *topology, const struct cluster_peer *peer)
{
	unsigned place = place_of(topology, span_of(peer->node.id));

	while (topology->peers[place] != peer)
		place++;
	memmove(topology->peers + place, topology->peers + place + 1,
		(--topology->peer_count - place) * sizeof(struct cluster_peer *));
	topology_changed(topology);
}

struct cluster_peer *peer_add(struct topology *topology, struct span id, unsigned flags)
{
	struct cluster_peer *peer = mem_zalloc(sizeof(*peer));

	if (id.len)
		SET_TEXT(peer->node.id, id);
	else
		make_up_id(topology, peer->node.id);
	make_up_id(topology, peer->node.shard_id);
	peer->node.flags = flags;
	peer->created_ms = topology->now_ms;
	list_peer(topology, peer);
	return peer;
}

void peer_rename(struct topology *topology, struct cluster_peer *peer, struct span id)
{
	unlist_peer(topology, peer);
	SET_TEXT(peer->node.id, id);
	list_peer(topology, peer);
}

/* A primary whose last replica has left of its own accord is not owed another. */
static void leave_primary(struct topology *topology, struct cluster_peer *replica)
{
	struct cluster_peer *primary = replica->primary;

	if (!primary)
		return;
	replica->primary = NULL;
	FOR_EACH_PEER(peer, topology)
		if (peer->primary == primary)
			return;
	primary->node.flags &= ~CLUSTER_ADOPTABLE;
}

/* `heir` may be NULL. */
static void pass_on_marks(struct topology *topology, const struct cluster_peer *former,
			  struct cluster_peer *heir)
{
	for (unsigned slot = 0; slot < SLOT_COUNT; slot++) {
		if (topology->migrating_to[slot] == former)
			topology->migrating_to[slot] = heir;
		if (topology->importing_from[slot] == former)
			topology->importing_from[slot] = heir;
	}
}

static void erase_mentions(struct topology *topology, struct cluster_peer *gone)
{
	slots_transfer(topology, gone, NULL);
	pass_on_marks(topology, gone, NULL);
	FOR_EACH_PEER(peer, topology) {
		suspicion_withdraw(peer, gone);
		if (peer->primary == gone)
			peer->primary = NULL;
	}
	if (topology->owed_vote == gone)
		topology->owed_vote = NULL;
	if (topology->handover.successor == gone)
		handover_end(topology);
}

void peer_remove(struct topology *topology, struct cluster_peer *peer)
{
	TELL_GUARD(topology, forgetting, peer);
	leave_primary(topology, peer);
	erase_mentions(topology, peer);
	topology_drop_link(topology, peer->link);
	topology_drop_link(topology, peer->inbound_link);
	unlist_peer(topology, peer);
	buffer_free(&peer->suspicions);
	mem_free(peer);
}

static bool is_at(const struct topology *topology, const struct cluster_node *node,
		  struct whereabouts where)
{
	bool tls = topology->options.tls;

	return strcmp(node->ip, where.ip) == 0 && node->bus_port == where.bus_port &&
	       cluster_node_port(node, tls) == where.port &&
	       cluster_node_port(node, !tls) == where.other_port;
}

bool peer_move(struct topology *topology, struct cluster_peer *peer, struct whereabouts where,
	       const struct bus_link *spared)
{
	struct cluster_node *node = &peer->node;

	if (is_at(topology, node, where))
		return false;

	bool redial = SET_TEXT(node->ip, span_of(where.ip)) || node->bus_port != where.bus_port;

	node->plain_port = topology->options.tls ? where.other_port : where.port;
	node->tls_port = topology->options.tls ? where.port : where.other_port;
	node->bus_port = where.bus_port;
	node->flags &= ~CLUSTER_NO_ADDRESS;
	if (redial && peer->link != spared)
		topology_drop_link(topology, peer->link);
	topology_changed(topology);
	return true;
}

void peer_start_handshake(struct topology *topology, struct whereabouts where, unsigned flags)
{
	if (topology->peer_count >= PEERS_MAX)
		return;
	FOR_EACH_PEER(peer, topology)
		if (peer_is(peer, CLUSTER_HANDSHAKE) && is_at(topology, &peer->node, where))
			return;

	struct cluster_peer *peer = peer_add(topology, SPAN(""), CLUSTER_HANDSHAKE | flags);

	peer_move(topology, peer, where, NULL);
	peer_dial(topology, peer);
}

void topology_meet(struct topology *topology, const char *ip, uint16_t port, uint16_t bus_port)
{
	peer_start_handshake(topology, (struct whereabouts){ ip, port, 0, bus_port },
			     CLUSTER_TO_MEET);
}

void peer_set_shard_id(struct topology *topology, struct cluster_peer *peer, struct span id)
{
	if (!SET_TEXT(peer->node.shard_id, id))
		return;
	FOR_EACH_PEER(replica, topology)
		if (replica->primary == peer)
			SET_TEXT(replica->node.shard_id, id);
	topology_changed(topology);
}

void peer_make_primary(struct topology *topology, struct cluster_peer *peer)
{
	if (peer_is(peer, CLUSTER_PRIMARY))
		return;
	if (peer->primary) {
		peer->node.flags |= CLUSTER_ADOPTABLE;
		peer->promoted_ms = topology->now_ms;
		pass_on_marks(topology, peer->primary, peer);
	}
	leave_primary(topology, peer);
	peer->node.flags = (peer->node.flags & ~CLUSTER_REPLICA) | CLUSTER_PRIMARY;
	topology_changed(topology);
}

void peer_make_replica(struct topology *topology, struct cluster_peer *peer,
		       struct cluster_peer *primary)
{
	if (peer_is(peer, CLUSTER_REPLICA) && peer->primary == primary)
		return;
	slots_transfer(topology, peer, NULL);
	leave_primary(topology, peer);
	peer->primary = primary;
	peer->node.flags &= ~(CLUSTER_PRIMARY | CLUSTER_ADOPTABLE);
	peer->node.flags |= CLUSTER_REPLICA;
	if (primary) {
		primary->node.flags |= CLUSTER_ADOPTABLE;
		peer_set_shard_id(topology, peer, span_of(primary->node.shard_id));
	}
	topology_changed(topology);
}

static struct ban *find_ban(const struct topology *topology, struct span id)
{
	struct ban *bans = (struct ban *)topology->bans.data;

	for (size_t i = 0; i < topology->bans.len / sizeof(*bans); i++)
		if (span_equal(span_of(bans[i].id), id))
			return &bans[i];
	return NULL;
}

bool topology_is_banned(const struct topology *topology, struct span id)
{
	const struct ban *ban = find_ban(topology, id);

	return ban && ban->until_ms > topology->now_ms;
}

void ban_add(struct topology *topology, struct span id, int64_t length_ms)
{
	struct ban *ban = find_ban(topology, id);

	if (!ban) {
		ban = memset(buffer_extend(&topology->bans, sizeof(*ban)), 0, sizeof(*ban));
		SET_TEXT(ban->id, id);
	}
	ban->until_ms = MAX(ban->until_ms, topology->now_ms + length_ms);
}

void bans_expire(struct topology *topology)
{
	struct ban *bans = (struct ban *)topology->bans.data;
	size_t kept = 0;

	for (size_t i = 0; i < topology->bans.len / sizeof(*bans); i++)
		if (bans[i].until_ms > topology->now_ms)
			bans[kept++] = bans[i];
	topology->bans.len = kept * sizeof(*bans);
}

void topology_forget(struct topology *topology, struct cluster_peer *peer)
{
	ban_add(topology, span_of(peer->node.id), BAN_MS);
	peer_remove(topology, peer);
}
