/* Connections, and cutting what arrives on them into messages. */
#include "cluster/topology/internal.h"

/* Only PUBLISH and MODULE messages are longer, and only known nodes send those. */
#define STRANGER_BYTES_MAX (4 * MIB)
/* Connections that no known node has spoken on. A real one that loses its place dials again. */
#define STRANGERS_MAX 256
#define KEPT_INPUT_BYTES (64 * KIB)

void link_queue(struct topology *topology, struct bus_link *link)
{
	if (!link->queued)
		TAILQ_INSERT_TAIL(&topology->queue, link, queue_entry);
	link->queued = true;
}

static void unqueue(struct topology *topology, struct bus_link *link)
{
	if (link->queued)
		TAILQ_REMOVE(&topology->queue, link, queue_entry);
	link->queued = false;
}

struct bus_link *topology_next_link(struct topology *topology)
{
	struct bus_link *link = TAILQ_FIRST(&topology->queue);

	if (link)
		unqueue(topology, link);
	return link;
}

static struct bus_link *create_link(struct topology *topology, enum bus_link_state state)
{
	struct bus_link *link = mem_zalloc(sizeof(*link));

	link->state = state;
	link->created_ms = topology->now_ms;
	TAILQ_INSERT_TAIL(&topology->links, link, entry);
	return link;
}

/* A node that cannot be dialled counts as one that does not answer. */
void peer_dial(struct topology *topology, struct cluster_peer *peer)
{
	peer->link = create_link(topology, BUS_LINK_WANTED);
	peer->link->peer = peer;
	if (!peer->ping_sent_ms)
		peer->ping_sent_ms = topology->now_ms;
	link_queue(topology, peer->link);
}

void topology_connected(struct topology *topology, struct bus_link *link)
{
	if (link->state == BUS_LINK_DROPPED)
		return;
	link->state = BUS_LINK_OPEN;
	ping_send(topology, link, peer_is(link->peer, CLUSTER_TO_MEET) ? BUS_MEET : BUS_PING);
}

static void make_room_for_stranger(struct topology *topology)
{
	struct bus_link *link, *oldest = NULL;
	size_t count = 0;

	TAILQ_FOREACH(link, &topology->links, entry)
		if (link_is_open(link) && !link->peer && count++ == 0)
			oldest = link;
	if (count >= STRANGERS_MAX)
		topology_drop_link(topology, oldest);
}

struct bus_link *topology_accept(struct topology *topology, const char *local_ip,
				 const char *remote_ip)
{
	make_room_for_stranger(topology);

	struct bus_link *link = create_link(topology, BUS_LINK_OPEN);

	link->inbound = true;
	SET_TEXT(link->local_ip, span_of(local_ip));
	SET_TEXT(link->remote_ip, span_of(remote_ip));
	return link;
}

void link_attach(struct topology *topology, struct bus_link *link, struct cluster_peer *sender)
{
	topology_drop_link(topology, sender->inbound_link);
	sender->inbound_link = link;
	link->peer = sender;
}

void topology_drop_link(struct topology *topology, struct bus_link *link)
{
	if (!link || link->state == BUS_LINK_DROPPED)
		return;
	if (link->peer)
		*(link->inbound ? &link->peer->inbound_link : &link->peer->link) = NULL;
	link->peer = NULL;
	link->state = BUS_LINK_DROPPED;
	link_queue(topology, link);
}

void topology_free_link(struct topology *topology, struct bus_link *link)
{
	topology_drop_link(topology, link);
	unqueue(topology, link);
	TAILQ_REMOVE(&topology->links, link, entry);
	buffer_free(&link->in);
	outbox_free(&link->out);
	mem_free(link);
}

static void refuse(struct topology *topology, struct bus_link *link)
{
	logger_print(LOGGER_WARNING, "Closing a bus link with %s, which sent a malformed message",
		     link->inbound ? link->remote_ip : link->peer->node.ip);
	topology_drop_link(topology, link);
}

/* Returns how many bytes it has used. */
static size_t read_messages(struct topology *topology, struct bus_link *link, struct span bytes)
{
	size_t used = 0;

	while (link_is_open(link) && bytes.len - used >= BUS_PREFIX_BYTES) {
		struct span whole = { bytes.data + used, bus_length(bytes.data + used) };
		bool fits = whole.len && (link->peer || whole.len <= STRANGER_BYTES_MAX);
		struct bus_message message;

		if (fits && whole.len > bytes.len - used)
			break;
		if (fits && bus_decode(whole, &message))
			message_receive(topology, link, &message);
		else
			refuse(topology, link);
		used += whole.len;
	}
	return MIN(used, bytes.len);
}

void topology_receive(struct topology *topology, struct bus_link *link, struct span bytes)
{
	if (!link_is_open(link))
		return;
	topology->counters.received_bytes += bytes.len;
	/* A node that is busy sending a long message is not down. */
	if (link->peer && link->in.len)
		link->peer->heard_ms = topology->now_ms;
	if (!link->in.len) {
		buffer_append(&link->in, span_skip(bytes, read_messages(topology, link, bytes)));
		return;
	}
	buffer_append(&link->in, bytes);

	size_t used = read_messages(topology, link, buffer_span(&link->in));

	if (used)
		buffer_drop(&link->in, used);
	if (!link->in.len && link->in.capacity > KEPT_INPUT_BYTES)
		buffer_free(&link->in);
}
