#include "unit.h"

#include "resp/resp.h"

#define ROOM 16

static const struct resp_limits usual = { .bulk_bytes_max = 512 * MIB };
static const struct resp_limits before_auth = { 512 * MIB, .unauthenticated = true };
static struct random dice = { 1 };

/* A copy at a new address, followed by bytes that look like more of the protocol. */
static struct span copy_with_garbage(struct span bytes)
{
	static const char garbage[] = "\r\r\n\n$*0129";
	char *copy = mem_alloc(bytes.len + RESP_OVERREAD_BYTES);
	char *end = span_copy(copy, bytes);

	for (int i = 0; i < RESP_OVERREAD_BYTES; i++)
		end[i] = garbage[random_below(&dice, sizeof(garbage) - 1)];
	return (struct span){ copy, bytes.len };
}

/* One attempt, whose result is written to `outcome` as text. */
static enum resp_status attempt(resp_parser *parse, struct span bytes,
				const struct resp_limits *limits, struct resp_progress *progress,
				struct buffer *outcome)
{
	struct span input = copy_with_garbage(bytes), argv[ROOM];
	struct resp_request request;
	enum resp_status status = parse(input, limits, progress, argv, ROOM, &request);

	outcome->len = 0;
	if (status == RESP_INCOMPLETE) {
		assert_true(progress->needed > input.len);
		buffer_printf(outcome, "incomplete");
	} else if (status == RESP_MALFORMED) {
		buffer_printf(outcome, "%s", request.error);
	} else {
		assert_true(!progress->checked && !progress->needed && !progress->arguments_left);
		buffer_printf(outcome, "%zu bytes:", request.len);
	}
	if (status == RESP_INLINE)
		buffer_printf(outcome, " inline");
	if (status == RESP_NO_ROOM)
		buffer_printf(outcome, " %u arguments", request.argc);
	for (uint32_t i = 0; status == RESP_COMPLETE && i < request.argc; i++) {
		buffer_append(outcome, SPAN(" "));
		buffer_append(outcome, argv[i]);
	}
	mem_free((void *)input.data);
	return status;
}

/* Offers `first` bytes, then `step` more at a time. */
static void expect_in_pieces(resp_parser *parse, struct span input, size_t first, size_t step,
			     const struct resp_limits *limits, struct span expected)
{
	struct resp_progress progress = { 0 };
	struct buffer outcome = { 0 };
	struct span part = { input.data, first };

	while (attempt(parse, part, limits, &progress, &outcome) == RESP_INCOMPLETE &&
	       part.len < input.len)
		part.len = MIN(part.len + step, input.len);
	assert_span_equal(buffer_span(&outcome), expected);
	buffer_free(&outcome);
}

/* On every path, at every split point; of a long input, at those near its ends. */
static void expect(struct span input, const struct resp_limits *limits, struct span expected)
{
	for (const struct resp_path *const *path = resp_paths(); *path; path++) {
		expect_in_pieces((*path)->parse, input, 1, 1 + input.len / KIB, limits, expected);
		for (size_t split = 1; split <= input.len; split++)
			if (input.len < 4 * KIB || split < 16 || input.len - split < 16)
				expect_in_pieces((*path)->parse, input, split, input.len, limits,
						 expected);
	}
}

static void requests_are_read_as_redis_reads_them(UNUSED void **state)
{
	static const char *const cases[][2] = {
		{ "*2\r\n$3\r\nGET\r\n$1\r\nk\r\n*1\r\n", "20 bytes: GET k" },
		{ "*1\r\n$0\r\n\r\n", "10 bytes: " },
		{ "*1\r\n$4\r\n\r\n\r\n\r\n", "14 bytes: \r\n\r\n" },
		{ "*1\rx$4\ryPINGzz", "14 bytes: PING" },
		{ "*0\r\nPING\r\n", "4 bytes:" },
		{ "*-5\r\n", "5 bytes:" },
		{ "\r\n", "2 bytes:" },
		{ "\n", "1 bytes:" },
		{ "PING\r\nPING\r\n", "6 bytes: inline" },
		{ "*1\n$4\nPING\n", "incomplete" },
		{ "*2147483647\r\n", "incomplete" },
		{ "*1\r\n$536870912\r\n", "incomplete" },
		{ "*1\r\n+PI", "incomplete" },
		{ "*2147483648\r\n", "invalid multibulk length" },
		{ "*-0\r\n", "invalid multibulk length" },
		{ "*01\r\n$1\r\n", "invalid multibulk length" },
		{ "*+1\r\n", "invalid multibulk length" },
		{ "*\r\n", "invalid multibulk length" },
		{ "*1\r\n$-1\r\n", "invalid bulk length" },
		{ "*1\r\n$04\r\nPING\r\n", "invalid bulk length" },
		{ "*1\r\n$12:\r\nPING\r\n", "invalid bulk length" },
		{ "*1\r\n$536870913\r\n", "invalid bulk length" },
		{ "*1\r\n$18446744073709551617\r\n", "invalid bulk length" },
		{ "*1\r\n+PING\r\n", "expected '$', got '+'" },
		{ "*1\r\n\r\n", "expected '$', got ' '" },
	};

	for (size_t i = 0; i < COUNT_OF(cases); i++)
		expect(span_of(cases[i][0]), &usual, span_of(cases[i][1]));
}

static void limits_are_smaller_before_auth(UNUSED void **state)
{
	expect(SPAN("*10\r\n$16384\r\n"), &before_auth, SPAN("incomplete"));
	expect(SPAN("*11\r\n"), &before_auth, SPAN("unauthenticated multibulk length"));
	expect(SPAN("*1\r\n$16385\r\n"), &before_auth, SPAN("unauthenticated bulk length"));
	expect(SPAN("*1\r\n$536870913\r\n"), &before_auth, SPAN("invalid bulk length"));
}

static void expect_long_line(const char *start, int digits, const char *end, const char *expected)
{
	struct buffer input = { 0 };

	buffer_printf(&input, "%s%0*d%s", start, digits, 0, end);
	expect(buffer_span(&input), &usual, span_of(expected));
	buffer_free(&input);
}

static void lines_end_within_64_kib(UNUSED void **state)
{
	expect_long_line("", 65536, "\n", "65537 bytes: inline");
	expect_long_line("", 65537, "\n", "too big inline request");
	expect_long_line("*", 65535, "", "incomplete");
	expect_long_line("*", 65536, "", "too big mbulk count string");
	expect_long_line("*1\r\n$", 65535, "", "incomplete");
	expect_long_line("*1\r\n$", 65536, "", "too big bulk count string");
}

static void make_request(struct buffer *input, struct buffer *expected)
{
	static const size_t lengths[] = { 3, 12, 12, 12, 20, 20, 130 };
	unsigned argc = random_below(&dice, ROOM + 3);
	struct buffer words = { 0 };

	input->len = expected->len = 0;
	buffer_printf(input, "*%u\r\n", argc);
	for (unsigned i = 0; i < argc; i++) {
		size_t len = random_below(&dice, lengths[random_below(&dice, COUNT_OF(lengths))]);

		len += random_below(&dice, 100) ? 0 : 995;
		buffer_printf(input, "$%zu\r\n", len);
		for (size_t j = 0; j < len; j++)
			*(char *)buffer_extend(input, 1) = (char)random_next(&dice);
		buffer_append(&words, SPAN(" "));
		buffer_append(&words, span_skip(buffer_span(input), input->len - len));
		buffer_append(input, SPAN("\r\n"));
	}
	buffer_printf(expected, "%zu bytes:", input->len);
	if (argc > ROOM)
		buffer_printf(expected, " %u arguments", argc);
	else
		buffer_append(expected, buffer_span(&words));
	buffer_free(&words);
}

static void paths_and_split_points_agree_on_valid_and_damaged_requests(UNUSED void **state)
{
	static const char damage[] = "\r\n$*-019x\x80";
	struct buffer input = { 0 }, expected = { 0 };

	for (int round = 0; round < 100; round++) {
		make_request(&input, &expected);
		expect(buffer_span(&input), &usual, buffer_span(&expected));
		for (int i = 0; i < 4; i++) {
			input.data[random_below(&dice, input.len)] =
				damage[random_below(&dice, sizeof(damage))];
			attempt(resp_paths()[0]->parse, buffer_span(&input), &usual,
				&(struct resp_progress){ 0 }, &expected);
			expect(buffer_span(&input), &usual, buffer_span(&expected));
		}
	}
	buffer_free(&input);
	buffer_free(&expected);
}

/* Damage to what was checked goes unseen until the end, so those bytes are not read each time. */
static void a_request_in_pieces_is_not_reread(UNUSED void **state)
{
	resp_parser *parse = resp_paths()[0]->parse;
	struct resp_progress progress = { 0 };
	struct buffer outcome = { 0 };

	attempt(parse, SPAN("*3\r\n$1\r\na\r\n$1"), &usual, &progress, &outcome);
	assert_int_equal(
		attempt(parse, SPAN("*x\r\n?x\r\na\r\n$1\r\nb\r\n"), &usual, &progress, &outcome),
		RESP_INCOMPLETE);
	buffer_free(&outcome);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(requests_are_read_as_redis_reads_them),
		cmocka_unit_test(limits_are_smaller_before_auth),
		cmocka_unit_test(lines_end_within_64_kib),
		cmocka_unit_test(paths_and_split_points_agree_on_valid_and_damaged_requests),
		cmocka_unit_test(a_request_in_pieces_is_not_reread),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
