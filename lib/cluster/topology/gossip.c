/* What a ping says of other nodes, and of its sender's names. */
#include "cluster/topology/internal.h"

#define CLOCK_SKEW_MS 500

static struct whereabouts whereabouts_of(const struct bus_rumour *rumour)
{
	return (struct whereabouts){ rumour->ip, rumour->port, rumour->other_port,
				     rumour->bus_port };
}

static void learn_of(struct topology *topology, const struct bus_rumour *rumour)
{
	if (rumour->flags & (CLUSTER_NO_ADDRESS | CLUSTER_HANDSHAKE) || !rumour->ip[0] ||
	    topology->peer_count >= PEERS_MAX || topology_is_banned(topology, span_of(rumour->id)))
		return;

	unsigned role = rumour->flags & CLUSTER_REPLICA ? CLUSTER_REPLICA : CLUSTER_PRIMARY;
	struct cluster_peer *peer = peer_add(topology, span_of(rumour->id), role);

	peer_move(topology, peer, whereabouts_of(rumour), NULL);
	peer_dial(topology, peer);
}

/* Another's word that a node has answered spares this one a ping. */
static void borrow_answer(struct topology *topology, struct cluster_peer *peer,
			  const struct bus_rumour *rumour)
{
	int64_t answered_ms =
		(int64_t)rumour->pong_received_s * MS_PER_S - topology->unix_offset_ms;

	if (!peer->ping_sent_ms && answered_ms > peer->pong_received_ms &&
	    answered_ms <= topology->now_ms + CLOCK_SKEW_MS &&
	    topology_suspicion_count(topology, peer) == 0)
		peer->pong_received_ms = answered_ms;
}

static void weigh(struct topology *topology, const struct cluster_peer *sender,
		  struct cluster_peer *peer, const struct bus_rumour *rumour)
{
	if (rumour->flags & CLUSTER_DOWN_FLAGS) {
		if (peer_is(sender, CLUSTER_PRIMARY))
			suspicion_note(topology, peer, sender);
		return;
	}
	suspicion_withdraw(peer, sender);
	borrow_answer(topology, peer, rumour);
	if (peer_is(peer, CLUSTER_DOWN_FLAGS) && !(rumour->flags & CLUSTER_NO_ADDRESS) &&
	    rumour->ip[0])
		peer_move(topology, peer, whereabouts_of(rumour), NULL);
}

static void forget_as_told(struct topology *topology, const struct cluster_peer *sender,
			   struct bus_extension extension)
{
	struct cluster_peer *peer = topology_find(topology, extension.text);

	if (!peer || peer == sender || peer == topology->myself ||
	    peer == topology->myself->primary)
		return;
	ban_add(topology, extension.text,
		(int64_t)MIN(extension.seconds, BAN_MS / MS_PER_S) * MS_PER_S);
	peer_remove(topology, peer);
}

static void read_extensions(struct topology *topology, struct cluster_peer *sender,
			    const struct bus_message *message)
{
	struct span rest = message->extensions, hostname = SPAN(""), human_name = SPAN("");

	for (unsigned i = 0; i < message->extension_count; i++) {
		struct bus_extension extension = bus_next_extension(&rest);
		bool is_name = cluster_is_word(extension.text, CLUSTER_NAME_BYTES);

		if (extension.type == EXTENSION_HOSTNAME && is_name)
			hostname = extension.text;
		else if (extension.type == EXTENSION_HUMAN_NAME && is_name)
			human_name = extension.text;
		else if (extension.type == EXTENSION_FORGOTTEN)
			forget_as_told(topology, sender, extension);
		else if (extension.type == EXTENSION_SHARD_ID && !sender->primary)
			peer_set_shard_id(topology, sender, extension.text);
	}
	/* A node that does not know yet that this one reads extensions leaves them all out. */
	if (!message->extension_count && message->header.reads_extensions)
		return;
	if (SET_TEXT(sender->node.hostname, hostname))
		topology_changed(topology);
	if (SET_TEXT(sender->node.human_name, human_name))
		topology_changed(topology);
}

void gossip_receive(struct topology *topology, struct cluster_peer *sender,
		    const struct bus_message *message)
{
	for (unsigned i = 0; i < message->rumour_count; i++) {
		struct bus_rumour rumour = bus_rumour_at(message, i);
		struct cluster_peer *peer = topology_find(topology, span_of(rumour.id));

		if (!peer)
			learn_of(topology, &rumour);
		else if (peer != topology->myself && peer != sender)
			weigh(topology, sender, peer, &rumour);
	}
	read_extensions(topology, sender, message);
}
