/* INCREX: a counter with bounds and an expiry time, as rate limiters want. */
#include <float.h>
#include <math.h>

#include "commands/string/strings.h"

#define INCREX_OPTIONS                                                                     \
	(OPTION_BYINT | OPTION_BYFLOAT | OPTION_LBOUND | OPTION_UBOUND | OPTION_SATURATE | \
	 OPTIONS_TIME | OPTION_PERSIST | OPTION_ENX)

/* Holds any 64-bit integer exactly, so one request serves for both kinds of counter. */
_Static_assert(LDBL_MANT_DIG >= 64, "long double is too narrow");

struct request {
	struct options options;
	long double increment, least, most;
	int64_t expiry_ms;
};

static bool is_real(const struct request *request)
{
	return request->options.given & OPTION_BYFLOAT;
}

/* Leaves `*number` alone if the operand was not given. */
static bool read_number(struct call *call, const struct request *request, enum operand operand,
			const char *name, long double *number)
{
	uint32_t index = request->options.operands[operand];
	int64_t integer;

	if (!index)
		return true;
	if (is_real(request)) {
		if (!long_real_parse(call->argv[index], number))
			reply_error(call, "ERR %s is not a valid float", name);
	} else if (integer_parse(call->argv[index], &integer)) {
		*number = integer;
	} else {
		reply_error(call, "ERR %s is not an integer or out of range", name);
	}
	return !call_failed(call);
}

static bool read_options(struct call *call, struct request *request)
{
	struct options *options = &request->options;

	for (uint32_t at = 2; at < call->argc && !call_failed(call);) {
		unsigned option =
			options_read_one(call, &at, INCREX_OPTIONS & ~options->given, options);

		if (option & (OPTION_BYINT | OPTION_BYFLOAT) &&
		    read_number(call, request, OPERAND_INCREMENT, "Increment",
				&request->increment) &&
		    isinf(request->increment))
			reply_error(call, "ERR BYFLOAT increment cannot be Infinity");
	}
	return !call_failed(call);
}

static bool read_request(struct call *call, struct request *request)
{
	*request = (struct request){ .increment = 1 };
	if (!read_options(call, request))
		return false;
	request->least = is_real(request) ? -LDBL_MAX : INT64_MIN;
	request->most = is_real(request) ? LDBL_MAX : INT64_MAX;
	if (!read_number(call, request, OPERAND_LEAST, "LBOUND", &request->least) ||
	    !read_number(call, request, OPERAND_MOST, "UBOUND", &request->most))
		return false;
	if (request->least > request->most)
		reply_error(call, "ERR LBOUND can't be greater than UBOUND");
	else if (request->options.given & OPTION_ENX && !(request->options.given & OPTIONS_TIME))
		reply_error(call, "ERR ENX flag requires an expiration");
	return !call_failed(call) && options_expiry(call, &request->options, &request->expiry_ms);
}

static bool open_counter(struct call *call, const struct request *request, struct key *key,
			 long double *value)
{
	int64_t integer;

	if (!is_real(request)) {
		if (counter_open_integer(call, key, &integer))
			*value = integer;
	} else if (counter_open_real(call, key, value) && isinf(*value)) {
		reply_error(call, "ERR value cannot be Infinity");
	}
	return !call_failed(call);
}

static struct span number_text(char text[LONG_REAL_TEXT_MAX], const struct request *request,
			       long double number)
{
	return is_real(request) ? long_real_text(text, number)
				: integer_text(text, (int64_t)number);
}

static void reply_number(struct call *call, const struct request *request, long double number)
{
	char text[LONG_REAL_TEXT_MAX];

	if (!is_real(request))
		reply_integer(call, (int64_t)number);
	else if (call->protocol == 2)
		reply_bulk(call, long_real_text(text, number));
	else
		encode_line(call->out, ',', long_real_text(text, number));
}

static void store_counter(struct call *call, const struct request *request, struct key *key,
			  long double value)
{
	unsigned given = request->options.given;
	bool had_expiry = key->entry && key->entry->expires;
	bool expires = given & OPTIONS_TIME && !(given & OPTION_ENX && had_expiry);
	bool persists = given & OPTION_PERSIST && had_expiry;
	int64_t expiry_ms = expires || persists ? request->expiry_ms : EXPIRY_KEEP;
	char text[LONG_REAL_TEXT_MAX];

	if (expires && call_has_passed(call, expiry_ms)) {
		if (key->entry)
			call_delete(call, key);
		return;
	}

	struct span value_text = number_text(text, request, value);

	key_set_string(key, value_text, expiry_ms);
	call_changed(call, key, EVENT_STRING, is_real(request) ? "incrbyfloat" : "incrby");
	if (expires || persists)
		call_notify(call, key, EVENT_GENERIC, expires ? "expire" : "persist");
	string_effect(call, key->name, value_text, expiry_ms);
}

static bool is_representable(const struct request *request, long double number)
{
	return is_real(request) ? isfinite(number) : number >= INT64_MIN && number <= INT64_MAX;
}

static void increment_within_bounds(struct call *call)
{
	struct request request;
	struct key key;
	long double old = 0;

	if (!read_request(call, &request) || !open_counter(call, &request, &key, &old))
		return;

	long double sum = old + request.increment;
	long double value = MIN(MAX(sum, request.least), request.most);
	bool applies = (value == sum && isfinite(sum)) || request.options.given & OPTION_SATURATE;

	if (!applies)
		value = old;
	if (!is_representable(&request, value - old)) {
		reply_error(call, is_real(&request) ? "ERR applied increment would be Infinity"
						    : "ERR applied increment would overflow");
		return;
	}
	reply_array(call, 2);
	reply_number(call, &request, value);
	reply_number(call, &request, value - old);
	if (applies)
		store_counter(call, &request, &key, value);
}

const struct command string_increx_commands[] = {
	{ "increx", increment_within_bounds, .arity = -2, STRING_UPDATE,
	  .syntax = "key [BYFLOAT float | BYINT integer] [SATURATE] [LBOUND lowerbound] "
		    "[UBOUND upperbound] [" SYNTAX_TIME " | PERSIST] [ENX]",
	  .summary = "Adds to a counter within bounds, and changes when it expires." },
	{ 0 },
};
