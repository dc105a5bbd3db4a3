/* The ordered map of ids, against an array. */
#include "ids.h"
#include "unit.h"

#define NUMBERS 40000

static void check_map(const struct idmap *map, const bool *present)
{
	const bool *next = NULL, *last = NULL;
	size_t count = 0;

	for (size_t i = NUMBERS; i--;) {
		assert_ptr_equal(idmap_after(map, id_of(i)), next);
		next = present[i] ? &present[i] : next;
		last = last ? last : next;
		count += present[i];
		assert_ptr_equal(idmap_from(map, id_of(i)), next);
		assert_ptr_equal(idmap_find(map, id_of(i)), present[i] ? next : NULL);
	}
	assert_ptr_equal(idmap_last(map), last);

	struct idmap_cursor cursor = idmap_seek(map, XSTREAM_ID_MIN);

	for (size_t i = 0; i < NUMBERS; i++)
		if (present[i])
			assert_ptr_equal(idmap_next(&cursor), &present[i]);
	assert_null(idmap_next(&cursor));
	assert_int_equal(map->count, count);
	assert_true(idmap_node_count(map) <= count / 4 + 4);
}

static void set_present(struct idmap *map, bool *present, size_t number, bool wanted)
{
	if (wanted && !present[number])
		idmap_insert(map, id_of(number), &present[number]);
	else if (!wanted && present[number])
		idmap_remove(map, id_of(number));
	present[number] = wanted;
}

static void map_keeps_order_as_it_fills_and_drains(void **state UNUSED)
{
	static const unsigned percents[] = { 50, 2, 95, 0, 30 };
	static bool present[NUMBERS];
	struct random random = { 1 };
	struct idmap map = { 0 };

	for (size_t i = 0; i < NUMBERS; i++)
		set_present(&map, present, i, true);
	assert_true(idmap_node_count(&map) < NUMBERS / 29);
	for (size_t phase = 0; phase < COUNT_OF(percents); phase++) {
		for (size_t i = 0; i < 4 * (size_t)NUMBERS; i++)
			set_present(&map, present, random_below(&random, NUMBERS),
				    random_below(&random, 100) < percents[phase]);
		check_map(&map, present);
	}
	for (size_t i = 0; i < NUMBERS; i++)
		set_present(&map, present, i, false);
	assert_null(map.root);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(map_keeps_order_as_it_fills_and_drains),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
