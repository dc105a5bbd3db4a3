/* Writes that go to the log together, with the real journal. */
#include "commands/commands.h"
#include "persist/journal.h"
#include "rig.h"
#include "unit.h"

static struct log_reader reader;

static void ignore_wake(UNUSED struct log_reader *woken)
{
}

/* What another lcore would find if it took the slot while the command runs. */
static void reply_whether_unlogged(struct call *call)
{
	const struct slot *slot = &call->node->slots[slot_of(call->argv[2])];

	reply_status(call, slot->holder						? "held"
			   : log_has_more(journal_of(call->node)->log, &reader) ? "logged"
										: "lost");
}

static void run_long(struct call *call)
{
	call->worker->now_ns -= NS_PER_S;
	call_keep_alive(call);
	reply_whether_unlogged(call);
}

static const struct command probes[] = {
	{ "probe", reply_whether_unlogged, 3, CMD_READ, .keys = { KEY_AT(1, KEY_RO) } },
	{ "longprobe", run_long, 3, CMD_READ, .keys = { KEY_AT(1, KEY_RO) } },
	{ "keyless", reply_whether_unlogged, 3 },
	{ 0 },
};

static int set_up(void **state)
{
	static const struct command *const tables[] = { probes, NULL };
	static const struct feature probe_feature = { .commands = tables };
	static const struct feature *const features[FEATURE_COUNT] = {
		[FEATURE_JOURNAL] = &journal_feature, [FEATURE_CONNECTION] = &connection_feature,
		[FEATURE_DEBUG] = &probe_feature,     [FEATURE_KEY] = &key_feature,
		[FEATURE_STRING] = &string_feature,
	};
	struct rig *rig = *state = rig_create(features, 2);

	/* With the clock stopped, only the requests decide where a streak ends. */
	rig->node->tick = 0;
	journal_open(rig->node);
	reader = (struct log_reader){ .wake = ignore_wake };
	log_attach(journal_of(rig->node)->log, &reader);
	return 0;
}

static int tear_down(void **state)
{
	struct rig *rig = *state;

	log_detach(journal_of(rig->node)->log, &reader);
	rig_destroy(rig);
	return 0;
}

/* The records since the last call. */
static void expect_logged(struct rig *rig, const char *expected)
{
	struct log *log = journal_of(rig->node)->log;
	uint64_t offset = reader.point.offset;
	struct buffer text = { 0 };

	while (log_has_more(log, &reader)) {
		for (struct record_cursor cursor = { log_read(log, &reader).records };
		     record_next(&cursor); offset += cursor.record.resp_len)
			rig_note_command(&text, cursor.argv, cursor.record.argc);
	}
	assert_string_equal(buffer_span(&text).data, expected);
	assert_int_equal(offset, log_end(log).offset);
	buffer_free(&text);
}

static void close_gate(struct rig *rig)
{
	node_confirm(rig->node, GATE_DISK, 0);
	node_set_gate(rig->node, GATE_DISK, true);
}

static void confirm_all(struct rig *rig)
{
	node_confirm(rig->node, GATE_DISK, log_end(journal_of(rig->node)->log).position);
	rig_turn(rig);
}

static void a_slot_is_held_until_its_change_is_logged(void **state)
{
	struct rig *rig = *state;
	struct rig_client *client = rig_connect(rig, 0);

	rig_send(client, "SET a 1\r\nPROBE x a\r\nKEYLESS x a\r\n");
	rig_turn(rig);
	rig_expect(client, "+OK\r\n+held\r\n+logged\r\n");
	expect_logged(rig, "SELECT 0; SET a 1; ");
}

static void a_long_command_lets_earlier_writes_go(void **state)
{
	struct rig *rig = *state;
	struct rig_client *writer = rig_connect(rig, 0), *slow = rig_connect(rig, 0);

	close_gate(rig);
	rig_send(writer, "SET a 1\r\n");
	rig_send(slow, "LONGPROBE x a\r\n");
	rig_turn(rig);
	rig_expect(slow, "+logged\r\n");
	rig_expect(writer, "");
	confirm_all(rig);
	rig_expect(writer, "+OK\r\n");
}

static void records_keep_their_order_and_databases(void **state)
{
	struct rig *rig = *state;
	struct rig_client *first = rig_connect(rig, 0), *second = rig_connect(rig, 0);
	char long_value[2 * KIB] = { 0 };

	memset(long_value, 'v', sizeof(long_value) - 1);
	rig_send(second, "SELECT 3\r\n");
	rig_turn(rig);
	rig_send(first, "SET a 1\r\nINCR a\r\n");
	rig_send(second, "SET a 5\r\nSET b ");
	rig_send(second, long_value);
	rig_send(second, "\r\nDEL a\r\n");
	rig_turn(rig);
	expect_logged(
		rig,
		"SELECT 0; SET a 1; INCR a; SELECT 3; SET a 5; SET b vvvvvvvvvvvvvvvv; DEL a; ");
}

static void only_replies_that_saw_a_streak_wait_for_it(void **state)
{
	struct rig *rig = *state;
	struct rig_client *writer = rig_connect(rig, 0), *same = rig_connect(rig, 0);
	struct rig_client *other = rig_connect(rig, 0), *afar = rig_connect(rig, 1);

	close_gate(rig);
	rig_send(writer, "GET c\r\nSET a 1\r\nSET b 2\r\n");
	rig_send(same, "GET c\r\nMGET c a\r\n");
	rig_send(other, "GET c\r\n");
	rig_send(afar, "GET c\r\nGET b\r\n");
	rig_turn(rig);
	rig_expect(writer, "$-1\r\n");
	rig_expect(same, "$-1\r\n");
	rig_expect(other, "$-1\r\n");
	rig_expect(afar, "$-1\r\n");
	confirm_all(rig);
	rig_expect(writer, "+OK\r\n+OK\r\n");
	rig_expect(same, "*2\r\n$-1\r\n$1\r\n1\r\n");
	rig_expect(afar, "$1\r\n2\r\n");
}

/* The read is given to the gate first, and needs less than the write before it. */
static void a_later_reply_does_not_let_an_earlier_one_out(void **state)
{
	struct rig *rig = *state;
	struct rig_client *early = rig_connect(rig, 1), *client = rig_connect(rig, 0);

	close_gate(rig);
	rig_send(early, "SET old 1\r\n");
	rig_turn(rig);

	uint64_t after_old = log_end(journal_of(rig->node)->log).position;

	rig_send(client, "SET new 2\r\nGET old\r\n");
	rig_turn(rig);
	rig_expect(client, "");
	node_confirm(rig->node, GATE_DISK, after_old);
	rig_turn(rig);
	rig_expect(client, "");
	confirm_all(rig);
	rig_expect(client, "+OK\r\n$1\r\n1\r\n");
}

static void a_request_that_is_put_off_frees_the_streaks_slots(void **state)
{
	struct rig *rig = *state;
	struct rig_client *client = rig_connect(rig, 0);
	struct call holder = call_begin(rig->node->workers[1]);

	assert_true(call_try_take(&holder, slot_of(SPAN("held"))));
	rig_send(client, "SET a 1\r\nSET b 2\r\nMSET a 3 held 3\r\n");
	worker_iterate(rig->node->workers[0]);
	rig_expect(client, "+OK\r\n+OK\r\n");
	expect_logged(rig, "SELECT 0; SET a 1; SET b 2; ");
	assert_true(call_try_take(&holder, slot_of(SPAN("a"))));
	assert_true(call_try_take(&holder, slot_of(SPAN("b"))));
	call_end(&holder);
	rig_turn(rig);
	rig_expect(client, "+OK\r\n");
	expect_logged(rig, "MSET a 3 held 3; ");
}

#define RIG_TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		RIG_TEST(a_slot_is_held_until_its_change_is_logged),
		RIG_TEST(a_long_command_lets_earlier_writes_go),
		RIG_TEST(records_keep_their_order_and_databases),
		RIG_TEST(only_replies_that_saw_a_streak_wait_for_it),
		RIG_TEST(a_later_reply_does_not_let_an_earlier_one_out),
		RIG_TEST(a_request_that_is_put_off_frees_the_streaks_slots),
	};

	hashing_setup(1);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
