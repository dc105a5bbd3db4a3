/* The bus's messages and nodes.conf, sound and damaged. */
#include "unit.h"
#include "world.h"

#define ID_A "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa"
#define ID_B "bbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbb"
#define ID_C "cccccccccccccccccccccccccccccccccccccccc"
#define DAMAGE_ROUNDS 4000

// clang-format off
static const char saved[] =
	ID_A " 192.0.2.1:6379@16379,a.example,tls-port=6380,nodename=first,shard-id=" ID_A
	" myself,master - 0 0 3 connected 0-99 101 [7->-" ID_C "] [200-<-" ID_C "]\n"
	ID_B " 2001:db8::2:6379@16379,,tls-port=0,shard-id=" ID_A
	" slave,fail,nofailover " ID_A " 0 0 3 disconnected\n"
	ID_C " :0@0,,tls-port=0,shard-id=" ID_C " master,noaddr - 0 0 5 disconnected 102-16383\n"
	"vars currentEpoch 9 lastVoteEpoch 8\n";
// clang-format on

static struct topology *load(struct span text, struct buffer *error)
{
	struct topology *topology = topology_create(&(struct topology_options){ .timeout_ms = 1 },
						    (struct random){ 1 }, 1);

	if (topology_load(topology, text, error) == 0)
		return topology;
	topology_destroy(topology);
	return NULL;
}

static void assert_loads_as_saved(struct span text)
{
	struct buffer written = { 0 };
	struct topology *topology = load(text, &written);

	assert_non_null(topology);
	topology_write(topology, &written);
	assert_string_equal(written.data, saved);
	topology_destroy(topology);
	buffer_free(&written);
}

static void a_file_is_written_as_it_was_read(UNUSED void **state)
{
	struct buffer edited = { 0 };

	assert_loads_as_saved(
		SPAN("" ID_A " 192.0.2.1:6380@16379,a.example,tcp-port=6379,later=1,"
		     "nodename=first,shard-id=" ID_A " myself,master - 5 6 3 connected "
		     "101 0-99 [200-<-" ID_C "] [7->-" ID_C "]\n" ID_C " :0@0,,shard-id=" ID_C
		     " master,noaddr - 0 0 5 connected 102-16383\n" ID_B " 2001:db8::2:6379 "
		     "slave,fail,nofailover " ID_A " 0 0 3 connected\n"
		     "vars lastVoteEpoch 8 currentEpoch 9"));
	buffer_append(&edited, SPAN("\xef\xbb\xbf"));
	for (const char *at = saved; *at; at++)
		buffer_append(&edited, *at == '\n' ? SPAN(" \r\n\r\n") : (struct span){ at, 1 });
	assert_loads_as_saved(buffer_span(&edited));
	buffer_free(&edited);
}

static void damage(struct buffer *bytes, size_t from, struct random *random)
{
	static const char telling[] = " ,-[]:@\n0\xff";

	for (unsigned left = 1 + random_below(random, 3); left--;)
		bytes->data[from + random_below(random, bytes->len - from)] =
			(char)(random_below(random, 2)
				       ? telling[random_below(random, sizeof(telling))]
				       : (char)random_next(random));
}

static void a_damaged_file_is_refused_or_can_be_saved_again(UNUSED void **state)
{
	struct random random = { 1 };
	unsigned refused = 0, rounds = DAMAGE_ROUNDS / 8;

	for (unsigned round = 0; round < rounds; round++) {
		struct buffer text = { 0 }, error = { 0 };

		buffer_append(&text, span_of(saved));
		damage(&text, 0, &random);

		struct topology *topology = load(buffer_span(&text), &error);

		refused += !topology;
		assert_true(topology || error.len);
		if (topology) {
			text.len = 0;
			topology_write(topology, &text);
			topology_destroy(topology);
			topology = load(buffer_span(&text), &error);
			assert_non_null(topology);
			topology_destroy(topology);
		}
		buffer_free(&text);
		buffer_free(&error);
	}
	assert_in_range(refused, rounds / 2, rounds - 1);
}

static void encode_sample(enum bus_type type, const char *sender, struct buffer *out)
{
	static const uint8_t slots[SLOT_MAP_BYTES] = { 5 };
	struct buffer rumours = { 0 }, extensions = { 0 };

	bus_append_rumour(&rumours, &(struct bus_rumour){ ID_B, "192.0.2.1", .bus_port = 7 });
	bus_append_extension(&extensions,
			     (struct bus_extension){ EXTENSION_HOSTNAME, SPAN("12345678") });
	bus_append_extension(&extensions,
			     (struct bus_extension){ EXTENSION_FORGOTTEN, SPAN(ID_B), 9 });
	bus_append_extension(&extensions, (struct bus_extension){ EXTENSION_SHARD_ID, SPAN(ID_C) });

	struct bus_message message = { .header = { .type = type, .slots = slots },
				       .rumour_count = 1,
				       .extension_count = 3,
				       .rumours = buffer_span(&rumours),
				       .extensions = buffer_span(&extensions),
				       .subject = ID_B,
				       .subject_slots = slots,
				       .channel = SPAN("channel"),
				       .payload = SPAN("payload") };

	span_copy(message.header.sender, span_of(sender));
	bus_encode(&message, out);
	if (type == BUS_PUBLISH || type == BUS_PUBLISH_SHARD)
		buffer_append(out, SPAN("channelpayload"));
	buffer_free(&rumours);
	buffer_free(&extensions);
}

/* From a block of just that size, so that a sanitizer sees any read past its end. */
static bool decodes_with_length(const struct buffer *whole, size_t len)
{
	char *bytes = mem_zalloc(len);
	struct bus_message message;

	memcpy(bytes, whole->data, MIN(len, whole->len));
	store_u32(bytes + 4, __builtin_bswap32(len));

	bool decoded = bus_decode((struct span){ bytes, len }, &message);

	mem_free(bytes);
	return decoded;
}

static void a_message_of_any_other_length_is_refused(UNUSED void **state)
{
	for (unsigned type = 0; type < BUS_TYPE_COUNT; type++) {
		struct buffer whole = { 0 };

		encode_sample(type, ID_A, &whole);
		for (size_t len = BUS_PREFIX_BYTES; len < whole.len + 100; len++)
			assert_int_equal(decodes_with_length(&whole, len), len == whole.len);
		buffer_free(&whole);
	}
}

static void a_member_survives_damaged_messages(UNUSED void **state)
{
	struct world *world = world_create(1, 1000);
	struct buffer bytes = { 0 }, error = { 0 };
	unsigned dropped = 0;

	assert_true(world_form(world, 2, 1) >= 0);

	struct topology *topology = world->hosts[0].topology;

	for (unsigned round = 0; round < DAMAGE_ROUNDS; round++) {
		struct bus_link *link = topology_accept(topology, "192.0.2.0", "192.0.2.1");

		bytes.len = 0;
		encode_sample(round % BUS_TYPE_COUNT,
			      world->hosts[1 + round % 3].topology->myself->node.id, &bytes);
		damage(&bytes, round % 2 ? BUS_HEADER_BYTES - 128 : 0, &world->random);
		topology_receive(topology, link, buffer_span(&bytes));
		dropped += link->state == BUS_LINK_DROPPED;
		topology_step(topology);
		topology_free_link(topology, link);
	}
	assert_in_range(dropped, DAMAGE_ROUNDS / 20, DAMAGE_ROUNDS - 1);
	bytes.len = 0;
	topology_write(topology, &bytes);
	topology = load(buffer_span(&bytes), &error);
	assert_non_null(topology);
	topology_destroy(topology);
	buffer_free(&bytes);
	world_destroy(world);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_file_is_written_as_it_was_read),
		cmocka_unit_test(a_damaged_file_is_refused_or_can_be_saved_again),
		cmocka_unit_test(a_message_of_any_other_length_is_refused),
		cmocka_unit_test(a_member_survives_damaged_messages),
	};

	logger_set_level(LOGGER_NOTHING);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
