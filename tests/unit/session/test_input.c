/* A connection's input, fed as the socket driver feeds it. */
#include "unit.h"

#include "session/input.h"

#define ARENA_BYTES (64 * KIB)
#define VALUE_BYTES_MAX (3 * MIB)
#define REQUESTS 40
#define SHORT_REQUESTS 15
#define SEEDS 10

static char pattern[VALUE_BYTES_MAX + REQUESTS];

struct reader {
	struct input input;
	size_t lengths[REQUESTS], count;
	struct blob *values[REQUESTS];
	size_t shared_count;
};

static struct span value_of(const struct reader *reader, size_t index)
{
	return (struct span){ pattern + index, reader->lengths[index] };
}

static void serve(struct reader *reader)
{
	struct input *input = &reader->input;
	struct resp_limits limits = { VALUE_BYTES_MAX };
	struct resp_request request;
	struct span argv[3];

	while (input->unread.len && resp_paths()[0]->parse(input->unread, &limits, &input->progress,
							   argv, 3, &request) == RESP_COMPLETE) {
		struct blob *blob = input_share(input, argv[1]);

		reader->shared_count += blob != NULL;
		reader->values[reader->count++] = blob ? blob : blob_from(argv[1]);
		assert_span_equal(argv[2], SPAN("NX"));
		input_consume(input, request.len);
	}
	assert_int_equal(input_keep(input), 0);
}

static size_t receive(struct reader *reader, struct span bytes)
{
	static char arena[ARENA_BYTES + RESP_OVERREAD_BYTES];
	struct iovec room = input_room(&reader->input);

	if (!room.iov_len)
		room = (struct iovec){ arena, ARENA_BYTES };
	bytes.len = MIN(bytes.len, room.iov_len);
	span_copy(room.iov_base, bytes);
	assert_int_equal(input_add(&reader->input, (struct span){ room.iov_base, bytes.len }), 0);
	serve(reader);
	memset(arena, 0, sizeof(arena));
	return bytes.len;
}

/* With `random`, the bytes come in pieces of every size. */
static void read_and_check(struct reader *reader, struct random *random)
{
	struct buffer sent = { 0 };

	for (size_t i = 0; i < REQUESTS; i++) {
		buffer_printf(&sent, "*3\r\n$3\r\nPUT\r\n$%zu\r\n", reader->lengths[i]);
		buffer_append(&sent, value_of(reader, i));
		buffer_append(&sent, SPAN("\r\n$2\r\nNX\r\n"));
	}
	for (struct span rest = buffer_span(&sent); rest.len;) {
		size_t most = random ? 1 + random_below(random, MIB >> random_below(random, 20))
				     : rest.len;

		rest = span_skip(rest,
				 receive(reader, (struct span){ rest.data, MIN(most, rest.len) }));
	}
	input_free(&reader->input);
	buffer_free(&sent);

	assert_int_equal(reader->count, REQUESTS);
	for (size_t i = 0; i < REQUESTS; i++) {
		size_t len = reader->lengths[i];

		assert_span_equal(blob_span(reader->values[i]), value_of(reader, i));
		assert_in_range(blob_memory(reader->values[i]), len, len + len / 3 + KIB);
		blob_release(reader->values[i]);
	}
}

static void long_values_are_not_copied(void **state UNUSED)
{
	struct reader reader = { 0 };

	/* The short ones leave a copy that is too large for any of the others. */
	for (size_t i = 0; i < REQUESTS; i++)
		reader.lengths[i] = i < SHORT_REQUESTS ? 20000 : 100000 + i % 3 * 20000;
	read_and_check(&reader, NULL);
	/* Two may arrive in the same read as the last short one. */
	assert_in_range(reader.shared_count, REQUESTS - SHORT_REQUESTS - 2, REQUESTS);
}

static void values_stay_whole_however_they_arrive(void **state UNUSED)
{
	size_t shared_count = 0;

	for (uint64_t seed = 1; seed <= SEEDS; seed++) {
		struct random random = { seed };
		struct reader reader = { 0 };

		for (size_t i = 0; i < REQUESTS; i++)
			reader.lengths[i] =
				random_below(&random, VALUE_BYTES_MAX >> random_below(&random, 12));
		read_and_check(&reader, &random);
		shared_count += reader.shared_count;
	}
	assert_in_range(shared_count, SEEDS, SEEDS * REQUESTS);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(long_values_are_not_copied),
		cmocka_unit_test(values_stay_whole_however_they_arrive),
	};
	struct random random = { 1 };

	for (size_t i = 0; i < sizeof(pattern); i++)
		pattern[i] = (char)random_below(&random, 256);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
