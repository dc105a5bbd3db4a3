#include "store/store.h"
#include "unit.h"

/* Enough for two levels of inner tables. */
#define ITEM_COUNT 40000

struct item {
	uint64_t id;
	bool present, marked;
	unsigned visits;
};

struct fixture {
	struct table table;
	struct random random;
	struct item items[ITEM_COUNT];
};

static struct span key_of(const void *item)
{
	return (struct span){ item, sizeof(uint64_t) };
}

static int set_up(void **state)
{
	struct fixture *fixture = *state = mem_zalloc(sizeof(*fixture));

	for (uint64_t id = 0; id < ITEM_COUNT; id++)
		fixture->items[id].id = id;
	return 0;
}

static int tear_down(void **state)
{
	table_clear(&((struct fixture *)*state)->table, NULL);
	mem_free(*state);
	return 0;
}

static void put(struct fixture *fixture, struct item *item, bool present, bool marked)
{
	uint64_t hash = hash_bytes(key_of(item));

	if (present && item->present)
		table_replace(&fixture->table, hash, item, item, marked);
	else if (present)
		table_insert(&fixture->table, hash, item, marked, key_of);
	else if (item->present)
		table_remove(&fixture->table, hash, item, key_of);
	item->present = present;
	item->marked = present && marked;
}

static void assert_matches_model(struct fixture *fixture)
{
	struct table_iterator iterator = table_iterate(&fixture->table);
	size_t count = 0, marked = 0;

	for (struct item *item; (item = table_next(&iterator));)
		item->visits++;
	for (struct item *item = fixture->items; item < fixture->items + ITEM_COUNT; item++) {
		assert_ptr_equal(
			table_find(&fixture->table, hash_bytes(key_of(item)), key_of(item), key_of),
			item->present ? item : NULL);
		assert_int_equal(item->visits, item->present);
		item->visits = 0;
		count += item->present;
		marked += item->marked;
	}
	assert_int_equal(fixture->table.count, count);
	assert_int_equal(fixture->table.marked, marked);
}

static void follows_a_model_while_it_grows_and_shrinks(void **state)
{
	static const unsigned percents_present[] = { 1, 90, 50, 100, 2, 0, 30, 0 };
	struct fixture *fixture = *state;
	struct random *random = &fixture->random;

	for (size_t round = 0; round < COUNT_OF(percents_present); round++) {
		for (size_t i = 0; i < ITEM_COUNT; i++)
			put(fixture, &fixture->items[i],
			    random_below(random, 100) < percents_present[round],
			    random_below(random, 3) == 0);
		assert_matches_model(fixture);
	}
	assert_int_equal(table_memory(&fixture->table), 0);
}

static void count_visit(UNUSED void *context, void *item)
{
	((struct item *)item)->visits++;
}

static void scan_while_resizing(struct fixture *fixture, size_t stable, bool marked_only)
{
	uint64_t cursor = 0;

	for (size_t i = 0; i < ITEM_COUNT; i++) {
		put(fixture, &fixture->items[i], i < stable, i % 5 == 0);
		fixture->items[i].visits = 0;
	}
	do {
		struct table_scan scan = { key_of, count_visit, NULL, marked_only,
					   1 + random_below(&fixture->random, stable / 10) };
		size_t end = stable + random_below(&fixture->random, ITEM_COUNT - stable);

		cursor = table_scan(&fixture->table, cursor, &scan);
		end = random_below(&fixture->random, 4) ? stable : end;
		for (size_t i = stable; i < ITEM_COUNT; i++)
			put(fixture, &fixture->items[i], i < end, false);
	} while (cursor);
	for (size_t i = 0; i < stable; i++)
		assert_int_equal(fixture->items[i].visits, !marked_only || i % 5 == 0);
}

static void scan_visits_each_lasting_item_once(void **state)
{
	scan_while_resizing(*state, 200, false);
	scan_while_resizing(*state, 5000, false);
	scan_while_resizing(*state, 5000, true);
}

static void random_picks_are_fair(void **state)
{
	enum {
		MARKED_EVERY = 400,
		PICKS_EACH = 1000
	};
	struct fixture *fixture = *state;

	assert_null(table_random(&fixture->table, &fixture->random, false));
	for (size_t i = 0; i < ITEM_COUNT; i++)
		put(fixture, &fixture->items[i], true, i % MARKED_EVERY == 0);
	for (int i = 0; i < ITEM_COUNT / MARKED_EVERY * PICKS_EACH; i++)
		count_visit(NULL, table_random(&fixture->table, &fixture->random, true));
	for (size_t i = 0; i < ITEM_COUNT; i += MARKED_EVERY)
		assert_in_range(fixture->items[i].visits, PICKS_EACH * 85 / 100,
				PICKS_EACH * 115 / 100);
}

static void a_reserved_table_works_at_any_fill(void **state)
{
	struct fixture *fixture = *state;

	table_reserve(&fixture->table, ITEM_COUNT);
	for (size_t i = 0; i < 100; i++)
		put(fixture, &fixture->items[i], true, false);
	assert_matches_model(fixture);
	put(fixture, &fixture->items[0], false, false);
	assert_matches_model(fixture);
	assert_in_range(table_memory(&fixture->table), 1, 2 * KIB);
}

/* The values are what Redis's CLUSTER KEYSLOT answers. */
static void slots_are_those_of_redis_cluster(UNUSED void **state)
{
	assert_int_equal(slot_of(SPAN("")), 0);
	assert_int_equal(slot_of(SPAN("123456789")), 0x31c3);
	assert_int_equal(slot_of(SPAN("foo")), 12182);
	assert_int_equal(slot_of(SPAN("a long prefix{foo}and{more}")), 12182);
	assert_int_equal(slot_of(SPAN("x{{foo}}")), slot_of(SPAN("{foo")));
	assert_int_not_equal(slot_of(SPAN("{}{foo}")), 12182);
	assert_int_equal(hash_slot(hash_key(SPAN("{foo}"))), 12182);
}

#define TABLE_TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TABLE_TEST(follows_a_model_while_it_grows_and_shrinks),
		TABLE_TEST(scan_visits_each_lasting_item_once),
		TABLE_TEST(random_picks_are_fair),
		TABLE_TEST(a_reserved_table_works_at_any_fill),
		cmocka_unit_test(slots_are_those_of_redis_cluster),
	};

	hashing_setup(1);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
