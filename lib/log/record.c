#include "log/record.h"

#define LOCAL_ARGUMENTS 16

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

size_t record_write(struct buffer *out, unsigned opcode, const struct span *argv, uint32_t argc)
{
	uint32_t first = opcode != OPCODE_LITERAL;
	size_t resp_len = header_len(argc);

	for (uint32_t i = 0; i < argc; i++)
		resp_len += bulk_len(argv[i]);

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

void record_write_wrapped(struct buffer *out, unsigned opcode, struct span bytes)
{
	char *at = buffer_reserve(out, 1 + VARINT_BYTES_MAX + bytes.len);

	out->len = span_copy(varint_put(varint_put(at, opcode), bytes.len), bytes) - out->data;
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

	if ((!named && record->opcode != OPCODE_LITERAL) || !varint_take(input, &count) ||
	    count > MIN(input->len, INT32_MAX) || count + named == 0)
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
	if (UNLIKELY(opcode == OPCODE_RAW || opcode == OPCODE_LOCAL)) {
		if (!take_bytes(&rest, &record->wrapped))
			return -EPROTO;
		record->resp_len = opcode == OPCODE_RAW ? record->wrapped.len : 0;
	} else if (!take_arguments(&rest, record, argv, room)) {
		return -EPROTO;
	}
	record->len = input.len - rest.len;
	return 0;
}

static char *write_header(char *at, char type, uint64_t count)
{
	*at = type;
	return mempcpy(integer_write_unsigned(at + 1, count), "\r\n", 2);
}

static void write_resp(struct buffer *out, const struct record *record, const struct span *argv)
{
	char *at = write_header(buffer_extend(out, record->resp_len), '*', record->argc);

	for (uint32_t i = 0; i < record->argc; i++)
		at = mempcpy(span_copy(write_header(at, '$', argv[i].len), argv[i]), "\r\n", 2);
}

static bool changes_no_data(struct span name)
{
	return span_is(name, "ping") || span_is(name, "replconf") || span_is(name, "publish") ||
	       span_is(name, "spublish");
}

void records_to_resp(struct buffer *out, struct span records, enum record_audience audience)
{
	for (struct record record; records.len; records = span_skip(records, record.len)) {
		struct span few[LOCAL_ARGUMENTS], *argv = few;

		ASSERT(record_read(records, &record, few, LOCAL_ARGUMENTS) == 0);
		if (record.argc > LOCAL_ARGUMENTS) {
			argv = mem_alloc(record.argc * sizeof(*argv));
			record_read(records, &record, argv, record.argc);
		}
		if (record.opcode == OPCODE_RAW && audience == RECORDS_FOR_REPLICA)
			buffer_append(out, record.wrapped);
		else if (record.opcode == OPCODE_LOCAL && audience == RECORDS_FOR_DISK)
			records_to_resp(out, record.wrapped, audience);
		else if (record.argc &&
			 (audience == RECORDS_FOR_REPLICA || !changes_no_data(argv[0])))
			write_resp(out, &record, argv);
		if (argv != few)
			mem_free(argv);
	}
}
