#include "rig.h"
#include "unit.h"

#define TURNS 20

static void ignore_send(UNUSED struct stream *stream)
{
}

static void ignore_pause(UNUSED struct stream *stream, UNUSED bool paused)
{
}

static void close_client(struct stream *stream)
{
	CONTAINER_OF(stream, struct rig_client, stream)->closed = true;
}

static const struct stream_ops stream_ops = { ignore_send, ignore_pause, close_client,
					      close_client };

static unsigned poll_clients(struct driver *base, UNUSED uint64_t now_ns)
{
	struct rig_driver *driver = CONTAINER_OF(base, struct rig_driver, driver);

	for (unsigned i = 0; i < driver->client_count; i++) {
		struct rig_client *client = &driver->clients[i];

		if (!client->opened)
			session_handler.opened(&client->stream);
		client->opened = true;
		if (client->sent.len == 0)
			continue;
		client->delivered.len = 0;
		buffer_reserve(&client->delivered, client->sent.len + STREAM_OVERREAD_BYTES);
		buffer_append(&client->delivered, buffer_span(&client->sent));
		client->sent.len = 0;
		session_handler.received(&client->stream, buffer_span(&client->delivered));
	}
	return 1;
}

static void transmit(struct driver *base, UNUSED uint64_t now_ns)
{
	struct rig_driver *driver = CONTAINER_OF(base, struct rig_driver, driver);

	for (unsigned i = 0; i < driver->client_count; i++) {
		struct stream *stream = &driver->clients[i].stream;
		size_t len = stream->sendable - stream->out.consumed;

		outbox_copy(&stream->out, stream->out.consumed, len,
			    buffer_extend(&driver->clients[i].received, len));
		outbox_consume(&stream->out, stream->sendable);
	}
}

static const struct driver_ops driver_ops = { .name = "rig",
					      .poll = poll_clients,
					      .finish = transmit };

struct rig *rig_create(const struct feature *const features[FEATURE_COUNT], unsigned lcore_count)
{
	struct rig *rig = mem_zalloc(sizeof(*rig));
	struct buffer error = { 0 };

	rig->node = node_create(features);
	assert_int_equal(node_start(rig->node, &(struct lcores){ .count = lcore_count }, &error),
			 0);
	for (unsigned lcore = 0; lcore < lcore_count; lcore++) {
		struct driver *driver = &rig->drivers[lcore].driver;

		driver->ops = &driver_ops;
		worker_set_drivers(rig->node->workers[lcore], &driver, 1, false);
	}
	return rig;
}

void rig_destroy(struct rig *rig)
{
	node_destroy(rig->node);
	for (unsigned lcore = 0; lcore < RIG_LCORES_MAX; lcore++) {
		for (unsigned i = 0; i < rig->drivers[lcore].client_count; i++) {
			struct rig_client *client = &rig->drivers[lcore].clients[i];

			outbox_free(&client->stream.out);
			buffer_free(&client->sent);
			buffer_free(&client->delivered);
			buffer_free(&client->received);
		}
	}
	mem_free(rig);
}

struct rig_client *rig_connect(struct rig *rig, unsigned lcore)
{
	struct rig_driver *driver = &rig->drivers[lcore];
	struct rig_client *client = &driver->clients[driver->client_count++];

	client->stream = (struct stream){ .ops = &stream_ops,
					  .handler = &session_handler,
					  .owner = driver->driver.owner,
					  .fd = -1,
					  .loopback = true };
	return client;
}

void rig_send(struct rig_client *client, const char *text)
{
	buffer_append(&client->sent, span_of(text));
}

void rig_turn(struct rig *rig)
{
	for (int turn = 0; turn < TURNS; turn++)
		for (unsigned lcore = 0; lcore < rig->node->worker_count; lcore++)
			worker_iterate(rig->node->workers[lcore]);
}

void rig_expect(struct rig_client *client, const char *text)
{
	*buffer_reserve(&client->received, 1) = '\0';
	assert_string_equal(client->received.data, text);
	client->received.len = 0;
}

void rig_note_command(struct buffer *notes, const struct span *argv, uint32_t argc)
{
	for (uint32_t i = 0; i < argc; i++)
		buffer_printf(notes, "%.*s%s", SPAN_ARGS(argv[i], 16), i + 1 < argc ? " " : "; ");
}
