/* How connections open and end, and what their handlers may do meanwhile. */
#include "world.h"

#define SOON_NS (5 * NS_PER_MS)

static void closed_port_refuses(void **state)
{
	struct world *world = *state;
	struct end *end = host_connect(&world->client, SERVER_PORT + 1);

	RUN_UNTIL(world, end->error == -ECONNREFUSED, SOON_NS);
	assert_false(end->opened);
	assert_int_equal(host_counter(&world->server, "drop_no_listener"), 1);
	assert_int_equal(tcp_listen(world->server.tcp, SERVER_PORT, 1, NULL), -EADDRINUSE);
}

static void connecting_to_silence_times_out(void **state)
{
	struct world *world = *state;
	struct end *end = host_connect(&world->client, SERVER_PORT);

	world->link.loss_percent = 100;
	RUN_UNTIL(world, end->error == -ETIMEDOUT, 64 * NS_PER_S);
	assert_int_equal(world->client.sent, 6);
}

static void handshake_survives_the_loss_of_each_segment(void **state)
{
	struct world *world = *state;
	struct end *end = host_connect(&world->client, SERVER_PORT);

	world->link = (struct link){ .lose_next = { 1, 1 } };
	RUN_UNTIL(world, world->server.sent == 2, 4 * NS_PER_S);
	world->link.lose_next[0] = 1;
	RUN_UNTIL(world, end->opened && world->server.ends->opened, 10 * NS_PER_S);
}

static void source_ports_are_those_that_the_driver_allows(void **state)
{
	struct world *world = *state;

	for (int i = 0; i < FLOWS_MAX; i++)
		assert_int_equal(world_connect(world).server->stream->peer.port % 2, 0);
	assert_null(host_connect(&world->client, SERVER_PORT)->stream);
	assert_int_equal(errno, ENOBUFS);
}

static void simultaneous_open_makes_one_connection(void **state)
{
	struct world *world = *state;
	struct end *end = host_connect(&world->server, 4000);
	struct forgery peer = { .from = end->stream->peer,
				.to_port = end->stream->local.port,
				.seq = 700,
				.flags = FLAG_SYN,
				.window = 1000 };

	world->link.loss_percent = 100;
	world_run(world, NS_PER_MS);
	assert_int_equal(world_inject(world, peer), 1);
	assert_int_equal(world->server.last_sent.flags, FLAG_SYN | FLAG_ACK);
	peer.flags |= FLAG_ACK;
	peer.ack = header_end(&world->server.last_sent);
	world_inject(world, peer);
	assert_true(end->opened);
}

static void bytes_written_before_the_handshake_outlive_a_close(void **state)
{
	struct world *world = *state;
	struct end *end = host_connect(&world->client, SERVER_PORT);

	end_write(end, 50000);
	end_close(end);
	RUN_UNTIL(world, world->server.ends->finished, SOON_NS);
	assert_int_equal(world->server.ends->received, 50000);
}

static void close_delivers_what_is_sendable_and_no_more(void **state)
{
	struct world *world = *state;
	struct pair pair = world_connect(world);

	world->link.loss_percent = 5;
	end_write(pair.server, MIB);
	outbox_append(&pair.server->stream->out, SPAN("held back"));
	end_close(pair.server);
	RUN_UNTIL(world, pair.client->finished, 2 * NS_PER_S);
	assert_int_equal(pair.client->received, MIB);
	end_close(pair.client);
	RUN_UNTIL(world, host_counter(&world->server, "time_waits"), 2 * NS_PER_S);
}

static void half_closed_peer_still_gets_replies(void **state)
{
	struct world *world = *state;
	struct pair pair = world_connect(world);
	struct forgery fin = forge_from_client(world);

	world->link.loss_percent = 100;
	fin.flags |= FLAG_FIN;
	fin.payload_len = 10;
	world_inject(world, fin);
	assert_true(pair.server->finished);
	assert_int_equal(pair.server->received, 10);
	end_write(pair.server, 100);
	world_run(world, NS_PER_US);
	assert_int_equal(world->server.last_sent.payload.len, 100);
	assert_int_equal(world->server.last_sent.ack, fin.seq + 11);

	fin.flags = FLAG_RST;
	fin.seq += 11;
	world_inject(world, fin);
	assert_int_equal(pair.server->error, -ECONNRESET);
	end_write(pair.server, 100);
	end_close(pair.server);
}

static void fin_that_overtakes_data_waits_for_it(void **state)
{
	struct world *world = *state;
	struct pair pair = world_connect(world);

	world->link.lose_next[0] = 1;
	end_write(pair.client, 2000);
	end_close(pair.client);
	RUN_UNTIL(world, pair.server->finished, SOON_NS);
	assert_int_equal(pair.server->received, 2000);
	assert_int_equal(host_counter(&world->client, "retransmits"), 1);
}

static void simultaneous_close_leaves_both_in_time_wait(void **state)
{
	struct world *world = *state;
	struct pair pair = world_connect(world);

	end_close(pair.client);
	end_close(pair.server);
	world_run(world, 59 * NS_PER_S);
	assert_int_equal(host_counter(&world->client, "time_waits"), 1);
	assert_int_equal(host_counter(&world->server, "time_waits"), 1);
	world_run(world, 2 * NS_PER_S);
	assert_int_equal(host_counter(&world->server, "flows"), 0);
	assert_int_equal(host_counter(&world->server, "resets_out"), 0);
}

static void close_from_the_server(struct world *world)
{
	struct pair pair = world_connect(world);

	end_close(pair.server);
	RUN_UNTIL(world, pair.client->finished, SOON_NS);
	end_close(pair.client);
	world_run(world, SOON_NS);
}

static void time_wait_is_bounded_in_number(void **state)
{
	struct world *world = *state;

	for (int i = 0; i < FLOWS_MAX + 10; i++)
		close_from_the_server(world);
	assert_int_equal(host_counter(&world->server, "time_waits"), FLOWS_MAX / 4);
	assert_int_equal(host_counter(&world->client, "flows"), 0);
}

static void time_wait_yields_only_to_a_newer_syn(void **state)
{
	struct world *world = *state;

	close_from_the_server(world);

	struct forgery segment = forge_from_client(world);

	segment.flags = FLAG_RST;
	world_inject(world, segment);
	segment.flags = FLAG_SYN;
	segment.seq -= 1000;
	world_inject(world, segment);
	assert_int_equal(host_counter(&world->server, "time_waits"), 1);
	segment.seq += 2000;
	world_inject(world, segment);
	assert_int_equal(world->server.last_sent.flags, FLAG_SYN | FLAG_ACK);
	assert_int_equal(host_counter(&world->server, "time_waits"), 0);
}

static struct pair orphan_behind_a_shut_window(struct world *world, size_t len)
{
	struct pair pair = world_connect(world);

	end_pause(pair.client, true);
	end_write(pair.server, len);
	end_close(pair.server);
	return pair;
}

static void orphan_lasts_only_while_its_peer_reads(void **state)
{
	struct world *world = *state;
	struct pair pair = orphan_behind_a_shut_window(world, 16 * MIB);

	for (int i = 0; i < 4; i++) {
		world_run(world, 50 * NS_PER_S);
		end_pause(pair.client, false);
		world_run(world, NS_PER_US);
		end_pause(pair.client, true);
	}
	assert_int_equal(pair.client->error, 0);
	RUN_UNTIL(world, pair.client->error == -ECONNRESET, 61 * NS_PER_S);
}

static void orphans_are_bounded_in_number(void **state)
{
	struct world *world = *state;

	for (int i = 0; i < FLOWS_MAX / 2 + 3; i++)
		orphan_behind_a_shut_window(world, 1);
	world_run(world, SOON_NS);
	assert_int_equal(host_counter(&world->server, "orphans"), FLOWS_MAX / 2);
	assert_int_equal(world->client.ends[2].error, -ECONNRESET);
	assert_int_equal(world->client.ends[3].error, 0);
}

static void writing_to_a_closed_stream_brings_a_reset(void **state)
{
	struct world *world = *state;
	struct pair pair = world_connect(world);

	end_close(pair.server);
	RUN_UNTIL(world, pair.client->finished, SOON_NS);
	end_write(pair.client, 10);
	RUN_UNTIL(world, pair.client->error == -ECONNRESET, SOON_NS);
}

static void abort_resets_even_through_a_full_port_and_loss(void **state)
{
	struct world *world = *state;
	struct pair pair = world_connect(world);

	world->link.lose_next[1] = 1;
	end_write(pair.server, 100);
	world_run(world, NS_PER_US);
	world->server.refusal_percent = 100;
	end_abort(pair.server);
	world_run(world, NS_PER_MS);
	world->server.refusal_percent = 0;
	RUN_UNTIL(world, pair.client->error == -ECONNRESET, SOON_NS);
	assert_int_equal(pair.client->received, 0);
}

static void unacknowledged_data_times_out(void **state)
{
	struct world *world = *state;
	struct pair pair = world_connect(world);

	world->link.loss_percent = 100;
	/* A trickle of new data must not put the timeout off. */
	for (int i = 0; i < 100; i++) {
		end_write(pair.server, 1);
		world_run(world, 10 * NS_PER_MS);
	}
	assert_true(host_counter(&world->server, "timeouts") > 0);
	world_run(world, 100 * NS_PER_S);
	assert_int_equal(pair.server->error, 0);
	RUN_UNTIL(world, pair.server->error == -ETIMEDOUT, 200 * NS_PER_S);
}

static void keepalive_tells_a_quiet_peer_from_a_dead_one(void **state)
{
	struct world *world = *state;

	world->server.driver.keepalive_s = 300;

	struct pair pair = world_connect(world);

	world_run(world, 3001 * NS_PER_S);
	assert_int_equal(host_counter(&world->server, "keepalive_probes"), 10);
	world->link.loss_percent = 100;
	world_run(world, 598 * NS_PER_S);
	assert_int_equal(pair.server->error, 0);
	RUN_UNTIL(world, pair.server->error == -ETIMEDOUT, 2 * NS_PER_S);
}

static void connection_outlives_the_wrap_of_its_timestamps(void **state)
{
	struct world *world = *state;
	struct pair pair = world_connect(world);

	pair.server->echoes = true;
	world_run(world, NS_PER_S * 30 * 24 * 3600);
	end_write(pair.client, 10);
	RUN_UNTIL(world, pair.client->received == 10, SOON_NS);
}

static void handler_may_give_the_stream_back_in_mid_burst(void **state)
{
	struct world *world = *state;
	void (*const endings[])(struct end *) = { end_abort, end_close };

	for (unsigned i = 0; i < 2 * COUNT_OF(endings); i++) {
		struct pair pair = world_connect(world);

		world->link.lose_next[0] = i % 2;
		pair.server->on_received = endings[i / 2];
		end_write(pair.client, 8 * FULL_SEGMENT_BYTES);
		RUN_UNTIL(world, pair.client->finished || pair.client->error, SOON_NS);
		assert_int_equal(pair.server->received, FULL_SEGMENT_BYTES);
	}
}

/* As a long command does: keeps the network going from inside the handler, then gives up. */
static void poll_again_then_abort(struct end *end)
{
	struct world *world = CONTAINER_OF(end, struct world, server.ends[0]);

	end->on_received = NULL;
	RUN_UNTIL(world, end->received == 100 * KIB, NS_PER_S);
	end_abort(end);
	world_run(world, SOON_NS);
}

static void handler_may_poll_again(void **state)
{
	struct world *world = *state;
	struct pair pair = world_connect(world);

	pair.server->on_received = poll_again_then_abort;
	end_write(pair.client, 100 * KIB);
	RUN_UNTIL(world, pair.client->error == -ECONNRESET, NS_PER_S);
	assert_int_equal(pair.server->received, 100 * KIB);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		WORLD_TEST(closed_port_refuses),
		WORLD_TEST(connecting_to_silence_times_out),
		WORLD_TEST(handshake_survives_the_loss_of_each_segment),
		WORLD_TEST(source_ports_are_those_that_the_driver_allows),
		WORLD_TEST(simultaneous_open_makes_one_connection),
		WORLD_TEST(bytes_written_before_the_handshake_outlive_a_close),
		WORLD_TEST(close_delivers_what_is_sendable_and_no_more),
		WORLD_TEST(half_closed_peer_still_gets_replies),
		WORLD_TEST(fin_that_overtakes_data_waits_for_it),
		WORLD_TEST(simultaneous_close_leaves_both_in_time_wait),
		WORLD_TEST(time_wait_is_bounded_in_number),
		WORLD_TEST(time_wait_yields_only_to_a_newer_syn),
		WORLD_TEST(orphan_lasts_only_while_its_peer_reads),
		WORLD_TEST(orphans_are_bounded_in_number),
		WORLD_TEST(writing_to_a_closed_stream_brings_a_reset),
		WORLD_TEST(abort_resets_even_through_a_full_port_and_loss),
		WORLD_TEST(unacknowledged_data_times_out),
		WORLD_TEST(keepalive_tells_a_quiet_peer_from_a_dead_one),
		WORLD_TEST(connection_outlives_the_wrap_of_its_timestamps),
		WORLD_TEST(handler_may_give_the_stream_back_in_mid_burst),
		WORLD_TEST(handler_may_poll_again),
	};

	return cmocka_run_group_tests(tests, sim_start_eal, sim_stop_eal);
}
