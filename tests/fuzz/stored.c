/* Data that comes from outside: RESTORE, RDB and append-only files, and a primary's stream. */
#include <sys/stat.h>

#include "log/frame.h"
#include "rdb/rdb.h"
#include "replication/state.h"
#include "subject.h"

#define PAYLOAD_FOOTER_BYTES 10
#define PIECE_IS_FRAMED 1
#define MANIFEST "file base seq 1 type b\nfile more seq 1 type i\n"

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
}

/* The input is a payload without its version and checksum. */
static void run_restore(struct span input)
{
	struct buffer payload = { 0 };

	buffer_append(&payload, input);
	buffer_append(&payload, (struct span){ (char[]){ RDB_NEWEST, 0 }, 2 });

	uint64_t checksum = rdb_checksum(0, buffer_span(&payload));

	memcpy(buffer_extend(&payload, sizeof(checksum)), &checksum, sizeof(checksum));
	if (span_equal(SUBJECT_CALL(SPAN("RESTORE"), SPAN("key"), SPAN("0"), buffer_span(&payload)),
		       SPAN("+OK\r\n"))) {
		subject_use_keys();
		SUBJECT_CALL(SPAN("FLUSHALL"));
	}
	subject_hang_up();
	buffer_free(&payload);
}

static struct buffer make_image(void)
{
	struct buffer image = { 0 };

	ASSERT(subject_start(""));
	subject_fill();
	SUBJECT_CALL(SPAN("SAVE"));
	ASSERT(config_text_load("dump.rdb", &image) == 0);
	subject_stop();
	return image;
}

/* Some changes, as RESP or as records. */
static struct buffer make_changes(bool binary)
{
	struct buffer text = { 0 }, changes = { 0 };

	buffer_printf(&text, "SELECT 0\nMULTI\nSET a 1\nDEL b\nEXEC\nFLUSHDB\n%s", subject_filling);
	for (struct span lines = buffer_span(&text); lines.len;) {
		uint32_t argc;
		struct span *argv = resp_split_line(fuzz_take_until(&lines, SPAN("\n")), &argc);

		if (binary)
			record_write(&changes, opcode_of(argv[0]), argv, argc);
		else
			fuzz_append_request(&changes, argv, argc);
		mem_free(argv);
	}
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
