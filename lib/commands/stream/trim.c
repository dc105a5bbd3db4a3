/* XTRIM, and its options, which XADD takes too. */
#include "commands/stream/family.h"

/* Unless told, one approximate trim removes at most this many blocks' worth of entries. */
#define DEFAULT_LIMIT_BLOCKS 100
#define DEFAULT_LIMIT_ENTRIES 10000
#define DEFAULT_LIMIT_ENTRIES_MAX 1000000

static bool argument_count(struct call *call, uint32_t index, const char *option, uint64_t *count)
{
	int64_t value;

	if (!argument_integer(call, index, &value))
		return false;
	if (value < 0)
		reply_error(call, "ERR The %s argument must be >= 0.", option);
	*count = value;
	return value >= 0;
}

static bool parse_threshold(struct call *call, uint32_t *at, struct trim_options *options,
			    bool by_id)
{
	if (options->wanted) {
		reply_error(call, "ERR syntax error, MAXLEN and MINID options at the same time are "
				  "not compatible");
		return false;
	}
	options->wanted = true;
	options->trim.by_id = by_id;
	if (++*at + 1 < call->argc) {
		options->trim.approximate = argument_is(call, *at, "~");
		*at += options->trim.approximate || argument_is(call, *at, "=");
	}
	return by_id ? argument_id(call, *at, &options->trim.min_id)
		     : argument_count(call, *at, "MAXLEN", &options->trim.max_length);
}

bool trim_parse_option(struct call *call, uint32_t *at, struct trim_options *options)
{
	bool has_value = *at + 1 < call->argc;

	if (has_value && argument_is(call, *at, "maxlen"))
		return parse_threshold(call, at, options, false);
	if (has_value && argument_is(call, *at, "minid"))
		return parse_threshold(call, at, options, true);
	if (has_value && argument_is(call, *at, "limit")) {
		options->has_limit = true;
		return argument_count(call, ++*at, "LIMIT", &options->trim.limit);
	}
	if (options->has_references)
		return false;
	options->has_references = argument_is_references(call, *at, &options->trim.references);
	return options->has_references;
}

static uint64_t default_limit(const struct call *call)
{
	int64_t entries = xstream_settings(call)->limits.entries;

	if (!entries)
		return DEFAULT_LIMIT_ENTRIES;
	return MIN(entries, DEFAULT_LIMIT_ENTRIES_MAX / DEFAULT_LIMIT_BLOCKS) *
	       DEFAULT_LIMIT_BLOCKS;
}

bool trim_check_options(struct call *call, struct trim_options *options, bool required)
{
	const char *problem = NULL;

	if (options->trim.limit && !options->wanted)
		problem = "LIMIT cannot be used without specifying a trimming strategy";
	else if (required && !options->wanted)
		problem = "XTRIM must be called with a trimming strategy";
	else if (call->flags & CALL_REPLAY) /* Redis makes a trim exact, but leaves its LIMIT in. */
		options->trim.limit = 0;
	else if (options->has_limit && !options->trim.approximate)
		problem = "LIMIT cannot be used without the special ~ option";
	else if (!options->has_limit && options->trim.approximate)
		options->trim.limit = default_limit(call);
	if (problem)
		reply_error(call, "ERR syntax error, %s", problem);
	return !problem;
}

/* One that removes the same entries from a copy whose blocks end elsewhere. */
static void effect_trim(struct call *call, const struct key *key, const struct xstream_trim *trim)
{
	char text[XSTREAM_ID_TEXT_MAX];
	struct span argv[] = { SPAN("XTRIM"), key->name, SPAN("MAXLEN"), SPAN("0"), SPAN("ACKED") };
	struct xstream_id kept = trim->last_removed;

	if (trim->references != XSTREAM_ONLY_ACKNOWLEDGED) {
		argv[3] = integer_text(text, (int64_t)xstream_of(key->entry)->length);
		argv[4] = SPAN("DELREF");
	} else if (xstream_id_increment(&kept)) {
		argv[2] = SPAN("MINID");
		argv[3] = xstream_id_text(text, kept);
	}
	call_effect(call, argv, COUNT_OF(argv) - (trim->references == XSTREAM_KEEP_REFERENCES));
}

static void keep_alive(void *call)
{
	call_keep_alive(call);
}

size_t trim_apply(struct call *call, struct key *key, struct trim_options *options)
{
	options->trim.progress = keep_alive;
	options->trim.context = call;

	size_t removed = xstream_trim(xstream_of(key->entry), &options->trim);

	if (!removed)
		return 0;
	call_changed(call, key, EVENT_STREAM, "xtrim");
	if (call_wants_effects(call))
		effect_trim(call, key, &options->trim);
	return removed;
}

static void trim(struct call *call)
{
	struct trim_options options = { 0 };
	struct key key;

	for (uint32_t at = 2; at < call->argc; at++) {
		if (trim_parse_option(call, &at, &options))
			continue;
		if (!call_failed(call))
			reply_error(call, ERROR_SYNTAX);
		return;
	}
	if (trim_check_options(call, &options, true) &&
	    call_open(call, &key, 1, TYPE_STREAM, OPEN_WRITE))
		reply_integer(call, key.entry ? (int64_t)trim_apply(call, &key, &options) : 0);
}

const struct command xstream_trim_commands[] = {
	{ "xtrim", trim, XSTREAM_ROW(-4, CMD_WRITE, 1, KEY_RW | KEY_DELETE), XSTREAM_VARIES,
	  .prefetch = xstream_prefetch_header,
	  .syntax = "key <MAXLEN | MINID> [= | ~] threshold [LIMIT count] "
		    "[KEEPREF | DELREF | ACKED]",
	  .summary = "Drops a stream's oldest entries, down to a length or up to an id." },
	{ 0 },
};
