#include <math.h>

#include "keys.h"
#include "unit.h"

#define DRAWS 1000000

static void lcores_in_sequence_use_each_key_once(UNUSED void **state)
{
	const struct keys keys = { KEYS_SEQUENTIAL, .first = 100, .count = 10 };
	unsigned uses[10] = { 0 };

	for (unsigned lcore = 0; lcore < 3; lcore++) {
		struct key_cursor cursor = { .next = lcore, .step = 3 };

		for (unsigned i = 0; i < (lcore ? 3 : 4); i++)
			uses[keys_next(&keys, &cursor) - 100]++;
		assert_in_range(keys_next(&keys, &cursor), 100, 102);
	}
	for (unsigned i = 0; i < 10; i++)
		assert_int_equal(uses[i], 1);
}

/* Each decade of ranks gets its share of the draws, to within five standard deviations. */
static void assert_follows_power_law(const struct keys *keys, double exponent)
{
	struct key_cursor cursor = { { 7 } };
	double weights[8] = { 0 }, draws[8] = { 0 }, total = 0;

	for (uint64_t rank = 1; rank <= keys->count; rank++) {
		weights[(int)ceil(log10(rank))] += pow(rank, -exponent);
		total += pow(rank, -exponent);
	}
	for (unsigned i = 0; i < DRAWS; i++) {
		uint64_t rank = keys_next(keys, &cursor) - keys->first + 1;

		assert_in_range(rank, 1, keys->count);
		draws[(int)ceil(log10(rank))]++;
	}
	for (unsigned i = 0; i < COUNT_OF(draws); i++) {
		double expected = DRAWS * weights[i] / total;

		assert_true(fabs(draws[i] - expected) <= 5 * sqrt(expected));
	}
}

static void uniform_keys_are_equally_likely(UNUSED void **state)
{
	assert_follows_power_law(&(struct keys){ KEYS_UNIFORM, .first = 5, .count = 3000 }, 0);
}

static void zipf_keys_follow_their_exponent(UNUSED void **state)
{
	static const struct {
		uint64_t count;
		double exponent;
	} cases[] = { { 1, 0.99 }, { 200000, 0.99 }, { 5000, 0.5 }, { 1000, 2 } };

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		struct keys keys = { KEYS_ZIPF, .first = 5, .count = cases[i].count };

		keys_prepare_zipf(&keys, cases[i].exponent);
		assert_follows_power_law(&keys, cases[i].exponent);
		keys_free(&keys);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(lcores_in_sequence_use_each_key_once),
		cmocka_unit_test(uniform_keys_are_equally_likely),
		cmocka_unit_test(zipf_keys_follow_their_exponent),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
