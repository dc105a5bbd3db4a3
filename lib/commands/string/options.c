#include "commands/string/strings.h"

#define OPTIONS_EXPIRY (OPTIONS_TIME | OPTION_KEEPTTL | OPTION_PERSIST)
#define OPTIONS_CONDITION (OPTIONS_PRESENCE | OPTIONS_MATCH)
#define OPTIONS_INCREMENT (OPTION_BYINT | OPTION_BYFLOAT)

/* In the order of enum option, which puts the most used first. */
static const struct {
	const char *name;
	enum operand operand;
	unsigned rivals; /* may not come before it, unless they are the option itself */
} option_rows[] = {
	{ "ex", OPERAND_TIME, OPTIONS_EXPIRY },
	{ "px", OPERAND_TIME, OPTIONS_EXPIRY },
	{ "nx", OPERAND_NONE, OPTIONS_PRESENCE },
	{ "xx", OPERAND_NONE, OPTIONS_PRESENCE },
	{ "get", OPERAND_NONE, 0 },
	{ "exat", OPERAND_TIME, OPTIONS_EXPIRY },
	{ "pxat", OPERAND_TIME, OPTIONS_EXPIRY },
	{ "keepttl", OPERAND_NONE, OPTIONS_EXPIRY },
	{ "persist", OPERAND_NONE, OPTIONS_EXPIRY | OPTION_ENX },
	{ "ifeq", OPERAND_MATCH, OPTIONS_CONDITION },
	{ "ifne", OPERAND_MATCH, OPTIONS_CONDITION },
	{ "ifdeq", OPERAND_MATCH, OPTIONS_CONDITION },
	{ "ifdne", OPERAND_MATCH, OPTIONS_CONDITION },
	{ "byint", OPERAND_INCREMENT, OPTIONS_INCREMENT },
	{ "byfloat", OPERAND_INCREMENT, OPTIONS_INCREMENT },
	{ "lbound", OPERAND_LEAST, 0 },
	{ "ubound", OPERAND_MOST, 0 },
	{ "saturate", OPERAND_NONE, 0 },
	{ "enx", OPERAND_NONE, OPTION_PERSIST },
};

unsigned option_named(struct span word)
{
	/* Unrolled, each comparison is with a constant. */
#pragma GCC unroll 32
	for (unsigned i = 0; i < COUNT_OF(option_rows); i++)
		if (span_is(word, option_rows[i].name))
			return 1U << i;
	return 0;
}

unsigned options_read_one(struct call *call, uint32_t *at, unsigned allowed,
			  struct options *options)
{
	unsigned option = option_named(call->argv[(*at)++]) & allowed;
	unsigned row = option ? __builtin_ctz(option) : 0;
	enum operand operand = option_rows[row].operand;

	if (!option || options->given & option_rows[row].rivals & ~option ||
	    (operand && *at == call->argc)) {
		reply_error(call, ERROR_SYNTAX);
		return 0;
	}
	options->given |= option;
	if (operand)
		options->operands[operand] = (*at)++;
	return option;
}

bool options_read(struct call *call, uint32_t first, unsigned allowed, struct options *options)
{
	*options = (struct options){ 0 };
	for (uint32_t at = first; at < call->argc;)
		if (!options_read_one(call, &at, allowed, options))
			return false;
	return true;
}

bool options_expiry(struct call *call, const struct options *options, int64_t *expiry_ms)
{
	unsigned form = (options->given & (OPTION_EX | OPTION_EXAT) ? TIME_SECONDS : 0) |
			(options->given & (OPTION_EXAT | OPTION_PXAT) ? TIME_ABSOLUTE : 0);

	if (options->given & OPTIONS_TIME)
		return argument_expiry(call, options->operands[OPERAND_TIME], form, 1, expiry_ms);
	*expiry_ms = options->given & OPTION_KEEPTTL ? EXPIRY_KEEP : EXPIRY_NONE;
	return true;
}
