/* The driver and TCP when the pool runs dry. The test plays the clients, which never ask twice. */
#include "wire.h"

#include "tcp/instance.h"

#define SERVICE_PORT 7000
#define REPLY_BYTES 50000
#define MBUFS_MAX 16384
#define DROUGHT_TURNS 30
#define TURN_NS (100 * NS_PER_MS)

struct client {
	uint16_t port;
	bool answered;	    /* its SYN */
	uint32_t first_seq; /* of the reply */
	size_t received;
};

static char reply[REPLY_BYTES];
static struct stream *accepted;
static struct rte_mbuf *hoard[MBUFS_MAX];
static unsigned hoard_count;

static struct lane *serving_lane(void)
{
	return wire.interface->lanes[WIRE_LANES - 1];
}

static void hoard_all_but(unsigned spare)
{
	for (struct rte_mbuf *mbuf; (mbuf = rte_pktmbuf_alloc(serving_lane()->queue->pool));) {
		assert_in_range(hoard_count, 0, MBUFS_MAX - 1);
		hoard[hoard_count++] = mbuf;
	}
	hoard_count -= spare;
	rte_pktmbuf_free_bulk(hoard + hoard_count, spare);
}

static void give_back(void)
{
	rte_pktmbuf_free_bulk(hoard, hoard_count);
	hoard_count = 0;
}

static struct rte_mbuf *make_from(const struct client *client, uint8_t flags)
{
	return make_tcp((struct rte_tcp_hdr){ htons(client->port), htons(SERVICE_PORT), htonl(1),
					      htonl(client->first_seq + client->received),
					      .tcp_flags = flags, .rx_win = htons(UINT16_MAX) });
}

/* Each segment must bring the very next bytes, so a gap or a repeat fails. */
static void read_segment(struct client *client, const struct rte_mbuf *mbuf)
{
	const struct rte_tcp_hdr *tcp = ip_payload(frame_ip(mbuf));
	unsigned offset = (const char *)tcp - (const char *)frame_ether(mbuf) + tcp->data_off / 4;
	unsigned len = mbuf->pkt_len - offset;
	static char joined[REPLY_BYTES];

	rte_mbuf_sanity_check(mbuf, true);
	if (tcp->tcp_flags == (RTE_TCP_SYN_FLAG | RTE_TCP_ACK_FLAG)) {
		assert_false(client->answered);
		client->answered = true;
		client->first_seq = ntohl(tcp->sent_seq) + 1;
		return;
	}
	assert_int_equal(tcp->tcp_flags & ~RTE_TCP_PSH_FLAG, RTE_TCP_ACK_FLAG);
	assert_int_equal(ntohl(tcp->sent_seq) - client->first_seq, client->received);
	assert_in_range(len, 1, REPLY_BYTES - client->received);
	assert_memory_equal(rte_pktmbuf_read(mbuf, offset, len, joined), reply + client->received,
			    len);
	client->received += len;
}

static void read_sent(struct client *client)
{
	for (unsigned i = 0; i < wire.sent_count; i++) {
		const struct rte_mbuf *mbuf = wire.sent[i];
		const struct rte_tcp_hdr *tcp = ip_payload(frame_ip(mbuf));

		if (frame_ether(mbuf)->ether_type == htons(RTE_ETHER_TYPE_IPV4) &&
		    tcp->dst_port == htons(client->port))
			read_segment(client, mbuf);
	}
}

static void finish_handshake(struct client *client)
{
	assert_true(client->answered);
	accepted = NULL;
	wire_deliver(make_from(client, RTE_TCP_ACK_FLAG));
	assert_non_null(accepted);
}

static struct client connect_client(uint16_t port)
{
	struct client client = { .port = port };

	wire_deliver(make_syn(port, SERVICE_PORT));
	read_sent(&client);
	wire_forget_sent();
	finish_handshake(&client);
	return client;
}

static void send_reply(void)
{
	outbox_append(&accepted->out, (struct span){ reply, sizeof(reply) });
	stream_send(accepted);
}

/* The clock stands still, so no timer can help. */
static void read_the_rest_and_leave(struct client *client)
{
	while (client->received < REPLY_BYTES) {
		size_t before = client->received;

		wire_deliver(make_from(client, RTE_TCP_ACK_FLAG));
		read_sent(client);
		wire_forget_sent();
		assert_true(client->received > before);
	}
	wire_deliver(make_from(client, RTE_TCP_RST_FLAG));
}

/* Nothing tells a lane that mbufs are back, so it must keep trying, and may not sleep. */
static void expect_drought(void)
{
	struct driver *driver = &serving_lane()->driver;

	for (unsigned i = 0; i < DROUGHT_TURNS; i++) {
		uint64_t before = wire_count("dpdk_tx_no_mbuf");

		wire_turn(TURN_NS);
		assert_true(wire_count("dpdk_tx_no_mbuf") > before);
		assert_int_equal(driver->ops->prepare_wait(driver, wire.now_ns).until_ns, 0);
		assert_int_equal(wire.sent_count, 0);
	}
}

static void a_reply_and_a_handshake_wait_for_mbufs(void **state UNUSED)
{
	struct client old = connect_client(5000), new = { .port = 5001 };

	send_reply();
	wire_post(make_syn(new.port, SERVICE_PORT));
	hoard_all_but(0);
	expect_drought();

	give_back();
	wire_run(0);
	read_sent(&old);
	read_sent(&new);
	wire_forget_sent();
	assert_true(old.received > 0);
	read_the_rest_and_leave(&old);
	finish_handshake(&new);
	send_reply();
	read_the_rest_and_leave(&new);
}

static void one_mbuf_carries_a_whole_reply(void **state UNUSED)
{
	struct client client = connect_client(5002);
	uint64_t refusals = wire_count("dpdk_tx_no_mbuf");

	send_reply();
	hoard_all_but(1);
	while (client.received < REPLY_BYTES) {
		wire_turn(0);
		assert_int_equal(wire.sent_count, 1);
		read_sent(&client);
		wire_forget_sent();
		wire_post(make_from(&client, RTE_TCP_ACK_FLAG));
	}
	assert_true(wire_count("dpdk_tx_no_mbuf") > refusals);
	wire_deliver(make_from(&client, RTE_TCP_RST_FLAG));
}

static void a_chain_for_tso_that_runs_out_midway_is_given_back(void **state UNUSED)
{
	struct client client = connect_client(5003);

	wire.interface->port.plan.tx_offloads = CHECKSUM_OFFLOADS;
	serving_lane()->tcp->config.tso_max_bytes = REPLY_BYTES;
	send_reply();
	hoard_all_but(2);
	expect_drought();
	assert_int_equal(wire_count("dpdk_mbufs_in_use"), hoard_count);

	give_back();
	wire_run(0);
	assert_int_equal(wire.sent_count, 1);
	assert_true(wire.sent[0]->nb_segs > 2);
	read_sent(&client);
	wire_forget_sent();
	read_the_rest_and_leave(&client);
	serving_lane()->tcp->config.tso_max_bytes = 0;
}

/* After a failure too, since a lane without mbufs never runs out of work. */
static int give_back_and_settle(void **state)
{
	give_back();
	return wire_settle(state);
}

static void keep_accepted(struct stream *stream)
{
	accepted = stream;
}

static int open_port(void **state)
{
	static struct stream_handler handler;
	struct listen_options options = { .address.port = SERVICE_PORT,
					  .backlog = 128,
					  .handler = &handler,
					  .pinned = true,
					  .lcore = WIRE_LANES - 1 };

	handler = wire_handler;
	handler.opened = keep_accepted;
	for (size_t i = 0; i < sizeof(reply); i++)
		reply[i] = (char)(i % 251);
	assert_int_equal(wire_open(&(struct wire_setup){ "192.0.2.5/24", "", RTE_ETHER_MTU }), 0);
	assert_int_equal(wire.interface->network.ops->listen(&wire.interface->network, &options),
			 0);
	/* Past the announcements of our address. */
	return wire_settle(state);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_teardown(a_reply_and_a_handshake_wait_for_mbufs,
					  give_back_and_settle),
		cmocka_unit_test_teardown(one_mbuf_carries_a_whole_reply, give_back_and_settle),
		cmocka_unit_test_teardown(a_chain_for_tso_that_runs_out_midway_is_given_back,
					  give_back_and_settle),
	};

	return cmocka_run_group_tests(tests, open_port, wire_close);
}
