/* The arguments of XREAD and XREADGROUP. */
#include "commands/blocking/blocking.h"
#include "commands/stream/read.h"

static bool allowed(struct call *call, bool grouped, const char *option)
{
	if (!grouped)
		reply_error(call,
			    "ERR The %s option is only supported by XREADGROUP. You called XREAD "
			    "instead.",
			    option);
	return grouped;
}

static void parse_option(struct call *call, bool grouped, uint32_t *at, struct read *read)
{
	uint32_t values = call->argc - *at - 1;
	int64_t count;

	if (values >= 2 && argument_is(call, *at, "group")) {
		allowed(call, grouped, "GROUP");
		read->group = &call->argv[++*at];
		read->consumer = &call->argv[++*at];
	} else if (values && argument_is(call, *at, "count")) {
		if (argument_integer(call, ++*at, &count))
			read->most = count > 0 ? (size_t)count : SIZE_MAX;
	} else if (values && argument_is(call, *at, "block")) {
		blocking_timeout_ms(call, ++*at, &read->timeout_ms);
	} else if (values && argument_is(call, *at, "claim")) {
		if (allowed(call, grouped, "CLAIM") &&
		    argument_in_range(call, ++*at, INT64_MIN, INT64_MAX,
				      "ERR min-idle-time is not an integer or out of range",
				      &read->claim_idle_ms) &&
		    read->claim_idle_ms < 0)
			reply_error(call, "ERR min-idle-time must be a positive integer");
	} else if (argument_is(call, *at, "noack")) {
		read->no_acknowledgement = allowed(call, grouped, "NOACK");
	} else {
		reply_error(call, ERROR_SYNTAX);
	}
}

bool read_parse(struct call *call, bool grouped, struct read *read)
{
	uint32_t at = 1;

	*read = (struct read){ .most = SIZE_MAX,
			       .timeout_ms = READ_NO_WAIT,
			       .claim_idle_ms = READ_NO_CLAIM };
	for (; at < call->argc && (at + 1 == call->argc || !argument_is(call, at, "streams"));
	     at++) {
		parse_option(call, grouped, &at, read);
		if (call_failed(call))
			return false;
	}
	if (at >= call->argc)
		reply_error(call, ERROR_SYNTAX);
	else if ((call->argc - at) % 2 == 0)
		reply_error(call,
			    "ERR Unbalanced '%s' list of streams: for each stream key an ID%s must "
			    "be specified.",
			    call->command->name, grouped ? " or '>'" : ", '+', or '$'");
	else if (grouped && !read->group)
		reply_error(call, "ERR Missing GROUP option for XREADGROUP");
	read->first_key = at + 1;
	read->key_count = (call->argc - at) / 2;
	return !call_failed(call);
}

static bool parse_start(struct call *call, uint32_t at, bool grouped, struct source *source)
{
	const char *sign = call->argv[at].len == 1 ? call->argv[at].data : " ";

	if (*sign == '$' || *sign == '+') {
		source->kind = *sign == '$' ? SOURCE_FUTURE : SOURCE_NEWEST;
		if (grouped)
			reply_error(
				call,
				"ERR The %c ID is meaningless in the context of XREADGROUP: you "
				"want to read the history of this consumer by specifying a "
				"proper ID, or use the > ID to get new messages. The %c ID would "
				"just return an empty result set.",
				*sign, *sign);
	} else if (*sign == '>') {
		source->kind = SOURCE_UNDELIVERED;
		if (!grouped)
			reply_error(call,
				    "ERR The > ID can be specified only when calling XREADGROUP "
				    "using the GROUP <group> <consumer> option.");
	} else {
		argument_id(call, at, &source->after);
	}
	return !call_failed(call);
}

bool read_open_source(struct call *call, const struct read *read, uint32_t index,
		      struct source *source)
{
	unsigned flags = read->group ? OPEN_WRITE | OPEN_COUNTED : OPEN_READ;
	uint32_t at = read->first_key + index;

	source->key.entry = NULL;
	source->kind = SOURCE_AFTER_ID;
	if (!blocking_may_open(call, at))
		return true;
	if (!call_open(call, &source->key, at, TYPE_STREAM, flags))
		return false;

	const struct xstream *stream = xstream_of(source->key.entry);

	source->after = stream ? stream->last_id : XSTREAM_ID_MIN;
	source->group = stream && read->group ? xstream_named(&stream->groups, *read->group) : NULL;
	if (read->group && !source->group) {
		reply_error(
			call,
			"NOGROUP No such key '%.*s' or consumer group '%.*s' in XREADGROUP with "
			"GROUP option",
			NAME_ARGS(call->argv[at]), NAME_ARGS(*read->group));
		return false;
	}
	return parse_start(call, at + read->key_count, read->group, source);
}
