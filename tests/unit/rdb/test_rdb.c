#include "unit.h"

#include "rdb/rdb.h"
#include "types/hash/hash.h"
#include "types/set/set.h"

#define ID(ms) "\0\0\0\0\0\0\0" ms "\0\0\0\0\0\0\0\1"
#define TIME "\x00\x40\x94\x52\xa3\x03\0\0"
#define NODE                                                                                     \
	"\x01\x10" ID("\1") "\x38\x38\0\0\0\x16\0\3\1\0\1\1\1\x81x\2\0\1\2\1\0\1\0\1\x81y\2\4\1" \
			    "\2\1\1\1\0\1\x81z\2\4\1\0\1\2\1\0\1\1\1\x81p\2\x81q\2\6\1\xff\3\3\1"
#define ENTRIES "1-1 x y,2-1 x z,3-1 p q,counters 3-1 0-0 3,"

/* A key's record, and its value as describe() gives it; NULL if it is to be refused. */
struct sample {
	struct span record;
	const char *value;
	unsigned version;
};

static const struct sample samples[] = {
	{ SPAN("\0\1k\xc1\x18\xfc"), "-1000" },
	{ SPAN("\0\1k\xc3\5\x0c\0x\xe0\2\0"), "xxxxxxxxxxxx" },
	{ SPAN("\1\1k\2\1x\xc0\7"), "x,7," },
	{ SPAN("\2\1k\2\1x\1y"), "x,y," },
	{ SPAN("\3\1k\3\1x\0031.5\1y\xfe\1z\xff"), "z -inf,x 1.5,y inf," },
	{ SPAN("\4\1k\1\1x\1y"), "x y 0," },
	{ SPAN("\5\1k\1\1x\0\0\0\0\0\0\xf8\x3f"), "x 1.5," },
	{ SPAN("\x09\1k\x0e\2\1x\1\2y..\1p\1\0q\xff"), "x y 0,p q 0," },
	{ SPAN("\x0a\1k\x2c\x2c\0\0\0\x21\0\0\0\7\0\0\1x\3\xf8\2\xfe\xfb\3\xc0\xe8\3\4\xf0\0\0\xff"
	       "\5\xd0\0\0\0\1\6\xe0\0\0\0\0\1\0\0\0\xff"),
	  "x,7,-5,1000,-65536,16777216,4294967296," },
	{ SPAN("\x0b\1k\x0c\2\0\0\0\2\0\0\0\xff\xff\5\0"), "-1,5," },
	{ SPAN("\x0c\1k\x10\x10\0\0\0\x0d\0\0\0\2\0\0\1x\3\xf8\xff"), "x 7," },
	{ SPAN("\x0d\1k\x10\x10\0\0\0\x0d\0\0\0\xff\xff\0\1x\3\xf8\xff"), "x 7 0," },
	{ SPAN("\x0e\1k\1\x10\x10\0\0\0\x0d\0\0\0\2\0\0\1x\3\xf8\xff"), "x,7," },
	{ SPAN("\x10\1k\x0d\x0d\0\0\0\2\0\x81x\2\xdf\xff\2\xff"), "x -1 0," },
	{ SPAN("\x11\1k\x0c\x0c\0\0\0\2\0\x81x\2\7\1\xff"), "x 7," },
	{ SPAN("\x12\1k\2\2\x0c\x0c\0\0\0\2\0\x81x\2\7\1\xff\1\1y"), "x,7,y," },
	{ SPAN("\x14\1k\x0c\x0c\0\0\0\2\0\x81x\2\7\1\xff"), "x,7," },
	{ SPAN("\x16\1k\1\5\1x\1y"), "x y 5," },
	{ SPAN("\x16\1k\1\1x\1y" TIME), "x y 4000000000000,", RDB_VALKEY_9 },
	{ SPAN("\x17\1k\x0e\x0e\0\0\0\3\0\x81x\2\7\1\5\1\xff"), "x 7 5," },
	{ SPAN("\x18\1k" TIME "\1\6\1x\1y"), "x y 4000000000005," },
	{ SPAN("\x19\1k" TIME "\x0e\x0e\0\0\0\3\0\x81x\2\7\1\5\1\xff"), "x 7 5," },
	{ SPAN("\x0f\1k" NODE "\1\1g\1\1\1" ID("\1") TIME "\2\1\1c" TIME "\1" ID("\1")),
	  ENTRIES "group g 1-1 1,consumer c,pending 1-1 2 c," },
	{ SPAN("\x1b\1k" NODE "\1\1\0\0\3\1\1g\2\1\2\2" ID("\1") TIME "\2" ID("\2") TIME
	       "\1\1\1c" TIME TIME "\1" ID("\1") "\1" ID("\2") "\5\7\1\1p\1\1m\3\1\1\0"),
	  ENTRIES "group g 2-1 2,consumer c,pending 1-1 2 c,released 2-1 1 ," },

	{ SPAN("\1\1k\0") },
	{ SPAN("\2\1k\2\1x\1x") },
	{ SPAN("\2\1k\x81\x7f\xff\xff\xff\xff\xff\xff\xff\1x") },
	{ SPAN("\0\1k\xc3\5\x80\xff\xff\xff\xff\0x\xe0\2\0") },
	{ SPAN("\3\1k\1\1x\xfd") },
	{ SPAN("\3\1k\2\1x\xfe\1x\xff") },
	{ SPAN("\4\1k\2\1x\1y\1x\1z") },
	{ SPAN("\5\1k\1\1x\0\0\0\0\0\0\xf8\x7f") },
	{ SPAN("\x0b\1k\x0c\2\0\0\0\2\0\0\0\5\0\5\0") },
	{ SPAN("\x10\1k\x0a\x0a\0\0\0\1\0\x81x\2\xff") },
	{ SPAN("\x14\1k\x0c\x0c\0\0\0\1\0\x81x\2\7\1\xff") },
	{ SPAN("\x0f\1k" NODE "\1\1g\1\1\1" ID("\1") TIME "\2\0") },
};

static struct rdb_limits limits = { .set = { 128, 64, 512 },
				    .hash = { 128, 64 },
				    .zset = { 128, 64 },
				    .stream = { 4096, 2 },
				    .window = { XSTREAM_WINDOW_USUAL, XSTREAM_WINDOW_USUAL } };

static void note(void *text, const struct span *fields, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		buffer_append(text, fields[i]);
		buffer_append(text, i + 1 < count ? SPAN(" ") : SPAN(","));
	}
}

static void describe_members(const struct entry *entry, struct buffer *text)
{
	struct members_iterator iterator = members_iterate(members_of(entry));
	char digits[INTEGER_TEXT_MAX];

	for (struct member member; members_next(&iterator, &member);)
		note(text,
		     (struct span[]){ member.name, member.value,
				      integer_text(digits, member.expiry_ms) },
		     entry->type == TYPE_HASH ? 3 : 1);
}

static struct buffer describe(const struct entry *entry)
{
	char digits[REAL_TEXT_MAX];
	struct buffer text = { 0 };
	struct zset_iterator zset;

	if (entry->type == TYPE_STRING) {
		buffer_append(&text, entry_value(entry));
	} else if (entry->type == TYPE_LIST) {
		for (size_t i = 0; i < list_length(entry); i++)
			note(&text, (struct span[]){ pack_text(list_at(entry, i), digits) }, 1);
	} else if (entry->type == TYPE_ZSET) {
		for (zset_iterate_all(&zset, entry); zset_next(&zset);)
			note(&text,
			     (struct span[]){ zset_name(&zset), real_text(digits, zset.score) }, 2);
	} else if (entry->type == TYPE_STREAM) {
		xstream_walk(entry, note, &text);
	} else {
		describe_members(entry, &text);
	}
	return text;
}

/* From an allocation of the exact size, so that a sanitizer sees any read past it. */
static struct key decode(struct span record, unsigned version)
{
	struct rdb_decoder decoder = { &limits, version };
	char *copy = mem_alloc(MAX(record.len, 1));
	struct rdb_reader reader = { copy, span_copy(copy, record) }, framer = reader;
	unsigned kind = rdb_read_unsigned(&reader, 1);
	struct key key = { 0 };

	rdb_read_string(&reader, NULL);
	rdb_decode_value(&decoder, &reader, kind, &key);
	rdb_frame_record(&(struct rdb_frame){ 0 }, &framer, version);
	if (key.entry) {
		assert_null(framer.error);
		assert_ptr_equal(framer.at, reader.at);
	}
	rdb_decoder_free(&decoder);
	mem_free(copy);
	return key;
}

/* In any order, since a table's depends on its history. */
static void assert_same_members(const struct entry *copy, const struct entry *original)
{
	struct members_iterator iterator = members_iterate(members_of(original));
	struct member field;

	assert_int_equal(members_count(copy), members_count(original));
	for (struct member member; members_next(&iterator, &member);) {
		assert_true(set_contains(copy, member.name));
		if (original->type != TYPE_HASH)
			continue;
		assert_true(hash_get(copy, member.name, 0, &field));
		assert_span_equal(field.value, member.value);
		assert_int_equal(field.expiry_ms, member.expiry_ms);
	}
}

/* Deletes the key. */
static void assert_round_trip(struct key *key, enum rdb_version version)
{
	struct buffer record = { 0 }, before = describe(key->entry);

	rdb_encode_entry(&(struct rdb_encoder){ &record, version, true }, key->entry, true);

	struct key copy = decode(buffer_span(&record), version);

	assert_non_null(copy.entry);

	struct buffer after = describe(copy.entry);

	assert_int_equal(copy.entry->type, key->entry->type);
	if (key->entry->form == FORM_OBJECT &&
	    (key->entry->type == TYPE_SET || key->entry->type == TYPE_HASH))
		assert_same_members(copy.entry, key->entry);
	else
		assert_span_equal(buffer_span(&after), buffer_span(&before));
	buffer_free(&record);
	buffer_free(&before);
	buffer_free(&after);
	key_delete(&copy);
	key_delete(key);
}

static void every_encoding_is_read_or_refused(UNUSED void **state)
{
	for (const struct sample *sample = samples; sample < samples + COUNT_OF(samples);
	     sample++) {
		struct key key = decode(sample->record, sample->version);

		if (!key.entry != !sample->value)
			fail_msg("sample %td", sample - samples);
		if (!key.entry)
			continue;

		struct buffer text = describe(key.entry);

		assert_span_equal(buffer_span(&text), span_of(sample->value));
		buffer_free(&text);
		assert_round_trip(&key, sample->version ? sample->version : RDB_NEWEST);
	}
	assert_int_equal(object_traits_in_use(), 0);
}

static void damage_gives_a_sound_value_or_none(UNUSED void **state)
{
	struct random random = { 1 };

	for (const struct sample *sample = samples; sample->value; sample++) {
		for (size_t round = 0; round < sample->record.len * 512; round++) {
			struct span record = { mem_strdup(sample->record), sample->record.len };
			char *bytes = (char *)record.data;

			bytes[round / 512] = (char)round;
			if (round & 256)
				bytes[random_below(&random, record.len)] =
					(char)random_next(&random);

			struct key key = decode(record, sample->version);

			if (key.entry)
				assert_round_trip(&key, RDB_NEWEST);
			mem_free(bytes);
		}
	}
}

static void records_are_framed_byte_by_byte(UNUSED void **state)
{
	for (const struct sample *sample = samples; sample->value; sample++) {
		struct rdb_frame frame = { 0 };

		for (size_t len = 0; len <= sample->record.len; len++) {
			struct span part = { sample->record.data, len };
			struct rdb_reader reader = rdb_reader_of(part);

			rdb_frame_record(&frame, &reader, sample->version);
			if (len == sample->record.len) {
				assert_null(reader.error);
				assert_int_equal(rdb_left(&reader), 0);
			} else {
				assert_ptr_equal(reader.error, rdb_cut_off);
				assert_null(decode(part, sample->version).entry);
			}
		}
	}
}

static void random_collections_come_back(UNUSED void **state)
{
	struct random random = { 2 };

	for (unsigned round = 0; round < 200; round++) {
		struct key keys[4] = { 0 };

		for (size_t left = 1 + random_below(&random, round % 2 ? 10 : 400); left; left--) {
			char digits[INTEGER_TEXT_MAX];
			int64_t number = (int64_t)random_next(&random) >> random_below(&random, 64);
			struct span text = integer_text(digits, number);
			double score = (double)number / 3;

			digits[0] = number % 3 ? digits[0] : 'x';
			list_push(&keys[0], LIST_RIGHT, text, limits.list);
			set_add(&keys[1], text, &limits.set);
			hash_set(&keys[2], text, text, round % 3 ? EXPIRY_NONE : (int64_t)left % 4,
				 &limits.hash);
			zset_add(&keys[3], text, &score, 0, limits.zset);
		}
		for (size_t i = 0; i < COUNT_OF(keys); i++)
			assert_round_trip(&keys[i], round & 2 ? RDB_VALKEY_9 : RDB_NEWEST);
	}
}

static void each_reader_gets_a_version_that_it_knows(UNUSED void **state)
{
	const char *cause = NULL;

	assert_int_equal(rdb_version_of_server(false, SPAN("7.0.15")), RDB_REDIS_7_0);
	assert_int_equal(rdb_version_of_server(false, SPAN("8.10.0")), RDB_REDIS_8_8);
	assert_int_equal(rdb_version_of_server(true, SPAN("8.1.0")), RDB_REDIS_7_2);
	assert_int_equal(rdb_version_for(0, false, RDB_VALKEY_9, &cause), RDB_REDIS_5);
	assert_int_equal(rdb_version_for(0, true, RDB_NEWEST, &cause), RDB_REDIS_7_0);
	assert_int_equal(rdb_version_for(TRAIT_CONSUMERS, false, RDB_REDIS_7_0, &cause),
			 RDB_REDIS_7_0);
	assert_int_equal(rdb_version_for(TRAIT_FIELD_EXPIRY, false, RDB_VALKEY_9, &cause),
			 RDB_VALKEY_9);
	assert_int_equal(rdb_version_for(TRAIT_IDEMPOTENCY, false, RDB_VALKEY_9, &cause), 0);
	assert_int_equal(rdb_version_for(TRAIT_FIELD_EXPIRY, false, RDB_REDIS_7_0, &cause), 0);
	assert_non_null(strstr(cause, "hash fields"));
}

static void the_checksum_is_crc64_jones(UNUSED void **state)
{
	assert_int_equal(rdb_checksum(rdb_checksum(0, SPAN("1234")), SPAN("56789")),
			 0xe9c6d914c4b8d9ca);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_encoding_is_read_or_refused),
		cmocka_unit_test(damage_gives_a_sound_value_or_none),
		cmocka_unit_test(records_are_framed_byte_by_byte),
		cmocka_unit_test(random_collections_come_back),
		cmocka_unit_test(each_reader_gets_a_version_that_it_knows),
		cmocka_unit_test(the_checksum_is_crc64_jones),
	};

	limits.list = list_limit_for(-2);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
