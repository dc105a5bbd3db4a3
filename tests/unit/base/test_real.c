#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "unit.h"

static void doubles_are_spelled_as_redis_spells_them(void **state UNUSED)
{
	static const struct {
		double value;
		const char *text;
	} cases[] = {
		{ -0.0, "-0" },
		{ 0.1, "0.1" },
		{ -2.25, "-2.25" },
		{ 0x1p62, "4611686018427387904" },
		{ 0x1p62 + 1024, "4611686018427389000" },
		{ 5e18, "5e+18" },
		{ 1e23, "99999999999999990000000" },
		{ 1e-6, "0.000001" },
		{ 1.5e-6, "1.5e-6" },
		{ 0.001234567890123, "0.001234567890123" },
		{ 1234567.12345678, "1.23456712345678e+6" },
		{ 5e-324, "5e-324" },
		{ 1.7976931348623157e308, "1.7976931348623157e+308" },
		{ -INFINITY, "-inf" },
	};
	char text[REAL_TEXT_MAX];

	for (size_t i = 0; i < COUNT_OF(cases); i++)
		assert_span_equal(real_text(text, cases[i].value), span_of(cases[i].text));
}

static void any_double_reads_back_exactly(void **state UNUSED)
{
	struct random random = { 1 };
	char text[REAL_TEXT_MAX];
	double value, read;

	for (int i = 0; i < 100000; i++) {
		store_u64(&value, random_next(&random));
		assert_int_equal(real_parse(real_text(text, value), &read), !isnan(value));
		assert_true(isnan(value) || read == value);
	}
}

static void thousandths_are_written_as_they_were_read(void **state UNUSED)
{
	struct random random = { 3 };
	char text[REAL_TEXT_MAX], given[64];

	for (int i = 0; i < 100000; i++) {
		uint64_t whole = random_below(&random, 2000000000) >> random_below(&random, 32);
		int len = snprintf(given, sizeof(given), "%lu.%03d", whole, 1 + i % 999);

		while (given[len - 1] == '0')
			given[--len] = '\0';
		assert_span_equal(real_text(text, strtod(given, NULL)), span_of(given));
	}
}

static void seventeen_digits_are_those_of_libc(void **state UNUSED)
{
	struct random random = { 4 };
	char text[REAL_TEXT_MAX], expected[64];

	for (int i = 0; i < 100000; i++) {
		int64_t bits = (int64_t)random_next(&random) >> random_below(&random, 64);
		double value = ldexp((double)bits, -(int)random_below(&random, 70));

		if (i % 10 == 0)
			value = nextafter(pow(10, i / 10 % 23 - 5), i % 3 ? value : INFINITY);
		snprintf(expected, sizeof(expected), "%.17g", value);
		assert_span_equal(real_text_in_full(text, value), span_of(expected));
	}
}

static void plain_decimals_round_as_libc_rounds_them(void **state UNUSED)
{
	struct random random = { 2 };
	char text[64];
	double read;

	for (int i = 0; i < 100000; i++) {
		uint64_t bits = random_next(&random);
		int len = snprintf(text, sizeof(text), "-%lu", bits >> random_below(&random, 60));

		if (i % 3 && len > 2)
			text[1 + random_below(&random, len - 1)] = '.';
		assert_true(real_parse(span_of(text + i % 2), &read));
		assert_true(read == strtod(text + i % 2, NULL));
	}
}

static void malformed_numbers_are_refused(void **state UNUSED)
{
	static const char *const texts[] = { "",   "-",	 ".",	"-.",  "1.2.3", " 1",
					     "1 ", "1e", "--1", "nan", "1e400", "1e-400" };

	for (size_t i = 0; i < COUNT_OF(texts); i++)
		assert_false(real_parse(span_of(texts[i]), &(double){ 0 }));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(doubles_are_spelled_as_redis_spells_them),
		cmocka_unit_test(any_double_reads_back_exactly),
		cmocka_unit_test(thousandths_are_written_as_they_were_read),
		cmocka_unit_test(seventeen_digits_are_those_of_libc),
		cmocka_unit_test(plain_decimals_round_as_libc_rounds_them),
		cmocka_unit_test(malformed_numbers_are_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
