#include "dispatch/dispatch.h"

bool argument_integer(struct call *call, uint32_t index, int64_t *value)
{
	if (LIKELY(integer_parse(call->argv[index], value)))
		return true;
	reply_error(call, ERROR_NOT_INTEGER);
	return false;
}

bool argument_in_range(struct call *call, uint32_t index, int64_t least, int64_t most,
		       const char *error, int64_t *value)
{
	bool is_integer = integer_parse(call->argv[index], value);

	if (LIKELY(is_integer && *value >= least && *value <= most))
		return true;
	if (error || !is_integer)
		reply_error(call, "%s", error ? error : ERROR_NOT_INTEGER);
	else
		reply_error(call, "ERR value is out of range, value must between %ld and %ld",
			    least, most);
	return false;
}

bool argument_double(struct call *call, uint32_t index, const char *error, double *value)
{
	if (LIKELY(real_parse(call->argv[index], value)))
		return true;
	reply_error(call, "%s", error ? error : ERROR_NOT_FLOAT);
	return false;
}

bool argument_database(struct call *call, uint32_t index, unsigned *db)
{
	int64_t value;

	if (!argument_in_range(call, index, INT32_MIN, INT32_MAX, NULL, &value))
		return false;
	if (value < 0 || value >= call->node->settings.databases) {
		reply_error(call, "ERR DB index is out of range");
		return false;
	}
	*db = value;
	return true;
}

bool call_refuse_in_cluster(struct call *call, const char *what)
{
	if (call->node->clustered)
		reply_error(call, "ERR %s is not allowed in cluster mode", what);
	return call->node->clustered;
}

size_t arguments_size(const struct span *argv, uint32_t argc)
{
	size_t size = argc * sizeof(*argv);

	for (uint32_t i = 0; i < argc; i++)
		size += argv[i].len;
	return size;
}

void arguments_copy(struct span *to, const struct span *argv, uint32_t argc)
{
	char *text = (char *)(to + argc);

	for (uint32_t i = 0; i < argc; i++) {
		to[i] = (struct span){ text, argv[i].len };
		text = span_copy(text, argv[i]);
	}
}
