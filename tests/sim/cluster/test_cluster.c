/* With arguments, FIRST and COUNT, it runs those seeds of the random faults alone, and logs a lone
 * one. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "unit.h"
#include "world.h"

#define TIMEOUT_MS INT64_C(1000)
#define DEFAULT_TIMEOUT_MS INT64_C(15000)
#define MINUTE_MS INT64_C(60000)
#define USUAL_SEEDS 30
#define FAULTS_PER_SEED 14

static struct world *formed(uint64_t seed, unsigned primaries, unsigned replicas_each)
{
	struct world *world = world_create(seed, TIMEOUT_MS);

	assert_true(world_form(world, primaries, replicas_each) >= 0);
	return world;
}

static int64_t settle(struct world *world)
{
	int64_t took_ms = world_run_until(world, world_is_settled, 2 * MINUTE_MS);

	assert_true(took_ms >= 0);
	return took_ms;
}

static bool follows(const struct host *replica, const struct host *primary)
{
	return replica->topology->myself->primary == host_peer(replica, primary);
}

static uint64_t mean_bytes_sent(struct world *world)
{
	uint64_t total = 0;

	FOR_EACH_HOST(host, world)
		total += host->topology->counters.sent_bytes;
	return total / world->host_count;
}

static void a_hundred_nodes_converge_and_fail_over(UNUSED void **state)
{
	struct world *world = world_create(1, DEFAULT_TIMEOUT_MS);

	world->skips_saving = true;

	int64_t forming_ms = world_form(world, HOSTS_MAX / 2, 1);
	uint64_t forming_bytes = mean_bytes_sent(world);

	assert_in_range(forming_ms, 0, DEFAULT_TIMEOUT_MS);
	world_run(world, DEFAULT_TIMEOUT_MS);

	uint64_t before = mean_bytes_sent(world);

	world_run(world, MINUTE_MS);

	uint64_t bytes_per_s = (mean_bytes_sent(world) - before) * MS_PER_S / MINUTE_MS;

	assert_in_range(bytes_per_s, BUS_HEADER_BYTES, 100 * KIB);
	host_crash(world->hosts);

	int64_t failover_ms = settle(world);

	assert_ptr_equal(world_owner(world, 0), &world->hosts[HOSTS_MAX / 2]);
	assert_in_range(failover_ms, DEFAULT_TIMEOUT_MS, DEFAULT_TIMEOUT_MS + 2000);
	printf("%d nodes: formed in %" PRId64 " ms with %" PRIu64
	       " bytes sent by each; then %" PRIu64 " bytes a second; a failover in %" PRId64
	       " ms\n",
	       HOSTS_MAX, forming_ms, forming_bytes, bytes_per_s, failover_ms);
	world_destroy(world);
}

static void the_replica_with_the_most_data_takes_over(UNUSED void **state)
{
	for (uint64_t seed = 0; seed < 6; seed++) {
		struct world *world = formed(seed, 3, 2);
		struct host *ahead = &world->hosts[seed % 2 ? 3 : 6];

		host_crash(world->hosts);
		ahead->offset++;
		settle(world);
		assert_ptr_equal(world_owner(world, 0), ahead);
		host_start(world->hosts);
		settle(world);
		assert_true(follows(world->hosts, ahead));
		world_destroy(world);
	}
}

static void a_minority_is_down_and_elects_nobody(UNUSED void **state)
{
	struct world *world = formed(1, 3, 1);
	struct host *primary = &world->hosts[0], *replica = &world->hosts[4];

	primary->side = replica->side = 1;
	world_run(world, 10 * TIMEOUT_MS);
	assert_false(primary->topology->up);
	assert_true(follows(replica, &world->hosts[1]));
	assert_true(world->hosts[1].topology->up);
	primary->side = replica->side = 0;
	settle(world);
	assert_true(follows(primary, &world->hosts[3]));
	world_destroy(world);
}

static void a_vote_that_cannot_be_saved_is_not_cast(UNUSED void **state)
{
	struct world *world = formed(1, 3, 1);

	world->hosts[1].disk_is_broken = true;
	host_crash(world->hosts);
	world_run(world, 10 * TIMEOUT_MS);
	assert_null(world_owner(world, 0));
	world->hosts[1].disk_is_broken = false;
	settle(world);
	world_destroy(world);
}

static void stale_and_unwilling_replicas_wait_for_an_operator(UNUSED void **state)
{
	struct world *world = formed(1, 3, 2);
	struct host *stale = &world->hosts[3];

	world->hosts[6].topology->options.never_fails_over = true;
	stale->side = 1;
	world_run(world, 25 * TIMEOUT_MS);
	host_crash(world->hosts);
	stale->side = 0;
	world_run(world, 10 * TIMEOUT_MS);
	assert_null(world_owner(world, 0));
	topology_fail_over(host_command(stale), FAILOVER_FORCE);
	settle(world);
	assert_ptr_equal(world_owner(world, 0), stale);
	world_destroy(world);
}

static void takeover_needs_no_majority(UNUSED void **state)
{
	struct world *world = formed(1, 3, 1);

	for (unsigned i = 0; i < 3; i++)
		host_crash(&world->hosts[i]);
	world_run(world, 5 * TIMEOUT_MS);
	assert_null(world_owner(world, 0));
	for (unsigned i = 3; i < 6; i++)
		topology_fail_over(host_command(&world->hosts[i]), FAILOVER_TAKEOVER);
	settle(world);
	for (unsigned i = 0; i < 3; i++)
		host_start(&world->hosts[i]);
	settle(world);
	for (unsigned i = 0; i < 3; i++)
		assert_true(follows(&world->hosts[i], &world->hosts[i + 3]));
	world_destroy(world);
}

static void one_spare_replica_moves_to_an_orphan(UNUSED void **state)
{
	struct world *world = formed(1, 3, 2);
	unsigned adopted = 0;

	host_crash(&world->hosts[3]);
	host_crash(&world->hosts[6]);
	world_run(world, 20 * TIMEOUT_MS);
	settle(world);
	FOR_EACH_HOST(host, world)
		adopted += host->topology && follows(host, world->hosts);
	assert_int_equal(adopted, 1);
	world_destroy(world);
}

static void a_forgotten_node_is_forgotten_everywhere(UNUSED void **state)
{
	struct world *world = formed(1, 3, 1);
	struct host *gone = &world->hosts[5];

	topology_forget(host_command(world->hosts), host_peer(world->hosts, gone));
	world_run(world, 2 * MINUTE_MS);
	FOR_EACH_HOST(host, world)
		assert_true(host == gone || !host_peer(host, gone));
	world_destroy(world);
}

static void begin_move(struct host *from, struct host *to, unsigned slot)
{
	topology_mark(host_command(to), slot, NULL, host_peer(to, from));
	topology_mark(host_command(from), slot, host_peer(from, to), NULL);
}

static void end_move(struct host *from, struct host *to, unsigned slot)
{
	topology_hand_over_slot(host_command(to), slot, to->topology->myself);
	topology_mark(host_command(from), slot, NULL, NULL);
	topology_hand_over_slot(from->topology, slot, host_peer(from, to));
}

static void a_migration_outlives_its_target(UNUSED void **state)
{
	struct world *world = formed(1, 3, 1);
	struct host *source = &world->hosts[0], *heir = &world->hosts[4];

	begin_move(source, &world->hosts[1], 0);
	host_crash(&world->hosts[1]);
	settle(world);
	assert_ptr_equal(source->topology->migrating_to[0], host_peer(source, heir));
	begin_move(source, heir, 0);
	end_move(source, heir, 0);
	host_start(&world->hosts[1]);
	settle(world);
	assert_ptr_equal(world_owner(world, 0), heir);
	world_destroy(world);
}

static void heal(struct world *world)
{
	FOR_EACH_HOST(host, world) {
		host->side = 0;
		if (!host->topology)
			host_start(host);
	}
}

/* Redis's protocol can lose a slot that moves during a failover, so this waits for a calm. */
static void move_a_slot(struct world *world)
{
	unsigned slot = random_below(&world->random, SLOT_COUNT);

	heal(world);
	world_run(world, 10 * TIMEOUT_MS);
	settle(world);

	struct host *from = world_owner(world, slot);
	struct host *to = world_owner(world, random_below(&world->random, SLOT_COUNT));

	if (from == to)
		return;
	begin_move(from, to, slot);
	end_move(from, to, slot);
	settle(world);
	assert_ptr_equal(world_owner(world, slot), to);
}

static void inflict_a_fault(struct world *world)
{
	struct host *host = &world->hosts[random_below(&world->random, world->host_count)];
	unsigned choice = random_below(&world->random, 12);

	if (!host->topology)
		host_start(host);
	else if (choice < 4)
		host_crash(host);
	else if (choice < 7)
		host->side = !host->side;
	else if (choice < 9 && host->topology->myself->primary)
		topology_fail_over(host_command(host),
				   choice == 7 ? FAILOVER_PLANNED : FAILOVER_FORCE);
	else if (choice == 9)
		move_a_slot(world);
	else
		heal(world);
}

static void assert_epochs_differ(struct world *world)
{
	FOR_EACH_HOST(host, world)
		FOR_EACH_HOST(other, world)
			if (host < other && peer_votes(host->topology->myself) &&
			    peer_votes(other->topology->myself))
				assert_int_not_equal(host->topology->myself->node.config_epoch,
						     other->topology->myself->node.config_epoch);
}

/* Returns whether the first slot has changed hands. */
static bool run_seed(uint64_t seed)
{
	struct world *world = formed(seed, 3 + seed % 3, 1 + seed / 3 % 2);

	world->latency_ms_max = 1 + random_below(&world->random, 60);
	for (unsigned i = 0; i < FAULTS_PER_SEED; i++) {
		inflict_a_fault(world);
		world_run(world, (int64_t)random_below(&world->random, 3 * TIMEOUT_MS));
	}
	heal(world);
	world_run(world, 10 * TIMEOUT_MS);
	settle(world);
	assert_epochs_differ(world);

	bool moved = world_owner(world, 0) != world->hosts;

	world_destroy(world);
	return moved;
}

static void clusters_settle_after_random_faults(UNUSED void **state)
{
	unsigned moved = 0;

	for (uint64_t seed = 0; seed < USUAL_SEEDS; seed++)
		moved += run_seed(seed);
	assert_true(moved > USUAL_SEEDS / 5);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_hundred_nodes_converge_and_fail_over),
		cmocka_unit_test(the_replica_with_the_most_data_takes_over),
		cmocka_unit_test(a_minority_is_down_and_elects_nobody),
		cmocka_unit_test(a_vote_that_cannot_be_saved_is_not_cast),
		cmocka_unit_test(stale_and_unwilling_replicas_wait_for_an_operator),
		cmocka_unit_test(takeover_needs_no_majority),
		cmocka_unit_test(one_spare_replica_moves_to_an_orphan),
		cmocka_unit_test(a_forgotten_node_is_forgotten_everywhere),
		cmocka_unit_test(a_migration_outlives_its_target),
		cmocka_unit_test(clusters_settle_after_random_faults),
	};
	uint64_t first = argc == 3 ? strtoull(argv[1], NULL, 10) : 0;
	uint64_t count = argc == 3 ? strtoull(argv[2], NULL, 10) : 0;

	logger_set_level(count == 1 ? LOGGER_NOTICE : LOGGER_NOTHING);
	for (uint64_t seed = first; seed < first + count; seed++) {
		fprintf(stderr, "seed %" PRIu64 "\n", seed);
		run_seed(seed);
	}
	return count ? 0 : cmocka_run_group_tests(tests, NULL, NULL);
}
