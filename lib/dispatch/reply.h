/* A handler's reply, in the client's protocol. An aggregate's members are replied after it. */
#pragma once

#include "dispatch/call.h"

#define ERROR_SYNTAX "ERR syntax error"
#define ERROR_WRONG_TYPE "WRONGTYPE Operation against a key holding the wrong kind of value"
#define ERROR_NOT_INTEGER "ERR value is not an integer or out of range"
#define ERROR_NOT_FLOAT "ERR value is not a valid float"
#define ERROR_NOT_POSITIVE "ERR value is out of range, must be positive"
#define ERROR_NO_SUCH_KEY "ERR no such key"
#define ERROR_OUT_OF_MEMORY "OOM command not allowed when used memory > 'maxmemory'."
#define ERROR_NO_MEMORY "OOM command not allowed when the system has no more memory to give"

/* The text begins with its code, such as "ERR". Line breaks in it become spaces. */
void reply_error(struct call *call, const char *format, ...) PRINTF_LIKE(2);
void reply_error_span(struct call *call, struct span text);
/* Takes back, and no longer counts, the error that is the whole reply. `text` starts empty. */
void reply_retract_error(struct call *call, struct buffer *text);
void reply_wrong_arity(struct call *call);
/* "unknown subcommand or wrong number of arguments" */
void reply_subcommand_error(struct call *call);
/* The handler of any "x|help" row: lists the subcommands from their rows. */
void reply_help(struct call *call);

static inline void reply_ok(struct call *call)
{
	outbox_append(call->out, SPAN("+OK\r\n"));
}

static inline void reply_status(struct call *call, const char *text)
{
	encode_line(call->out, '+', span_of(text));
}

static inline void reply_integer(struct call *call, int64_t value)
{
	encode_integer(call->out, value);
}

static inline void reply_bulk(struct call *call, struct span bytes)
{
	encode_bulk(call->out, bytes);
}

static inline void reply_text(struct call *call, const char *text)
{
	encode_bulk(call->out, span_of(text));
}

static inline void reply_integer_as_bulk(struct call *call, int64_t value)
{
	char text[INTEGER_TEXT_MAX];

	encode_bulk(call->out, integer_text(text, value));
}

/* A string entry's value. A long one is sent by reference. */
static inline void reply_value(struct call *call, const struct entry *entry)
{
	if (UNLIKELY(entry->form == FORM_BLOB))
		encode_blob(call->out, entry_blob(entry), entry_value(entry));
	else
		encode_bulk(call->out, entry_bytes(entry));
}

static inline void reply_double(struct call *call, double value)
{
	encode_double(call->out, call->protocol, value);
}

static inline void reply_verbatim(struct call *call, struct span text)
{
	encode_verbatim(call->out, call->protocol, "txt", text);
}

static inline void reply_null(struct call *call)
{
	outbox_append(call->out, call->protocol == 2 ? SPAN("$-1\r\n") : SPAN("_\r\n"));
}

static inline void reply_null_array(struct call *call)
{
	outbox_append(call->out, call->protocol == 2 ? SPAN("*-1\r\n") : SPAN("_\r\n"));
}

static inline void reply_boolean(struct call *call, bool value)
{
	if (call->protocol == 2)
		reply_integer(call, value);
	else
		outbox_append(call->out, value ? SPAN("#t\r\n") : SPAN("#f\r\n"));
}

static inline void reply_array(struct call *call, size_t count)
{
	encode_header(call->out, '*', count);
}

static inline void reply_set(struct call *call, size_t count)
{
	encode_header(call->out, call->protocol == 2 ? '*' : '~', count);
}

static inline void reply_map(struct call *call, size_t pairs)
{
	if (call->protocol == 2)
		reply_array(call, 2 * pairs);
	else
		encode_header(call->out, '%', pairs);
}

/* For an aggregate whose size is known only after its members. Close inner ones first. */
static inline struct outbox_gap reply_open(struct call *call)
{
	return outbox_leave_gap(call->out);
}

void reply_close_array(struct call *call, struct outbox_gap gap, size_t count);
void reply_close_set(struct call *call, struct outbox_gap gap, size_t count);
void reply_close_map(struct call *call, struct outbox_gap gap, size_t pairs);

/* In a long reply: true once the client is past its output limit and will be dropped. */
bool reply_overflowed(struct call *call);
/* The same, with a limit of its own, where the data sets none: SRANDMEMBER with repeats. */
bool reply_ran_away(struct call *call);
