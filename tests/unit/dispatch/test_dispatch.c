/* The dispatcher's locks, change hook and reply gate, where real traffic cannot force the order. */
#include "commands/commands.h"
#include "rig.h"
#include "unit.h"

/* Stands in for a log: it numbers the changes, and writes down what it sees. */
struct recorder {
	uint64_t offset;
	struct buffer seen;
};

static void note_old_value(struct call *call, const struct key *key)
{
	struct recorder *recorder = call_state(call, FEATURE_DEBUG);

	buffer_printf(&recorder->seen, "was %.*s; ",
		      SPAN_ARGS(key->entry ? entry_value(key->entry) : SPAN("absent"), 16));
}

static void number_change(struct call *call, UNUSED const struct key *key,
			  UNUSED enum event_class cause)
{
	struct recorder *recorder = call_state(call, FEATURE_DEBUG);

	call_gate(call, ++recorder->offset);
}

static void note_effect(struct call *call, UNUSED unsigned db, const struct span *argv,
			uint32_t argc)
{
	struct recorder *recorder = call_state(call, FEATURE_DEBUG);

	rig_note_command(&recorder->seen, argv, argc);
}

static void stop_recording(struct node *node)
{
	buffer_free(&((struct recorder *)node->state[FEATURE_DEBUG])->seen);
}

static const struct feature recorder_feature = { .state_size = sizeof(struct recorder),
						 .stop = stop_recording,
						 .changing = note_old_value,
						 .changed = number_change,
						 .effect = note_effect };

static int set_up(void **state)
{
	static const struct feature *const features[FEATURE_COUNT] = {
		[FEATURE_DEBUG] = &recorder_feature,
		[FEATURE_KEY] = &key_feature,
		[FEATURE_STRING] = &string_feature,
	};

	*state = rig_create(features, 2);
	return 0;
}

static int tear_down(void **state)
{
	rig_destroy(*state);
	return 0;
}

static void a_held_slot_parks_only_the_connection_that_needs_it(void **state)
{
	struct rig *rig = *state;
	struct rig_client *parked = rig_connect(rig, 0), *other = rig_connect(rig, 0);
	struct call holder = call_begin(rig->node->workers[1]);

	assert_true(call_try_take(&holder, slot_of(SPAN("held"))));
	rig_send(parked, "SET first 1\r\nMSET free 1 held 1\r\nGET first\r\n");
	rig_send(other, "GET free\r\n");
	worker_iterate(rig->node->workers[0]);
	rig_expect(parked, "+OK\r\n");
	rig_expect(other, "$-1\r\n");

	call_end(&holder);
	rig_turn(rig);
	rig_expect(parked, "+OK\r\n$1\r\n1\r\n");
}

static void replies_wait_for_the_writes_to_their_slots(void **state)
{
	struct rig *rig = *state;
	struct rig_client *writer = rig_connect(rig, 0), *reader = rig_connect(rig, 1);

	node_listen(rig->node, FEATURE_DEBUG, HOOKS_CHANGE, true);
	node_confirm(rig->node, GATE_DISK, 0);
	node_set_gate(rig->node, GATE_DISK, true);
	rig_send(writer, "GET c\r\nSET a 1\r\nSET b 2\r\nGET c\r\n");
	rig_send(reader, "GET c\r\nGET b\r\n");
	rig_turn(rig);
	rig_expect(writer, "$-1\r\n");
	rig_expect(reader, "$-1\r\n");

	node_confirm(rig->node, GATE_DISK, 1);
	rig_turn(rig);
	rig_expect(writer, "+OK\r\n");
	rig_expect(reader, "");

	node_confirm(rig->node, GATE_DISK, 2);
	rig_turn(rig);
	rig_expect(writer, "+OK\r\n$-1\r\n");
	rig_expect(reader, "$1\r\n2\r\n");
}

static void the_hook_sees_old_values_and_repeatable_effects(void **state)
{
	struct rig *rig = *state;
	const struct recorder *recorder = rig->node->state[FEATURE_DEBUG];

	node_listen(rig->node, FEATURE_DEBUG, HOOKS_CHANGE, true);
	node_listen(rig->node, FEATURE_DEBUG, HOOKS_EFFECT, true);
	rig_send(rig_connect(rig, 0), "INCR n\r\nGET n\r\nEXPIREAT n 99999999999\r\nDEL none\r\n");
	rig_turn(rig);
	assert_string_equal(recorder->seen.data, "was absent; INCR n; "
						 "was 1; PEXPIREAT n 99999999999000; "
						 "was absent; ");
}

#define RIG_TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		RIG_TEST(a_held_slot_parks_only_the_connection_that_needs_it),
		RIG_TEST(replies_wait_for_the_writes_to_their_slots),
		RIG_TEST(the_hook_sees_old_values_and_repeatable_effects),
	};

	hashing_setup(1);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
