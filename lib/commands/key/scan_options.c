#include <ctype.h>

#include "commands/key/scan.h"

/* For each thing that a step finds, in an array that grows. */
#define GATHERED_BYTES 48
#define COVERED_COUNT (RESERVE_COVERED_BYTES / GATHERED_BYTES)
#define DEFAULT_COUNT 10

/* As lenient as Redis, which allows leading spaces, a plus sign, leading zeroes and "-0". */
static bool parse_cursor(struct span text, uint64_t *cursor)
{
	while (text.len && isspace((unsigned char)text.data[0]))
		text = span_skip(text, 1);

	bool negative = text.len && text.data[0] == '-';

	text = span_skip(text, negative || (text.len && text.data[0] == '+'));
	while (text.len > 1 && text.data[0] == '0')
		text = span_skip(text, 1);
	return integer_parse_unsigned(text, cursor) && !(negative && *cursor);
}

bool scan_read_cursor(struct call *call, uint32_t index, uint64_t *cursor)
{
	if (parse_cursor(call->argv[index], cursor))
		return true;
	reply_error(call, "ERR invalid cursor");
	return false;
}

static void read_count(struct call *call, uint32_t index, struct scan_options *options)
{
	int64_t count;

	if (!argument_integer(call, index, &count))
		return;
	if (count < 1)
		reply_error(call, ERROR_SYNTAX);
	else if (LIKELY((size_t)count <= COVERED_COUNT))
		options->count = count;
	else /* A table takes more than four bytes for each thing. */
		options->count = room_count(
			call, MIN((size_t)count, COVERED_COUNT + mem_used() / 4), GATHERED_BYTES);
}

bool scan_check_pattern(struct call *call, uint32_t index)
{
	if (!glob_is_too_costly(call->argv[index]))
		return true;
	reply_error(call, "ERR pattern is too costly: at most %zu bytes may follow each '*'",
		    (size_t)GLOB_STRETCH_BYTES_MAX);
	return false;
}

bool scan_read_pattern(struct call *call, uint32_t index, struct name_filter *filter)
{
	struct span pattern = call->argv[index], prefix = { pattern.data, 0 };

	*filter = (struct name_filter){ 0 };
	/* A lone star also stands for the empty name, which glob_match() leaves out. */
	if (span_equal(pattern, SPAN("*")))
		return true;
	while (prefix.len < pattern.len &&
	       glob_is_literal((struct span){ pattern.data + prefix.len, 1 }))
		prefix.len++;
	filter->pattern = pattern;
	filter->prefix = prefix;
	if (prefix.len < pattern.len && pattern.data[prefix.len] == '*' &&
	    glob_is_literal(span_skip(pattern, prefix.len + 1))) {
		filter->suffix = span_skip(pattern, prefix.len + 1);
		filter->ends_decide = true;
	}
	return scan_check_pattern(call, index);
}

bool scan_read_options(struct call *call, uint32_t first, unsigned extras,
		       struct scan_options *options)
{
	*options = (struct scan_options){ .count = DEFAULT_COUNT };
	for (uint32_t i = first; i < call->argc && !call_failed(call); i++) {
		bool has_operand = i + 1 < call->argc;

		if (has_operand && argument_is(call, i, "count"))
			read_count(call, ++i, options);
		else if (has_operand && argument_is(call, i, "match"))
			scan_read_pattern(call, ++i, &options->filter);
		else if (has_operand && extras & SCAN_TYPE && argument_is(call, i, "type"))
			options->type = call->argv[++i];
		else if (!argument_is(call, i, "novalues"))
			reply_error(call, ERROR_SYNTAX);
		else if (extras & SCAN_NOVALUES)
			options->no_values = true;
		else
			reply_error(call, "ERR NOVALUES option can only be used in HSCAN");
	}
	return !call_failed(call);
}

void scan_reply_cursor(struct call *call, uint64_t cursor)
{
	char text[INTEGER_TEXT_MAX];

	reply_array(call, 2);
	reply_bulk(call, (struct span){ text, integer_write_unsigned(text, cursor) - text });
}
