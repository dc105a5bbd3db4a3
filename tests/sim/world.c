#include "world.h"

#include <rte_eal.h>

#define IP_HEADER_BYTES 20
#define PATTERN_PERIOD \
	65521 /* a prime, so that bytes out of place never match by their alignment */
#define PATTERN_RUN_BYTES (64 * KIB)
#define STEP_MIN_NS NS_PER_US

static char pattern[PATTERN_PERIOD + PATTERN_RUN_BYTES];

int sim_start_eal(UNUSED void **state)
{
	char *arguments[] = { "sim", "--no-huge", "--no-pci",	    "--no-shconf",
			      "-m",  "64",	  "--no-telemetry", "--log-level=error" };
	struct random random = { 1 };

	for (size_t i = 0; i < sizeof(pattern); i++)
		pattern[i] = i < PATTERN_PERIOD ? (char)random_next(&random)
						: pattern[i - PATTERN_PERIOD];
	if (rte_eal_init(COUNT_OF(arguments), arguments) < 0)
		return -1;
	mem_thread_start(0);
	return 0;
}

int sim_stop_eal(UNUSED void **state)
{
	return rte_eal_cleanup();
}

/* The applications */

static struct span pattern_at(uint64_t position, size_t len)
{
	return (struct span){ pattern + position % PATTERN_PERIOD, MIN(len, PATTERN_RUN_BYTES) };
}

void end_write(struct end *end, size_t len)
{
	struct outbox *out = &end->stream->out;

	for (uint64_t until = outbox_end(out) + len; outbox_end(out) < until;)
		outbox_append(out, pattern_at(outbox_end(out), until - outbox_end(out)));
	stream_send(end->stream);
}

void end_pause(struct end *end, bool paused)
{
	end->stream->ops->pause(end->stream, paused);
}

void end_close(struct end *end)
{
	end->stream->ops->close(end->stream);
	end->stream = NULL;
}

void end_abort(struct end *end)
{
	end->stream->ops->abort(end->stream);
	end->stream = NULL;
}

static struct end *add_end(struct host *host)
{
	assert_true(host->end_count < ENDS_MAX);
	return &host->ends[host->end_count++];
}

static struct end *end_of(const struct stream *stream)
{
	struct end *end = stream->owner;

	assert_ptr_equal(end->stream, stream);
	assert_int_equal(end->error, 0);
	return end;
}

static void on_connected(struct stream *stream)
{
	assert_false(end_of(stream)->opened);
	end_of(stream)->opened = true;
}

static void on_accepted(struct stream *stream)
{
	struct end *end = add_end(stream->owner);

	end->stream = stream;
	stream->owner = end;
	on_connected(stream);
}

static void on_received(struct stream *stream, struct span bytes)
{
	struct end *end = end_of(stream);
	volatile UNUSED char overread = bytes.data[bytes.len + STREAM_OVERREAD_BYTES - 1];

	assert_true(end->opened && !end->finished && bytes.len);
	assert_true(span_equal(bytes, pattern_at(end->received, bytes.len)));
	end->received += bytes.len;
	if (end->echoes)
		end_write(end, bytes.len);
	if (end->on_received)
		end->on_received(end);
}

static void on_ended(struct stream *stream, int error)
{
	struct end *end = end_of(stream);

	assert_true(error < 0 || !end->finished);
	end->finished |= !error;
	end->error = error;
}

static const struct stream_handler acceptor = { on_accepted, on_received, on_ended };
static const struct stream_handler connector = { on_connected, on_received, on_ended };

/* The link */

static bool chance(struct world *world, unsigned percent)
{
	return percent && random_below(&world->random, 100) < percent;
}

static struct packet *packet_create(const struct address *from, const struct address *to,
				    size_t len)
{
	struct packet *packet = mem_zalloc(sizeof(*packet) + len + STREAM_OVERREAD_BYTES);

	*packet = (struct packet){ .from = *from, .to = *to, .len = len };
	return packet;
}

static struct tcp_segment segment_of(const struct packet *packet)
{
	return (struct tcp_segment){ .bytes = packet->bytes,
				     .len = packet->len,
				     .source_ip = packet->from.ip,
				     .destination_ip = packet->to.ip,
				     .family = packet->from.family,
				     .link = { { packet->from.ip[3] } } };
}

static void launch_copy(struct world *world, const struct packet *original)
{
	struct packet *packet = packet_create(&original->from, &original->to, original->len);
	struct packet *before = TAILQ_LAST(&world->in_flight, packets);

	memcpy(packet->bytes, original->bytes, original->len);
	packet->arrives_ns = world->now_ns + ONE_WAY_NS;
	if (chance(world, world->link.reorder_percent))
		packet->arrives_ns += random_below(&world->random, 4 * ONE_WAY_NS);
	while (before && before->arrives_ns > packet->arrives_ns)
		before = TAILQ_PREV(before, packets, entry);
	if (before)
		TAILQ_INSERT_AFTER(&world->in_flight, before, packet, entry);
	else
		TAILQ_INSERT_HEAD(&world->in_flight, packet, entry);
}

/* Leaves a SYN with its MSS alone. */
static void strip_options(struct packet *packet, const struct header *header)
{
	struct tcp_packet bare = { .header_len = HEADER_MIN_BYTES };

	memcpy(bare.header, packet->bytes, HEADER_MIN_BYTES);
	header_add_syn_options(&bare, (struct syn_options){ header->syn.mss, SCALE_NONE, false });
	memcpy(packet->bytes, bare.header, bare.header_len);
	packet->len = bare.header_len;
}

static void launch(struct host *host, struct packet *packet)
{
	struct world *world = host->world;
	struct tcp_segment segment = segment_of(packet);
	unsigned *lose_next = &world->link.lose_next[host == &world->server];

	assert_true(packet->len + IP_HEADER_BYTES <= MTU);
	assert_int_equal(header_parse(&host->last_sent, &segment), 0);
	host->sent++;
	host->last_port = packet->from.port;
	if (world->link.strips_options && host->last_sent.flags & FLAG_SYN)
		strip_options(packet, &host->last_sent);
	if (*lose_next) {
		--*lose_next;
	} else if (!chance(world, world->link.loss_percent)) {
		launch_copy(world, packet);
		if (chance(world, world->link.duplicate_percent))
			launch_copy(world, packet);
	}
}

/* Cuts the packet up as a port with TSO does. */
static bool transmit(void *context, const struct tcp_packet *whole)
{
	struct host *host = context;
	uint32_t done = 0;

	if (chance(host->world, host->refusal_percent))
		return false;
	if (whole->local->port == SERVER_PORT)
		assert_int_equal(whole->link->bytes[0], whole->peer->ip[3]);
	do {
		uint32_t len = MIN(whole->payload_len - done, whole->mss);
		struct packet *packet =
			packet_create(whole->local, whole->peer, whole->header_len + len);

		memcpy(packet->bytes, whole->header, whole->header_len);
		store_be32(packet->bytes + 4, load_be32(whole->header + 4) + done);
		outbox_copy(whole->out, whole->position + done, len,
			    packet->bytes + whole->header_len);
		done += len;
		if (done < whole->payload_len)
			packet->bytes[13] &= ~(FLAG_FIN | FLAG_PSH);
		launch(host, packet);
		mem_free(packet);
	} while (done < whole->payload_len);
	return true;
}

static bool port_returns_here(UNUSED void *context, const struct address *local,
			      UNUSED const struct address *peer)
{
	return local->port % 2 == 0;
}

static void free_packets(struct packets *packets)
{
	for (struct packet *packet = TAILQ_FIRST(packets), *next; packet; packet = next) {
		next = TAILQ_NEXT(packet, entry);
		mem_free(packet);
	}
}

static bool is_host(const struct host *host, const struct address *address)
{
	return !memcmp(host->address.ip, address->ip, sizeof(address->ip));
}

static void poll_host(struct host *host, const struct packets *arrived)
{
	const struct link *link = &host->world->link;
	struct tcp_segment burst[TCP_BURST_MAX];
	const struct packet *packet;
	unsigned count = 0;

	tcp_poll(host->tcp, host->world->now_ns);
	TAILQ_FOREACH(packet, arrived, entry) {
		struct tcp_segment segment = segment_of(packet);
		bool fits = !link->mtu || packet->len + IP_HEADER_BYTES <= link->mtu;

		if (fits && is_host(host, &packet->to))
			burst[count++] = segment;
		else if (!fits && link->reports_too_big && is_host(host, &packet->from))
			tcp_too_big(host->tcp, &segment, link->mtu);
		if (count == TCP_BURST_MAX) {
			tcp_input(host->tcp, burst, count);
			count = 0;
		}
	}
	tcp_input(host->tcp, burst, count);
	tcp_finish(host->tcp, host->world->now_ns);
}

void world_step(struct world *world, uint64_t until_ns)
{
	struct packets arrived = TAILQ_HEAD_INITIALIZER(arrived);
	struct packet *packet = TAILQ_FIRST(&world->in_flight);
	uint64_t client_ns = tcp_deadline_ns(world->client.tcp);
	uint64_t server_ns = tcp_deadline_ns(world->server.tcp);

	until_ns = MIN(until_ns, MIN(client_ns, server_ns));
	if (packet)
		until_ns = MIN(until_ns, packet->arrives_ns);
	world->now_ns = MAX(until_ns, world->now_ns + STEP_MIN_NS);
	while ((packet = TAILQ_FIRST(&world->in_flight)) && packet->arrives_ns <= world->now_ns) {
		TAILQ_REMOVE(&world->in_flight, packet, entry);
		TAILQ_INSERT_TAIL(&arrived, packet, entry);
	}
	poll_host(&world->client, &arrived);
	poll_host(&world->server, &arrived);
	free_packets(&arrived);
}

void world_run(struct world *world, uint64_t duration_ns)
{
	for (uint64_t until_ns = world->now_ns + duration_ns; world->now_ns < until_ns;)
		world_step(world, until_ns);
}

/* The hosts */

static void start_host(struct world *world, struct host *host, const char *name, uint8_t number,
		       unsigned tso_max_bytes)
{
	static const struct tcp_ops ops = { transmit, port_returns_here };
	struct tcp_config config = { .name = name,
				     .ops = &ops,
				     .context = host,
				     .driver = &host->driver,
				     .numa_node = -1,
				     .flows_max = FLOWS_MAX,
				     .mtu = MTU,
				     .tso_max_bytes = tso_max_bytes,
				     .port_min = 20000,
				     .port_max = 20000 + 4 * FLOWS_MAX - 1 };

	store_u64(config.secret, random_next(&world->random));
	host->world = world;
	host->driver.owner = host;
	host->address = (struct address){ .family = ADDRESS_IPV4, .ip = { 192, 0, 2, number } };
	host->tcp = tcp_create(&config, world->now_ns);
	assert_non_null(host->tcp);
}

struct world *world_create(struct world_options options)
{
	struct world *world = mem_zalloc(sizeof(*world));

	world->heap_before = mem_used();
	world->random.state = options.seed;
	world->now_ns = random_below(&world->random, 1000000 * NS_PER_S);
	TAILQ_INIT(&world->in_flight);
	start_host(world, &world->client, "client", 1, options.tso_max_bytes);
	start_host(world, &world->server, "server", 2, options.tso_max_bytes);
	assert_int_equal(tcp_listen(world->server.tcp, SERVER_PORT, BACKLOG, &acceptor), 0);
	return world;
}

void world_destroy(struct world *world)
{
	tcp_destroy(world->client.tcp);
	tcp_destroy(world->server.tcp);
	free_packets(&world->in_flight);
	assert_int_equal(mem_used(), world->heap_before);
	mem_free(world);
}

int sim_create_world(void **state)
{
	*state = world_create((struct world_options){ .seed = 1 });
	return 0;
}

int sim_destroy_world(void **state)
{
	world_destroy(*state);
	return 0;
}

struct end *host_connect(struct host *host, uint16_t port)
{
	struct world *world = host->world;
	struct address peer = (host == &world->client ? &world->server : &world->client)->address;
	struct end *end = add_end(host);

	peer.port = port;
	end->stream = tcp_connect(host->tcp, &host->address, &peer, &connector, end);
	return end;
}

struct pair world_connect(struct world *world)
{
	struct pair pair = { host_connect(&world->client, SERVER_PORT),
			     &world->server.ends[world->server.end_count] };

	assert_non_null(pair.client->stream);
	RUN_UNTIL(world, pair.client->opened && pair.server->opened, 60 * NS_PER_S);
	return pair;
}

uint64_t host_counter(const struct host *host, const char *name)
{
	struct tally tally = { 0 };
	size_t row = 0;

	tcp_report(host->tcp, &tally);
	while (row < tally.count && strcmp(tally.rows[row].name + strlen("tcp_"), name) != 0)
		row++;
	assert_true(row < tally.count);

	uint64_t value = tally.rows[row].value;

	tally_free(&tally);
	return value;
}

struct forgery forge_from_client(const struct world *world)
{
	const struct host *client = &world->client;
	struct forgery forgery = { .from = client->address,
				   .seq = header_end(&client->last_sent),
				   .ack = client->last_sent.ack,
				   .flags = FLAG_ACK,
				   .window = client->last_sent.window };

	forgery.from.port = client->last_port;
	return forgery;
}

unsigned world_inject(struct world *world, struct forgery forgery)
{
	struct packets arrived = TAILQ_HEAD_INITIALIZER(arrived);
	struct address to = world->server.address;
	struct tcp_packet head = { .local = &forgery.from, .peer = &to };
	uint64_t sent = world->server.sent;

	to.port = forgery.to_port ? forgery.to_port : SERVER_PORT;
	header_start(&head, forgery.seq, forgery.ack, forgery.flags, forgery.window);
	span_copy((char *)header_extend(&head, forgery.options.len), forgery.options);
	if (forgery.header_words)
		head.header[12] = forgery.header_words << 4;

	struct packet *packet =
		packet_create(&forgery.from, &to, head.header_len + forgery.payload_len);

	memcpy(packet->bytes, head.header, head.header_len);
	span_copy((char *)packet->bytes + head.header_len,
		  pattern_at(forgery.position, forgery.payload_len));
	TAILQ_INSERT_TAIL(&arrived, packet, entry);
	poll_host(&world->server, &arrived);
	free_packets(&arrived);
	return world->server.sent - sent;
}
