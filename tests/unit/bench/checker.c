#include "checker.h"
#include "unit.h"

#define KEY 123
#define VALUE_REPLY "$8\r\ndcbaaaaa\r\n"
#define START_NS 1000

static const struct operation get = { .command_count = 1, .expectation = EXPECT_VALUE };
static const struct operation set = { .command_count = 1, .expectation = EXPECT_OK };
static const struct operation pair = { .command_count = 2 };

/* Two of one operation, and the replies to both. */
struct exchange {
	const struct operation *operation;
	const char *replies;
	const char *complaint;
	size_t value_bytes;
	bool require_hits, subscribed;
	uint64_t operations, misses, messages;
};

static void check_in_pieces(const struct exchange *exchange, size_t piece_bytes)
{
	struct reply_rules rules;
	struct results results = { 0 };
	struct checker checker;
	struct buffer error = { 0 };
	int status = 0;

	reply_rules_init(&rules, exchange->value_bytes ? exchange->value_bytes : 8,
			 exchange->require_hits);
	checker_init(&checker, 2, &rules, &results);
	checker.subscribed = exchange->subscribed;
	for (unsigned i = 0; i < 2; i++)
		checker_expect(&checker,
			       (struct pending){ exchange->operation, KEY, START_NS, true });
	for (struct span rest = span_of(exchange->replies); rest.len && !status;) {
		struct span piece = { rest.data, MIN(rest.len, piece_bytes) };

		status = checker_receive(&checker, piece, START_NS + 30, &error);
		rest = span_skip(rest, piece.len);
	}

	assert_int_equal(status, exchange->complaint ? -EPROTO : 0);
	if (exchange->complaint)
		assert_non_null(memmem(error.data, error.len, exchange->complaint,
				       strlen(exchange->complaint)));
	assert_int_equal(counter_read(&results.operations), exchange->operations);
	assert_int_equal(counter_read(&results.misses), exchange->misses);
	assert_int_equal(counter_read(&results.messages), exchange->messages);
	assert_int_equal(results.latency_sum_ns, 30 * exchange->operations);
	buffer_free(&error);
	checker_free(&checker);
	reply_rules_free(&rules);
}

static void check(struct exchange exchange)
{
	for (size_t piece_bytes = 1; piece_bytes <= strlen(exchange.replies); piece_bytes++)
		check_in_pieces(&exchange, piece_bytes);
}

static void right_replies_pass_however_they_are_cut(UNUSED void **state)
{
	check((struct exchange){ &get, VALUE_REPLY VALUE_REPLY, .operations = 2 });
	check((struct exchange){ &get, "$2\r\ndc\r\n", .value_bytes = 2, .operations = 1 });
	check((struct exchange){ &get, "$-1\r\n_\r\n", .operations = 2, .misses = 2 });
	check((struct exchange){ &set, "+OK\r\n+OK\r\n", .operations = 2 });
	check((struct exchange){ &pair,
				 "*2\r\n*0\r\n%1\r\n:1\r\n$1\r\n-\r\n|1\r\n+a\r\n+b\r\n,1.5\r\n"
				 "*-1\r\n",
				 .operations = 1, .misses = 1 });
}

static void wrong_replies_are_named(UNUSED void **state)
{
	check((struct exchange){ &get, "$8\r\necbaaaaa\r\n", "key number 123 did not return" });
	check((struct exchange){ &get, "$7\r\ndcbaaaa\r\n", "did not return its value" });
	check((struct exchange){ &get, "$9\r\ndcbaaaaa?\r\n", "its value", .value_bytes = 9 });
	check((struct exchange){ &get, "$8\r\ndcbaaaaa\r?", "key number 123 did not return" });
	check((struct exchange){ &get, "$-1\r\n", "got a null", .require_hits = true });
	check((struct exchange){ &set, "+OK\r\n:1\r\n", "did not answer OK", .operations = 1 });
	check((struct exchange){ &set, "-OOM full\r\n", "an error reply: \"OOM full\"" });
	check((struct exchange){ &pair, "*2\r\n:1\r\n-ERR inner\r\n", "ERR inner" });
	check((struct exchange){ &pair, "$1\r\nabc\r\n", "not RESP" });
	check((struct exchange){ &set, "+OK\r\n+OK\r\n+OK\r\n", "no request asked",
				 .operations = 2 });
}

static void messages_do_not_count_as_replies(UNUSED void **state)
{
	check((struct exchange){
		&pair,
		"+PONG\r\n*3\r\n+message\r\n+c\r\n+x\r\n>3\r\n+message\r\n+c\r\n+y\r\n"
		"*2\r\n+pong\r\n$0\r\n\r\n",
		.subscribed = true, .operations = 1, .messages = 2 });
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(right_replies_pass_however_they_are_cut),
		cmocka_unit_test(wrong_replies_are_named),
		cmocka_unit_test(messages_do_not_count_as_replies),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
