/* With arguments, FIRST and COUNT, it runs those seeds instead, and traces a lone one. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "unit.h"
#include "world.h"

#define USUAL_SEEDS 500

struct totals {
	uint64_t failures, promotions, acknowledged, salvages, excused;
};

/* Stops at the first failure. */
static struct totals run_seeds(void (*run)(struct world *, uint64_t), uint64_t first,
			       uint64_t count)
{
	struct world *world = mem_zalloc(sizeof(*world));
	struct totals totals = { 0 };

	world->is_verbose = count == 1;
	for (uint64_t seed = first; seed < first + count && !totals.failures; seed++) {
		run(world, seed);
		if (world->failure)
			printf("seed %" PRIu64 ": %s\n", seed, world->failure);
		totals.failures += world->failure != NULL;
		totals.promotions += world->promotions;
		totals.acknowledged += world->acknowledged;
		totals.salvages += world->salvages > 0;
		totals.excused += world->is_excused;
	}
	world_free(world);
	return totals;
}

static void groups_keep_their_writes_and_recover(UNUSED void **state)
{
	struct totals totals = run_seeds(world_run, 0, USUAL_SEEDS);

	assert_int_equal(totals.failures, 0);
	assert_true(totals.promotions > USUAL_SEEDS * 3 / 2);
	assert_true(totals.acknowledged > USUAL_SEEDS * 50);
	assert_true(totals.salvages + totals.excused < USUAL_SEEDS / 5);
}

static void a_replica_succeeds_a_primary_that_dies_at_first_boot(UNUSED void **state)
{
	assert_int_equal(run_seeds(world_run_orphaned, 0, 4 * USUAL_SEEDS).failures, 0);
}

static void damaged_messages_are_refused(UNUSED void **state)
{
	struct group_record record = { .stamp = { 3, 1 }, .members.count = 2, .voters.count = 3 };
	struct voter_state fields = { 7, { 3, 9 } };
	struct buffer bytes = { 0 };

	message_write(&bytes, MESSAGE_VOTER_STATE, &fields, &record);
	for (size_t len = 0; len <= bytes.len; len++)
		assert_int_equal(message_read((struct span){ bytes.data, len }, MESSAGE_VOTER_STATE,
					      &fields, &record),
				 len == bytes.len);
	assert_false(message_read(buffer_span(&bytes), MESSAGE_GREETING, &fields, NULL));
	bytes.data[0]++;
	assert_null(voter_create(NULL, NULL, buffer_span(&bytes), 1));
	bytes.data[0]--;

	/* A roster that is too long, with all its bytes there. */
	size_t extra = (ROSTER_MAX - 2) * sizeof(struct party);

	store_u64(bytes.data + bytes.len - 3 * sizeof(struct party) - 8, ROSTER_MAX + 1);
	memset(buffer_extend(&bytes, extra), 0, extra);
	assert_null(voter_create(NULL, NULL, buffer_span(&bytes), 1));
	buffer_free(&bytes);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(groups_keep_their_writes_and_recover),
		cmocka_unit_test(a_replica_succeeds_a_primary_that_dies_at_first_boot),
		cmocka_unit_test(damaged_messages_are_refused),
	};

	if (argc != 3)
		return cmocka_run_group_tests(tests, NULL, NULL);

	struct totals totals =
		run_seeds(world_run, strtoull(argv[1], NULL, 10), strtoull(argv[2], NULL, 10));

	printf("%" PRIu64 " promotions, %" PRIu64 " replies; in %" PRIu64
	       " runs every member was lost, and in %" PRIu64 " most voters\n",
	       totals.promotions, totals.acknowledged, totals.salvages, totals.excused);
	return totals.failures != 0;
}
