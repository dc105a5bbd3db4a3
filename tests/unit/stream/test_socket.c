/* The socket driver on loopback. One thread plays both lcores and the clients. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "unit.h"

#include "socket/internal.h"

#define LCORES 2
#define LARGE_BYTES (16 * MIB)

#define PUMP_UNTIL(condition)                                                                  \
	for (uint64_t give_up_ns = clock_monotonic_ns() + 30 * NS_PER_S; !(condition); pump()) \
	assert_true(clock_monotonic_ns() < give_up_ns)

/* What the handler saw on one lcore. */
static struct seen {
	struct stream *stream;
	struct span latest;
	size_t bytes;
	unsigned opens, ends;
	int error;
} seen[LCORES];

static struct network *network;
static struct listen_options options;
static uint64_t now_ns;
static int client;
static char scratch[128 * KIB];

static void opened(struct stream *stream)
{
	struct seen *by = stream->owner;

	by->stream = stream;
	by->opens++;
}

static void received(struct stream *stream, struct span bytes)
{
	struct seen *by = stream->owner;

	by->latest = bytes;
	by->bytes += bytes.len;
}

static void ended(struct stream *stream, int error)
{
	struct seen *by = stream->owner;

	by->ends++;
	by->error = error;
}

static const struct stream_handler handler = { opened, received, ended };

static unsigned pump(void)
{
	unsigned events = 0;

	for (int i = 0; i < LCORES; i++) {
		events += network->drivers[i]->ops->poll(network->drivers[i], now_ns);
		network->drivers[i]->ops->finish(network->drivers[i], now_ns);
	}
	return events;
}

static int dial(const struct listen_options *to)
{
	union endpoint endpoint;
	int fd = endpoint_open(&endpoint, &to->address, to->path);

	assert_true(connect(fd, &endpoint.any, endpoint_len(&endpoint)) == 0 ||
		    errno == EINPROGRESS);
	return fd;
}

/* Binds a socket that does not listen, and fills in its port. */
static int occupy(struct listen_options *place)
{
	union endpoint endpoint;
	int fd = endpoint_open(&endpoint, &place->address, place->path);

	if (fd < 0 || bind(fd, &endpoint.any, endpoint_len(&endpoint)))
		return -1;
	getsockname(fd, &endpoint.any, &(socklen_t){ sizeof(endpoint) });
	place->address = endpoint_address(&endpoint);
	return fd;
}

static int listen_on(const char *ip)
{
	options = (struct listen_options){ .backlog = 16, .handler = &handler };
	assert_int_equal(address_parse(&options.address, ip, 0), 0);

	int fd = occupy(&options);

	endpoint_set_option(fd, SOL_SOCKET, SO_REUSEADDR, 1);

	int error = network->ops->listen(network, &options);

	close(fd);
	return error;
}

static int connect_one_client(UNUSED void **state)
{
	memset(seen, 0, sizeof(seen));
	network = socket_network_create(LCORES);
	for (int i = 0; i < LCORES; i++)
		network->drivers[i]->owner = &seen[i];
	assert_int_equal(listen_on("127.0.0.1"), 0);
	client = dial(&options);
	PUMP_UNTIL(seen->opens);
	return 0;
}

static int tear_down(UNUSED void **state)
{
	close(client);
	if (network)
		network->ops->destroy(network);
	return 0;
}

static void say(struct span bytes)
{
	assert_int_equal(send(client, bytes.data, bytes.len, MSG_NOSIGNAL), bytes.len);
}

static void send_large_reply_and_close(void)
{
	for (uint64_t i = 0; i < LARGE_BYTES / sizeof(i); i++)
		outbox_append(&seen->stream->out, (struct span){ (char *)&i, sizeof(i) });
	stream_send(seen->stream);
	seen->stream->ops->close(seen->stream);
}

/* Returns whether the stream has ended. */
static bool read_more(struct buffer *reply)
{
	ssize_t len = recv(client, buffer_reserve(reply, 64 * KIB), 64 * KIB, 0);

	assert_true(len >= 0 || errno == EAGAIN);
	reply->len += MAX(len, 0);
	return len == 0;
}

static void expect_large_reply(struct buffer *reply)
{
	PUMP_UNTIL(read_more(reply));
	assert_int_equal(reply->len, LARGE_BYTES);
	for (size_t i = 0; i < LARGE_BYTES / 8; i++)
		assert_int_equal(load_u64(reply->data + 8 * i), i);
	buffer_free(reply);
}

static void connections_go_to_the_lcores_in_turn(UNUSED void **state)
{
	for (int i = 0; i < 5; i++)
		close(dial(&options));
	PUMP_UNTIL(seen[0].opens + seen[1].opens == 6);
	assert_int_equal(seen[1].opens, 3);
	assert_true(seen[1].stream->loopback);
	assert_int_equal(seen[1].stream->local.port, options.address.port);
	assert_int_equal(network->ops->listen(network, &options), -EADDRINUSE);
}

static void ipv6_is_served(UNUSED void **state)
{
	char text[ADDRESS_TEXT_MAX];
	int error = listen_on("::1");

	if (error == -EADDRNOTAVAIL || error == -EAFNOSUPPORT)
		skip();
	close(dial(&options));
	PUMP_UNTIL(seen[1].opens);
	assert_true(seen[1].stream->loopback);
	assert_memory_equal(address_format(&seen[1].stream->peer, text), "[::1]:", 6);
}

static void a_nested_poll_leaves_the_outer_bytes_alone(UNUSED void **state)
{
	struct driver *driver = network->drivers[0];

	say(SPAN("outer"));
	while (!driver->ops->poll(driver, now_ns))
		driver->ops->finish(driver, now_ns);

	struct span outer = seen->latest;

	say(SPAN("inner"));
	PUMP_UNTIL(seen->bytes == 10);
	seen->stream->ops->abort(seen->stream);
	pump();
	assert_span_equal(outer, SPAN("outer"));
	driver->ops->finish(driver, now_ns);
}

static void a_paused_stream_is_not_read(UNUSED void **state)
{
	seen->stream->ops->pause(seen->stream, true);
	pump();
	say(SPAN("wait"));
	assert_int_equal(pump(), 0);
	seen->stream->ops->pause(seen->stream, false);
	PUMP_UNTIL(seen->bytes == 4);
}

static void a_half_closed_peer_gets_its_reply(UNUSED void **state)
{
	shutdown(client, SHUT_WR);
	PUMP_UNTIL(seen->ends);
	assert_int_equal(seen->error, 0);
	assert_int_equal(pump(), 0);
	send_large_reply_and_close();
	expect_large_reply(&(struct buffer){ 0 });
}

static void unread_input_does_not_cost_the_last_reply(UNUSED void **state)
{
	struct buffer reply = { 0 };

	send_large_reply_and_close();
	PUMP_UNTIL(send(client, "more", 4, MSG_NOSIGNAL) && read_more(&reply));
	expect_large_reply(&reply);
	assert_int_equal(seen->bytes + seen->ends, 0);
}

static void a_close_waits_only_while_the_peer_reads(UNUSED void **state)
{
	const struct socket_driver *driver = socket_driver_of(network->drivers[0]);

	send_large_reply_and_close();
	for (int i = 0; i < 50; i++, now_ns += NS_PER_S)
		for (ssize_t taken = 0, len; taken < (ssize_t)(128 * KIB); taken += MAX(len, 0)) {
			pump();
			len = recv(client, scratch, 128 * KIB, 0);
			assert_true(len > 0 || errno == EAGAIN);
		}
	assert_int_equal(counter_read(&driver->counters.closes_timed_out), 0);
	for (int i = 0; i < 100; i++, now_ns += NS_PER_S)
		pump();
	assert_true(TAILQ_EMPTY(&driver->closing));
	assert_int_equal(counter_read(&driver->counters.closes_timed_out), 1);
}

static void an_abort_reaches_the_other_end_once(UNUSED void **state)
{
	struct driver *driver = network->drivers[0];
	struct seen caller = { 0 };
	struct stream *stream = driver->ops->connect(driver, &options.address, &handler, &caller);

	outbox_append(&stream->out, SPAN("early, and held back"));
	stream_send_until(stream, 5);
	PUMP_UNTIL(seen[1].bytes);
	assert_span_equal(seen[1].latest, SPAN("early"));
	assert_int_equal(caller.opens, 1);
	seen[1].stream->ops->abort(seen[1].stream);
	PUMP_UNTIL(caller.ends);
	assert_int_equal(caller.error, -ECONNRESET);
	stream_send(stream);
	assert_int_equal(pump() + pump(), 0);
	stream->ops->close(stream);
}

static void a_refused_connection_ends_with_the_reason(UNUSED void **state)
{
	struct driver *driver = network->drivers[0];

	options.address.port = 0;

	int fd = occupy(&options);

	assert_non_null(driver->ops->connect(driver, &options.address, &handler, &seen[1]));
	PUMP_UNTIL(seen[1].ends);
	assert_int_equal(seen[1].error, -ECONNREFUSED);
	assert_int_equal(seen[1].opens, 0);
	close(fd);
}

static void running_out_of_descriptors_does_not_spin(UNUSED void **state)
{
	struct driver *driver = network->drivers[0];
	struct rlimit usual;

	close(dial(&options));
	getrlimit(RLIMIT_NOFILE, &usual);
	setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 0, usual.rlim_max });
	PUMP_UNTIL(counter_read(&socket_driver_of(driver)->counters.accept_failures));
	setrlimit(RLIMIT_NOFILE, &usual);
	assert_int_equal(pump(), 0);
	now_ns = driver->ops->prepare_wait(driver, now_ns).until_ns;
	assert_true(now_ns < UINT64_MAX);
	PUMP_UNTIL(seen[1].opens);
}

static void a_unix_socket_replaces_only_a_stale_file_and_is_removed(UNUSED void **state)
{
	static char path[] = "/tmp/shrike-socket-XXXXXX";
	struct stat status;

	options = (struct listen_options){ { ADDRESS_UNIX }, path, 0600, 16, &handler };
	close(mkstemp(path));
	assert_int_equal(network->ops->listen(network, &options), -EADDRINUSE);
	assert_int_equal(unlink(path), 0);
	close(occupy(&options));
	assert_int_equal(network->ops->listen(network, &options), 0);
	assert_int_equal(stat(path, &status), 0);
	assert_int_equal(status.st_mode & 0777, 0600);
	close(client);
	client = dial(&options);
	say(SPAN("hello"));
	PUMP_UNTIL(seen[1].bytes == 5);
	assert_int_equal(network->ops->listen(network, &options), -EADDRINUSE);
	network->ops->destroy(network);
	network = NULL;
	assert_int_equal(access(path, F_OK), -1);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, connect_one_client, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(connections_go_to_the_lcores_in_turn),
		TEST(ipv6_is_served),
		TEST(a_nested_poll_leaves_the_outer_bytes_alone),
		TEST(a_paused_stream_is_not_read),
		TEST(a_half_closed_peer_gets_its_reply),
		TEST(unread_input_does_not_cost_the_last_reply),
		TEST(a_close_waits_only_while_the_peer_reads),
		TEST(an_abort_reaches_the_other_end_once),
		TEST(a_refused_connection_ends_with_the_reason),
		TEST(running_out_of_descriptors_does_not_spin),
		TEST(a_unix_socket_replaces_only_a_stale_file_and_is_removed),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
