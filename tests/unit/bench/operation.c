#include <inttypes.h>
#include <stdio.h>

#include "operation.h"
#include "unit.h"

static void assert_renders(const char *line, struct spelling spelling, uint64_t key,
			   const char *expected)
{
	struct operation operation = { 0 };
	struct outbox out = { 0 };
	char text[256];

	assert_int_equal(operation_add_template(&operation, line, &spelling, NULL), 0);
	operation_seal(&operation);
	operation_write(&operation, &out, key, &(struct random){ 1 });
	assert_int_equal(outbox_len(&out), strlen(expected));
	outbox_copy(&out, 0, outbox_len(&out), text);
	assert_memory_equal(text, expected, outbox_len(&out));
	outbox_free(&out);
	operation_free(&operation);
}

static void keys_are_padded_numbers_at_every_width(UNUSED void **state)
{
	struct random random = { 3 };
	char expected[64];

	for (uint64_t limit = 10; limit <= NUMBER_LIMIT; limit *= 10) {
		for (unsigned i = 0; i < 1000; i++) {
			uint64_t key = i ? random_below(&random, limit) : limit - 1;

			snprintf(expected, sizeof(expected), "*1\r\n$20\r\nk:%018" PRIu64 "\r\n",
				 key);
			assert_renders("__key__", (struct spelling){ SPAN("k:"), 20, 0, limit },
				       key, expected);
		}
	}
}

static void numbers_are_padded_only_inside_a_word(UNUSED void **state)
{
	assert_renders("__number__ n__number__ __random:1__ '{a b}__random:1__'",
		       (struct spelling){ SPAN(""), 4, 0, 1000 }, 42,
		       "*4\r\n$2\r\n42\r\n$4\r\nn042\r\n$1\r\n0\r\n$6\r\n{a b}0\r\n");
}

static void values_start_with_what_fits_of_the_stamp(UNUSED void **state)
{
	assert_renders("__value__", (struct spelling){ SPAN(""), 4, 0, 1000 }, 123,
		       "*1\r\n$0\r\n\r\n");
	assert_renders("__value__", (struct spelling){ SPAN(""), 4, 2, 1000 }, 123,
		       "*1\r\n$2\r\ndc\r\n");
	assert_renders("__value__!", (struct spelling){ SPAN(""), 4, 8, 1000 }, 123,
		       "*1\r\n$9\r\ndcbaaaaa!\r\n");
}

static void a_faulty_template_is_refused_with_its_text(UNUSED void **state)
{
	static const char *const lines[] = {
		"", "GET 'k", "GET __random__", "__random:0__", "__random:12", "__random:x__"
	};

	for (size_t i = 0; i < COUNT_OF(lines); i++) {
		struct operation operation = { 0 };
		struct buffer error = { 0 };

		assert_refused(operation_add_template(&operation, lines[i], &(struct spelling){ 0 },
						      &error),
			       &error, lines[i]);
		operation_free(&operation);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(keys_are_padded_numbers_at_every_width),
		cmocka_unit_test(numbers_are_padded_only_inside_a_word),
		cmocka_unit_test(values_start_with_what_fits_of_the_stamp),
		cmocka_unit_test(a_faulty_template_is_refused_with_its_text),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
