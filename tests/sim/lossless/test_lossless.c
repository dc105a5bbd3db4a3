/* With arguments, FIRST and COUNT, it runs those seeds instead, and traces a lone one. */
#include <inttypes.h>
#include <stdio.h>

#include "cluster/lossless/state.h"
#include "run.h"
#include "unit.h"

#define USUAL_SEEDS 30
#define DEFAULT_TIMEOUT_MS 15000

/* A shard with no slot, and perhaps no replica, as `redis-cli --cluster add-node` makes. */
static void add_shard(struct run *run, unsigned replicas)
{
	struct host *primary = world_add_host(run->world);

	host_meet(primary, run->world->hosts);
	while (replicas--) {
		struct host *replica = world_add_host(run->world);

		host_meet(replica, primary);
		run_recover(run);
		topology_follow(host_command(replica), host_peer(replica, primary));
	}
	run_recover(run);
}

static bool run_seed(uint64_t seed, bool is_verbose, struct totals *totals)
{
	struct run *run =
		run_create(seed, seed % 29 == 28 ? 11 : 3, 1 + (seed % 4 == 3), NODE_TIMEOUT_MS);

	run->is_verbose = is_verbose;
	if (seed % 3)
		add_shard(run, seed % 3 - 1);

	bool passed = run_faults(run);

	if (!passed)
		printf("seed %" PRIu64 ": %s\n", seed, run->failure);
	totals->promotions += run->totals.promotions;
	totals->reads += run->totals.reads;
	totals->moves += run->totals.moves;
	totals->fixes += run->totals.fixes;
	totals->discards += run->totals.discards;
	run_destroy(run);
	return passed;
}

static void failovers_and_migrations_keep_every_write(UNUSED void **state)
{
	struct totals totals = { 0 };

	for (uint64_t seed = 0; seed < USUAL_SEEDS; seed++)
		assert_true(run_seed(seed, false, &totals));
	assert_true(totals.promotions > USUAL_SEEDS && totals.moves > USUAL_SEEDS);
	assert_true(totals.fixes > USUAL_SEEDS && totals.discards > USUAL_SEEDS / 4);
	assert_true(totals.reads > USUAL_SEEDS * 500);
}

static uint64_t most_bytes_sent(struct run *run, uint64_t *mean)
{
	uint64_t most = 0;

	*mean = 0;
	FOR_EACH_HOST(host, run->world) {
		most = MAX(most, host->topology->counters.sent_bytes);
		*mean += host->topology->counters.sent_bytes / run->world->host_count;
		host->topology->counters.sent_bytes = 0;
	}
	return most;
}

static void fifty_shards_share_nine_voters_and_replace_them(UNUSED void **state)
{
	struct run *run = run_create(1, HOSTS_MAX / 2, 1, DEFAULT_TIMEOUT_MS);
	uint64_t mean, seconds = 10;
	unsigned crashed = 0;

	run->has_clients = true;
	world_run(run->world, MS_PER_S);
	most_bytes_sent(run, &mean);
	world_run(run->world, (int64_t)seconds * MS_PER_S);

	uint64_t most = most_bytes_sent(run, &mean);
	const struct roster before = member_record(run->nodes->member)->voters;

	printf("%d nodes: each sends %" PRIu64 " bytes a second, and a voter up to %" PRIu64 "\n",
	       HOSTS_MAX, mean / seconds, most / seconds);
	assert_in_range(most / seconds, 1, 400 * KIB);
	FOR_EACH_HOST(host, run->world)
		if (roster_has_seat(&before, seat_of(host->topology->myself->node.id)) &&
		    crashed++ < 4)
			host_crash(host);
	assert_int_equal(crashed, 9);
	assert_true(run_recover(run));
	world_run(run->world, MS_PER_S);
	assert_int_equal(run->totals.promotions, 4);

	const struct guard *witness = run->nodes[HOSTS_MAX - 1].guard;

	FOR_EACH_NODE(node, run) {
		const struct roster *voters =
			node->member ? &member_record(node->member)->voters : NULL;

		for (unsigned i = 0; voters && i < MAX(voters->count, 9); i++)
			assert_true(
				roster_has_seat(&witness->shard.voters, voters->parties[i].seat));
	}
	run_destroy(run);
}

static void one_or_two_primaries_hand_over_and_outlive_a_restart(UNUSED void **state)
{
	for (unsigned primaries = 1; primaries <= 2; primaries++) {
		struct run *run = run_create(primaries, primaries, 1, NODE_TIMEOUT_MS);
		struct node *first = run->nodes, *second = &run->nodes[primaries];

		run->has_clients = true;
		assert_true(run_recover(run));

		uint64_t connection = ++run->serial;

		topology_fail_over(host_command(second->host), FAILOVER_PLANNED);
		world_run(run->world, NODE_TIMEOUT_MS);
		assert_true(run_recover(run));
		assert_ptr_equal(first->follows, second);
		assert_true(
			ledger_is_fenced(guard_ledger(second->guard), 0, connection, connection));
		host_crash(second->host);
		second->restart_ms = run->world->now_ms;
		assert_true(run_recover(run));
		assert_ptr_equal(second->follows, first);
		run_destroy(run);
	}
}

static void a_replica_outside_the_set_is_not_elected(UNUSED void **state)
{
	struct run *run = run_create(1, 3, 1, NODE_TIMEOUT_MS);
	struct node *primary = run->nodes, *replica = &run->nodes[3];

	run->has_clients = true;
	replica->host->side = 1;
	world_run(run->world, NODE_TIMEOUT_MS);
	primary->host->side = 1;
	replica->host->side = 0;
	world_run(run->world, 10 * NODE_TIMEOUT_MS);
	assert_ptr_equal(replica->follows, primary);
	assert_int_equal(topology_of(&run->nodes[1])->voted_epoch, 0);
	primary->host->side = 0;
	assert_true(run_recover(run));
	run_destroy(run);
}

static void takeover_needs_no_primary_and_the_old_ones_follow(UNUSED void **state)
{
	struct run *run = run_create(1, 3, 1, NODE_TIMEOUT_MS);

	run->has_clients = run->expects_loss = true;
	run->tool.due_ms = INT64_MAX;
	for (unsigned i = 0; i < 3; i++)
		run->world->hosts[i].side = 1;
	world_run(run->world, 5 * NODE_TIMEOUT_MS);
	for (unsigned i = 3; i < 6; i++) {
		assert_non_null(run->nodes[i].follows);
		topology_fail_over(host_command(run->nodes[i].host), FAILOVER_TAKEOVER);
	}
	world_run(run->world, 3 * NODE_TIMEOUT_MS);
	for (unsigned i = 0; i < 3; i++) {
		assert_true(node_may_write(&run->nodes[i + 3]));
		run->world->hosts[i].side = 0;
	}
	assert_true(run_recover(run));
	for (unsigned i = 0; i < 3; i++)
		assert_ptr_equal(run->nodes[i].follows, &run->nodes[i + 3]);
	run_destroy(run);
}

struct party_line {
	struct seal seal;
	struct seal_peer peer;
};

static struct party_line with_password(uint64_t boot, const char *password)
{
	struct party_line side = { .seal = { { true, 1 }, boot } };

	SHA256Data((const uint8_t *)password, strlen(password), side.seal.keys.hashes[0]);
	return side;
}

static enum seal_verdict read_as(struct party_line *reader, const char *name,
				 const struct buffer *bytes, uint64_t now_ms,
				 struct seal_peer *seen)
{
	struct letter letter = { "a", name, 1, buffer_span(bytes) };

	return seal_read(&reader->seal, &reader->peer, &letter, now_ms, seen);
}

static void letters_that_are_forged_or_replayed_are_refused(UNUSED void **state)
{
	struct party_line a = with_password(1, "right"), b = with_password(2, "right");
	struct party_line stranger = with_password(2, "wrong"),
			  restarted = with_password(3, "right");
	struct buffer bytes = { 0 };
	struct seal_peer seen;

	a.peer = (struct seal_peer){ .boot = 2, .clock_ms = 5000 };
	seal_write(&a.seal, &a.peer, &(struct letter){ "a", "b", 1, SPAN("body") }, 70, &bytes);
	for (size_t i = 0; i < bytes.len; i++) {
		bytes.data[i] ^= 1;
		assert_int_equal(read_as(&b, "b", &bytes, 5001, &seen), SEAL_FORGED);
		bytes.data[i] ^= 1;
		assert_int_equal(read_as(&b, "b", &(struct buffer){ bytes.data, i }, 5001, &seen),
				 SEAL_FORGED);
	}
	assert_int_equal(read_as(&b, "c", &bytes, 5001, &seen), SEAL_FORGED);
	assert_int_equal(read_as(&stranger, "b", &bytes, 5001, &seen), SEAL_FORGED);
	assert_int_equal(read_as(&restarted, "b", &bytes, 5001, &seen), SEAL_STALE);
	assert_int_equal(read_as(&b, "b", &bytes, 5001 + SEAL_WINDOW_MS, &seen), SEAL_STALE);
	assert_int_equal(read_as(&b, "b", &bytes, 5001, &seen), SEAL_GOOD);
	assert_int_equal(read_as(&b, "b", &bytes, 5002, &seen), SEAL_STALE);
	buffer_free(&bytes);
}

static void keep_note(void *context, struct span entries)
{
	buffer_append(context, entries);
}

static void damaged_notes_and_votes_are_refused(UNUSED void **state)
{
	struct run *run = run_create(1, 1, 1, NODE_TIMEOUT_MS);
	struct ledger *ledger = mem_zalloc(sizeof(*ledger));
	struct span votes = buffer_span(&run->nodes->votes);
	struct topology *spare = topology_create(&run->world->options, run->world->random, 1);
	struct buffer note = { 0 };

	assert_null(guard_create(spare, run->nodes->guard->ops, NULL, 1,
				 (struct span){ votes.data, votes.len - 1 }));
	assert_null(guard_create(spare, run->nodes->guard->ops, NULL, 1, span_skip(votes, 1)));
	ledger_init(ledger, keep_note);
	ledger_set_owned(ledger, run->world->hosts->topology->myself->slots);
	ledger_set_deal(ledger, 7, DEAL_MIGRATING, 1);
	ledger_sending(ledger, &note, 7, SPAN("key"));
	note.len = 0;
	ledger_brief(ledger, &note);
	assert_int_equal(ledger_replay(ledger, (struct span){ note.data, note.len - 1 }), -EPROTO);
	for (size_t i = 0; i < note.len; i++) {
		note.data[i] ^= (char)0xff;
		ledger_replay(ledger, buffer_span(&note));
		note.data[i] ^= (char)0xff;
	}
	assert_int_equal(ledger_replay(ledger, buffer_span(&note)), 1);
	assert_true(ledger_doubts(ledger, &note, 7, SPAN("key"), true));
	ledger_free(ledger);
	mem_free(ledger);
	buffer_free(&note);
	topology_destroy(spare);
	run_destroy(run);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(failovers_and_migrations_keep_every_write),
		cmocka_unit_test(fifty_shards_share_nine_voters_and_replace_them),
		cmocka_unit_test(one_or_two_primaries_hand_over_and_outlive_a_restart),
		cmocka_unit_test(a_replica_outside_the_set_is_not_elected),
		cmocka_unit_test(takeover_needs_no_primary_and_the_old_ones_follow),
		cmocka_unit_test(letters_that_are_forged_or_replayed_are_refused),
		cmocka_unit_test(damaged_notes_and_votes_are_refused),
	};
	struct totals totals = { 0 };

	logger_set_level(LOGGER_NOTHING);
	if (argc != 3)
		return cmocka_run_group_tests(tests, NULL, NULL);

	uint64_t first = strtoull(argv[1], NULL, 10), count = strtoull(argv[2], NULL, 10);

	for (uint64_t seed = first; seed < first + count; seed++)
		if (!run_seed(seed, count == 1, &totals))
			return 1;
	printf("%" PRIu64 " failovers, %" PRIu64 " slots moved, %" PRIu64 " runs of fix, %" PRIu64
	       " copies discarded, %" PRIu64 " reads\n",
	       totals.promotions, totals.moves, totals.fixes, totals.discards, totals.reads);
	return 0;
}
