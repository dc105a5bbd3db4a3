#include "unit.h"

#include "commands/commands.h"
#include "dispatch/rig.h"
#include "persist/image/image.h"
#include "script/script.h"

#define LIBRARY(name)                                                                \
	"FUNCTION LOAD \"#!lua name=" name "\\nredis.register_function('" name "', " \
	"function() return 1 end)\"\r\n"
#define NO_CHECKSUM "\xff\0\0\0\0\0\0\0\0"

struct fixture {
	struct rig *rig;
	struct rig_client *client;
	struct image_save save;
	enum rdb_version newest;
	struct buffer image, aux, error;
	_Atomic bool ended;
	int result;
	unsigned drains;
};

static struct fixture *fixture_of(struct image_save *save)
{
	return CONTAINER_OF(save, struct fixture, save);
}

static int begin(struct image_save *save, UNUSED struct call *call)
{
	save->newest = fixture_of(save)->newest;
	image_save_aux(save, "repl-offset", SPAN("42"));
	return 0;
}

static int write_image(struct image_save *save, struct span bytes)
{
	buffer_append(&fixture_of(save)->image, bytes);
	return 0;
}

static void saved(struct image_save *save, int result)
{
	fixture_of(save)->result = result;
	fixture_of(save)->ended = true;
}

static void aux(void *owner, struct span name, struct span value)
{
	if (span_is(name, "repl-offset"))
		buffer_append(&((struct fixture *)owner)->aux, value);
}

static void drained(void *owner)
{
	((struct fixture *)owner)->drains++;
}

static void loaded(void *owner, int result, const char *error)
{
	struct fixture *fixture = owner;

	fixture->error.len = 0;
	buffer_printf(&fixture->error, "%s", error);
	fixture->result = result;
	fixture->ended = true;
}

static int wait_for_end(struct fixture *fixture)
{
	while (!fixture->ended)
		rig_turn(fixture->rig);
	fixture->ended = false;
	return fixture->result;
}

static int save(struct fixture *fixture, enum rdb_version newest)
{
	static const struct image_save_ops ops = { begin, write_image, saved };

	fixture->image.len = 0;
	fixture->newest = newest;
	image_save_request(fixture->rig->node, &fixture->save, &ops);
	return wait_for_end(fixture);
}

static struct image_load *start_load(struct fixture *fixture, bool keep_expired)
{
	static const struct image_load_ops ops = { .aux = aux, .drained = drained, .end = loaded };

	return image_load_start(fixture->rig->node,
				&(struct image_load_options){ &ops, fixture, keep_expired });
}

static int load(struct fixture *fixture, struct span bytes, bool keep_expired)
{
	struct image_load *load = start_load(fixture, keep_expired);

	image_load_push(load, &bytes);
	image_load_close(load, false);
	return wait_for_end(fixture);
}

static void ask(struct fixture *fixture, const char *requests, const char *replies)
{
	rig_send(fixture->client, requests);
	rig_turn(fixture->rig);
	rig_expect(fixture->client, replies);
}

static int set_up(void **state)
{
	static const struct feature *const features[FEATURE_COUNT] = {
		[FEATURE_EVICTION] = &eviction_feature, [FEATURE_IMAGE] = &image_feature,
		[FEATURE_SCRIPT] = &script_feature,	[FEATURE_SNAPSHOT] = &snapshot_feature,
		[FEATURE_NOTIFY] = &notify_feature,	[FEATURE_CONNECTION] = &connection_feature,
		[FEATURE_KEY] = &key_feature,		[FEATURE_STRING] = &string_feature,
		[FEATURE_HASH] = &hash_feature,		[FEATURE_SET] = &set_feature,
		[FEATURE_LIST] = &list_feature,		[FEATURE_ZSET] = &zset_feature,
		[FEATURE_STREAM] = &stream_feature,
	};
	struct fixture *fixture = *state = mem_zalloc(sizeof(*fixture));

	fixture->rig = rig_create(features, 2);
	fixture->client = rig_connect(fixture->rig, 1);
	return 0;
}

static int tear_down(void **state)
{
	struct fixture *fixture = *state;

	node_stop(fixture->rig->node);
	rig_destroy(fixture->rig);
	buffer_free(&fixture->image);
	buffer_free(&fixture->aux);
	buffer_free(&fixture->error);
	mem_free(fixture);
	return 0;
}

static void save_some_and_replace(struct fixture *fixture)
{
	ask(fixture, "SET a 1 PXAT 4000000000000\r\nSELECT 3\r\nHSET h f v\r\n" LIBRARY("new"),
	    "+OK\r\n+OK\r\n:1\r\n$3\r\nnew\r\n");
	assert_int_equal(save(fixture, RDB_NEWEST), 0);
	ask(fixture, "FLUSHALL\r\nFUNCTION FLUSH\r\nSET old 1\r\n" LIBRARY("old"),
	    "+OK\r\n+OK\r\n+OK\r\n$3\r\nold\r\n");
}

static void expect_old_data(struct fixture *fixture)
{
	ask(fixture, "EXISTS old\r\nEXISTS h\r\nFCALL old 0\r\n", ":1\r\n:0\r\n:1\r\n");
}

static void data_is_replaced_only_by_a_whole_image(void **state)
{
	struct fixture *fixture = *state;

	save_some_and_replace(fixture);

	struct image_load *load = start_load(fixture, false);
	size_t last = fixture->image.len - 1;

	for (size_t i = 0; i < last; i++)
		assert_int_equal(
			image_load_push(load, &(struct span){ fixture->image.data + i, 1 }),
			IMAGE_PARTIAL);
	expect_old_data(fixture);
	buffer_append(&fixture->image, SPAN("tail"));

	struct span rest = span_skip(buffer_span(&fixture->image), last);

	assert_int_equal(image_load_push(load, &rest), IMAGE_WHOLE);
	assert_span_equal(rest, SPAN("tail"));
	image_load_close(load, false);
	assert_int_equal(wait_for_end(fixture), 0);
	assert_span_equal(buffer_span(&fixture->aux), SPAN("42"));
	ask(fixture, "KEYS *\r\nFCALL new 0\r\nFCALL old 0\r\nSELECT 0\r\nPEXPIRETIME a\r\n",
	    "*1\r\n$1\r\nh\r\n:1\r\n-ERR Function not found\r\n+OK\r\n:4000000000000\r\n");
}

static void damage_at_any_byte_changes_nothing(void **state)
{
	struct fixture *fixture = *state;
	struct random random = { 3 };

	save_some_and_replace(fixture);
	for (size_t i = 0; i < fixture->image.len; i++) {
		char *bytes = fixture->image.data, original = bytes[i];

		assert_int_equal(load(fixture, (struct span){ bytes, i }, false), -EINVAL);
		bytes[i] = (char)(original + 1 + random_below(&random, UINT8_MAX));
		assert_int_equal(load(fixture, buffer_span(&fixture->image), false), -EINVAL);
		bytes[i] = original;
	}
	expect_old_data(fixture);
}

static void errors_give_the_offset_and_the_cause(void **state)
{
	const struct {
		struct span image;
		const char *error;
	} cases[] = {
		{ SPAN("*1\r\n$4\r\nPING\r\n"), "at offset 0, it is not in the RDB format" },
		{ SPAN("REDIS0015"), "at offset 0, RDB version 15 is newer than this server" },
		{ SPAN("REDIS0009\0\1k"), "at offset 12, the data ends too soon" },
		{ SPAN("REDIS0009\xff"
		       "12345678"),
		  "at offset 10, the checksum is wrong" },
		{ SPAN("REDIS0009\xfe\x10"),
		  "at offset 9, it has database 16, but `databases` is 16" },
		{ SPAN("REDIS0009\0\1k\1v\0\1k\1v" NO_CHECKSUM),
		  "at offset 14, a database has the same key twice" },
		{ SPAN("REDIS0009\7\1k\x81\x45\xe2\x52\x38\xdf\x91\x2c\x03"),
		  "at offset 9, it has data of the module type 'ReJSON-RL', and modules are not "
		  "supported" },
		{ SPAN("REDIS0014\x1c\1k"), "at offset 9, the array type is not supported" },
		{ SPAN("REDIS0010\xf5\1x" NO_CHECKSUM),
		  "a function library does not load: ERR Missing library metadata" },
	};
	struct fixture *fixture = *state;

	save_some_and_replace(fixture);
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		assert_int_equal(load(fixture, cases[i].image, false), -EINVAL);
		assert_string_equal(fixture->error.data, cases[i].error);
	}
	expect_old_data(fixture);
}

static void expired_keys_are_kept_only_on_request(void **state)
{
	const struct span image = SPAN("REDIS0003\xfd\1\0\0\0\0\1k\1v\0\1n\1v\1\1e\0\xff");

	assert_int_equal(load(*state, image, false), 0);
	ask(*state, "DBSIZE\r\n", ":1\r\n");
	assert_int_equal(load(*state, image, true), 0);
	ask(*state, "DBSIZE\r\n", ":2\r\n");
}

static void a_large_image_waits_for_the_lcores(void **state)
{
	struct fixture *fixture = *state;

	ask(fixture,
	    "SELECT 2\r\nEVAL \"for i = 1, 100000 do redis.call('SET', i, ('x'):rep(40)) "
	    "redis.call('SADD', 'large', i) end\" 0\r\nPEXPIREAT large 4000000000000\r\n",
	    "+OK\r\n$-1\r\n:1\r\n");
	assert_int_equal(save(fixture, RDB_NEWEST), 0);
	ask(fixture, "FLUSHALL\r\n", "+OK\r\n");

	struct image_load *load = start_load(fixture, false);
	struct span bytes = buffer_span(&fixture->image);

	assert_int_equal(image_load_push(load, &bytes), IMAGE_WHOLE);
	assert_true(image_load_is_full(load));
	while (!fixture->drains)
		rig_turn(fixture->rig);
	assert_false(image_load_is_full(load));
	image_load_close(load, false);
	assert_int_equal(wait_for_end(fixture), 0);
	ask(fixture, "DBSIZE\r\nSCARD large\r\nPEXPIRETIME large\r\n",
	    ":100001\r\n:100000\r\n:4000000000000\r\n");
}

static void the_version_follows_the_data_and_the_reader(void **state)
{
	struct fixture *fixture = *state;

	ask(fixture, "HSET h f v\r\nHEXPIRE h 1000 FIELDS 1 f\r\n", ":1\r\n*1\r\n:1\r\n");
	assert_int_equal(save(fixture, RDB_REDIS_7_0), -ENOTSUP);
	assert_int_equal(fixture->image.len, 0);
	assert_int_equal(save(fixture, RDB_NEWEST), 0);
	assert_memory_equal(fixture->image.data, "REDIS0012", 9);
	assert_int_equal(save(fixture, RDB_VALKEY_9), 0);
	assert_memory_equal(fixture->image.data, "VALKEY080", 9);
	assert_int_equal(load(fixture, buffer_span(&fixture->image), false), 0);
	ask(fixture, "HPERSIST h FIELDS 1 f\r\n", "*1\r\n:1\r\n");
	assert_int_equal(save(fixture, RDB_NEWEST), 0);
	assert_memory_equal(fixture->image.data, "REDIS0009", 9);
}

static void clients_are_told_while_the_node_loads(void **state)
{
	struct fixture *fixture = *state;

	loading_begin(fixture->rig->node, LOADING_BLOCKING, 0);
	ask(fixture, "GET k\r\nSELECT 1\r\n",
	    "-LOADING Redis is loading the dataset in memory\r\n+OK\r\n");
	loading_begin(fixture->rig->node, LOADING_ASYNC, 0);
	ask(fixture, "GET k\r\n", "$-1\r\n");
	loading_end(fixture->rig->node);
}

int main(void)
{
#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
	const struct CMUnitTest tests[] = {
		TEST(data_is_replaced_only_by_a_whole_image),
		TEST(damage_at_any_byte_changes_nothing),
		TEST(errors_give_the_offset_and_the_cause),
		TEST(expired_keys_are_kept_only_on_request),
		TEST(a_large_image_waits_for_the_lcores),
		TEST(the_version_follows_the_data_and_the_reader),
		TEST(clients_are_told_while_the_node_loads),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
