/* Strings as numbers. */
#include <math.h>

#include "commands/string/strings.h"

bool counter_open_integer(struct call *call, struct key *key, int64_t *value)
{
	*value = 0;
	if (!call_open(call, key, 1, TYPE_STRING, OPEN_WRITE))
		return false;
	if (!key->entry || integer_parse(entry_value(key->entry), value))
		return true;
	reply_error(call, ERROR_NOT_INTEGER);
	return false;
}

bool counter_parse_real(struct call *call, struct span text, const char *error, long double *value)
{
	if (long_real_parse(text, value))
		return true;
	reply_error(call, "%s", error);
	return false;
}

bool counter_open_real(struct call *call, struct key *key, long double *value)
{
	*value = 0;
	return call_open(call, key, 1, TYPE_STRING, OPEN_WRITE) &&
	       (!key->entry ||
		counter_parse_real(call, entry_value(key->entry), ERROR_NOT_FLOAT, value));
}

static void add(struct call *call, int64_t increment)
{
	char text[INTEGER_TEXT_MAX];
	struct key key;
	int64_t value;

	if (!counter_open_integer(call, &key, &value))
		return;
	if (__builtin_add_overflow(value, increment, &value)) {
		reply_error(call, "ERR increment or decrement would overflow");
		return;
	}
	key_set_string(&key, integer_text(text, value), EXPIRY_KEEP);
	call_changed(call, &key, EVENT_STRING, "incrby");
	reply_integer(call, value);
}

static void add_one(struct call *call)
{
	add(call, 1);
}

static void subtract_one(struct call *call)
{
	add(call, -1);
}

static void add_integer(struct call *call)
{
	int64_t increment;

	if (argument_integer(call, 2, &increment))
		add(call, increment);
}

static void subtract_integer(struct call *call)
{
	int64_t decrement;

	if (!argument_integer(call, 2, &decrement))
		return;
	if (decrement == INT64_MIN)
		reply_error(call, "ERR decrement would overflow");
	else
		add(call, -decrement);
}

static void add_real(struct call *call)
{
	char text[LONG_REAL_TEXT_MAX];
	long double value, increment;
	struct key key;

	if (!counter_open_real(call, &key, &value) ||
	    !counter_parse_real(call, call->argv[2], ERROR_NOT_FLOAT, &increment))
		return;
	if (!isfinite(value + increment)) {
		reply_error(call, "ERR increment would produce NaN or Infinity");
		return;
	}

	struct span sum = long_real_text(text, value + increment);

	key_set_string(&key, sum, EXPIRY_KEEP);
	call_changed(call, &key, EVENT_STRING, "incrbyfloat");
	/* Another machine's long double may round differently. */
	string_effect(call, key.name, sum, EXPIRY_KEEP);
	reply_bulk(call, sum);
}

const struct command string_counter_commands[] = {
	{ "incr", add_one, .arity = 2, STRING_UPDATE, .syntax = "key",
	  .summary = "Adds one to a counter, which starts at zero." },
	{ "decr", subtract_one, .arity = 2, STRING_UPDATE, .syntax = "key",
	  .summary = "Takes one from a counter, which starts at zero." },
	{ "incrby", add_integer, .arity = 3, STRING_UPDATE, .syntax = "key increment",
	  .summary = "Adds an integer to a counter." },
	{ "decrby", subtract_integer, .arity = 3, STRING_UPDATE, .syntax = "key decrement",
	  .summary = "Takes an integer from a counter." },
	{ "incrbyfloat", add_real, .arity = 3, STRING_UPDATE, .syntax = "key increment",
	  .summary = "Adds a floating-point number to a counter." },
	{ 0 },
};
