#include <fnmatch.h>
#include <inttypes.h>
#include <stdio.h>

#include "unit.h"

#include "base/pace.h"
#include "stats/stats.h"

static struct random dice = { 1 };

/* Of any magnitude. */
static uint64_t some_number(void)
{
	uint64_t bits = random_next(&dice);

	return bits >> random_below(&dice, 64);
}

static void check_integer(int64_t value)
{
	char text[INTEGER_TEXT_MAX], expected[INTEGER_TEXT_MAX + 1];
	int64_t parsed = 0;

	snprintf(expected, sizeof(expected), "%" PRId64, value);
	assert_span_equal(integer_text(text, value), span_of(expected));
	assert_true(integer_parse(span_of(expected), &parsed));
	assert_int_equal(parsed, value);
}

static void integers_are_written_as_by_printf_and_read_back(UNUSED void **state)
{
	check_integer(INT64_MIN);
	check_integer(INT64_MAX);
	for (uint64_t power = 1; power < INT64_MAX; power *= 10) {
		check_integer((int64_t)power - 1);
		check_integer(-(int64_t)power);
	}
	for (int i = 0; i < 10000; i++)
		check_integer((int64_t)some_number());
}

static void only_canonical_integers_are_read(UNUSED void **state)
{
	static const char *const texts[] = {
		"", "-", "-0", "+1", "01", " 1", "1 ", "9223372036854775808", "-9223372036854775809"
	};
	uint64_t large = 0;

	for (size_t i = 0; i < COUNT_OF(texts); i++)
		assert_false(integer_parse(span_of(texts[i]), &(int64_t){ 0 }));
	assert_true(integer_parse_unsigned(SPAN("18446744073709551615"), &large));
	assert_int_equal(large, UINT64_MAX);
	assert_false(integer_parse_unsigned(SPAN("18446744073709551616"), &large));
}

static void varints_read_back(UNUSED void **state)
{
	for (int i = 0; i < 10000; i++) {
		char bytes[VARINT_BYTES_MAX] = { 0 };
		uint64_t value = some_number(), read;
		const char *end = varint_put(bytes, value);

		assert_int_equal(end - bytes, varint_size(value));
		assert_ptr_equal(varint_get(bytes, &read), end);
		assert_int_equal(read, value);
	}
}

static void globs_agree_with_fnmatch(UNUSED void **state)
{
	static const char *const elements[] = { "a",	"b",	"*",	 "*",  "?",
						"[ab]", "[^a]", "[a-c]", "\\*" };
	struct buffer pattern = { 0 };

	for (int round = 0; round < 20000; round++) {
		char text[8] = { 0 };

		pattern.len = 0;
		for (uint64_t i = 1 + random_below(&dice, 5); i; i--)
			buffer_printf(&pattern, "%s",
				      elements[random_below(&dice, COUNT_OF(elements))]);
		for (uint64_t i = 1 + random_below(&dice, 6); i; i--)
			text[i - 1] = "abcA*"[random_below(&dice, 5)];
		assert_int_equal(glob_match(buffer_span(&pattern), span_of(text)),
				 fnmatch(pattern.data, text, 0) == 0);
		assert_int_equal(glob_match_nocase(buffer_span(&pattern), span_of(text)),
				 fnmatch(pattern.data, text, FNM_CASEFOLD) == 0);
	}
	buffer_free(&pattern);
}

static void a_buffer_keeps_its_bytes_as_it_grows_or_fails_to(UNUSED void **state)
{
	struct buffer buffer = { 0 };

	buffer_append(&buffer, SPAN("head"));
	buffer_printf(&buffer, "%1000s", "tail");
	assert_int_equal(buffer_try_reserve(&buffer, SIZE_MAX / 2), -ENOMEM);
	assert_int_equal(buffer_try_reserve(&buffer, SIZE_MAX), -ENOMEM);
	assert_memory_equal(buffer.data, "head ", 5);
	buffer_drop(&buffer, 1000);
	assert_span_equal(buffer_span(&buffer), SPAN("tail"));
	buffer_free(&buffer);
}

static void a_histogram_errs_upwards_by_at_most_a_32nd(UNUSED void **state)
{
	for (int i = 0; i < 500; i++) {
		struct histogram histogram = { 0 };
		uint64_t value = some_number() % (UINT64_C(1) << HISTOGRAM_RANGE_BITS);

		histogram_add(&histogram, value, 1);
		assert_in_range(histogram_percentile(&histogram, 50), value, value + value / 32);
	}
}

static void percentiles_rank_merged_samples(UNUSED void **state)
{
	struct histogram all = { 0 }, slow = { 0 };

	assert_int_equal(histogram_percentile(&all, 50), 0);
	histogram_add(&all, 10, 999);
	histogram_add(&slow, 20, 1);
	histogram_merge(&all, &slow);
	assert_int_equal(histogram_count_up_to(&all, 19), 999);
	assert_int_equal(histogram_percentile(&all, 99.9), 10);
	assert_int_equal(histogram_percentile(&all, 100), 20);
}

static void paced_work_gets_its_share_between_turns_of_any_length(UNUSED void **state)
{
	const uint64_t least_ns = 20 * NS_PER_US, most_ns = 2 * NS_PER_MS, percent = 25;

	for (uint64_t turn_ns = NS_PER_US; turn_ns < 5 * NS_PER_MS; turn_ns *= 4) {
		struct pace pace = { 0 };
		uint64_t now_ns = 0, paced_ns = 0;

		for (int i = 0; i < 100; i++) {
			uint64_t slice_ns = pace_begin(&pace, least_ns, most_ns, now_ns);

			assert_in_range(slice_ns, least_ns, least_ns + turn_ns);
			paced_ns += slice_ns;
			now_ns +=
				slice_ns + roundup(pace_rest_ns(&pace, slice_ns, percent), turn_ns);
		}
		assert_in_range(paced_ns * 100 / now_ns, percent - 2, percent + 2);
		assert_int_equal(pace_begin(&pace, least_ns, most_ns, now_ns + NS_PER_S), most_ns);
		assert_int_equal(pace_begin(&pace, least_ns, most_ns, now_ns + 2 * NS_PER_S),
				 least_ns);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(integers_are_written_as_by_printf_and_read_back),
		cmocka_unit_test(only_canonical_integers_are_read),
		cmocka_unit_test(varints_read_back),
		cmocka_unit_test(globs_agree_with_fnmatch),
		cmocka_unit_test(a_buffer_keeps_its_bytes_as_it_grows_or_fails_to),
		cmocka_unit_test(a_histogram_errs_upwards_by_at_most_a_32nd),
		cmocka_unit_test(percentiles_rank_merged_samples),
		cmocka_unit_test(paced_work_gets_its_share_between_turns_of_any_length),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
