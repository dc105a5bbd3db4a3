/* The bus's thread: it polls, steps the topology, saves, and only then transmits. */
#include <unistd.h>

#include "cluster/state.h"
#include "sentinel/place.h"

/* A node whose lcore has hung must look as dead to the cluster as it does to its clients. */
#define HUNG_NS NS_PER_S
#define HUNG_POLL_US 5000
#define SAVE_RETRY_MS 1000
#define RELAY_ROUND_BYTES (256 * KIB)
#define LINK_FULL_BYTES MIB
#define LINK_STALL_MS 200

struct bus {
	struct cluster *cluster;
	struct driver *driver;
	struct resolver *resolver;
	pthread_t thread;
	int64_t save_retry_ms;
	unsigned saved_ticks;
};

/* What a stream belongs to. */
struct channel {
	struct bus *bus;
	struct bus_link *link;
	struct stream *stream;
	uint64_t consumed; /* of the stream's outbox, as last seen */
	int64_t moved_ms;  /* when that changed */
};

static struct channel *channel_create(struct bus *bus, struct bus_link *link)
{
	struct channel *channel = mem_zalloc(sizeof(*channel));

	channel->bus = bus;
	channel->link = link;
	link->transport = channel;
	return channel;
}

static void connected(struct stream *stream)
{
	const struct channel *channel = stream->owner;
	struct node *node = channel->bus->cluster->node;

	topology_connected(cluster_lock(node), channel->link);
	cluster_unlock_quietly(node);
}

static void received(struct stream *stream, struct span bytes)
{
	const struct channel *channel = stream->owner;
	struct node *node = channel->bus->cluster->node;

	topology_receive(cluster_lock(node), channel->link, bytes);
	cluster_unlock_quietly(node);
}

static void ended(struct stream *stream, UNUSED int error)
{
	const struct channel *channel = stream->owner;
	struct node *node = channel->bus->cluster->node;

	topology_drop_link(cluster_lock(node), channel->link);
	cluster_unlock_quietly(node);
}

static const struct stream_handler dialled_handler = { connected, received, ended };

static void accepted(struct stream *stream)
{
	struct bus *bus = stream->owner;
	char local_ip[CLUSTER_IP_BYTES], remote_ip[CLUSTER_IP_BYTES];

	address_ip_text(&stream->local, local_ip);
	address_ip_text(&stream->peer, remote_ip);

	struct topology *topology = cluster_lock(bus->cluster->node);
	struct channel *channel =
		channel_create(bus, topology_accept(topology, local_ip, remote_ip));

	channel->stream = stream;
	stream->owner = channel;
	cluster_unlock_quietly(bus->cluster->node);
}

const struct stream_handler cluster_bus_handler = { accepted, received, ended };

/* cluster-announce-ip may be a name. */
static int locate(struct bus *bus, const struct cluster_node *node, struct address *address)
{
	struct place place = { 0 };

	if (address_parse(address, node->ip, node->bus_port) == 0)
		return 0;
	span_copy(place.host, span_of(node->ip));
	if (!node->ip[0] || resolver_fill(bus->resolver, &place, bus->cluster->topology->now_ms))
		return -ENOENT;
	return address_parse(address, place.ip, node->bus_port);
}

static void dial(struct bus *bus, struct topology *topology, struct bus_link *link)
{
	struct channel *channel = channel_create(bus, link);
	struct address address;

	link->state = BUS_LINK_CONNECTING;
	if (locate(bus, &link->peer->node, &address) == 0)
		channel->stream = driver_connect(bus->driver, &address, topology->options.tls,
						 &dialled_handler, channel);
	if (!channel->stream)
		topology_drop_link(topology, link);
}

static void hang_up(struct topology *topology, struct bus_link *link)
{
	struct channel *channel = link->transport;

	if (channel && channel->stream)
		channel->stream->ops->abort(channel->stream);
	mem_free(channel);
	topology_free_link(topology, link);
}

static void tend_links(struct bus *bus, struct topology *topology)
{
	for (struct bus_link *link; (link = topology_next_link(topology));) {
		const struct channel *channel = link->transport;

		if (link->state == BUS_LINK_WANTED) {
			dial(bus, topology, link);
		} else if (link->state == BUS_LINK_DROPPED) {
			hang_up(topology, link);
		} else {
			outbox_move(&channel->stream->out, &link->out);
			stream_send(channel->stream);
			link->unsent_bytes = outbox_len(&channel->stream->out);
		}
	}
}

static void limit_links(const struct cluster *cluster, struct topology *topology)
{
	struct bus_link *link;

	TAILQ_FOREACH(link, &topology->links, entry) {
		const struct channel *channel = link->transport;

		if (link->state != BUS_LINK_OPEN)
			continue;
		link->unsent_bytes = outbox_len(&channel->stream->out);
		if (!cluster->link_bytes_max || link->unsent_bytes <= cluster->link_bytes_max)
			continue;
		logger_print(LOGGER_WARNING,
			     "Closing a bus link with %s: %zu unsent bytes are over "
			     "cluster-link-sendbuf-limit",
			     link->peer ? link->peer->node.id : link->remote_ip,
			     link->unsent_bytes);
		topology->counters.overflowed_links++;
		topology_drop_link(topology, link);
	}
}

/* A slow node holds published messages back. One that has stopped reading does not. */
static bool links_have_room(const struct topology *topology)
{
	const struct bus_link *link;
	bool room = true;

	TAILQ_FOREACH(link, &topology->links, entry) {
		struct channel *channel = link->transport;

		if (link->state != BUS_LINK_OPEN || link->inbound)
			continue;
		if (channel->consumed != channel->stream->out.consumed)
			channel->moved_ms = topology->now_ms;
		channel->consumed = channel->stream->out.consumed;
		room &= outbox_len(&channel->stream->out) < LINK_FULL_BYTES ||
			topology->now_ms - channel->moved_ms > LINK_STALL_MS;
	}
	return room;
}

/* Returns for how many milliseconds the bus may rest. */
static int64_t step(struct bus *bus)
{
	struct cluster *cluster = bus->cluster;
	struct topology *topology = cluster_lock(cluster->node);
	int64_t now_ms = topology->now_ms;

	if (now_ms >= topology->tick_ms)
		limit_links(cluster, topology);

	bool relays = cluster->outgoing_bytes && links_have_room(topology);

	if (relays)
		relay_send(cluster, RELAY_ROUND_BYTES);

	int64_t due_ms = topology_step(topology);
	bool unpublished = topology->unpublished;
	/* What gossip would tell it again waits for a tick. A command saves its own change. */
	bool saves = topology->unsynced || topology->ticks != bus->saved_ticks;

	bus->saved_ticks = topology->ticks;

	tend_links(bus, topology);
	cluster_unlock_quietly(cluster->node);
	if (saves && now_ms >= bus->save_retry_ms && cluster_file_save(cluster))
		bus->save_retry_ms = now_ms + SAVE_RETRY_MS;
	if (unpublished)
		cluster_post_publication(cluster);
	if (cluster->outgoing_bytes)
		return relays ? 0 : 1;
	return MAX(due_ms - now_ms, 1);
}

/* Beside a busy script clients are still answered. */
static bool an_lcore_hangs(const struct node *node, uint64_t now_ns)
{
	for (unsigned lcore = 0; lcore < node->worker_count && !node->busy; lcore++)
		if (cluster_of(node)->heartbeats_ns[lcore] + HUNG_NS < now_ns)
			return true;
	return false;
}

static void *run(void *argument)
{
	struct bus *bus = argument;
	struct poller *poller = bus->cluster->poller;
	const struct node *node = bus->cluster->node;

	mem_thread_start(0);
	poller_attach(poller);
	while (!node->stopping) {
		uint64_t now_ns = clock_monotonic_ns();

		if (an_lcore_hangs(node, now_ns) || relay_is_behind(bus->cluster)) {
			usleep(HUNG_POLL_US);
			continue;
		}
		poller_poll(poller, now_ns);

		int64_t rest_ms = step(bus);

		poller_finish(poller, now_ns);
		mem_publish();
		if (rest_ms)
			poller_rest(poller, false, now_ns, now_ns + rest_ms * NS_PER_MS);
	}
	cluster_file_save(bus->cluster);
	return NULL;
}

void cluster_start_bus(struct node *node, struct network *network)
{
	struct cluster *cluster = cluster_of(node);
	struct bus *bus = mem_zalloc(sizeof(*bus));

	bus->cluster = cluster;
	bus->driver = network->drivers[0];
	bus->driver->owner = bus;
	bus->driver->keepalive_s = node->settings.keepalive_s;
	cluster->poller = poller_create(&bus->driver, 1, true);
	bus->resolver = resolver_create(cluster->poller);
	cluster->bus = bus;
	/* The shard ports are known by now. */
	cluster_apply_settings(node);
	bus->thread = thread_start("shrike-bus", run, bus);
}

void cluster_wait(struct node *node)
{
	struct cluster *cluster = cluster_of(node);
	struct bus *bus = cluster->bus;

	if (!bus)
		return;
	if (node->stopping)
		cluster_wake_bus(cluster);
	pthread_join(bus->thread, NULL);

	struct topology *topology = cluster_lock(node);

	for (struct bus_link *link = TAILQ_FIRST(&topology->links), *next; link; link = next) {
		next = TAILQ_NEXT(link, entry);
		hang_up(topology, link);
	}
	cluster->bus = NULL;
	cluster_unlock_quietly(node);
	resolver_destroy(bus->resolver);
	mem_free(bus);
}
