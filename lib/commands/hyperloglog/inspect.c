/* PFDEBUG and PFSELFTEST: the inside of a HyperLogLog, for tests. */
#include <math.h>

#include "commands/hyperloglog/family.h"
#include "types/hyperloglog/sparse.h"

#define SELF_TEST_ELEMENTS 1000000
/* Six standard errors of 1.04 / sqrt(HLL_REGISTERS). */
#define SELF_TEST_TOLERANCE 0.05

static bool make_dense(struct call *call, struct key *key)
{
	if (hll_is_dense(entry_value(key->entry)))
		return true;
	if (hll_make_dense(key, hll_options(call))) {
		reply_error(call, ERROR_HLL_DAMAGED);
		return false;
	}
	call_changed(call, key, EVENT_STRING, NULL);
	return true;
}

static void list_registers(struct call *call, struct key *key)
{
	struct hll_registers registers = { 0 };

	if (!make_dense(call, key))
		return;
	hll_gather(entry_value(key->entry), hll_options(call), &registers);
	reply_array(call, HLL_REGISTERS);
	for (unsigned i = 0; i < HLL_REGISTERS; i++)
		reply_integer(call, registers.values[i]);
}

static void list_runs(struct call *call, struct span value)
{
	struct buffer text = { 0 };

	if (hll_is_dense(value)) {
		reply_error(call, "ERR HLL encoding is not sparse");
		return;
	}
	for (size_t at = HLL_HEADER_BYTES; at < value.len;) {
		struct sparse_run run = sparse_run_at(value, at);
		const char *space = text.len ? " " : "";

		if (run.rank)
			buffer_printf(&text, "%sv:%u,%u", space, run.rank, run.length);
		else
			buffer_printf(&text, "%s%c:%u", space, value.data[at] & 0x40 ? 'Z' : 'z',
				      run.length);
		at += run.bytes;
	}
	reply_bulk(call, buffer_span(&text));
	buffer_free(&text);
}

static void choose_simd(struct call *call)
{
	bool on = argument_is(call, 2, "on");

	if (!on && !argument_is(call, 2, "off")) {
		reply_error(call, "ERR Argument must be ON or OFF");
		return;
	}
	hll_options(call)->simd = on ? hll_best_simd() : HLL_SCALAR;
	reply_status(call, hll_options(call)->simd ? "enabled" : "disabled");
}

static void inspect(struct call *call, struct key *key)
{
	bool dense = hll_is_dense(entry_value(key->entry));

	if (argument_is(call, 1, "getreg"))
		list_registers(call, key);
	else if (argument_is(call, 1, "decode"))
		list_runs(call, entry_value(key->entry));
	else if (argument_is(call, 1, "encoding"))
		reply_status(call, dense ? "dense" : "sparse");
	else if (!argument_is(call, 1, "todense"))
		reply_error(call, "ERR Unknown PFDEBUG subcommand '%.*s'",
			    SPAN_ARGS(call->argv[1], KIB));
	else if (make_dense(call, key))
		reply_integer(call, !dense);
}

static void debug(struct call *call)
{
	struct key key;

	if (argument_is(call, 1, "simd")) {
		choose_simd(call);
		return;
	}
	if (!hll_open(call, &key, 2, OPEN_WRITE))
		return;
	if (key.entry)
		inspect(call, &key);
	else
		reply_error(call, "ERR The specified key does not exist");
}

/* The node's own code, from sparse on, against the portable code, dense from the start. */
static const char *find_fault(struct call *call, struct key *usual, struct key *plain)
{
	const struct hll_options *options = hll_options(call), plain_options = { 0 };

	for (uint64_t added = 1, check = 1; added <= SELF_TEST_ELEMENTS; added++) {
		struct span element = { (const char *)&added, sizeof(added) };
		uint64_t count, plain_count;

		if (hll_add(usual, element, options) != hll_add(plain, element, &plain_options))
			return "the encodings disagree about a register";
		if (added < check)
			continue;
		check += check / 4 + 1;
		if (hll_count(entry_value(usual->entry), options, &count) ||
		    hll_count(entry_value(plain->entry), &plain_options, &plain_count) ||
		    count != plain_count)
			return "the encodings disagree about a count";
		if (fabs((double)count / (double)added - 1) > SELF_TEST_TOLERANCE)
			return "an estimate is too far from the truth";
		call_keep_alive(call);
	}
	return NULL;
}

static void self_test(struct call *call)
{
	struct key usual = { 0 }, plain = { 0 };

	hll_create(&usual);
	hll_create(&plain);

	const char *fault = find_fault(call, &usual, &plain);

	if (fault)
		reply_error(call, "TESTFAILED %s", fault);
	else
		reply_ok(call);
	key_delete(&usual);
	key_delete(&plain);
}

const struct command hll_inspect_commands[] = {
	{ "pfdebug", debug, .arity = 3,
	  .flags = CMD_WRITE | CMD_DENY_OOM | CMD_ADMIN | CMD_WHOLE_NODE,
	  .categories = ACL_HYPERLOGLOG, .keys = { KEY_AT(2, KEY_RW | KEY_ACCESS) },
	  .syntax = "<GETREG | DECODE | ENCODING | TODENSE | SIMD> key",
	  .summary = "Shows a HyperLogLog's registers or makes it dense; SIMD takes ON or OFF." },
	{ "pfselftest", self_test, .arity = 1, .flags = CMD_ADMIN, .categories = ACL_HYPERLOGLOG,
	  .summary = "Checks that the HyperLogLog encodings agree, and estimate well." },
	{ 0 },
};
