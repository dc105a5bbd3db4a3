#include <ctype.h>

#include "dispatch/internal.h"

#define QUOTED_BYTES_MAX 128
#define INNER_REPLY_BYTES_MAX GIB
#define REPEATING_REPLY_BYTES_MAX GIB

static void count_error(struct worker *worker, struct span text, int sign)
{
	struct error_stats *errors = &worker->errors;
	const char *space = memchr(text.data, ' ', MIN(text.len, ERROR_PREFIX_BYTES_MAX));
	struct span prefix = space ? (struct span){ text.data, space - text.data } : SPAN("ERR");
	unsigned count = errors->count, row = 0;

	counter_add(&worker->counters.total_error_replies, sign);
	if (memchr(prefix.data, '\0', prefix.len))
		prefix = SPAN("ERR");
	while (row < count && !span_equal(span_of(errors->rows[row].prefix), prefix))
		row++;
	if (row == ERROR_PREFIXES_MAX)
		return;
	if (row == count) {
		*span_copy(errors->rows[row].prefix, prefix) = '\0';
		counter_set(&errors->rows[row].replies, 0);
		errors->count = count + 1;
	}
	counter_add(&errors->rows[row].replies, sign);
}

void reply_error_span(struct call *call, struct span text)
{
	call->flags |= CALL_FAILED;
	count_error(call->worker, text, 1);
	encode_line(call->out, '-', text);
}

void reply_retract_error(struct call *call, struct buffer *text)
{
	size_t len = outbox_end(call->out) - call->reply_start - strlen("-\r\n");

	outbox_copy(call->out, call->reply_start + 1, len, buffer_extend(text, len));
	outbox_rewind(call->out, call->reply_start);
	count_error(call->worker, buffer_span(text), -1);
}

void reply_error(struct call *call, const char *format, ...)
{
	struct buffer text = { 0 };
	va_list arguments;

	va_start(arguments, format);
	buffer_vprintf(&text, format, arguments);
	va_end(arguments);
	reply_error_span(call, buffer_span(&text));
	buffer_free(&text);
}

void reply_wrong_arity(struct call *call)
{
	reply_error(call, "ERR wrong number of arguments for '%s' command", call->command->name);
}

static void append_upper(struct buffer *text, struct span word)
{
	for (size_t i = 0; i < word.len; i++)
		buffer_printf(text, "%c", toupper((uint8_t)word.data[i]));
}

void reply_about_subcommand(struct call *call, const char *complaint)
{
	struct buffer name = { 0 };

	append_upper(&name, call->argv[0]);
	reply_error(call, "ERR %s '%.*s'. Try %s HELP.", complaint,
		    SPAN_ARGS(call->argv[1], QUOTED_BYTES_MAX), name.data);
	buffer_free(&name);
}

void reply_subcommand_error(struct call *call)
{
	reply_about_subcommand(call, "unknown subcommand or wrong number of arguments for");
}

static void reply_line(struct call *call, struct buffer *line)
{
	encode_line(call->out, '+', buffer_span(line));
	line->len = 0;
}

void reply_help(struct call *call)
{
	const struct command *parent = call->command->parent;
	struct buffer line = { 0 };

	reply_array(call, 1 + 2 * (size_t)parent->subcommand_count);
	append_upper(&line, span_of(parent->name));
	buffer_printf(&line, " <subcommand> [<argument> ...] takes one of these:");
	reply_line(call, &line);
	for (uint32_t i = 0; i < parent->subcommand_count; i++) {
		const struct command *command = &parent->subcommands[i];

		append_upper(&line, span_of(strchr(command->name, '|') + 1));
		if (command->syntax && *command->syntax)
			buffer_printf(&line, " %s", command->syntax);
		reply_line(call, &line);
		buffer_printf(&line, "    %s", command->summary ? command->summary : "");
		reply_line(call, &line);
	}
	buffer_free(&line);
}

static void close_gap(struct call *call, struct outbox_gap gap, char type, size_t count)
{
	char header[ENCODE_HEADER_MAX_BYTES];

	outbox_fill_gap(call->out, gap,
			(struct span){ header, encode_header_at(header, type, count) - header });
}

void reply_close_array(struct call *call, struct outbox_gap gap, size_t count)
{
	close_gap(call, gap, '*', count);
}

void reply_close_set(struct call *call, struct outbox_gap gap, size_t count)
{
	close_gap(call, gap, call->protocol == 2 ? '*' : '~', count);
}

void reply_close_map(struct call *call, struct outbox_gap gap, size_t pairs)
{
	if (call->protocol == 2)
		close_gap(call, gap, '*', 2 * pairs);
	else
		close_gap(call, gap, '%', pairs);
}

bool reply_overflowed(struct call *call)
{
	/* A script's reply is not the client's, and no script has the memory for a longer one. */
	if (!call->session || call->out != session_outbox(call->session))
		return outbox_len(call->out) > INNER_REPLY_BYTES_MAX ||
		       outbox_is_spoiled(call->out);
	return session_exceeds_output_limit(call->session);
}

bool reply_ran_away(struct call *call)
{
	struct session *session = call->session;

	if (session && call->out == session_outbox(session) &&
	    !(session->flags & SESSION_ABORTED) &&
	    outbox_end(call->out) - call->reply_start > REPEATING_REPLY_BYTES_MAX)
		session_drop(session, "it asked for more than 1 GiB of random members");
	return reply_overflowed(call);
}
