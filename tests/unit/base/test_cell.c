#include <pthread.h>

#include "unit.h"

#include "base/base.h"
#include "base/cell.h"

#define CELL_COUNT 100000

static struct held {
	uint8_t *bytes;
	size_t size;
} held[CELL_COUNT];

static struct random dice = { 1 };

static void hold(size_t i, size_t size)
{
	held[i] = (struct held){ memset(cell_alloc(size), (uint8_t)i, size), size };
}

static void let_go(size_t i)
{
	if (!held[i].bytes)
		return;
	assert_int_equal(held[i].bytes[0], (uint8_t)i);
	assert_memory_equal(held[i].bytes, held[i].bytes + 1, held[i].size - 1);
	cell_free(held[i].bytes, held[i].size);
	held[i].bytes = NULL;
}

static void *let_all_go(UNUSED void *argument)
{
	for (size_t i = 0; i < CELL_COUNT; i++)
		let_go(i);
	return NULL;
}

static void rounding_wastes_little_and_keeps_alignment(UNUSED void **state)
{
	for (size_t size = 1; size <= CELL_SLAB_SIZE_MAX; size++) {
		size_t waste = size <= 128 ? 1 : size <= 256 ? 3 : size / (size <= 4096 ? 14 : 7);

		assert_in_range(cell_rounded(size), size, size + waste);
		assert_int_equal(cell_rounded(size) % MIN(size & -size, 8), 0);
		assert_int_equal(cell_rounded(cell_rounded(size)), cell_rounded(size));
	}
}

static void cells_keep_their_bytes_and_are_counted(UNUSED void **state)
{
	size_t before = mem_used(), expected = 0;

	for (size_t step = 0; step < 4 * (size_t)CELL_COUNT; step++) {
		size_t i = random_below(&dice, CELL_COUNT);

		let_go(i);
		hold(i,
		     1 + (random_below(&dice, 2 * CELL_SLAB_SIZE_MAX) >> random_below(&dice, 12)));
	}
	for (size_t i = 0; i < CELL_COUNT; i++)
		expected += held[i].bytes ? cell_rounded(held[i].size) : 0;
	assert_int_equal(mem_used() - before, expected);
	let_all_go(NULL);
	assert_int_equal(mem_used(), before);
}

static void one_pass_wins_back_sparse_slabs(UNUSED void **state)
{
	const size_t size = 200, all = size * CELL_COUNT;

	cell_return_stashed();

	size_t spare = cell_report().spare_bytes;

	for (size_t i = 0; i < CELL_COUNT; i++)
		hold(i, size);
	for (size_t i = 0; i < CELL_COUNT; i++)
		if (random_below(&dice, 4))
			let_go(i);
	cell_return_stashed();
	assert_true(cell_report().spare_bytes > spare + all / 2);
	for (size_t step = 0; step < CELL_COUNT; step++) {
		struct held *one = &held[step * 7919 % CELL_COUNT];

		if (one->bytes)
			one->bytes = cell_compact(one->bytes, size);
	}
	assert_true(cell_report().spare_bytes < spare + all / 50);
	assert_true(cell_report().won_bytes > all / 2);
	let_all_go(NULL);
}

static void a_value_that_grows_touches_little_of_each_size(UNUSED void **state)
{
	size_t before = mem_report().rss_bytes;

	for (size_t size = 1; size <= CELL_SLAB_SIZE_MAX; size = cell_rounded(size) + 1) {
		hold(0, size);
		let_go(0);
	}
	assert_in_range(mem_report().rss_bytes, 0, before + 6 * MIB);
	assert_int_equal(cell_report().winnable_bytes, 0);
}

static void a_thread_that_ends_keeps_no_cells(UNUSED void **state)
{
	pthread_t thread;

	hold(0, 52);
	let_go(0);
	cell_return_stashed();

	size_t spare = cell_report().spare_bytes;

	for (size_t i = 0; i < CELL_COUNT; i++)
		hold(i, 52);
	cell_return_stashed();
	assert_int_equal(pthread_create(&thread, NULL, let_all_go, NULL), 0);
	pthread_join(thread, NULL);
	assert_int_equal(cell_report().spare_bytes, spare);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(rounding_wastes_little_and_keeps_alignment),
		cmocka_unit_test(a_value_that_grows_touches_little_of_each_size),
		cmocka_unit_test(cells_keep_their_bytes_and_are_counted),
		cmocka_unit_test(one_pass_wins_back_sparse_slabs),
		cmocka_unit_test(a_thread_that_ends_keeps_no_cells),
	};

	mem_thread_start(0);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
