#include "log/record.h"

/* Of "*3\r\n" or "$16\r\n". */
static size_t header_len(uint64_t count)
{
	size_t len = 4;

	for (; count >= 10; count /= 10)
		len++;
	return len;
}

static size_t bulk_len(struct span argument)
{
	return header_len(argument.len) + argument.len + 2;
}

size_t record_resp_len(const struct span *argv, uint32_t argc)
{
	size_t resp_len = header_len(argc);

	for (uint32_t i = 0; i < argc; i++)
		resp_len += bulk_len(argv[i]);
	return resp_len;
}

size_t record_write(struct buffer *out, unsigned opcode, const struct span *argv, uint32_t argc)
{
	uint32_t first = opcode >= OPCODE_NAMED;
	size_t resp_len = record_resp_len(argv, argc);

	/* A record is never longer than its RESP. */
	char *at = varint_put(varint_put(buffer_reserve(out, resp_len), opcode), argc - first);

	for (uint32_t i = first; i < argc; i++)
		at = span_copy(varint_put(at, argv[i].len), argv[i]);
	out->len = at - out->data;
	return resp_len;
}

size_t record_write_select(struct buffer *out, unsigned db)
{
	char text[INTEGER_TEXT_MAX];

	return record_write(out, OPCODE_SELECT,
			    (struct span[]){ SPAN("SELECT"), integer_text(text, db) }, 2);
}

static void write_bytes(struct buffer *out, struct span bytes)
{
	char *at = buffer_reserve(out, VARINT_BYTES_MAX + bytes.len);

	out->len = span_copy(varint_put(at, bytes.len), bytes) - out->data;
}

void record_write_local(struct buffer *out, struct span records)
{
	*(char *)buffer_extend(out, 1) = OPCODE_LOCAL;
	write_bytes(out, records);
}

void record_write_raw(struct buffer *out, struct span bytes, const struct span *argv, uint32_t argc)
{
	record_write(out, OPCODE_RAW, argv, argc);
	write_bytes(out, bytes);
}

static ALWAYS_INLINE bool take_bytes(struct span *input, struct span *bytes)
{
	uint64_t len;

	if (!varint_take(input, &len) || len > input->len)
		return false;
	*bytes = (struct span){ input->data, len };
	*input = span_skip(*input, len);
	return true;
}

static ALWAYS_INLINE bool take_arguments(struct span *input, struct record *record,
					 struct span *argv, uint32_t room)
{
	struct span argument = opcode_name(record->opcode);
	bool named = argument.len;
	uint64_t count;

	if ((!named && record->opcode != OPCODE_LITERAL && record->opcode != OPCODE_RAW) ||
	    !varint_take(input, &count) || count > MIN(input->len, INT32_MAX) ||
	    (count == 0 && record->opcode == OPCODE_LITERAL))
		return false;
	record->argc = count + named;
	record->resp_len = header_len(record->argc);
	for (uint32_t i = 0; i < record->argc; i++) {
		if (i >= named && !take_bytes(input, &argument))
			return false;
		record->resp_len += bulk_len(argument);
		if (record->argc <= room)
			argv[i] = argument;
	}
	return true;
}

int record_read(struct span input, struct record *record, struct span *argv, uint32_t room)
{
	struct span rest = input;
	uint64_t opcode;

	if (!varint_take(&rest, &opcode) || opcode > UINT16_MAX)
		return -EPROTO;
	*record = (struct record){ .opcode = opcode };
	if (opcode != OPCODE_LOCAL && !take_arguments(&rest, record, argv, room))
		return -EPROTO;
	if (UNLIKELY(opcode == OPCODE_RAW || opcode == OPCODE_LOCAL)) {
		if (!take_bytes(&rest, &record->wrapped))
			return -EPROTO;
		record->resp_len = opcode == OPCODE_RAW ? record->wrapped.len : 0;
	}
	record->len = input.len - rest.len;
	return 0;
}

static char *write_header(char *at, char type, uint64_t count)
{
	*at = type;
	return mempcpy(integer_write_unsigned(at + 1, count), "\r\n", 2);
}

static int write_resp(struct buffer *out, const struct record *record, const struct span *argv)
{
	size_t len = record->opcode == OPCODE_RAW ? record_resp_len(argv, record->argc)
						  : record->resp_len;

	if (UNLIKELY(out->capacity - out->len < len) && buffer_try_reserve(out, len))
		return -ENOMEM;

	char *at = write_header(buffer_extend(out, len), '*', record->argc);

	for (uint32_t i = 0; i < record->argc; i++)
		at = mempcpy(span_copy(write_header(at, '$', argv[i].len), argv[i]), "\r\n", 2);
	return 0;
}

static bool changes_no_data(struct span name)
{
	return span_is(name, "ping") || span_is(name, "replconf") || span_is(name, "publish") ||
	       span_is(name, "spublish");
}

void record_cursor_end(struct record_cursor *cursor)
{
	if (UNLIKELY(cursor->argv != cursor->few))
		mem_free(cursor->argv);
	cursor->argv = cursor->few;
}

bool record_next(struct record_cursor *cursor)
{
	struct record *record = &cursor->record;

	record_cursor_end(cursor);
	if (cursor->rest.len == 0)
		return false;
	ASSERT(record_read(cursor->rest, record, cursor->few, COUNT_OF(cursor->few)) == 0);
	if (UNLIKELY(record->argc > COUNT_OF(cursor->few))) {
		cursor->argv = mem_alloc(record->argc * sizeof(*cursor->argv));
		record_read(cursor->rest, record, cursor->argv, record->argc);
	}
	cursor->rest = span_skip(cursor->rest, record->len);
	return true;
}

int record_to_resp(struct buffer *out, const struct record_cursor *cursor,
		   enum record_audience audience)
{
	const struct record *record = &cursor->record;

	if (record->opcode == OPCODE_RAW && audience == RECORDS_FOR_REPLICA) {
		buffer_append(out, record->wrapped);
		return 0;
	}
	if (record->opcode == OPCODE_LOCAL && audience == RECORDS_FOR_DISK)
		return records_to_resp(out, record->wrapped, audience);
	if (record->argc && (audience == RECORDS_FOR_REPLICA || !changes_no_data(cursor->argv[0])))
		return write_resp(out, record, cursor->argv);
	return 0;
}

int records_to_resp(struct buffer *out, struct span records, enum record_audience audience)
{
	struct record_cursor cursor = { records };
	int result = 0;

	while (!result && record_next(&cursor))
		result = record_to_resp(out, &cursor, audience);
	record_cursor_end(&cursor);
	return result;
}
