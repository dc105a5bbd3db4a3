/* Data that comes from outside: RESTORE, RDB and append-only files, and a primary's stream. */
#include <sched.h>
#include <sys/stat.h>

#include "log/frame.h"
#include "rdb/rdb.h"
#include "replication/state.h"
#include "subject.h"

#define PAYLOAD_FOOTER_BYTES 10
#define PIECE_IS_FRAMED 1
#define PIECE_RECONNECTS 2 /* the primary hangs up, and sends it on the next connection */
#define CONNECTIONS_MAX 4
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

/* Inline requests, one on each line, as RESP or as records. */
static void append_changes(struct buffer *changes, bool binary, const char *text)
{
	for (struct span lines = span_of(text); lines.len;) {
		uint32_t argc;
		struct span *argv = resp_split_line(fuzz_take_until(&lines, SPAN("\n")), &argc);

		if (binary)
			record_write(changes, opcode_of(argv[0]), argv, argc);
		else
			fuzz_append_request(changes, argv, argc);
		mem_free(argv);
	}
}

static struct buffer make_changes(bool binary)
{
	struct buffer changes = { 0 };

	append_changes(&changes, binary,
		       "SELECT 0\nMULTI\nSET a 1\nDEL b\nEXEC\nFLUSHDB\nPING a\nPUBLISH a b");
	append_changes(&changes, binary, subject_filling);
	if (binary)
		record_write_raw(&changes, SPAN("DEL a\r\n"),
				 (struct span[]){ SPAN("DEL"), SPAN("a") }, 2);
	return changes;
}

static void end_image(struct buffer *image)
{
	rdb_write_unsigned(image, RDB_END, 1);
	rdb_write_unsigned(image, 0, RDB_CHECKSUM_BYTES);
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
		end_image(&image);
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
	do {
		subject_turn();
		sched_yield();
	} while (link->state == LINK_ANSWERED || link->state == LINK_INSTALLING);
}

/* Pipes are dialled in order. The replica is spared its pause between attempts. */
static void await_dial(const struct pipe *pipe)
{
	struct link *link = &replication_of(subject.node)->link;

	while (!pipe->opened) {
		link->retry_ns = 0;
		link_schedule(link);
		subject_turn();
		sched_yield();
	}
}

/* Starts a replica. Whichever side ends a connection, the pieces that remain go to the next. */
static void act_as_primary(struct span input)
{
	struct pipe *primary = subject.pipes.all;

	ASSERT(subject_start("replicaof 192.0.2.1 6379"));
	await_dial(primary);
	for (struct piece piece; piece_next(&input, &piece);) {
		if (primary->closed || piece.options & PIECE_RECONNECTS) {
			if (primary == &subject.pipes.all[CONNECTIONS_MAX - 1])
				break;
			primary->hanging_up = true;
			await_dial(++primary);
		}
		send_as_primary(primary, piece);
	}
}

static void append_greeting(struct buffer *seed, uint8_t options, bool binary)
{
	piece_append(seed, options,
		     binary ? SPAN("+OK\r\n+OK\r\n+OK\r\n+OK\r\n+OK\r\n")
			    : SPAN("+OK\r\n+OK\r\n+OK\r\n-ERR\r\n+OK\r\n"));
}

/* The answer to PSYNC, and the stream that follows it. Frees both. */
static void append_answer(struct buffer *seed, bool binary, struct buffer *answer,
			  struct buffer *changes)
{
	if (binary)
		buffer_append(answer, FRAME_MARK);
	piece_append(seed, 0, buffer_span(answer));
	piece_append(seed, binary ? PIECE_IS_FRAMED : 0, buffer_span(changes));
	buffer_free(answer);
	buffer_free(changes);
}

static void append_full_copy(struct buffer *seed, bool binary, struct span image,
			     struct buffer *changes)
{
	struct buffer answer = { 0 };

	append_greeting(seed, 0, binary);
	buffer_printf(&answer, "+FULLRESYNC %040d 7\r\n", 1);
	if (binary)
		buffer_printf(&answer, "$EOF:%040d\r\n", 2);
	else
		buffer_printf(&answer, "$%zu\r\n", image.len);
	buffer_append(&answer, image);
	if (binary)
		buffer_printf(&answer, "%040d", 2);
	append_answer(seed, binary, &answer, changes);
}

/* The link breaks inside a transaction, and is resumed: perhaps by a primary with a new history. */
static void seed_resumption(bool was_binary, bool binary, bool branches)
{
	struct buffer seed = { 0 }, image = { 0 }, answer = { 0 }, changes = { 0 };

	buffer_printf(&image, "REDIS%04d", RDB_NEWEST);
	end_image(&image);
	append_changes(&changes, was_binary, "INCR a\nMULTI\nINCR a");
	append_full_copy(&seed, was_binary, buffer_span(&image), &changes);
	buffer_free(&image);

	append_greeting(&seed, PIECE_RECONNECTS, binary);
	buffer_printf(&answer, "+CONTINUE");
	if (branches)
		buffer_printf(&answer, " %040d", 3);
	buffer_printf(&answer, "\r\n");
	append_changes(&changes, binary, "MULTI\nINCR a\nEXEC");
	append_answer(&seed, binary, &answer, &changes);

	act_as_primary(buffer_span(&seed));
	ASSERT(span_equal(SUBJECT_CALL(SPAN("GET"), SPAN("a")), SPAN("$1\r\n2\r\n")));
	subject_stop();
	fuzz_seed_buffer(&seed);
}

static void prepare_replication(void)
{
	struct buffer image = make_image(), seed = { 0 };

	for (int binary = 0; binary < 2; binary++) {
		struct buffer changes = make_changes(binary);

		append_full_copy(&seed, binary, buffer_span(&image), &changes);
		fuzz_seed_buffer(&seed);
		seed_resumption(binary, binary, false);
		seed_resumption(!binary, binary, true);
	}
	buffer_free(&image);
}

static void run_replication(struct span input)
{
	act_as_primary(input);
	if (replication_of(subject.node)->link.state == LINK_UP)
		subject_use_keys();
	subject_stop();
}

const struct fuzz_target restore_target = { "restore", prepare_restore, run_restore };
const struct fuzz_target rdb_target = { "rdb", prepare_rdb, run_rdb };
const struct fuzz_target aof_target = { "aof", prepare_aof, run_aof };
const struct fuzz_target replication_target = { "replication", prepare_replication,
						run_replication };
