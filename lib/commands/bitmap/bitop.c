/* BITOP: combining whole strings bit by bit. */
#include "commands/bitmap/bitmap.h"

#define FIRST_SOURCE 3

static const char *const operator_names[] = {
	[BITS_AND] = "AND",   [BITS_OR] = "OR",	      [BITS_XOR] = "XOR",     [BITS_NOT] = "NOT",
	[BITS_DIFF] = "DIFF", [BITS_DIFF1] = "DIFF1", [BITS_ANDOR] = "ANDOR", [BITS_ONE] = "ONE",
};

static bool is_named(struct span word, const char *name)
{
	return word.len == strlen(name) && strncasecmp(word.data, name, word.len) == 0;
}

static bool read_operator(struct call *call, enum bit_operator *operation)
{
	bool one_source = call->argc == FIRST_SOURCE + 1;
	unsigned found = 0;

	while (found < COUNT_OF(operator_names) && !is_named(call->argv[1], operator_names[found]))
		found++;
	if (found == COUNT_OF(operator_names))
		reply_error(call, ERROR_SYNTAX);
	else if (found == BITS_NOT && !one_source)
		reply_error(call, "ERR BITOP NOT must be called with a single source key.");
	else if ((found == BITS_DIFF || found == BITS_DIFF1 || found == BITS_ANDOR) && one_source)
		reply_error(call, "ERR BITOP %s must be called with at least two source keys.",
			    operator_names[found]);
	*operation = found;
	return !call_failed(call);
}

/* The result is built aside, since the destination may be one of the sources. */
static void store_result(struct call *call, enum bit_operator operation, const struct span *sources,
			 size_t count, size_t len)
{
	struct key destination, result = { 0 };

	if (!room_check(call, len))
		return;
	call_open(call, &destination, 2, TYPE_ANY, OPEN_WRITE);
	if (len)
		bits_combine(key_new_string(&result, len, EXPIRY_NONE), len, operation, sources,
			     count);
	call_store(call, &destination, &result, EVENT_STRING, "set");
	reply_integer(call, len);
}

static void combine_strings(struct call *call)
{
	size_t count = call->argc - FIRST_SOURCE, len = 0;
	enum bit_operator operation;

	if (!read_operator(call, &operation))
		return;

	struct span *sources = mem_alloc(count * sizeof(*sources));

	for (size_t i = 0; i < count && !call_failed(call); i++) {
		sources[i] = string_or_empty(call_read(call, FIRST_SOURCE + i, TYPE_STRING));
		len = MAX(len, sources[i].len);
	}
	if (!call_failed(call))
		store_result(call, operation, sources, count, len);
	mem_free(sources);
}

const struct command bitmap_bitop_commands[] = {
	{ "bitop", combine_strings, .arity = -4, .flags = CMD_WRITE | CMD_DENY_OOM,
	  .categories = ACL_BITMAP,
	  .keys = { KEY_AT(2, KEY_OW | KEY_UPDATE),
		    KEY_RANGE(FIRST_SOURCE, -1, 1, KEY_RO | KEY_ACCESS) },
	  .syntax = "<AND | OR | XOR | NOT | DIFF | DIFF1 | ANDOR | ONE> destkey key [key ...]",
	  .summary = "Combines strings bit by bit into another key." },
	{ 0 },
};
