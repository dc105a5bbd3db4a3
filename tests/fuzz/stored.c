/* Data that comes from outside: RESTORE, RDB and append-only files, and a primary's stream. */
#include <sys/stat.h>

#include "log/frame.h"
#include "rdb/rdb.h"
#include "replication/state.h"
#include "subject.h"

#define PAYLOAD_FOOTER_BYTES 10
#define PIECE_IS_FRAMED 1
#define MANIFEST "file base seq 1 type b\nfile more seq 1 type i\n"

/* Each holds "a" and 1, or numbers. Shrike reads these forms, but never writes them. */
#define LISTPACK                 \
	"\x0c\x0c\0\0\0\2\0\x81" \
	"a\2\1\1\xff"
#define TIMED_LISTPACK           \
	"\x0e\x0e\0\0\0\3\0\x81" \
	"a\2\1\1\0\1\xff"
#define ZIPLIST "\x10\x10\0\0\0\x0d\0\0\0\2\0\0\1a\3\xf2\xff"
#define ZIPMAP        \
	"\7\1\1a\1\0" \
	"1\xff"
#define INTSET "\x0c\2\0\0\0\2\0\0\0\1\0\2\0"
#define FAR_TIME "\0\0\0\0\0\x10\0\0"
#define FOREIGN(kind, bytes)                   \
	{                                      \
		kind, bytes, sizeof(bytes) - 1 \
	}

static const struct foreign_value {
	enum rdb_kind kind;
	const char *bytes;
	size_t len;
} foreign_values[] = {
	FOREIGN(RDB_ZSET_TEXT_SCORES, "\1\1a\3"
				      "1.5"),
	FOREIGN(RDB_HASH_ZIPMAP, ZIPMAP),
	FOREIGN(RDB_SET_INTSET, INTSET),
	FOREIGN(RDB_LIST_ZIPLIST, ZIPLIST),
	FOREIGN(RDB_ZSET_ZIPLIST, ZIPLIST),
	FOREIGN(RDB_HASH_ZIPLIST, ZIPLIST),
	FOREIGN(RDB_LIST_ZIPLISTS, "\1" ZIPLIST),
	FOREIGN(RDB_SET_LISTPACK, LISTPACK),
	FOREIGN(RDB_ZSET_LISTPACK, LISTPACK),
	FOREIGN(RDB_HASH_LISTPACK, LISTPACK),
	FOREIGN(RDB_LIST_LISTPACKS, "\2\2" LISTPACK "\1\1a"),
	FOREIGN(RDB_HASH_TIMED_LISTPACK, FAR_TIME TIMED_LISTPACK),
};

static void append_foreign(struct buffer *out, const struct foreign_value *value, struct span name)
{
	rdb_write_unsigned(out, value->kind, 1);
	buffer_append(out, name);
	buffer_append(out, (struct span){ value->bytes, value->len });
}

/* The input is a payload without its version and checksum. */
static bool restore(struct span input)
{
	struct buffer payload = { 0 };

	buffer_append(&payload, input);
	rdb_seal_payload(&(struct rdb_encoder){ &payload, RDB_NEWEST });

	bool taken = span_equal(
		SUBJECT_CALL(SPAN("RESTORE"), SPAN("key"), SPAN("0"), buffer_span(&payload)),
		SPAN("+OK\r\n"));

	if (taken) {
		subject_use_keys();
		SUBJECT_CALL(SPAN("FLUSHALL"));
	}
	subject_hang_up();
	buffer_free(&payload);
	return taken;
}

static void prepare_restore(void)
{
	subject_start_for_good("");
	subject_fill();
	for (struct span keys = SPAN(SUBJECT_KEYS); keys.len;) {
		struct span reply = SUBJECT_CALL(SPAN("DUMP"), fuzz_take_until(&keys, SPAN(" ")));
		struct resp_element dump;

		ASSERT(resp_read_element(reply, &dump) > 0 && dump.type == '$' && !dump.null);
		fuzz_seed((struct span){ dump.text.data, dump.text.len - PAYLOAD_FOOTER_BYTES });
	}
	SUBJECT_CALL(SPAN("FLUSHALL"));
	for (size_t i = 0; i < COUNT_OF(foreign_values); i++) {
		struct buffer seed = { 0 };

		append_foreign(&seed, &foreign_values[i], SPAN(""));
		ASSERT(restore(buffer_span(&seed)));
		fuzz_seed_buffer(&seed);
	}
}

static void run_restore(struct span input)
{
	restore(input);
}

static struct buffer make_image(void)
{
	struct buffer image = { 0 };

	ASSERT(subject_start(""));
	subject_fill();
	SUBJECT_CALL(SPAN("FUNCTION"), SPAN("LOAD"),
		     SPAN("#!lua name=a\nredis.register_function('a', function() end)"));
	SUBJECT_CALL(SPAN("SAVE"));
	ASSERT(config_text_load("dump.rdb", &image) == 0);
	subject_stop();
	return image;
}

/* Some changes, as RESP or as records. */
static struct buffer make_changes(bool binary)
{
	struct buffer text = { 0 }, changes = { 0 };

	buffer_printf(&text,
		      "SELECT 0\nMULTI\nSET a 1\nDEL b\nEXEC\nFLUSHDB\nPING a\nPUBLISH a b\n%s",
		      subject_filling);
	for (struct span lines = buffer_span(&text); lines.len;) {
		uint32_t argc;
		struct span *argv = resp_split_line(fuzz_take_until(&lines, SPAN("\n")), &argc);

		if (binary)
			record_write(&changes, opcode_of(argv[0]), argv, argc);
		else
			fuzz_append_request(&changes, argv, argc);
		mem_free(argv);
	}
	if (binary)
		record_write_raw(&changes, SPAN("DEL a\r\n"),
				 (struct span[]){ SPAN("DEL"), SPAN("a") }, 2);
	buffer_free(&text);
	return changes;
}

static void load_and_use(const char *settings)
{
	if (subject_start(settings))
		subject_use_keys();
	subject_stop();
}

static void prepare_rdb(void)
{
	struct buffer image = make_image();

	fuzz_seed_buffer(&image);
	for (size_t i = 0; i < COUNT_OF(foreign_values); i++) {
		buffer_printf(&image, "REDIS%04d%c\1%c\1", RDB_NEWEST, RDB_IDLE, RDB_FREQUENCY);
		append_foreign(&image, &foreign_values[i], SPAN("\1k"));
		rdb_write_unsigned(&image, RDB_END, 1);
		rdb_write_unsigned(&image, 0, RDB_CHECKSUM_BYTES);
		fuzz_seed_buffer(&image);
	}
}

static void run_rdb(struct span input)
{
	fuzz_write_file("dump.rdb", input);
	load_and_use("");
}

static void prepare_aof(void)
{
	struct buffer image = make_image(), changes = make_changes(false), seed = { 0 };

	buffer_append(&changes, SPAN("#TS:1\r\n"));
	for (int with_image = 0; with_image < 2; with_image++) {
		piece_append(&seed, 0, SPAN(MANIFEST));
		piece_append(&seed, 1, buffer_span(with_image ? &image : &changes));
		piece_append(&seed, 2, buffer_span(&changes));
		fuzz_seed_buffer(&seed);
	}
	buffer_free(&image);
	buffer_free(&changes);
}

/* Each piece is a file. */
static void run_aof(struct span input)
{
	static const char *const paths[] = { "aof/log.manifest", "aof/base", "aof/more", "log" };

	ASSERT(mkdir("aof", 0700) == 0);
	for (struct piece piece; piece_next(&input, &piece);)
		fuzz_write_file(paths[piece.options % COUNT_OF(paths)], piece.bytes);
	load_and_use("appendonly yes\nappenddirname aof\nappendfilename log");
}

static void prepare_replication(void)
{
	struct buffer image = make_image(), text = { 0 }, seed = { 0 };

	for (int binary = 0; binary < 2; binary++) {
		struct buffer changes = make_changes(binary);

		buffer_printf(&text, "+OK\r\n+OK\r\n+OK\r\n%s\r\n+OK\r\n", binary ? "+OK" : "-ERR");
		piece_append(&seed, 0, buffer_span(&text));
		text.len = 0;
		buffer_printf(&text, "+FULLRESYNC %040d 7\r\n", 1);
		if (binary)
			buffer_printf(&text, "$EOF:%040d\r\n", 2);
		else
			buffer_printf(&text, "$%zu\r\n", image.len);
		buffer_append(&text, buffer_span(&image));
		if (binary)
			buffer_printf(&text, "%040d%c", 2, OPCODE_FRAME);
		piece_append(&seed, 0, buffer_span(&text));
		piece_append(&seed, binary ? PIECE_IS_FRAMED : 0, buffer_span(&changes));
		fuzz_seed_buffer(&seed);
		buffer_free(&text);
		buffer_free(&changes);
	}
	buffer_free(&image);
}

static void send_as_primary(struct pipe *primary, struct piece piece)
{
	const struct link *link = &replication_of(subject.node)->link;
	bool is_framed = piece.options & PIECE_IS_FRAMED;
	char head[FRAME_HEAD_BYTES_MAX];

	if (is_framed)
		buffer_append(&primary->input,
			      (struct span){ head, frame_write_head(head, piece.bytes) - head });
	buffer_append(&primary->input, piece.bytes);
	if (is_framed)
		buffer_append(&primary->input, FRAME_MARK);
	do
		subject_turn();
	while (link->state == LINK_ANSWERED || link->state == LINK_INSTALLING);
}

static void run_replication(struct span input)
{
	struct pipe *primary = &subject.pipes.all[0];

	ASSERT(subject_start("replicaof 192.0.2.1 6379"));
	while (!primary->opened) {
		link_schedule(&replication_of(subject.node)->link);
		subject_turn();
	}
	for (struct piece piece; !primary->closed && piece_next(&input, &piece);)
		send_as_primary(primary, piece);
	if (replication_of(subject.node)->link.state == LINK_UP)
		subject_use_keys();
	subject_stop();
}

const struct fuzz_target restore_target = { "restore", prepare_restore, run_restore };
const struct fuzz_target rdb_target = { "rdb", prepare_rdb, run_rdb };
const struct fuzz_target aof_target = { "aof", prepare_aof, run_aof };
const struct fuzz_target replication_target = { "replication", prepare_replication,
						run_replication };
