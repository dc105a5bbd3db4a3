#include <stdio.h>

#include "world.h"

#define START_MS 1000000
#define UNIX_OFFSET_MS INT64_C(1700000000000)
#define CLIENT_PORT 6379
#define PING_PERIOD_MS 10000

enum packet_kind {
	PACKET_CONNECT,
	PACKET_ACCEPT,
	PACKET_BYTES,
	PACKET_RESET,
};

struct packet {
	STAILQ_ENTRY(packet) entry;
	enum packet_kind kind;
	int64_t due_ms;
	size_t len;
	char bytes[];
};

static void format_ip(const struct host *host, char ip[CLUSTER_IP_BYTES])
{
	snprintf(ip, CLUSTER_IP_BYTES, "192.0.2.%u", host->index);
}

static struct host *host_at(struct world *world, const char *ip)
{
	uint64_t index;

	ASSERT(integer_parse_unsigned(span_of(strrchr(ip, '.') + 1), &index));
	return &world->hosts[index];
}

void host_meet(struct host *host, const struct host *other)
{
	char ip[CLUSTER_IP_BYTES];

	format_ip(other, ip);
	topology_meet(host_command(host), ip, CLIENT_PORT, CLIENT_PORT + BUS_PORT_DISTANCE);
}

static struct packet *transmit(struct end *from, enum packet_kind kind, size_t len)
{
	struct world *world = from->host->world;
	struct packet *packet = mem_alloc(sizeof(*packet) + len);
	struct end *to = from->other;

	packet->kind = kind;
	packet->due_ms =
		world->now_ms + 1 + (int64_t)random_below(&world->random, world->latency_ms_max);
	packet->len = len;
	STAILQ_INSERT_TAIL(&to->arriving, packet, entry);
	if (!to->is_listed)
		TAILQ_INSERT_TAIL(&world->busy_ends, to, entry);
	to->is_listed = true;
	return packet;
}

static void dial(struct host *host, struct bus_link *link)
{
	struct end *ends = mem_zalloc(2 * sizeof(*ends));

	ends[0] = (struct end){ host, link, &ends[1] };
	ends[1] = (struct end){ host_at(host->world, link->peer->node.ip), NULL, &ends[0] };
	STAILQ_INIT(&ends[0].arriving);
	STAILQ_INIT(&ends[1].arriving);
	*(struct end **)buffer_extend(&host->world->connections, sizeof(struct end *)) = ends;
	link->transport = ends;
	link->state = BUS_LINK_CONNECTING;
	transmit(ends, PACKET_CONNECT, 0);
}

static void hang_up(struct bus_link *link)
{
	struct end *end = link->transport;

	if (!end)
		return;
	end->link = NULL;
	transmit(end, PACKET_RESET, 0);
}

static void tend_links(struct host *host)
{
	for (struct bus_link *link; (link = topology_next_link(host->topology));) {
		if (link->state == BUS_LINK_WANTED) {
			dial(host, link);
		} else if (link->state == BUS_LINK_DROPPED) {
			hang_up(link);
			topology_free_link(host->topology, link);
		} else {
			struct packet *packet =
				transmit(link->transport, PACKET_BYTES, outbox_len(&link->out));

			outbox_copy(&link->out, link->out.consumed, packet->len, packet->bytes);
			outbox_consume(&link->out, outbox_end(&link->out));
			outbox_trim(&link->out);
		}
	}
}

static void save(struct host *host)
{
	struct topology *topology = host->topology;

	if (!topology->unsaved || host->disk_is_broken)
		return;
	host->disk.len = 0;
	topology_saved(topology, host->world->skips_saving ? topology->voted_epoch
							   : topology_write(topology, &host->disk));
	topology->unsaved = false;
}

/* A replica has its primary's data at once, while it can reach it. */
static void replicate(struct host *host)
{
	struct topology *topology = host->topology;
	const struct cluster_peer *followed = topology->myself->primary;
	const struct host *primary =
		followed && followed->node.ip[0] ? host_at(host->world, followed->node.ip) : NULL;

	if (primary && primary->topology && primary->side == host->side) {
		host->offset = primary->offset;
		topology->data.primary_heard_ms = topology->now_ms;
	}
	topology->data.offset = host->offset;
	topology->data.paused = topology->holds_writes;
}

struct topology *host_command(struct host *host)
{
	host->due_ms = host->topology->now_ms = host->world->now_ms;
	return host->topology;
}

static void finish_round(struct host *host)
{
	struct topology *topology = host_command(host);

	replicate(host);
	host->due_ms = topology_step(topology);
	save(host);
	tend_links(host);
}

static void accept_connection(struct end *end)
{
	char local_ip[CLUSTER_IP_BYTES], remote_ip[CLUSTER_IP_BYTES];

	if (!end->host->topology) {
		transmit(end, PACKET_RESET, 0);
		return;
	}
	format_ip(end->host, local_ip);
	format_ip(end->other->host, remote_ip);
	end->link = topology_accept(host_command(end->host), local_ip, remote_ip);
	end->link->transport = end;
	transmit(end, PACKET_ACCEPT, 0);
}

static void deliver(struct end *end, const struct packet *packet)
{
	if (packet->kind == PACKET_CONNECT) {
		accept_connection(end);
	} else if (!end->link) {
		return;
	} else if (packet->kind == PACKET_ACCEPT) {
		topology_connected(host_command(end->host), end->link);
	} else if (packet->kind == PACKET_RESET) {
		topology_drop_link(host_command(end->host), end->link);
	} else {
		/* In two pieces, as TCP may cut it anywhere. */
		struct span bytes = { packet->bytes, packet->len };
		size_t cut = random_below(&end->host->world->random, bytes.len);

		topology_receive(host_command(end->host), end->link,
				 (struct span){ bytes.data, cut });
		topology_receive(end->host->topology, end->link, span_skip(bytes, cut));
	}
}

/* A partition holds packets back, as TCP's retransmissions would. */
static void deliver_due(struct world *world)
{
	for (struct end *end = TAILQ_FIRST(&world->busy_ends), *next; end; end = next) {
		struct packet *packet;

		while ((packet = STAILQ_FIRST(&end->arriving)) && packet->due_ms <= world->now_ms &&
		       end->host->side == end->other->host->side) {
			STAILQ_REMOVE_HEAD(&end->arriving, entry);
			deliver(end, packet);
			mem_free(packet);
		}
		next = TAILQ_NEXT(end, entry);
		end->is_listed = packet;
		if (!packet)
			TAILQ_REMOVE(&world->busy_ends, end, entry);
	}
}

void world_run(struct world *world, int64_t duration_ms)
{
	while (duration_ms--) {
		world->now_ms++;
		deliver_due(world);
		FOR_EACH_HOST(host, world)
			if (host->topology && host->due_ms <= world->now_ms)
				finish_round(host);
		if (world->ticked)
			world->ticked(world);
	}
}

int64_t world_run_until(struct world *world, bool (*condition)(struct world *world),
			int64_t limit_ms)
{
	for (int64_t elapsed_ms = 0; elapsed_ms <= limit_ms; elapsed_ms += TOPOLOGY_TICK_MS) {
		if (condition(world))
			return elapsed_ms;
		world_run(world, TOPOLOGY_TICK_MS);
	}
	return -1;
}

void host_start(struct host *host)
{
	struct world *world = host->world;
	struct cluster_node announced = { .plain_port = CLIENT_PORT,
					  .bus_port = CLIENT_PORT + BUS_PORT_DISTANCE };
	struct buffer error = { 0 };

	host->topology = topology_create(
		&world->options, (struct random){ random_next(&world->random) }, world->now_ms);
	host->topology->unix_offset_ms = UNIX_OFFSET_MS;
	host->topology->data.ping_period_ms = PING_PERIOD_MS;
	if (host->disk.len && topology_load(host->topology, buffer_span(&host->disk), &error))
		panic("a saved nodes.conf is refused: %s", error.data);
	topology_announce(host_command(host), &announced);
	save(host);
	if (world->started)
		world->started(host);
}

void host_crash(struct host *host)
{
	struct bus_link *link;

	if (host->world->stopping)
		host->world->stopping(host);
	TAILQ_FOREACH(link, &host->topology->links, entry)
		hang_up(link);
	topology_destroy(host->topology);
	host->topology = NULL;
}

struct cluster_peer *host_peer(const struct host *host, const struct host *other)
{
	return topology_find(host->topology, span_of(other->topology->myself->node.id));
}

struct host *world_add_host(struct world *world)
{
	struct host *host = &world->hosts[world->host_count];

	ASSERT(world->host_count < HOSTS_MAX);
	*host = (struct host){ world, world->host_count++, .offset = 1 };
	host_start(host);
	return host;
}

struct world *world_create(uint64_t seed, int64_t timeout_ms)
{
	struct world *world = mem_zalloc(sizeof(*world));

	world->random.state = seed;
	world->now_ms = START_MS;
	world->latency_ms_max = 1;
	world->options = (struct topology_options){ .timeout_ms = timeout_ms,
						    .validity_factor = 10,
						    .migration_barrier = 1,
						    .needs_full_coverage = true,
						    .replicas_migrate = true };
	TAILQ_INIT(&world->busy_ends);
	return world;
}

void world_destroy(struct world *world)
{
	struct end *end;

	FOR_EACH_HOST(host, world) {
		if (host->topology)
			host_crash(host);
		buffer_free(&host->disk);
	}
	TAILQ_FOREACH(end, &world->busy_ends, entry) {
		for (struct packet *packet = STAILQ_FIRST(&end->arriving), *next; packet;
		     packet = next) {
			next = STAILQ_NEXT(packet, entry);
			mem_free(packet);
		}
	}
	for (size_t i = 0; i < world->connections.len / sizeof(struct end *); i++)
		mem_free(((struct end **)world->connections.data)[i]);
	buffer_free(&world->connections);
	mem_free(world);
}
