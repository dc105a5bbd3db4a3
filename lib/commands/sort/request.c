#include "commands/sort/request.h"

#include "commands/acl/acl.h"

static unsigned values_after(struct span option)
{
	if (span_is(option, "limit"))
		return 2;
	return span_is(option, "by") || span_is(option, "get") || span_is(option, "store");
}

void sort_find_keys(const struct span *argv, uint32_t argc, key_visit_fn *visit, void *context)
{
	uint32_t store = 0;

	for (uint32_t i = 2; i + 1 < argc; i += 1 + values_after(argv[i]))
		if (span_is(argv[i], "store"))
			store = i + 1;
	visit(context, 1, KEY_RO | KEY_ACCESS);
	if (store)
		visit(context, store, KEY_OW | KEY_UPDATE);
}

/* Whether all that it can name is in the sorted key's slot, by a hash tag before any wildcard. */
static bool keeps_to_slot(const struct call *call, struct span pattern)
{
	struct span tagged = slot_deciding_prefix(pattern);

	return span_is(pattern, "#") ||
	       (glob_is_literal(tagged) && slot_of(tagged) == slot_of(call->argv[1]));
}

/* Which keys a pattern reaches depends on the data, so no narrower permission will do. */
static bool may_use_pattern(struct call *call, const char *option, struct span pattern)
{
	if (call->node->clustered && !keeps_to_slot(call, pattern)) {
		reply_error(call,
			    "ERR %s option of SORT denied in Cluster mode when keys formed by the "
			    "pattern may be in different slots.",
			    option);
		return false;
	}
	if (acl_reads_every_key(call))
		return true;
	reply_error(call, "ERR %s option of SORT denied due to insufficient ACL permissions.",
		    option);
	return false;
}

static bool parse_by(struct call *call, struct sort_request *request, struct span text)
{
	request->by = pattern_parse(text);
	request->unsorted |= request->by.kind != PATTERN_KEY;
	request->opens_keys |= request->by.kind == PATTERN_KEY;
	return request->by.kind != PATTERN_KEY || may_use_pattern(call, "BY", text);
}

static bool parse_get(struct call *call, struct sort_request *request, struct span text)
{
	struct pattern *pattern = buffer_extend(&request->gets, sizeof(*pattern));

	*pattern = pattern_parse(text);
	request->opens_keys |= pattern->kind == PATTERN_KEY;
	return may_use_pattern(call, "GET", text);
}

/* Its values follow it. */
static bool parse_option(struct call *call, struct sort_request *request, uint32_t at)
{
	if (argument_is(call, at, "limit"))
		return argument_integer(call, at + 1, &request->offset) &&
		       argument_integer(call, at + 2, &request->count);
	if (argument_is(call, at, "by"))
		return parse_by(call, request, call->argv[at + 1]);
	if (argument_is(call, at, "get"))
		return parse_get(call, request, call->argv[at + 1]);
	if (argument_is(call, at, "store") && call->command->flags & CMD_WRITE)
		request->store = at + 1;
	else if (argument_is(call, at, "alpha"))
		request->alphabetic = true;
	else if (argument_is(call, at, "asc") || argument_is(call, at, "desc"))
		request->descending = argument_is(call, at, "desc");
	else
		return false;
	return true;
}

bool sort_request_parse(struct call *call, struct sort_request *request)
{
	*request = (struct sort_request){ .count = -1 };
	for (uint32_t at = 2, next; at < call->argc; at = next) {
		next = at + 1 + values_after(call->argv[at]);
		if (next <= call->argc && parse_option(call, request, at))
			continue;
		if (!call_failed(call))
			reply_error(call, ERROR_SYNTAX);
		return false;
	}
	return true;
}
