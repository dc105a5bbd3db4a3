/* What set and hash commands tell the change hook, at times that the test chooses. */
#include "../dispatch/rig.h"
#include "commands/commands.h"
#include "unit.h"

#define WORDS_MAX 16

static struct buffer seen;

static void note_changing(struct call *call UNUSED, const struct key *key UNUSED)
{
	buffer_printf(&seen, "open; ");
}

static void note_effect(struct call *call UNUSED, unsigned db UNUSED, const struct span *argv,
			uint32_t argc)
{
	rig_note_command(&seen, argv, argc);
}

static int set_up(void **state)
{
	static const struct feature recorder = { .changing = note_changing, .effect = note_effect };
	static const struct feature *const features[FEATURE_COUNT] = {
		[FEATURE_DEBUG] = &recorder,
		[FEATURE_HASH] = &hash_feature,
		[FEATURE_SET] = &set_feature,
	};
	struct rig *rig = *state = rig_create(features, 1);

	node_listen(rig->node, FEATURE_DEBUG, HOOKS_EFFECT, true);
	return 0;
}

static int tear_down(void **state)
{
	rig_destroy(*state);
	buffer_free(&seen);
	return 0;
}

struct moment {
	struct rig *rig;
	int64_t now_ms;
	uint32_t flags;
};

static void expect(struct moment moment, const char *request, const char *reply,
		   const char *effects)
{
	struct call outer = call_begin(moment.rig->node->workers[0]);
	struct span argv[WORDS_MAX];
	struct outbox out = { 0 };
	char text[128] = { 0 };
	uint32_t argc = 0;

	for (const char *at = request; *at; at += *at == ' ') {
		argv[argc] = (struct span){ at, strcspn(at, " ") };
		at += argv[argc++].len;
	}
	outer.out = &out;
	outer.now_ms = moment.now_ms;
	outer.flags = moment.flags;
	seen.len = 0;

	struct call call =
		call_inner(&outer, command_find(&outer.node->commands, argv, argc), argv, argc);

	call_run(&call);
	call_end(&outer);
	outbox_copy(&out, 0, MIN(outbox_len(&out), sizeof(text) - 1), text);
	outbox_free(&out);
	assert_string_equal(text, reply);
	*buffer_reserve(&seen, 1) = '\0';
	assert_string_equal(seen.data, effects);
}

static void effects_depend_on_neither_clock_nor_chance(void **state)
{
	struct moment now = { *state, 1000, 0 };

	expect(now, "HSETEX h EX 5 FIELDS 2 a 1 b 2", ":1\r\n",
	       "HSET h a 1 b 2; HPEXPIREAT h 6000 FIELDS 2 a b; ");
	expect(now, "HINCRBYFLOAT h a 0.5", "$3\r\n1.5\r\n",
	       "HSET h a 1.5; HPEXPIREAT h 6000 FIELDS 1 a; ");
	expect(now, "HSETEX h KEEPTTL FIELDS 2 a 3 c 4", ":1\r\n",
	       "HSET h a 3 c 4; HPEXPIREAT h 6000 FIELDS 1 a; ");
	expect(now, "HEXPIRE h 9 NX FIELDS 2 a c", "*2\r\n:0\r\n:1\r\n",
	       "HPEXPIREAT h 10000 FIELDS 1 c; ");
	expect(now, "HGETEX h PERSIST FIELDS 1 c", "*1\r\n$1\r\n4\r\n", "HPERSIST h FIELDS 1 c; ");
	expect(now, "HGETEX h FIELDS 1 c", "*1\r\n$1\r\n4\r\n", "");
	expect(now, "HPEXPIREAT h 0 FIELDS 1 c", "*1\r\n:2\r\n", "HDEL h c; ");
	expect(now, "HGETDEL h FIELDS 2 b x", "*2\r\n$1\r\n2\r\n$-1\r\n", "HDEL h b; ");
	expect(now, "SADD s 7", ":1\r\n", "SADD s 7; ");
	expect(now, "SPOP s", "$1\r\n7\r\n", "SREM s 7; ");
}

static void expiry_on_access_comes_before_the_commands_own_effect(void **state)
{
	struct moment early = { *state, 1000, 0 }, late = { *state, 2001, 0 };

	expect(early, "HSETEX h PX 1000 FIELDS 3 a 1 b 2 c 3", ":1\r\n",
	       "HSET h a 1 b 2 c 3; HPEXPIREAT h 2000 FIELDS 3 a b c; ");
	expect(late, "HINCRBY h a 5", ":5\r\n", "HDEL h a; HINCRBY h a 5; ");
	expect(late, "HDEL h b", ":0\r\n", "HDEL h b; ");
	node_listen(late.rig->node, FEATURE_DEBUG, HOOKS_CHANGE, true);
	expect(late, "HGET h c", "$-1\r\n", "open; HDEL h c; ");
}

static void replicas_hide_expired_fields_and_replays_see_them(void **state)
{
	struct moment late = { *state, 9000, 0 }, replay = { *state, 9000, CALL_REPLAY };

	late.rig->node->keep_data = 1;
	expect(replay, "HSET h a 1 b 2", ":2\r\n", "HSET h a 1 b 2; ");
	expect(replay, "HPEXPIREAT h 5 FIELDS 1 a", "*1\r\n:1\r\n", "HPEXPIREAT h 5 FIELDS 1 a; ");
	expect(late, "HGET h a", "$-1\r\n", "");
	expect(late, "HLEN h", ":1\r\n", "");
	expect(late, "HTTL h FIELDS 2 a b", "*2\r\n:-2\r\n:-1\r\n", "");
	expect(late, "HGETALL h", "*2\r\n$1\r\nb\r\n$1\r\n2\r\n", "");
	expect(late, "HSCAN h 0 NOVALUES", "*2\r\n$1\r\n0\r\n*1\r\n$1\r\nb\r\n", "");
	expect(late, "HRANDFIELD h", "$1\r\nb\r\n", "");
	expect(late, "HRANDFIELD h 2", "*1\r\n$1\r\nb\r\n", "");
	expect(late, "HRANDFIELD h -2", "*2\r\n$1\r\nb\r\n$1\r\nb\r\n", "");
	expect(replay, "HINCRBY h a 1", ":2\r\n", "HINCRBY h a 1; ");
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(effects_depend_on_neither_clock_nor_chance),
		TEST(expiry_on_access_comes_before_the_commands_own_effect),
		TEST(replicas_hide_expired_fields_and_replays_see_them),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
