#include "commands/blocking/pops.h"

bool blocking_open_first(struct call *call, const struct blocking_request *request, struct key *key)
{
	for (uint32_t i = request->first_key; i < request->first_key + request->key_count; i++) {
		if (!blocking_may_open(call, i))
			continue;
		if (!call_open(call, key, i, request->type, OPEN_WRITE))
			return false;
		if (key->entry)
			return true;
	}
	if (request->timeout_ms == BLOCKING_NEVER)
		reply_null_array(call);
	else
		blocking_wait(call, request);
	return false;
}

/* Reads what follows the keys, from argument `at` on. */
static bool read_options(struct call *call, uint64_t at, struct multiple_pop *pop)
{
	pop->count = 1;
	pop->end = at < call->argc && argument_is(call, at, pop->ends[1]);
	if (at < call->argc && argument_is(call, at++, pop->ends[pop->end])) {
		if (at + 1 < call->argc && argument_is(call, at, "count")) {
			if (!argument_in_range(call, at + 1, 1, INT64_MAX,
					       "ERR count should be greater than 0", &pop->count))
				return false;
			at += 2;
		}
		if (at == call->argc)
			return true;
	}
	reply_error(call, ERROR_SYNTAX);
	return false;
}

bool blocking_begin_multiple_pop(struct call *call, struct multiple_pop *pop, struct key *key)
{
	struct blocking_request request = { .first_key = pop->blocks ? 3 : 2,
					    .type = pop->type,
					    .timeout_ms = BLOCKING_NEVER };
	int64_t key_count;

	if (!argument_in_range(call, request.first_key - 1, 1, INT64_MAX,
			       "ERR numkeys should be greater than 0", &key_count) ||
	    !read_options(call, request.first_key + (uint64_t)key_count, pop) ||
	    (pop->blocks && !blocking_timeout_seconds(call, 1, &request.timeout_ms)))
		return false;
	request.key_count = key_count;
	if (!blocking_open_first(call, &request, key))
		return false;
	reply_array(call, 2);
	reply_bulk(call, key->name);
	return true;
}
