/* Random operations on an outbox, and on a plain buffer that has to agree with it. */
#include "unit.h"

#include "base/reserve.h"
#include "stream/outbox.h"

#define NESTING_MAX 3

struct pair {
	struct outbox out;
	struct buffer model; /* every byte since position 0 */
};

static struct random dice;
static struct blob *source;

static struct span some_bytes(size_t most)
{
	size_t len = random_below(&dice, most + 1);

	return (struct span){ source->data + random_below(&dice, source->len - len), len };
}

static void check_range(struct pair *pair, uint64_t from, size_t len)
{
	struct iovec vectors[4];
	size_t count = outbox_gather(&pair->out, from, len, vectors, COUNT_OF(vectors)), done = 0;
	char *copy = mem_alloc(len + 1);

	for (size_t i = 0; i < count; done += vectors[i++].iov_len)
		assert_true(!memcmp(vectors[i].iov_base, pair->model.data + from + done,
				    vectors[i].iov_len));
	assert_true(done == len || (done < len && count == COUNT_OF(vectors)));
	outbox_copy(&pair->out, from, len, copy);
	assert_true(!memcmp(copy, buffer_span(&pair->model).data + from, len));
	mem_free(copy);
}

/* Reads and consumes as a driver does, up to `sendable`. */
static void drain_some(struct pair *pair, uint64_t sendable)
{
	size_t len = sendable - pair->out.consumed;

	if (random_below(&dice, 2))
		len = random_below(&dice, len + 1);
	check_range(pair, pair->out.consumed + len / 2, len - len / 2);
	check_range(pair, pair->out.consumed, len);
	outbox_consume(&pair->out, pair->out.consumed + len);
}

static void append_some(struct pair *pair)
{
	struct span bytes = some_bytes(random_below(&dice, 16) ? 300 : 40 * KIB);
	uint64_t how = random_below(&dice, 3);

	if (how == 0)
		outbox_append(&pair->out, bytes);
	else if (how == 1)
		outbox_append_blob(&pair->out, source, bytes);
	else
		pair->out.cursor = span_copy(outbox_reserve(&pair->out, bytes.len), bytes);
	buffer_append(&pair->model, bytes);
}

static void write_reply(struct pair *pair, uint64_t sendable, int depth);

static void write_around_gap(struct pair *pair, uint64_t sendable, int depth)
{
	struct span header = { source->data, 1 + random_below(&dice, OUTBOX_INSERT_MAX_BYTES) };
	size_t at = pair->model.len;
	struct outbox_gap gap = outbox_leave_gap(&pair->out);

	buffer_append(&pair->model, SPAN("?"));
	write_reply(pair, sendable, depth + 1);
	if (depth == 0 && random_below(&dice, 8) == 0) {
		outbox_rewind(&pair->out, pair->model.len = at);
		return;
	}
	outbox_fill_gap(&pair->out, gap, header);

	size_t after = pair->model.len - at - 1;

	buffer_extend(&pair->model, header.len - 1);
	memmove(pair->model.data + at + header.len, pair->model.data + at + 1, after);
	span_copy(pair->model.data + at, header);
}

static void write_reply(struct pair *pair, uint64_t sendable, int depth)
{
	for (uint64_t parts = random_below(&dice, 5); parts; parts--) {
		uint64_t choice = random_below(&dice, 8);

		if (choice < 2 && depth < NESTING_MAX)
			write_around_gap(pair, sendable, depth);
		else if (choice == 2)
			drain_some(pair, sendable);
		else
			append_some(pair);
		assert_int_equal(outbox_end(&pair->out), pair->model.len);
	}
}

static void step(struct pair *pair, struct pair *other)
{
	switch (random_below(&dice, 8)) {
	case 0:
		pair->model.len -= random_below(&dice, outbox_len(&pair->out) + 1);
		outbox_rewind(&pair->out, pair->model.len);
		break;
	case 1:
		buffer_append(&pair->model,
			      span_skip(buffer_span(&other->model), other->out.consumed));
		outbox_move(&pair->out, &other->out);
		assert_int_equal(outbox_len(&other->out), 0);
		break;
	case 2:
	case 3:
		drain_some(pair, pair->model.len);
		break;
	case 4:
		outbox_trim(&pair->out);
		break;
	default:
		write_reply(pair, pair->model.len, 0);
	}
	assert_int_equal(outbox_end(&pair->out), pair->model.len);
}

static void outbox_agrees_with_a_plain_buffer(UNUSED void **state)
{
	source = blob_create(64 * KIB);
	for (size_t i = 0; i < source->len; i++)
		source->data[i] = (char)random_next(&dice);
	for (uint64_t seed = 0; seed < 300; seed++) {
		struct pair pairs[2] = { 0 };

		dice.state = seed;
		for (int i = 0; i < 200; i++)
			step(&pairs[i % 2], &pairs[1 - i % 2]);
		for (int i = 0; i < 2; i++) {
			check_range(&pairs[i], pairs[i].out.consumed, outbox_len(&pairs[i].out));
			outbox_free(&pairs[i].out);
			buffer_free(&pairs[i].model);
		}
		assert_int_equal(source->references, 1);
	}
	blob_release(source);
}

static size_t held_bytes(const struct outbox *out)
{
	size_t bytes = 0;

	for (const struct outbox_chunk *chunk = out->first; chunk; chunk = chunk->next)
		bytes += chunk->capacity;
	return bytes;
}

static void a_long_outbox_with_no_memory_stops_growing(UNUSED void **state)
{
	struct outbox out = { 0 }, other = { 0 };
	char read[4];

	reserve_missing_bytes = RESERVE_BYTES;
	outbox_append(&out, SPAN("kept"));
	outbox_append(&other, SPAN("kept"));

	struct outbox_gap outer = outbox_leave_gap(&out);

	for (size_t i = 0; i < MIB; i++) {
		struct outbox_gap inner = outbox_leave_gap(&out);

		outbox_append(&out, SPAN("eight by"));
		outbox_fill_gap(&out, inner, SPAN("**"));
	}
	outbox_fill_gap(&out, outer, SPAN("**"));
	assert_true(outbox_is_spoiled(&out) && outbox_len(&out) > 8 * MIB);
	assert_true(held_bytes(&out) < RESERVE_COVERED_BYTES + MIB);
	outbox_copy(&out, 4 * MIB, sizeof(read), read);
	assert_memory_equal(read, "????", sizeof(read));
	outbox_rewind(&out, 4 * MIB);
	assert_true(outbox_is_spoiled(&out));

	outbox_move(&other, &out);
	assert_true(outbox_is_spoiled(&other) && !outbox_is_spoiled(&out));
	outbox_rewind(&other, 2);
	outbox_append(&other, SPAN("en"));
	outbox_copy(&other, 0, sizeof(read), read);
	assert_false(outbox_is_spoiled(&other));
	assert_memory_equal(read, "keen", sizeof(read));
	outbox_free(&other);
	reserve_missing_bytes = 0;
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(outbox_agrees_with_a_plain_buffer),
					    cmocka_unit_test(
						    a_long_outbox_with_no_memory_stops_growing) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
