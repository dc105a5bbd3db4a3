/* CPU lists, the threads that they start, and waking those threads. */
#include <stdio.h>

#include "unit.h"

#include "stream/stream.h"

#define HANDOVERS 2000

static struct lcores lcores;
static int cpu; /* the only one that this process may use */

static int keep_to_one_cpu(UNUSED void **state)
{
	cpu_set_t set;

	cpu = sched_getcpu();
	CPU_ZERO(&set);
	CPU_SET(cpu, &set);
	return sched_setaffinity(0, sizeof(set), &set);
}

/* Parses `prefix` followed by the CPU's number. */
static void expect_lcores(const char *prefix, unsigned count)
{
	struct buffer error = { 0 };
	char text[64];

	snprintf(text, sizeof(text), "%s%d", prefix, cpu);
	assert_int_equal(lcores_parse(&lcores, text, &error), 0);
	assert_int_equal(lcores.count, count);
	assert_int_equal(lcores.share_cpus, count > 1);
	for (unsigned i = 0; i < count; i++)
		assert_true(CPU_COUNT(&lcores.cpus[i]) == 1 && CPU_ISSET(cpu, &lcores.cpus[i]));
}

static void lists_name_cpus(UNUSED void **state)
{
	expect_lcores("", 1);
	expect_lcores("7@", 1);
	expect_lcores("(0-3)@", 4);
	expect_lcores("(0, 2,5-6)@", 4);
	expect_lcores("0-63@", LCORES_MAX);
}

static void the_default_follows_the_affinity(UNUSED void **state)
{
	assert_int_equal(lcores_parse(&lcores, "", &(struct buffer){ 0 }), 0);
	assert_int_equal(lcores.count, 1);
	assert_true(CPU_ISSET(cpu, &lcores.cpus[0]));
}

static void a_mistake_gets_one_line_with_the_fix(UNUSED void **state)
{
	static const char *const cases[][2] = {
		{ "all", "as in 0, 2-9" },
		{ "3-1", "as in" },
		{ "0,", "as in" },
		{ "(0-3@0", "as in" },
		{ "-1", "as in" },
		{ "0\n1", "as in" },
		{ "99999999999999999999", "as in" },
		{ "0,0", "each once" },
		{ "0-64@0", "at most 64" },
		{ "1000-1002,1023", "CPU 1000-1002,1023; give CPU numbers, not a count" },
	};

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		struct buffer error = { 0 };

		assert_int_equal(lcores_parse(&lcores, cases[i][0], &error), -EINVAL);
		assert_non_null(strstr(error.data, cases[i][1]));
		assert_null(strchr(error.data, '\n'));
		buffer_free(&error);
	}
}

struct relay {
	struct poller *pollers[2];
	_Atomic unsigned turn;
};

/* Sleeps with no deadline, so one lost wake-up hangs the test. */
static void take_turns(void *context, unsigned index)
{
	struct relay *relay = context;

	for (unsigned turn = index; turn < HANDOVERS; turn += 2) {
		while (relay->turn != turn)
			poller_rest(relay->pollers[index], false, clock_monotonic_ns(), UINT64_MAX);
		relay->turn++;
		poller_wake(relay->pollers[!index]);
	}
}

static void no_wake_up_is_lost(UNUSED void **state)
{
	struct relay relay = { { poller_create(NULL, 0, true), poller_create(NULL, 0, true) } };

	/* On every CPU that there is, so that the two really race. */
	lcores = (struct lcores){ .count = 2 };
	memset(lcores.cpus, 0xff, sizeof(lcores.cpus));
	lcores_join(lcores_start(&lcores, take_turns, &relay));
	assert_int_equal(relay.turn, HANDOVERS);
	poller_destroy(relay.pollers[0]);
	poller_destroy(relay.pollers[1]);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(lists_name_cpus),
		cmocka_unit_test(the_default_follows_the_affinity),
		cmocka_unit_test(a_mistake_gets_one_line_with_the_fix),
		cmocka_unit_test(no_wake_up_is_lost),
	};

	return cmocka_run_group_tests(tests, keep_to_one_cpu, NULL);
}
