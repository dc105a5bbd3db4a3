/* BITFIELD: integers of any width at any position of a string. */
#include "commands/bitmap/bitmap.h"

enum action {
	ACTION_GET,
	ACTION_SET,
	ACTION_INCRBY,
	ACTION_OVERFLOW,
	ACTION_UNKNOWN
};
enum overflow {
	OVERFLOW_WRAP,
	OVERFLOW_SATURATE,
	OVERFLOW_FAIL
};

static const struct {
	const char *name;
	uint32_t operands;
} actions[] = { { "get", 2 }, { "set", 3 }, { "incrby", 3 }, { "overflow", 1 } };

struct step {
	enum action action;
	enum overflow overflow; /* carries over from one step to the next */
	bool is_signed;
	unsigned width;
	uint64_t offset;
	int64_t amount;
};

/* What the steps need, learned before any of them runs. */
struct plan {
	size_t replies;
	uint64_t written_bits; /* up to the end of the furthest field that is written */
};

/* The action at `at`, if all its operands are there. */
static enum action action_at(const struct span *argv, uint32_t argc, uint32_t at)
{
	for (enum action action = 0; action < ACTION_UNKNOWN; action++)
		if (span_is(argv[at], actions[action].name) && at + actions[action].operands < argc)
			return action;
	return ACTION_UNKNOWN;
}

static bool read_overflow(struct call *call, uint32_t index, enum overflow *overflow)
{
	if (argument_is(call, index, "wrap"))
		*overflow = OVERFLOW_WRAP;
	else if (argument_is(call, index, "sat"))
		*overflow = OVERFLOW_SATURATE;
	else if (argument_is(call, index, "fail"))
		*overflow = OVERFLOW_FAIL;
	else
		reply_error(call, "ERR Invalid OVERFLOW type specified");
	return !call_failed(call);
}

static bool read_type(struct call *call, struct span text, struct step *step)
{
	int64_t width;

	step->is_signed = text.len && text.data[0] == 'i';
	if (!text.len || (!step->is_signed && text.data[0] != 'u') ||
	    !integer_parse(span_skip(text, 1), &width) || width < 1 ||
	    width > 63 + step->is_signed) {
		reply_error(call, "ERR Invalid bitfield type. Use something like i16 u8. "
				  "Note that u64 is not supported but i64 is.");
		return false;
	}
	step->width = width;
	return true;
}

/* Reads the step at `*at` and moves past it, or replies with an error. */
static bool read_step(struct call *call, uint32_t *at, struct step *step)
{
	uint32_t first = *at + 1;

	step->action = action_at(call->argv, call->argc, *at);
	if (step->action == ACTION_UNKNOWN) {
		reply_error(call, ERROR_SYNTAX);
		return false;
	}
	*at = first + actions[step->action].operands;
	if (step->action == ACTION_OVERFLOW)
		return read_overflow(call, first, &step->overflow);
	return read_type(call, call->argv[first], step) &&
	       argument_bit_offset(call, first + 1, step->width, &step->offset) &&
	       (step->action == ACTION_GET || argument_integer(call, first + 2, &step->amount));
}

static bool read_plan(struct call *call, struct plan *plan)
{
	struct step step = { 0 };

	for (uint32_t at = 2; at < call->argc;) {
		if (!read_step(call, &at, &step))
			return false;
		plan->replies += step.action != ACTION_OVERFLOW;
		if (step.action == ACTION_SET || step.action == ACTION_INCRBY)
			plan->written_bits = MAX(plan->written_bits, step.offset + step.width);
	}
	return true;
}

/* The value of the low bits, as a field of the step's type. */
static int64_t wrap(const struct step *step, uint64_t bits)
{
	unsigned spare = 64 - step->width;

	bits <<= spare;
	return step->is_signed ? (int64_t)bits >> spare : (int64_t)(bits >> spare);
}

/* Returns false if the result does not fit and the step is to fail. */
static bool new_value(const struct step *step, int64_t old, int64_t *value)
{
	int64_t most = (UINT64_C(1) << (step->width - step->is_signed)) - 1;
	int64_t least = step->is_signed ? -most - 1 : 0;
	__int128 exact = step->amount;

	if (step->action == ACTION_INCRBY)
		exact += old;
	else if (!step->is_signed)
		exact = (uint64_t)step->amount;
	*value = step->overflow == OVERFLOW_WRAP ? wrap(step, (uint64_t)exact)
						 : (int64_t)MIN(MAX(exact, least), most);
	return step->overflow != OVERFLOW_FAIL || *value == exact;
}

/* Replies to every step. `writable` is the value's bytes, if any step writes. */
static void run_steps(struct call *call, struct span value, char *writable, bool *wrote,
		      bool *altered)
{
	struct step step = { 0 };

	for (uint32_t at = 2; at < call->argc && read_step(call, &at, &step);) {
		if (step.action == ACTION_OVERFLOW)
			continue;

		int64_t old = wrap(&step, bits_get(value, step.offset, step.width)), result;

		if (step.action == ACTION_GET) {
			reply_integer(call, old);
		} else if (new_value(&step, old, &result)) {
			bits_put(writable, step.offset, step.width, result);
			reply_integer(call, step.action == ACTION_SET ? old : result);
			*wrote = true;
			*altered |= result != old;
		} else {
			reply_null(call);
		}
	}
}

static void bitfield(struct call *call)
{
	bool grew = false, wrote = false, altered = false;
	struct plan plan = { 0 };
	struct key key;

	if (!read_plan(call, &plan))
		return;
	if (plan.written_bits && !(call->command->flags & CMD_WRITE)) {
		reply_error(call, "ERR BITFIELD_RO only supports the GET subcommand");
		return;
	}
	if (!call_open(call, &key, 1, TYPE_STRING, plan.written_bits ? OPEN_WRITE : OPEN_READ))
		return;
	if (plan.written_bits &&
	    !string_check_room(call, key.entry, bits_to_bytes(plan.written_bits)))
		return;

	char *writable = plan.written_bits ? bitmap_extend(&key, plan.written_bits, &grew) : NULL;

	reply_array(call, plan.replies);
	run_steps(call, string_or_empty(key.entry), writable, &wrote, &altered);
	if (grew || altered)
		call_changed(call, &key, EVENT_STRING, wrote ? "setbit" : NULL);
}

/* A BITFIELD that only reads needs no right to write. */
static void find_bitfield_key(const struct span *argv, uint32_t argc, key_visit_fn *visit,
			      void *context)
{
	for (uint32_t at = 2; at < argc;) {
		enum action action = action_at(argv, argc, at);

		if (action != ACTION_GET && action != ACTION_OVERFLOW) {
			visit(context, 1, KEY_RW | KEY_ACCESS | KEY_UPDATE);
			return;
		}
		at += 1 + actions[action].operands;
	}
	visit(context, 1, KEY_RO | KEY_ACCESS);
}

const struct command bitmap_field_commands[] = {
	{ "bitfield", bitfield, .arity = -2, .flags = CMD_WRITE | CMD_DENY_OOM,
	  .categories = ACL_BITMAP,
	  .keys = { KEY_AT(1, KEY_RW | KEY_ACCESS | KEY_UPDATE | KEY_VARIABLE_FLAGS) },
	  .find_keys = find_bitfield_key,
	  .syntax = "key [GET encoding offset | SET encoding offset value | "
		    "INCRBY encoding offset increment | OVERFLOW <WRAP | SAT | FAIL> ...]",
	  .summary = "Reads, writes and adds to integers of any width inside a string." },
	{ "bitfield_ro", bitfield, .arity = -2, .flags = CMD_READ | CMD_FAST,
	  .categories = ACL_BITMAP, .keys = { KEY_AT(1, KEY_RO | KEY_ACCESS) },
	  .syntax = "key [GET encoding offset ...]",
	  .summary = "Reads integers of any width from a string." },
	{ 0 },
};
