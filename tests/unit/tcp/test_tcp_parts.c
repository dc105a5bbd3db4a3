/* TCP's data structures, each against a known answer or a plain model. */
#include "tcp/reassembly.h"
#include "tcp/scoreboard.h"
#include "tcp/siphash.h"
#include "tcp/wheel.h"
#include "unit.h"

#define SPACE 4096
#define BASE (UINT32_MAX - SPACE / 2) /* so that the sequence numbers wrap */

static void siphash_matches_the_reference_vectors(UNUSED void **state)
{
	uint8_t counting[16];

	for (size_t i = 0; i < sizeof(counting); i++)
		counting[i] = i;
	assert_int_equal(siphash_words(counting, counting, 0), 0x726fdb47dd0e0e31);
	assert_int_equal(siphash_words(counting, counting, 8), 0x93f5f5799a932462);
	assert_int_equal(siphash_words(counting, counting, 16), 0x3f2acc7f57c29bdb);
}

static void every_deadline_is_met_within_a_tick(UNUSED void **state)
{
	static struct wheel wheel;
	struct wheel_timer timers[500], *timer;
	uint64_t deadlines_ns[COUNT_OF(timers)], now_ns = 123456789;
	struct random random = { 1 };
	size_t met = 0, wakes = 0;

	wheel_init(&wheel, now_ns);
	for (size_t i = 0; i < COUNT_OF(timers); i++) {
		timers[i].fires_ns = NEVER;
		deadlines_ns[i] = now_ns + random_below(&random, UINT64_C(1) << i % 43);
		wheel_fire_by(&wheel, &timers[i], deadlines_ns[i] + NS_PER_S);
		wheel_fire_by(&wheel, &timers[i], deadlines_ns[i]);
	}
	wheel_cancel(&timers[42]);
	for (; (now_ns = wheel_next_ns(&wheel)) != NEVER; wakes++) {
		while ((timer = wheel_pop(&wheel, now_ns))) {
			uint64_t deadline_ns = deadlines_ns[timer - timers];

			assert_true(now_ns <= deadline_ns + 132 * NS_PER_US);
			if (now_ns < deadline_ns)
				wheel_fire_by(&wheel, timer, deadline_ns);
			else
				met++;
		}
	}
	assert_int_equal(met, COUNT_OF(timers) - 1);
	assert_true(wakes < 4 * COUNT_OF(timers));
}

static struct seq_range random_range(struct random *random, uint32_t low, uint32_t high)
{
	uint32_t start = low + random_below(random, high - low);

	return (struct seq_range){ start, start + 1 + random_below(random, MIN(high - start, 60)) };
}

static void reassembly_returns_each_byte_once_in_order(UNUSED void **state)
{
	struct random random = { 2 };
	struct reassembly *held = NULL;
	struct counter total = { 0 };
	char text[SPACE];
	uint32_t next = BASE;

	for (size_t i = 0; i < SPACE; i++)
		text[i] = (char)random_next(&random);
	while (next != BASE + SPACE) {
		struct seq_range range = random_range(&random, next, BASE + SPACE), first;
		struct span bytes = { text + (range.start - BASE), range.end - range.start };
		struct piece *piece;

		assert_int_not_equal(reassembly_add(&held, &total, range.start, bytes), -ENOBUFS);
		assert_int_equal(reassembly_add(&held, &total, range.start, bytes), -EEXIST);
		assert_int_equal(reassembly_blocks(held, &first, 1), 1);
		assert_true(seq_within(range.start, first.start, first.end) &&
			    seq_within(range.end, first.start, first.end));
		while ((piece = reassembly_take(&held, &total, next))) {
			assert_int_equal(piece->seq, next);
			assert_memory_equal(piece->data, text + (next - BASE), piece->len);
			next += piece->len;
			mem_free(piece);
		}
	}
	assert_null(held);
	assert_int_equal(counter_read(&total), 0);
}

static void assert_board_matches(const struct scoreboard *board, const uint8_t *states,
				 struct seq_range outstanding)
{
	uint32_t seq = outstanding.start, totals[RUN_LOST + 1] = { 0 };

	for (const struct run *run = board->runs; run < board->runs + board->count; run++) {
		assert_int_equal(run->start, seq);
		for (; seq != run->end; seq++, totals[run->state]++)
			assert_int_equal(run->state, states[seq - BASE]);
	}
	assert_int_equal(seq, outstanding.end);
	assert_int_equal(board->sacked_bytes, totals[RUN_SACKED]);
	assert_int_equal(board->lost_bytes, totals[RUN_LOST]);
}

static void change_state(struct scoreboard *board, uint8_t *states, struct seq_range range,
			 enum run_state state, uint32_t now_us)
{
	if (state == RUN_SACKED)
		scoreboard_sack(board, range, &(struct delivery){ .now_us = now_us });
	else if (state == RUN_LOST)
		scoreboard_lose(board, range, RUN_IN_FLIGHT);
	else
		scoreboard_resent(board, range, now_us);
	for (uint32_t seq = range.start; seq != range.end; seq++)
		if (state != RUN_LOST || states[seq - BASE] == RUN_IN_FLIGHT)
			states[seq - BASE] = state;
}

static void scoreboard_agrees_with_a_state_for_each_byte(UNUSED void **state)
{
	struct random random = { 3 };
	struct seq_range sent = { BASE, BASE };
	uint8_t states[SPACE] = { RUN_IN_FLIGHT };
	struct scoreboard board;

	scoreboard_init(&board);
	for (uint32_t now_us = 0; sent.end - BASE < SPACE - 20; now_us++) {
		uint32_t len = 1 + random_below(&random, 20);

		scoreboard_sent(&board, (struct seq_range){ sent.end, sent.end + len }, now_us / 2);
		sent.end += len;
		change_state(&board, states, random_range(&random, sent.start, sent.end),
			     random_below(&random, RUN_LOST + 1), now_us / 2);
		sent.start = seq_min(sent.start + random_below(&random, 16), sent.end);
		scoreboard_acknowledge(&board, sent.start, &(struct delivery){ 0 });
		assert_board_matches(&board, states, sent);
	}
	scoreboard_free(&board);
}

static void scoreboard_stays_small_under_one_byte_sacks(UNUSED void **state)
{
	struct scoreboard board;

	scoreboard_init(&board);
	scoreboard_sent(&board, (struct seq_range){ 0, 100000 }, 0);
	for (uint32_t seq = 1; seq < 100000; seq += 2)
		scoreboard_sack(&board, (struct seq_range){ seq, seq + 1 },
				&(struct delivery){ 0 });
	assert_in_range(board.count, 1000, 4096);
	scoreboard_free(&board);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(siphash_matches_the_reference_vectors),
		cmocka_unit_test(every_deadline_is_met_within_a_tick),
		cmocka_unit_test(reassembly_returns_each_byte_once_in_order),
		cmocka_unit_test(scoreboard_agrees_with_a_state_for_each_byte),
		cmocka_unit_test(scoreboard_stays_small_under_one_byte_sacks),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
