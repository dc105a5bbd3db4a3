/* Splitting lines into words, and reading replies. */
#include "unit.h"

#include "resp/resp.h"

static void expect_words(struct span line, struct span expected)
{
	struct buffer joined = { 0 };
	uint32_t count = 0;
	struct span *words = resp_split_line(line, &count);

	assert_non_null(words);
	for (uint32_t i = 0; i < count; i++) {
		assert_int_equal(words[i].data[words[i].len], '\0');
		buffer_append(&joined, words[i]);
		buffer_append(&joined, SPAN("|"));
	}
	assert_span_equal(buffer_span(&joined), expected);
	buffer_free(&joined);
	mem_free(words);
}

static void lines_split_as_in_redis(UNUSED void **state)
{
	expect_words(SPAN(" \r\n"), SPAN(""));
	expect_words(SPAN("set\ta  \"\"\r\n"), SPAN("set|a||"));
	expect_words(SPAN("a\"b c\" d"), SPAN("ab c|d|"));
	expect_words(SPAN("'a\\'b\\n'"), SPAN("a'b\\n|"));
	expect_words(SPAN("\"\\x4g\\x4A\\a\\b\\q\""), SPAN("x4gJ\a\bq|"));
	expect_words(SPAN("\va\vb\f\n"), SPAN("a\vb\f|"));
}

static void unbalanced_quotes_are_refused(UNUSED void **state)
{
	static const char *const lines[] = { "\"a", "'a", "\"a\"b", "'a'b", "\"a\\", "\"a\\\"" };
	uint32_t count;

	for (size_t i = 0; i < COUNT_OF(lines); i++)
		assert_null(resp_split_line(span_of(lines[i]), &count));
}

static void any_quoted_bytes_read_back(UNUSED void **state)
{
	struct buffer line = { 0 };
	char bytes[257] = { [256] = '|' };

	for (int i = 0; i < 256; i++)
		bytes[i] = (char)i;
	buffer_append_quoted(&line, (struct span){ bytes, 256 });
	expect_words(buffer_span(&line), (struct span){ bytes, sizeof(bytes) });
	buffer_free(&line);
}

static void elements_are_read_only_when_whole(UNUSED void **state)
{
	static const struct {
		const char *input, *text;
		int64_t number;
		bool null;
	} cases[] = {
		{ "+OK\r\n", "OK" },
		{ "-ERR no\r\n", "ERR no" },
		{ ":-7\r\n", "", -7 },
		{ ",1.5\r\n", "1.5" },
		{ "#t\r\n", "", 1 },
		{ "%2\r\n", "", 2 },
		{ "$3\r\na\r\n\r\n", "a\r\n", 3 },
		{ "$0\r\n\r\n", "" },
		{ "$-1\r\n", "", .null = true },
		{ "*-1\r\n", "", .null = true },
		{ "_\r\n", "", .null = true },
	};
	struct resp_element element;

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		struct span input = span_of(cases[i].input);

		for (size_t len = 0; len < input.len; len++)
			assert_int_equal(
				resp_read_element((struct span){ input.data, len }, &element), 0);
		assert_int_equal(resp_read_element(input, &element), input.len);
		assert_int_equal(element.type, input.data[0]);
		assert_int_equal(element.number, cases[i].number);
		assert_int_equal(element.null, cases[i].null);
		assert_span_equal(element.text, span_of(cases[i].text));
	}
}

static void malformed_elements_are_refused(UNUSED void **state)
{
	static const char *const inputs[] = { "\r\n",	 "+OK\n",   "?1\r\n", ":x\r\n",
					      "$-2\r\n", "%-1\r\n", "#x\r\n", "$1\r\nabc" };
	struct resp_element element;

	for (size_t i = 0; i < COUNT_OF(inputs); i++)
		assert_int_equal(resp_read_element(span_of(inputs[i]), &element), -EPROTO);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(lines_split_as_in_redis),
		cmocka_unit_test(unbalanced_quotes_are_refused),
		cmocka_unit_test(any_quoted_bytes_read_back),
		cmocka_unit_test(elements_are_read_only_when_whole),
		cmocka_unit_test(malformed_elements_are_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
