#include "log/log.h"
#include "unit.h"

#define SET_RESP "*3\r\n$3\r\nSET\r\n$1\r\nk\r\n$0\r\n\r\n"
#define ODD_SET_RESP "*3\r\n$3\r\nSeT\r\n$1\r\nk\r\n$0\r\n\r\n"
#define PUBLISH_RESP "*3\r\n$7\r\npublish\r\n$1\r\nk\r\n$1\r\nm\r\n"
#define SELECT_RESP "*2\r\n$6\r\nSELECT\r\n$1\r\n7\r\n"

static void ignore_wake(UNUSED struct log_reader *reader)
{
}

static struct log_point append(struct log *log, struct span name, struct span value, int db)
{
	struct buffer record = { 0 };
	size_t resp_len = record_write(&record, opcode_of(name),
				       (struct span[]){ name, SPAN("k"), value }, 3);
	struct log_point end =
		log_append(log, &(struct log_entry){ buffer_span(&record), resp_len, db, db });

	buffer_free(&record);
	return end;
}

static struct buffer drain(struct log *log, struct log_reader *reader,
			   enum record_audience audience)
{
	struct buffer text = { 0 };

	while (log_has_more(log, reader))
		records_to_resp(&text, log_read(log, reader).records, audience);
	return text;
}

static void records_turn_back_into_the_same_resp(UNUSED void **state)
{
	struct log *log = log_create();
	struct log_reader replica = { .wake = ignore_wake }, disk = { .wake = ignore_wake };

	log_attach(log, &replica);
	log_attach(log, &disk);
	append(log, SPAN("SET"), SPAN(""), 7);
	append(log, SPAN("publish"), SPAN("m"), -1);
	append(log, SPAN("SeT"), SPAN(""), 7);

	struct buffer text = drain(log, &replica, RECORDS_FOR_REPLICA);

	assert_span_equal(buffer_span(&text), SPAN(SELECT_RESP SET_RESP PUBLISH_RESP ODD_SET_RESP));
	assert_int_equal(log_end(log).offset, text.len);
	buffer_free(&text);
	text = drain(log, &disk, RECORDS_FOR_DISK);
	assert_span_equal(buffer_span(&text), SPAN(SELECT_RESP SET_RESP ODD_SET_RESP));
	buffer_free(&text);
	log_destroy(log);
}

static void a_cut_record_is_refused(UNUSED void **state)
{
	struct buffer bytes = { 0 };
	struct record record;

	record_write(&bytes, OPCODE_LITERAL, (struct span[]){ SPAN("COPY"), SPAN("a"), SPAN("b") },
		     3);
	for (size_t len = 0; len < bytes.len; len++)
		assert_int_equal(record_read((struct span){ bytes.data, len }, &record, NULL, 0),
				 -EPROTO);
	assert_int_equal(record_read(buffer_span(&bytes), &record, NULL, 0), 0);
	buffer_free(&bytes);
}

static void history_is_kept_for_readers_and_for_the_backlog(UNUSED void **state)
{
	enum {
		APPENDS = 2000,
		BACKLOG_BYTES = 1000000
	};
	static const char value[20000];
	struct log *log = log_create();
	struct log_reader slow = { .wake = ignore_wake }, late = { .wake = ignore_wake };
	struct random random = { 1 };
	uint64_t offsets[APPENDS];

	log_attach(log, &slow);
	for (int i = 0; i < APPENDS; i++) {
		size_t len = random_below(&random, i % 3 ? 100 : sizeof(value));

		offsets[i] = append(log, SPAN("SET"), (struct span){ value, len }, i % 2).offset;
		log_trim(log, BACKLOG_BYTES);
	}

	uint64_t end = offsets[APPENDS - 1];
	struct buffer text = drain(log, &slow, RECORDS_FOR_REPLICA);

	assert_int_equal(text.len, end);
	assert_in_range(log_trim(log, BACKLOG_BYTES), BACKLOG_BYTES * 9 / 10, 2 * BACKLOG_BYTES);
	assert_int_equal(log_attach_at(log, &late, offsets[0]), -ERANGE);
	assert_int_equal(log_attach_at(log, &late, end - 1), -ERANGE);
	assert_int_equal(log_attach_at(log, &late, end + 1), -ERANGE);
	for (int i = APPENDS - 1; end - offsets[i] <= BACKLOG_BYTES; i--) {
		assert_int_equal(log_attach_at(log, &late, offsets[i]), 0);

		struct buffer rest = drain(log, &late, RECORDS_FOR_REPLICA);

		assert_span_equal(buffer_span(&rest), span_skip(buffer_span(&text), offsets[i]));
		buffer_free(&rest);
		log_detach(log, &late);
	}
	log_restart(log, 5, 0);
	assert_int_equal(log_attach_at(log, &late, end), -ERANGE);
	assert_int_equal(log_start(log).offset, 5);
	buffer_free(&text);
	log_destroy(log);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(records_turn_back_into_the_same_resp),
		cmocka_unit_test(a_cut_record_is_refused),
		cmocka_unit_test(history_is_kept_for_readers_and_for_the_backlog),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
