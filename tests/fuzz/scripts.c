/* The cmsgpack and struct modules, as a script calls them. */
#include "subject.h"

static const char msgpack_script[] = "pcall(cmsgpack.unpack_one, ARGV[1], 1)\n"
				     "pcall(cmsgpack.unpack_limit, ARGV[1], 2, #ARGV[1] % 5)\n"
				     "local values = {cmsgpack.unpack(ARGV[1])}\n"
				     "return {cmsgpack.pack(unpack(values)), values}";

static const char struct_script[] = "pcall(struct.size, ARGV[1])\n"
				    "pcall(struct.pack, ARGV[1], ARGV[2], ARGV[2], ARGV[2])\n"
				    "pcall(struct.unpack, ARGV[1], ARGV[2], tonumber(ARGV[2]))\n"
				    "return struct.pack(ARGV[1], struct.unpack(ARGV[1], ARGV[2]))";

static void prepare_msgpack(void)
{
	struct resp_element packed;

	subject_start_for_good("");

	struct span reply = SUBJECT_CALL(
		SPAN("EVAL"),
		SPAN("return cmsgpack.pack({1, -200, 2^40, 0.1, true, {a = {}}}, ('a'):rep(40))"),
		SPAN("0"));

	ASSERT(resp_read_element(reply, &packed) > 0 && packed.type == '$');
	fuzz_seed(packed.text);
}

static void run_msgpack(struct span input)
{
	SUBJECT_CALL(SPAN("EVAL"), span_of(msgpack_script), SPAN("0"), input);
	subject_hang_up();
}

static void prepare_struct(void)
{
	subject_start_for_good("");
	fuzz_seed(SPAN(">!4bBhHi3I8xc2\n0123456789012345678901234567890123456789"));
	fuzz_seed(SPAN("<Bc0sfdlLT\n\2abtext\0 0123456789012345678901234567890123456789"));
}

/* A format, a line break, and the data. */
static void run_struct(struct span input)
{
	struct span format = fuzz_take_until(&input, SPAN("\n"));

	SUBJECT_CALL(SPAN("EVAL"), span_of(struct_script), SPAN("0"), format, input);
	subject_hang_up();
}

const struct fuzz_target msgpack_target = { "msgpack", prepare_msgpack, run_msgpack };
const struct fuzz_target struct_target = { "struct", prepare_struct, run_struct };
