/* Building and sending messages. */
#include "cluster/topology/internal.h"

/* A ping tells of a tenth of the nodes, so each hears of a failure from all within the timeout. */
#define RUMOUR_SHARE 10
#define RUMOURS_MIN 3
#define BANS_TOLD_MAX 1024

struct bus_message message_begin(struct topology *topology, enum bus_type type)
{
	const struct cluster_node *node = &topology->myself->node;
	const struct cluster_peer *primary = primary_or_self(topology->myself);
	struct bus_message
		message = { .header = {
				    .type = type,
				    .current_epoch = topology->current_epoch,
				    .config_epoch = primary->node.config_epoch,
				    .slots = primary->slots,
				    .offset = topology->data.offset,
				    .port = cluster_node_port(node, topology->options.tls),
				    .other_port = cluster_node_port(node, !topology->options.tls),
				    .bus_port = node->bus_port,
				    .shard_port = node->shard_port,
				    .shard_count = node->shard_count,
				    .flags = node->flags,
				    .up = topology->up,
				    .paused = topology->holds_writes && topology->data.paused,
			    } };

	SET_TEXT(message.header.sender, span_of(node->id));
	if (primary != topology->myself)
		SET_TEXT(message.header.primary, span_of(primary->node.id));
	if (topology->announces_ip)
		SET_TEXT(message.header.ip, span_of(node->ip));
	return message;
}

/* `tail` may be NULL. */
static void send_encoded(struct topology *topology, struct bus_link *link, unsigned type,
			 struct span head, struct blob *tail)
{
	if (!link_is_open(link))
		return;
	outbox_append(&link->out, head);
	if (tail)
		outbox_append_blob(&link->out, tail, blob_span(tail));
	topology->counters.sent[type]++;
	topology->counters.sent_bytes += head.len + (tail ? tail->len : 0);
	link_queue(topology, link);
}

void message_send(struct topology *topology, struct bus_link *link,
		  const struct bus_message *message)
{
	struct buffer bytes = { 0 };

	bus_encode(message, &bytes);
	send_encoded(topology, link, message->header.type, buffer_span(&bytes), NULL);
	buffer_free(&bytes);
}

static void send_to_many(struct topology *topology, const struct bus_message *message,
			 struct blob *tail)
{
	const struct cluster_peer *shard = primary_or_self(topology->myself);
	unsigned type = message->header.type;
	struct buffer bytes = { 0 };

	bus_encode(message, &bytes);
	FOR_EACH_PEER(peer, topology)
		if (!peer_is(peer, CLUSTER_HANDSHAKE) &&
		    (type != BUS_PUBLISH_SHARD || primary_or_self(peer) == shard))
			send_encoded(topology, peer->link, type, buffer_span(&bytes), tail);
	buffer_free(&bytes);
}

void message_broadcast(struct topology *topology, const struct bus_message *message)
{
	send_to_many(topology, message, NULL);
}

void topology_publish(struct topology *topology, bool to_shard, size_t channel_len,
		      struct blob *channel_and_payload)
{
	struct bus_message message =
		message_begin(topology, to_shard ? BUS_PUBLISH_SHARD : BUS_PUBLISH);

	message.channel.len = channel_len;
	message.payload.len = channel_and_payload->len - channel_len;
	send_to_many(topology, &message, channel_and_payload);
}

void topology_send_module(struct topology *topology, struct cluster_peer *to, uint64_t module_id,
			  uint8_t type, struct span payload)
{
	struct bus_message message = { .header = { .type = BUS_MODULE, .is_brief = true },
				       .module_id = module_id,
				       .module_type = type,
				       .payload = payload };

	SET_TEXT(message.header.sender, span_of(topology->myself->node.id));
	message_send(topology, to->link, &message);
}

void topology_ping(struct topology *topology, struct cluster_peer *peer)
{
	ping_send(topology, peer->link, BUS_PING);
}

static uint32_t unix_seconds(const struct topology *topology, int64_t time_ms)
{
	return time_ms ? (time_ms + topology->unix_offset_ms) / MS_PER_S : 0;
}

static void tell_of(const struct topology *topology, const struct cluster_peer *peer,
		    struct buffer *rumours)
{
	struct bus_rumour rumour = {
		.ping_sent_s = unix_seconds(topology, peer->ping_sent_ms),
		.pong_received_s = unix_seconds(topology, peer->pong_received_ms),
		.port = cluster_node_port(&peer->node, topology->options.tls),
		.other_port = cluster_node_port(&peer->node, !topology->options.tls),
		.bus_port = peer->node.bus_port,
		.flags = peer->node.flags,
	};

	SET_TEXT(rumour.id, span_of(peer->node.id));
	SET_TEXT(rumour.ip, span_of(peer->node.ip));
	bus_append_rumour(rumours, &rumour);
}

static bool is_worth_telling(const struct cluster_peer *peer, const struct cluster_peer *listener)
{
	return peer != listener && !peer_is(peer, CLUSTER_MYSELF | CLUSTER_HANDSHAKE);
}

static bool may_be_sampled(const struct cluster_peer *peer, const struct cluster_peer *listener)
{
	return is_worth_telling(peer, listener) &&
	       !peer_is(peer, CLUSTER_SUSPECTED | CLUSTER_NO_ADDRESS) &&
	       (peer->link || peer->node.slot_count);
}

/* Every suspect, even one whose address another node has taken, and an even sample of the rest. */
static void choose_rumours(struct topology *topology, const struct cluster_peer *listener,
			   struct buffer *rumours)
{
	unsigned wanted = MAX(topology->peer_count / RUMOUR_SHARE, RUMOURS_MIN), left = 0;

	FOR_EACH_PEER(peer, topology)
		left += may_be_sampled(peer, listener);
	FOR_EACH_PEER(peer, topology) {
		bool sampled = may_be_sampled(peer, listener) &&
			       random_below(&topology->random, left--) < wanted;

		wanted -= sampled;
		if (sampled ||
		    (peer_is(peer, CLUSTER_SUSPECTED) && is_worth_telling(peer, listener)))
			tell_of(topology, peer, rumours);
	}
}

static unsigned extend(struct buffer *extensions, enum bus_extension_type type, const char *text,
		       uint64_t seconds)
{
	if (!*text)
		return 0;
	bus_append_extension(extensions, (struct bus_extension){ type, span_of(text), seconds });
	return 1;
}

static unsigned choose_extensions(const struct topology *topology, struct buffer *extensions)
{
	const struct cluster_node *node = &topology->myself->node;
	const struct ban *bans = (const struct ban *)topology->bans.data;
	unsigned count = extend(extensions, EXTENSION_HOSTNAME, node->hostname, 0);

	count += extend(extensions, EXTENSION_HUMAN_NAME, node->human_name, 0);
	for (size_t i = 0; i < MIN(topology->bans.len / sizeof(*bans), BANS_TOLD_MAX); i++)
		if (bans[i].until_ms - topology->now_ms >= MS_PER_S)
			count += extend(extensions, EXTENSION_FORGOTTEN, bans[i].id,
					(bans[i].until_ms - topology->now_ms) / MS_PER_S);
	return count + extend(extensions, EXTENSION_SHARD_ID, node->shard_id, 0);
}

void ping_send(struct topology *topology, struct bus_link *link, enum bus_type type)
{
	if (!link_is_open(link))
		return;

	struct bus_message message = message_begin(topology, type);
	struct buffer rumours = { 0 }, extensions = { 0 };
	struct cluster_peer *peer = link->peer;

	if (type != BUS_PONG && !peer->ping_sent_ms)
		peer->ping_sent_ms = topology->now_ms;
	choose_rumours(topology, peer, &rumours);
	message.rumours = buffer_span(&rumours);
	message.rumour_count = rumours.len / BUS_RUMOUR_BYTES;
	/* Redis before 7.0 takes an extension for a wrong length. */
	if (link->reads_extensions || (peer && peer->reads_extensions))
		message.extension_count = choose_extensions(topology, &extensions);
	message.extensions = buffer_span(&extensions);
	message_send(topology, link, &message);
	buffer_free(&rumours);
	buffer_free(&extensions);
}

void pong_broadcast(struct topology *topology)
{
	FOR_EACH_PEER(peer, topology)
		if (!peer_is(peer, CLUSTER_HANDSHAKE))
			ping_send(topology, peer->link, BUS_PONG);
}
