/* What every message means for its link and its sender. */
#include "cluster/topology/internal.h"

static struct whereabouts whereabouts_of(const struct bus_header *header, const char *seen_ip)
{
	return (struct whereabouts){ header->ip[0] ? header->ip : seen_ip, header->port,
				     header->other_port, header->bus_port };
}

/* This node's address is the one at which others reach it. */
static void learn_own_ip(struct topology *topology, const struct bus_link *link, bool introduced)
{
	struct cluster_node *node = &topology->myself->node;

	if (!topology->announces_ip && (introduced || !node->ip[0]) &&
	    SET_TEXT(node->ip, span_of(link->local_ip)))
		topology_changed(topology);
}

static void answer_ping(struct topology *topology, struct bus_link *link,
			struct cluster_peer *sender, const struct bus_header *header)
{
	struct whereabouts where = whereabouts_of(header, link->remote_ip);

	if (link->inbound) {
		learn_own_ip(topology, link, header->type == BUS_MEET);
		if (!sender && header->type == BUS_MEET)
			peer_start_handshake(topology, where, 0);
		if (sender && sender != topology->myself &&
		    peer_move(topology, sender, where, NULL))
			logger_print(LOGGER_NOTICE, "Node %s is now at %s:%u", sender->node.id,
				     where.ip, where.port);
	}
	ping_send(topology, link, BUS_PONG);
}

/* Returns who has answered on a link that this node dialled, or NULL if the link is of no use. */
static struct cluster_peer *identify(struct topology *topology, struct bus_link *link,
				     struct cluster_peer *sender, const struct bus_header *header)
{
	struct cluster_peer *dialled = link->peer;

	if (sender == dialled)
		return sender;
	if (!peer_is(dialled, CLUSTER_HANDSHAKE)) {
		logger_print(LOGGER_NOTICE, "Node %s has the address that %s had", header->sender,
			     dialled->node.id);
		peer_move(topology, dialled, (struct whereabouts){ "" }, NULL);
		dialled->node.flags |= CLUSTER_NO_ADDRESS;
		return NULL;
	}

	struct whereabouts where = whereabouts_of(header, dialled->node.ip);

	if (sender) {
		if (sender != topology->myself)
			peer_move(topology, sender, where, NULL);
		peer_remove(topology, dialled);
		return NULL;
	}
	peer_rename(topology, dialled, span_of(header->sender));
	dialled->node.flags &= ~(CLUSTER_HANDSHAKE | CLUSTER_TO_MEET);
	peer_move(topology, dialled, where, link);
	return dialled;
}

static void note_sender(struct topology *topology, struct cluster_peer *sender,
			const struct bus_header *header)
{
	struct cluster_node *node = &sender->node;

	sender->heard_ms = topology->now_ms;
	sender->reads_extensions |= header->reads_extensions;
	/* Clients are not sent to a replica until it has an offset. */
	topology->unpublished |=
		!node->offset != !header->offset || node->shard_port != header->shard_port ||
		node->shard_count != header->shard_count || node->is_shrike != header->is_shrike;
	node->offset = header->offset;
	node->shard_port = header->shard_port;
	node->shard_count = header->shard_count;
	node->is_shrike = header->is_shrike;
	if ((node->flags ^ header->flags) & CLUSTER_NO_FAILOVER) {
		node->flags ^= CLUSTER_NO_FAILOVER;
		topology_changed(topology);
	}
	if (header->current_epoch > topology->current_epoch) {
		topology->current_epoch = header->current_epoch;
		topology_changed_for_good(topology);
	}
}

static void receive_failure(struct topology *topology, const struct cluster_peer *sender,
			    const struct bus_message *message)
{
	struct cluster_peer *peer = topology_find(topology, span_of(message->subject));

	if (!peer || peer_is(peer, CLUSTER_MYSELF | CLUSTER_FAILED))
		return;
	logger_print(LOGGER_NOTICE, "FAIL message received from %s (%s) about %s (%s)",
		     sender->node.id, sender->node.human_name, peer->node.id,
		     peer->node.human_name);
	health_mark_failed(topology, peer);
}

static void receive_from_peer(struct topology *topology, struct cluster_peer *sender,
			      const struct bus_message *message)
{
	const struct bus_header *header = &message->header;

	if (!header->is_brief) {
		note_sender(topology, sender, header);
		handover_receive(topology, sender, header);
	}
	switch (header->type) {
	case BUS_PING:
	case BUS_PONG:
	case BUS_MEET:
		claim_receive(topology, sender, header);
		gossip_receive(topology, sender, message);
		break;
	case BUS_FAIL:
		receive_failure(topology, sender, message);
		break;
	case BUS_PUBLISH:
	case BUS_PUBLISH_SHARD:
		if (topology->published)
			topology->published(topology->host, header->type == BUS_PUBLISH_SHARD,
					    message->channel, message->payload);
		break;
	case BUS_VOTE_REQUEST:
		vote_request_receive(topology, sender, header);
		break;
	case BUS_VOTE:
		vote_receive(topology, sender, header);
		break;
	case BUS_UPDATE:
		update_receive(topology, message);
		break;
	case BUS_MODULE:
		TELL_GUARD(topology, received, sender, message->module_id, message->module_type,
			   message->payload);
		break;
	default:
		break;
	}
}

void message_receive(struct topology *topology, struct bus_link *link,
		     const struct bus_message *message)
{
	const struct bus_header *header = &message->header;
	struct cluster_peer *sender = topology_find(topology, span_of(header->sender));

	if (header->type >= BUS_TYPE_COUNT)
		return;
	topology->counters.received[header->type]++;
	if (topology->ignored_type == header->type || topology->ignored_type == BUS_EVERY_TYPE)
		return;
	link->reads_extensions |= header->reads_extensions;
	if (link->inbound && !link->peer && sender && sender != topology->myself)
		link_attach(topology, link, sender);
	if (!link->inbound && header->type == BUS_PONG)
		sender = identify(topology, link, sender, header);
	if (sender && sender == link->peer)
		receive_from_peer(topology, sender, message);
	if (header->type == BUS_PING || header->type == BUS_MEET)
		answer_ping(topology, link, sender, header);
	else if (header->type == BUS_PONG && !link->inbound && sender)
		health_answered(topology, sender);
}
