#include "rdb/frame.h"

#define FIRST_CHECKSUMMED_VERSION 5

/*
 * What follows each kind's byte. `s` is a string, `n` a length, `d` a score as text, `i` a stream's
 * id and a digit so many bytes. Brackets are a count, and then their contents that many times.
 */
static const char *const layouts[UINT8_MAX + 1] = {
	[RDB_STRING] = "ss",
	[RDB_LIST] = "s(s)",
	[RDB_SET] = "s(s)",
	[RDB_ZSET_TEXT_SCORES] = "s(sd)",
	[RDB_HASH] = "s(ss)",
	[RDB_ZSET] = "s(s8)",
	[RDB_MODULE_DRAFT] = "sn",
	[RDB_MODULE] = "sn",
	[RDB_HASH_ZIPMAP] = "ss",
	[RDB_LIST_ZIPLIST] = "ss",
	[RDB_SET_INTSET] = "ss",
	[RDB_ZSET_ZIPLIST] = "ss",
	[RDB_HASH_ZIPLIST] = "ss",
	[RDB_LIST_ZIPLISTS] = "s(s)",
	[RDB_STREAM] = "s(ss)nnn(snn(i8n)(s8(i)))",
	[RDB_HASH_LISTPACK] = "ss",
	[RDB_ZSET_LISTPACK] = "ss",
	[RDB_LIST_LISTPACKS] = "s(ns)",
	[RDB_STREAM_COUNTED] = "s(ss)nnnnnnnn(snnn(i8n)(s8(i)))",
	[RDB_SET_LISTPACK] = "ss",
	[RDB_STREAM_ACTIVITY] = "s(ss)nnnnnnnn(snnn(i8n)(s88(i)))",
	[RDB_HASH_TIMED_DRAFT] = "s(nss)",
	[RDB_HASH_TIMED_LISTPACK_DRAFT] = "ss",
	[RDB_HASH_TIMED] = "s8(nss)",
	[RDB_HASH_TIMED_LISTPACK] = "s8s",
	[RDB_STREAM_RECEIPTS] = "s(ss)nnnnnnnn(snnn(i8n)(s88(i)))nn(s(snn))nn",
	[RDB_STREAM_RELEASES] = "s(ss)nnnnnnnn(snnn(i8n)(s88(i))(i))nn(s(snn))nn",
	[RDB_SLOT_SIZES] = "nnn",
	[RDB_FUNCTION] = "s",
	[RDB_MODULE_AUX] = "n",
	[RDB_IDLE] = "n",
	[RDB_FREQUENCY] = "1",
	[RDB_AUX] = "ss",
	[RDB_SIZES] = "nn",
	[RDB_EXPIRY_MS] = "8",
	[RDB_EXPIRY_S] = "4",
	[RDB_SELECT] = "n",
	[RDB_END] = "8",
};

static const char *layout_of(uint8_t kind, unsigned version)
{
	if (kind == RDB_HASH_TIMED_VALKEY && version == RDB_VALKEY_9)
		return "s(ss8)";
	if (kind == RDB_END && version < FIRST_CHECKSUMMED_VERSION)
		return "";
	return layouts[kind];
}

static const char *why_unknown(unsigned kind, unsigned version)
{
	if (kind == RDB_KEY_METADATA)
		return version == RDB_VALKEY_9 ? "an unfinished slot import is not supported"
					       : "a module's metadata on a key is not supported";
	if (kind == RDB_FUNCTION_DRAFT)
		return "functions from a release candidate of Redis 7.0 are not supported";
	return kind == RDB_ARRAY ? "the array type is not supported"
				 : "a record is of an unknown type";
}

static const char *past_loop(const char *step)
{
	for (unsigned depth = 1; depth; step++)
		depth += (*step == '(') - (*step == ')');
	return step;
}

/* Returns the next step. It changes the frame only if the reader has not failed. */
static const char *take_step(struct rdb_frame *frame, struct rdb_reader *reader, const char *step)
{
	uint64_t count;

	switch (*step) {
	case 's':
		rdb_read_string(reader, NULL);
		break;
	case 'n':
		rdb_read_length(reader);
		break;
	case 'd':
		count = rdb_read_unsigned(reader, 1);
		rdb_read_bytes(reader, count < RDB_SCORE_NAN ? count : 0);
		break;
	case 'i':
		rdb_read_bytes(reader, RDB_STREAM_ID_BYTES);
		break;
	case '(':
		count = rdb_read_length(reader);
		if (!count)
			return past_loop(step + 1);
		frame->loops[frame->depth].first_step = step + 1;
		frame->loops[frame->depth++].left = count;
		break;
	case ')':
		if (--frame->loops[frame->depth - 1].left)
			return frame->loops[frame->depth - 1].first_step;
		frame->depth--;
		break;
	default:
		rdb_read_bytes(reader, *step - '0');
	}
	return step + 1;
}

void rdb_frame_record(struct rdb_frame *frame, struct rdb_reader *reader, unsigned version)
{
	const char *start = reader->at, *step = frame->step;

	if (!step) {
		if (!rdb_expect(reader, rdb_left(reader), rdb_cut_off))
			return;
		step = layout_of((uint8_t)*start, version);
		if (UNLIKELY(!step)) {
			rdb_fail(reader, why_unknown((uint8_t)*start, version));
			return;
		}
		frame->offset = 1;
	}
	reader->at += frame->offset;
	while (*step) {
		const char *before = reader->at, *next = take_step(frame, reader, step);

		if (UNLIKELY(reader->error)) {
			frame->step = step;
			frame->offset = before - start;
			return;
		}
		step = next;
	}
	frame->step = NULL;
}

void rdb_module_name(char name[RDB_MODULE_NAME_BYTES + 1], uint64_t id)
{
	static const char letters[] =
		"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";

	for (unsigned i = 0; i < RDB_MODULE_NAME_BYTES; i++, id <<= 6)
		name[i] = letters[id >> 58];
	name[RDB_MODULE_NAME_BYTES] = '\0';
}

unsigned rdb_read_magic(struct rdb_reader *reader)
{
	struct span magic = rdb_read_bytes(reader, RDB_MAGIC_BYTES);
	bool valkey = magic.len && memcmp(magic.data, "VALKEY", 6) == 0;
	unsigned version = 0;

	if (!magic.len || (!valkey && memcmp(magic.data, "REDIS", 5) != 0))
		return 0;
	for (size_t i = 5 + valkey; i < magic.len; i++) {
		if (magic.data[i] < '0' || magic.data[i] > '9')
			return 0;
		version = version * 10 + (magic.data[i] - '0');
	}
	return valkey == (version >= RDB_VALKEY_9) ? version : 0;
}
