/* Forged, malformed and excessive segments, which must harm no real client. */
#include "tcp/reassembly.h"
#include "world.h"

#define CHALLENGE_GAP_NS (200 * NS_PER_MS)

static struct forgery stranger_syn(struct world *world)
{
	uint64_t bits = random_next(&world->random);

	return (struct forgery){ .from = { ADDRESS_IPV4, bits, { 198, 51, 100, bits >> 16 } },
				 .seq = bits >> 32,
				 .flags = FLAG_SYN,
				 .window = UINT16_MAX };
}

static void flood(struct world *world, unsigned count)
{
	while (count--)
		assert_int_equal(world_inject(world, stranger_syn(world)), 1);
}

static void assert_still_works(struct world *world, struct pair pair)
{
	uint64_t received = pair.client->received;

	pair.server->echoes = true;
	end_write(pair.client, 100 * KIB);
	RUN_UNTIL(world, pair.client->received == received + 100 * KIB, NS_PER_S);
}

static void client_connects_during_a_syn_flood(void **state)
{
	struct world *world = *state;

	flood(world, 5000);
	assert_int_equal(host_counter(&world->server, "flows"), BACKLOG);

	struct pair pair = world_connect(world);

	flood(world, 5000);
	assert_int_equal(host_counter(&world->server, "cookies_accepted"), 1);
	assert_still_works(world, pair);
	assert_int_equal(host_counter(&world->client, "drop_old_timestamp"), 0);

	/* The cookie kept the segment size, the window scale and SACK. */
	world->link.lose_next[0] = 1;
	end_write(pair.client, 2 * FULL_SEGMENT_BYTES);
	RUN_UNTIL(world, world->server.last_sent.sack_count, NS_PER_MS);
	world_run(world, 64 * NS_PER_S);
	end_write(pair.server, FULL_SEGMENT_BYTES);
	world_run(world, NS_PER_US);
	assert_int_equal(world->server.last_sent.payload.len, FULL_SEGMENT_BYTES);
	assert_int_equal(world->server.last_sent.window, MIB >> 5);
	assert_int_equal(host_counter(&world->server, "half_open"), 0);
}

static void cookie_survives_the_loss_of_the_first_segments(void **state)
{
	struct world *world = *state;

	flood(world, BACKLOG);

	struct end *end = host_connect(&world->client, SERVER_PORT);

	end_write(end, 3 * FULL_SEGMENT_BYTES);
	world_run(world, ONE_WAY_NS);
	world->link.lose_next[0] = 1;
	RUN_UNTIL(world, world->server.ends->received == 3 * FULL_SEGMENT_BYTES, NS_PER_S);
}

static struct forgery earn_cookie(struct world *world)
{
	struct forgery segment = stranger_syn(world);

	flood(world, BACKLOG);
	world_inject(world, segment);
	segment.flags = FLAG_ACK;
	segment.seq++;
	segment.ack = world->server.last_sent.seq + 1;
	return segment;
}

static void only_a_true_and_recent_cookie_opens(void **state)
{
	struct world *world = *state;
	struct forgery stale = earn_cookie(world);

	world_run(world, 129 * NS_PER_S);

	struct forgery fresh = earn_cookie(world);

	world_inject(world, stale);
	for (unsigned bit = 0; bit < 32; bit++) {
		struct forgery guess = fresh;

		guess.ack ^= 1U << bit;
		world_inject(world, guess);
	}
	assert_int_equal(host_counter(&world->server, "drop_bad_cookie"), 33);
	world_inject(world, fresh);
	assert_int_equal(world->server.end_count, 1);
}

static void full_table_drops_new_connections_only(void **state)
{
	struct world *world = *state;
	struct pair first = world_connect(world);

	for (int i = 1; i < FLOWS_MAX; i++)
		world_connect(world);
	assert_int_equal(world_inject(world, stranger_syn(world)), 0);
	assert_int_equal(host_counter(&world->server, "drop_table_full"), 1);
	assert_still_works(world, first);
}

static void assert_answers(struct world *world, struct forgery forgery, unsigned answers,
			   const char *reason)
{
	uint64_t drops = host_counter(&world->server, reason);

	world_run(world, CHALLENGE_GAP_NS);
	assert_int_equal(world_inject(world, forgery), answers);
	assert_int_equal(host_counter(&world->server, reason), drops + 1);
	if (answers)
		assert_int_equal(world->server.last_sent.flags, FLAG_ACK);
}

static void blind_resets_syns_and_data_are_challenged(void **state)
{
	struct world *world = *state;
	struct pair pair = world_connect(world);
	struct forgery next = forge_from_client(world), forgery = next;

	forgery.flags = FLAG_RST;
	forgery.seq = next.seq + 1000;
	assert_answers(world, forgery, 1, "drop_unexpected_reset");
	assert_int_equal(world_inject(world, forgery), 0);
	forgery.seq = next.seq + 2 * MIB;
	assert_answers(world, forgery, 0, "drop_unexpected_reset");

	forgery = next;
	forgery.flags = FLAG_SYN;
	assert_answers(world, forgery, 1, "drop_unexpected_syn");

	forgery = next;
	forgery.payload_len = 10;
	forgery.ack = next.ack + 1;
	assert_answers(world, forgery, 1, "drop_unacceptable_ack");
	forgery.ack = next.ack - 2 * MIB;
	assert_answers(world, forgery, 1, "drop_unacceptable_ack");
	forgery.ack = next.ack;
	forgery.flags = 0;
	assert_answers(world, forgery, 0, "drop_bad_flags");
	forgery.flags = FLAG_ACK;
	forgery.seq = next.seq + 2 * MIB;
	assert_answers(world, forgery, 1, "drop_outside_window");

	assert_int_equal(pair.server->received, 0);
	assert_still_works(world, pair);
}

static void old_timestamp_marks_an_old_segment(void **state)
{
	struct world *world = *state;
	struct pair pair = world_connect(world);
	struct forgery forgery = forge_from_client(world);
	uint8_t option[TIMESTAMPS_BYTES] = { 1, 1, 8, 10 };

	store_be32(option + 4, world->client.last_sent.ts_value - 1);
	forgery.options = (struct span){ (char *)option, sizeof(option) };
	forgery.payload_len = 10;
	assert_answers(world, forgery, 1, "drop_old_timestamp");
	assert_int_equal(pair.server->received, 0);
}

static void malformed_headers_are_counted_and_ignored(void **state)
{
	struct world *world = *state;
	struct pair pair = world_connect(world);
	struct forgery forgery = forge_from_client(world);
	const struct span bad_options[] = { SPAN("\2\0\0\0"), SPAN("\2\1\0\0"), SPAN("\2\5\0\0"),
					    SPAN("\1\1\1\10"), SPAN("\5\377\0\0") };

	for (size_t i = 0; i < COUNT_OF(bad_options); i++) {
		forgery.options = bad_options[i];
		assert_answers(world, forgery, 0, "drop_bad_options");
	}
	forgery.header_words = 4;
	assert_answers(world, forgery, 0, "drop_bad_header");
	forgery.header_words = 15;
	assert_answers(world, forgery, 0, "drop_bad_header");
	assert_still_works(world, pair);
}

static void too_big_must_quote_bytes_in_flight(void **state)
{
	struct world *world = *state;
	struct pair pair = world_connect(world);
	struct stream *stream = pair.server->stream;
	struct tcp_packet quote = { .local = &stream->local, .peer = &stream->peer };
	struct tcp_segment quoted = { .bytes = quote.header,
				      .len = 8,
				      .source_ip = stream->local.ip,
				      .destination_ip = stream->peer.ip,
				      .family = ADDRESS_IPV4 };

	end_write(pair.server, FULL_SEGMENT_BYTES);
	world_run(world, NS_PER_US);

	struct header sent = world->server.last_sent;

	header_start(&quote, sent.seq - 1, 0, 0, 0);
	assert_false(tcp_too_big(world->server.tcp, &quoted, 1000));
	header_start(&quote, header_end(&sent), 0, 0, 0);
	assert_false(tcp_too_big(world->server.tcp, &quoted, 1000));
	header_start(&quote, sent.seq, 0, 0, 0);
	assert_true(tcp_too_big(world->server.tcp, &quoted, 0));
	world_run(world, NS_PER_US);
	assert_int_equal(world->server.last_sent.payload.len, FULL_SEGMENT_BYTES - 2 * 524);
}

/* Leaves a one-byte gap, and sends `count` segments after it. */
static void send_past_a_gap(struct world *world, uint32_t len, uint32_t stride, unsigned count)
{
	struct forgery forgery = forge_from_client(world);

	forgery.payload_len = len;
	forgery.seq++;
	for (forgery.position = 1; count--; forgery.position += stride, forgery.seq += stride)
		world_inject(world, forgery);
}

static void out_of_order_memory_is_bounded(void **state)
{
	struct world *world = *state;

	world_connect(world);
	world->link.loss_percent = 100;
	send_past_a_gap(world, 1, 1, 40000);
	assert_in_range(host_counter(&world->server, "reassembly_bytes"), MIB,
			REASSEMBLY_FLOW_MAX_BYTES);
	for (int i = 0; i < 40; i++) {
		world->link.loss_percent = 0;
		world_connect(world);
		world->link.loss_percent = 100;
		send_past_a_gap(world, 1400, 1400, 700);
	}
	assert_in_range(host_counter(&world->server, "reassembly_bytes"),
			REASSEMBLY_TOTAL_MAX_BYTES - 8 * KIB, REASSEMBLY_TOTAL_MAX_BYTES);
	/* With no room to hold anything, a lossy transfer is slower but still completes. */
	world->link.loss_percent = 3;
	assert_still_works(world, world_connect(world));
}

static void peer_that_takes_back_its_sacks_gets_the_bytes_again(void **state)
{
	struct world *world = *state;
	struct pair pair = world_connect(world);
	struct forgery forgery = forge_from_client(world);
	uint8_t option[12] = { 1, 1, 5, 10 };

	world->link.lose_next[1] = 3;
	end_write(pair.server, 3 * FULL_SEGMENT_BYTES);
	world_run(world, NS_PER_US);
	store_be32(option + 4, forgery.ack + FULL_SEGMENT_BYTES);
	store_be32(option + 8, forgery.ack + 3 * FULL_SEGMENT_BYTES);
	forgery.options = (struct span){ (char *)option, sizeof(option) };
	world_inject(world, forgery);
	RUN_UNTIL(world, pair.client->received == 3 * FULL_SEGMENT_BYTES, NS_PER_S);
}

/* A segment near enough to the connection's numbers to get past the first checks. */
static void inject_nonsense(struct world *world, struct forgery base)
{
	static const uint8_t rare_flags[64] = { FLAG_FIN, FLAG_SYN, FLAG_RST, FLAG_ACK };
	struct random *random = &world->random;
	uint32_t una = header_end(&world->server.last_sent) - random_below(random, 8000);
	uint8_t options[36] = { 1, 1, 5, 34 };
	struct forgery forgery = base;

	forgery.position = world->server.ends->received + random_below(random, 3) * 700;
	forgery.seq += forgery.position;
	forgery.payload_len = random_below(random, 2) * random_below(random, 1400);
	forgery.ack = una;
	forgery.window = random_below(random, 4) * random_below(random, 2000);
	forgery.flags ^= rare_flags[random_below(random, 16) ? 63 : random_below(random, 64)];
	for (size_t at = 4; at < sizeof(options); at += 4)
		store_be32(options + at, una + random_below(random, 9000) - 500);
	if (!random_below(random, 8))
		store_u64(options, random_next(random) & 0x0f0f0f0f0f0f0f0f);
	forgery.options = (struct span){ (char *)options, random_below(random, 2) * 36 };
	world_inject(world, forgery);
}

/* The ends check every byte and the order of the calls, and the world checks for leaks. */
static void nonsense_breaks_no_invariant(UNUSED void **state)
{
	uint64_t received = 0;

	for (uint64_t seed = 0; seed < 100; seed++) {
		struct world *world = world_create((struct world_options){
			.seed = seed, .tso_max_bytes = seed % 2 ? 9000 : 0 });

		world->link.strips_options = seed % 5 == 0;

		struct pair pair = world_connect(world);
		struct forgery base = forge_from_client(world);

		world->link.loss_percent = 100;
		end_write(pair.server, 200 * KIB);
		for (int i = 0; i < 1000; i++) {
			inject_nonsense(world, base);
			world_run(world, NS_PER_US << random_below(&world->random, 19));
			if (pair.server->stream && !random_below(&world->random, 1000))
				end_close(pair.server);
		}
		received += pair.server->received;
		world_destroy(world);
	}
	assert_true(received > MIB);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		WORLD_TEST(client_connects_during_a_syn_flood),
		WORLD_TEST(cookie_survives_the_loss_of_the_first_segments),
		WORLD_TEST(only_a_true_and_recent_cookie_opens),
		WORLD_TEST(full_table_drops_new_connections_only),
		WORLD_TEST(blind_resets_syns_and_data_are_challenged),
		WORLD_TEST(old_timestamp_marks_an_old_segment),
		WORLD_TEST(malformed_headers_are_counted_and_ignored),
		WORLD_TEST(too_big_must_quote_bytes_in_flight),
		WORLD_TEST(out_of_order_memory_is_bounded),
		WORLD_TEST(peer_that_takes_back_its_sacks_gets_the_bytes_again),
		cmocka_unit_test(nonsense_breaks_no_invariant),
	};

	return cmocka_run_group_tests(tests, sim_start_eal, sim_stop_eal);
}
