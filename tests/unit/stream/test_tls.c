/* The TLS layer over real sockets, with both ends in one driver and a clock that the test moves. */
#include <openssl/pem.h>
#include <stdio.h>

#include "socket/socket.h"
#include "tls/tls.h"
#include "unit.h"

#define PORT_FIRST 11500
#define PORT_TRIES 400
#define PATIENCE_NS (20 * NS_PER_S)
/* More than the kernel and the layer buffer between them. */
#define FLOOD_BYTES (48 * MIB)

struct end {
	struct stream *stream;
	struct span latest;
	size_t received;
	bool opened, ended;
	int error;
};

static struct {
	struct tls *tls;
	struct network *network;
	struct driver *driver;
	uint64_t now_ns;
	struct end client, server;
} rig;

static void on_opened(struct stream *stream)
{
	struct end *end = stream->owner;

	*end = (struct end){ stream, .opened = true };
}

static void on_received(struct stream *stream, struct span bytes)
{
	struct end *end = stream->owner;

	end->latest = bytes;
	end->received += bytes.len;
}

static void on_ended(struct stream *stream, int error)
{
	struct end *end = stream->owner;

	end->ended = true;
	end->error = error;
}

static const struct stream_handler handler = { on_opened, on_received, on_ended };

static void poll_once(void)
{
	rig.now_ns += NS_PER_US;
	rig.driver->ops->poll(rig.driver, rig.now_ns);
}

static void finish_once(void)
{
	rig.driver->ops->finish(rig.driver, rig.now_ns);
}

#define RUN_UNTIL(condition)                                                       \
	for (uint64_t limit_ns = clock_monotonic_ns() + PATIENCE_NS; !(condition); \
	     poll_once(), finish_once())                                           \
	assert_true(clock_monotonic_ns() < limit_ns)

static uint64_t counted(const char *name)
{
	struct tally tally = { 0 };
	uint64_t value = UINT64_MAX;

	rig.driver->ops->report(rig.driver, &tally);
	for (size_t i = 0; i < tally.count; i++)
		if (strcmp(tally.rows[i].name, name) == 0)
			value = tally.rows[i].value;
	tally_free(&tally);
	return value;
}

/* A key and a certificate that vouches for itself. */
static void write_identity(FILE *file)
{
	EVP_PKEY *key = EVP_PKEY_Q_keygen(NULL, NULL, "ED25519");
	X509 *certificate = X509_new();

	X509_NAME_add_entry_by_txt(X509_get_subject_name(certificate), "CN", MBSTRING_ASC,
				   (const unsigned char *)"node", -1, -1, 0);
	X509_set_issuer_name(certificate, X509_get_subject_name(certificate));
	X509_gmtime_adj(X509_getm_notBefore(certificate), -3600);
	X509_gmtime_adj(X509_getm_notAfter(certificate), 3600);
	X509_set_pubkey(certificate, key);
	assert_true(X509_sign(certificate, key, NULL) && PEM_write_X509(file, certificate) &&
		    PEM_write_PrivateKey(file, key, NULL, NULL, 0, NULL, NULL) && !fflush(file));
	X509_free(certificate);
	EVP_PKEY_free(key);
}

static void install_credentials(void)
{
	FILE *file = tmpfile();
	struct buffer path = { 0 }, error = { 0 };

	write_identity(file);
	buffer_printf(&path, "/proc/self/fd/%d", fileno(file));

	const struct tls_options options = { .server = { path.data, path.data },
					     .ca_file = path.data,
					     .handshake_timeout_ms = 1000 * (int64_t)MS_PER_S,
					     .handshakes_per_poll = 1 };
	struct tls_credentials *credentials = tls_credentials_load(&options, &error);

	assert_non_null(credentials);
	tls_install(rig.tls, credentials);
	buffer_free(&path);
	fclose(file);
}

static int64_t plenty_of_room(UNUSED void *context)
{
	return INT32_MAX;
}

static int set_up(UNUSED void **state)
{
	struct listen_options options = { .backlog = 1,
					  .handler = &handler,
					  .security = LISTEN_TLS };
	int result = -EADDRINUSE;

	memset(&rig, 0, sizeof(rig));
	rig.now_ns = clock_monotonic_ns();
	rig.tls = tls_create(plenty_of_room, NULL);
	install_credentials();
	rig.network = socket_network_create(1);
	tls_attach(rig.tls, rig.network);
	rig.driver = rig.network->drivers[0];
	rig.driver->owner = &rig.server;
	for (int i = 0; result == -EADDRINUSE && i < PORT_TRIES; i++) {
		address_parse(&options.address, "127.0.0.1", PORT_FIRST + i);
		result = rig.network->ops->listen(rig.network, &options);
	}
	if (!result)
		rig.client.stream =
			driver_connect(rig.driver, &options.address, true, &handler, &rig.client);
	return !rig.client.stream;
}

static int tear_down(UNUSED void **state)
{
	rig.network->ops->destroy(rig.network);
	tls_destroy(rig.tls);
	return 0;
}

static void say(struct end *end, struct span bytes)
{
	outbox_append(&end->stream->out, bytes);
	stream_send(end->stream);
}

static void flood_a_paused_client_and_close(void)
{
	static const char zeros[MIB];

	rig.client.stream->ops->pause(rig.client.stream, true);
	RUN_UNTIL(rig.client.opened && rig.server.opened);
	for (size_t sent = 0; sent < FLOOD_BYTES; sent += sizeof(zeros))
		say(&rig.server, (struct span){ zeros, sizeof(zeros) });
	rig.server.stream->ops->close(rig.server.stream);
	RUN_UNTIL(rig.driver->ops->prepare_wait(rig.driver, rig.now_ns).until_ns > rig.now_ns);
	assert_int_equal(rig.client.received, 0);
}

/* The clock stands still, so a handshake that rested would never go on. */
static void newcomers_do_not_make_handshakes_rest(UNUSED void **state)
{
	say(&rig.client, SPAN("hello"));
	RUN_UNTIL((rig.now_ns -= NS_PER_US, rig.server.received == 5));
}

static void bytes_written_and_closed_before_the_handshake_arrive(UNUSED void **state)
{
	say(&rig.client, SPAN("early"));
	rig.client.stream->ops->close(rig.client.stream);
	RUN_UNTIL(rig.server.ended);
	assert_int_equal(rig.server.received, 5);
	assert_int_equal(rig.server.error, 0);
	assert_false(rig.client.opened || rig.client.ended);
}

static void bytes_past_sendable_stay_behind(UNUSED void **state)
{
	outbox_append(&rig.client.stream->out, SPAN("sent, held"));
	stream_send_until(rig.client.stream, 4);
	RUN_UNTIL(rig.server.received);
	rig.client.stream->ops->close(rig.client.stream);
	RUN_UNTIL(rig.server.ended);
	assert_int_equal(rig.server.received, 4);
}

static void received_bytes_outlive_inner_polls_and_the_stream(UNUSED void **state)
{
	RUN_UNTIL(rig.client.opened && rig.server.opened);
	say(&rig.client, SPAN("outer"));
	for (poll_once(); !rig.server.received; poll_once())
		finish_once();
	say(&rig.server, SPAN("inner"));
	rig.server.stream->ops->close(rig.server.stream);
	RUN_UNTIL(rig.client.ended);
	assert_int_equal(rig.client.received, 5);
	assert_span_equal(rig.server.latest, SPAN("outer"));
	finish_once();
}

static void a_close_waits_for_a_reader_that_goes_on(UNUSED void **state)
{
	flood_a_paused_client_and_close();
	rig.client.stream->ops->pause(rig.client.stream, false);
	for (size_t part = 1; part <= 4; part++) {
		rig.now_ns += 20 * NS_PER_S;
		RUN_UNTIL(rig.client.received >= part * FLOOD_BYTES / 4);
	}
	RUN_UNTIL(rig.client.ended);
	assert_int_equal(rig.client.received, FLOOD_BYTES);
	assert_int_equal(rig.client.error, 0);
}

static void a_close_gives_up_on_a_reader_that_stops(UNUSED void **state)
{
	flood_a_paused_client_and_close();
	RUN_UNTIL((rig.now_ns += NS_PER_S, rig.client.ended));
	assert_int_equal(counted("tls_closes_timed_out"), 1);
	assert_int_equal(rig.client.error, -ECONNRESET);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		/* First, since the traffic of the others is remembered for the thread. */
		TEST(newcomers_do_not_make_handshakes_rest),
		TEST(bytes_written_and_closed_before_the_handshake_arrive),
		TEST(bytes_past_sendable_stay_behind),
		TEST(received_bytes_outlive_inner_polls_and_the_stream),
		TEST(a_close_waits_for_a_reader_that_goes_on),
		TEST(a_close_gives_up_on_a_reader_that_stops),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
