/* Moving bytes over links that lose, reorder, duplicate and narrow. */
#include "world.h"

#define SEEDS 12

static void request_and_reply_cost_one_segment_each(void **state)
{
	struct world *world = *state;
	struct pair pair = world_connect(world);
	uint64_t client_sent = world->client.sent, server_sent = world->server.sent;

	pair.server->echoes = true;
	for (uint64_t i = 1; i <= 2000; i++) {
		end_write(pair.client, 40);
		RUN_UNTIL(world, pair.client->received == 40 * i, 3 * ONE_WAY_NS);
	}
	assert_int_equal(world->client.sent - client_sent, 2000);
	assert_int_equal(world->server.sent - server_sent, 2000);
}

static void small_writes_never_wait_for_an_ack(void **state)
{
	struct world *world = *state;
	struct pair pair = world_connect(world);

	for (int i = 0; i < 20; i++) {
		end_write(pair.server, 5);
		world_run(world, NS_PER_US);
	}
	RUN_UNTIL(world, pair.client->received == 100, ONE_WAY_NS + NS_PER_US);
}

static void unanswered_request_is_acknowledged_shortly(void **state)
{
	struct world *world = *state;
	struct pair pair = world_connect(world);
	uint64_t sent = world->server.sent;

	end_write(pair.client, 40);
	world_run(world, 500 * NS_PER_US);
	assert_int_equal(world->server.sent, sent);
	RUN_UNTIL(world, !outbox_len(&pair.client->stream->out), NS_PER_MS);
	assert_int_equal(world->server.sent, sent + 1);
}

/* Echoes `len` bytes and closes both ends. */
static void echo_and_close(struct world *world, size_t len, uint64_t within_ns)
{
	struct end *client = host_connect(&world->client, SERVER_PORT),
		   *server = world->server.ends;

	end_write(client, len);
	RUN_UNTIL(world, server->opened, 60 * NS_PER_S);
	end_write(server, server->received);
	server->echoes = true;
	RUN_UNTIL(world, client->received == len, within_ns);
	end_close(client);
	RUN_UNTIL(world, server->finished, 60 * NS_PER_S);
	end_close(server);
	world_run(world, 200 * NS_PER_S);
	assert_int_equal(host_counter(&world->client, "flows"), 0);
	assert_int_equal(host_counter(&world->server, "flows"), 0);
	assert_int_equal(host_counter(&world->server, "reassembly_bytes"), 0);
}

static void echo_over(struct link link, unsigned refusal_percent, uint64_t within_ns)
{
	for (uint64_t seed = 0; seed < SEEDS; seed++) {
		struct world *world = world_create((struct world_options){
			.seed = seed, .tso_max_bytes = seed % 2 ? 60000 : 0 });

		world->link = link;
		world->client.refusal_percent = world->server.refusal_percent = refusal_percent;
		echo_and_close(world, MIB + random_below(&world->random, 3000), within_ns);
		if (!link.loss_percent && !link.reorder_percent)
			assert_int_equal(host_counter(&world->server, "retransmits"), 0);
		world_destroy(world);
	}
}

static void clean_link_needs_no_retransmission(UNUSED void **state)
{
	echo_over((struct link){ 0 }, 0, 2 * NS_PER_MS);
}

static void full_port_loses_nothing(UNUSED void **state)
{
	echo_over((struct link){ 0 }, 60, 10 * NS_PER_MS);
}

static void survives_loss(UNUSED void **state)
{
	echo_over((struct link){ .loss_percent = 3 }, 0, 500 * NS_PER_MS);
}

static void survives_reordering(UNUSED void **state)
{
	echo_over((struct link){ .reorder_percent = 30 }, 0, 200 * NS_PER_MS);
}

static void survives_duplication(UNUSED void **state)
{
	echo_over((struct link){ .duplicate_percent = 30 }, 0, 10 * NS_PER_MS);
}

static void survives_everything_at_once(UNUSED void **state)
{
	echo_over(
		(struct link){ .loss_percent = 15, .reorder_percent = 20, .duplicate_percent = 10 },
		20, 120 * NS_PER_S);
}

static void survives_loss_without_sack_or_timestamps(UNUSED void **state)
{
	echo_over((struct link){ .loss_percent = 3, .reorder_percent = 3, .strips_options = true },
		  0, 60 * NS_PER_S);
}

static void one_loss_costs_one_retransmission(UNUSED void **state)
{
	for (int old_peer = 0; old_peer <= 1; old_peer++) {
		struct world *world = world_create((struct world_options){ 0 });

		world->link.strips_options = old_peer;

		struct pair pair = world_connect(world);

		world->link.lose_next[1] = 1;
		end_write(pair.server, 100 * KIB);
		RUN_UNTIL(world, pair.client->received == 100 * KIB, 5 * NS_PER_MS);
		assert_int_equal(host_counter(&world->server, "retransmits"), 1);
		assert_int_equal(host_counter(&world->server, "recoveries"), 1);
		world_destroy(world);
	}
}

static void large_value_crosses_a_lossy_link_with_few_timeouts(void **state)
{
	struct world *world = *state;
	struct pair pair = world_connect(world);
	uint64_t segments = 64 * MIB / FULL_SEGMENT_BYTES;

	world->link.loss_percent = 3;
	end_write(pair.server, 64 * MIB);
	RUN_UNTIL(world, pair.client->received == 64 * MIB, 3 * NS_PER_S);
	assert_in_range(host_counter(&world->server, "retransmits"), segments / 50, segments / 25);
	assert_in_range(host_counter(&world->server, "timeouts"), 0, 2);
}

/* The first sequence number follows the clock, so waiting brings it to the brink. */
static void sequence_numbers_wrap(UNUSED void **state)
{
	for (uint64_t seed = 0; seed < SEEDS; seed++) {
		struct world_options options = { .seed = seed };
		struct world *world = world_create(options);

		world_connect(world);

		uint32_t first = world->client.last_sent.seq;

		world_destroy(world);
		world = world_create(options);
		world_run(world, (uint32_t)(-first - 100000) * (4 * NS_PER_US));

		struct pair pair = world_connect(world);

		assert_in_range(world->client.last_sent.seq, -110000U, -90000U);
		world->link = (struct link){ .loss_percent = 10, .reorder_percent = 10 };
		end_write(pair.client, 200000);
		RUN_UNTIL(world, pair.server->received == 200000, 10 * NS_PER_S);
		world_destroy(world);
	}
}

static void lost_lone_reply_is_probed_before_the_timeout(void **state)
{
	struct world *world = *state;
	struct pair pair = world_connect(world);

	world->link.lose_next[1] = 1;
	end_write(pair.server, 40);
	RUN_UNTIL(world, pair.client->received == 40, 55 * NS_PER_MS);
	assert_int_equal(host_counter(&world->server, "loss_probes"), 1);
	assert_int_equal(host_counter(&world->server, "timeouts"), 0);
}

static void needless_probe_of_a_lone_reply_makes_the_next_wait_longer(void **state)
{
	struct world *world = *state;
	struct pair pair = world_connect(world);

	world->link.lose_next[0] = 1;
	end_write(pair.server, 40);
	world_run(world, 55 * NS_PER_MS);
	assert_int_equal(host_counter(&world->server, "loss_probes"), 1);

	world->link.lose_next[1] = 1;
	end_write(pair.server, 40);
	world_run(world, 100 * NS_PER_MS);
	assert_int_equal(host_counter(&world->server, "loss_probes"), 1);
	RUN_UNTIL(world, pair.client->received == 80, 60 * NS_PER_MS);
	assert_int_equal(host_counter(&world->server, "timeouts"), 0);
}

static void lost_flight_is_repaired_by_one_probe(void **state)
{
	struct world *world = *state;
	struct pair pair = world_connect(world);

	world->link.lose_next[1] = 5;
	end_write(pair.server, 5 * FULL_SEGMENT_BYTES);
	RUN_UNTIL(world, pair.client->received == 5 * FULL_SEGMENT_BYTES, 3 * NS_PER_MS);
	assert_int_equal(host_counter(&world->server, "retransmits"), 5);
}

/* Returns the ends once the server has kept its window shut for that long. */
static struct pair write_to_a_paused_reader(struct world *world, size_t len, uint64_t duration_ns)
{
	struct pair pair = world_connect(world);

	end_pause(pair.server, true);
	end_write(pair.client, len);
	world_run(world, duration_ns);
	return pair;
}

static void paused_reader_shuts_the_window_for_as_long_as_it_likes(void **state)
{
	struct world *world = *state;
	struct pair pair = write_to_a_paused_reader(world, 4 * MIB, 3600 * NS_PER_S);

	assert_in_range(pair.server->received, 1, MIB);
	assert_int_equal(world->server.last_sent.window, 0);
	assert_in_range(host_counter(&world->client, "window_probes"), 50, 80);
	assert_int_equal(host_counter(&world->client, "retransmits"), 0);

	/* With the window update lost, only a probe can find out. */
	world->link.lose_next[1] = 1;
	end_pause(pair.server, false);
	RUN_UNTIL(world, pair.server->received == 4 * MIB, 61 * NS_PER_S);
}

static void resuming_reopens_the_window_at_once(void **state)
{
	struct world *world = *state;
	struct pair pair = write_to_a_paused_reader(world, 2 * MIB, 10 * NS_PER_S);

	end_pause(pair.server, false);
	RUN_UNTIL(world, pair.server->received == 2 * MIB, 2 * NS_PER_MS);
}

static void icmp_lowers_the_segment_size_for_a_while(void **state)
{
	struct world *world = *state;
	struct pair pair = world_connect(world);

	world->link = (struct link){ .mtu = 1000, .reports_too_big = true };
	end_write(pair.server, MIB);
	RUN_UNTIL(world, pair.client->received == MIB, 5 * NS_PER_MS);
	assert_int_equal(host_counter(&world->server, "mtu_reductions"), 1);

	world->link.mtu = 0;
	world_run(world, 601 * NS_PER_S);
	end_write(pair.server, FULL_SEGMENT_BYTES);
	world_run(world, NS_PER_MS);
	assert_int_equal(world->server.last_sent.payload.len, FULL_SEGMENT_BYTES);
}

static void black_hole_is_found_without_icmp(void **state)
{
	struct world *world = *state;
	struct pair pair = world_connect(world);

	world->link.mtu = 1400;
	end_write(pair.server, MIB);
	RUN_UNTIL(world, pair.client->received == MIB, NS_PER_S);
	world->link.mtu = 600;
	end_write(pair.server, MIB);
	RUN_UNTIL(world, pair.client->received == 2 * MIB, 5 * NS_PER_S);
	assert_int_equal(host_counter(&world->server, "mtu_black_holes"), 2);
}

static void idle_connection_gives_back_its_buffers(void **state)
{
	struct world *world = *state;
	struct pair pair = world_connect(world);
	size_t idle_bytes = mem_used();

	end_write(pair.server, MIB);
	world_run(world, 2 * NS_PER_S);
	assert_int_equal(pair.client->received, MIB);
	assert_int_equal(mem_used(), idle_bytes);
	assert_int_equal(tcp_deadline_ns(world->server.tcp), UINT64_MAX);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		WORLD_TEST(request_and_reply_cost_one_segment_each),
		WORLD_TEST(small_writes_never_wait_for_an_ack),
		WORLD_TEST(unanswered_request_is_acknowledged_shortly),
		cmocka_unit_test(clean_link_needs_no_retransmission),
		cmocka_unit_test(full_port_loses_nothing),
		cmocka_unit_test(survives_loss),
		cmocka_unit_test(survives_reordering),
		cmocka_unit_test(survives_duplication),
		cmocka_unit_test(survives_everything_at_once),
		cmocka_unit_test(survives_loss_without_sack_or_timestamps),
		cmocka_unit_test(one_loss_costs_one_retransmission),
		WORLD_TEST(large_value_crosses_a_lossy_link_with_few_timeouts),
		cmocka_unit_test(sequence_numbers_wrap),
		WORLD_TEST(lost_lone_reply_is_probed_before_the_timeout),
		WORLD_TEST(needless_probe_of_a_lone_reply_makes_the_next_wait_longer),
		WORLD_TEST(lost_flight_is_repaired_by_one_probe),
		WORLD_TEST(paused_reader_shuts_the_window_for_as_long_as_it_likes),
		WORLD_TEST(resuming_reopens_the_window_at_once),
		WORLD_TEST(icmp_lowers_the_segment_size_for_a_while),
		WORLD_TEST(black_hole_is_found_without_icmp),
		WORLD_TEST(idle_connection_gives_back_its_buffers),
	};

	return cmocka_run_group_tests(tests, sim_start_eal, sim_stop_eal);
}
