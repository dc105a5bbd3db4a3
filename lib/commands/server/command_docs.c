/*
 * COMMAND DOCS, from which redis-cli makes its hints. The arguments are read from a row's syntax:
 * TOKEN, name, [optional], <one | other>, and "x [x ...]" for one that repeats.
 */
#include <ctype.h>

#include "commands/server/server.h"

struct argument {
	struct span token; /* the keyword before it, if any */
	struct span text;
	bool optional, multiple, multiple_token;
};

static struct span trim(struct span text)
{
	while (text.len && text.data[0] == ' ')
		text = span_skip(text, 1);
	while (text.len && text.data[text.len - 1] == ' ')
		text.len--;
	return text;
}

static bool starts_with(struct span text, struct span start)
{
	return text.len >= start.len && memcmp(text.data, start.data, start.len) == 0;
}

static bool opens_group(char c)
{
	return c == '[' || c == '<' || c == '(';
}

/* Takes everything before the first separator that is outside brackets. */
static struct span take_until(struct span *rest, char separator)
{
	struct span taken = { rest->data, 0 };

	for (int depth = 0; taken.len < rest->len; taken.len++) {
		char c = rest->data[taken.len];

		if (c == separator && depth == 0)
			break;
		depth += opens_group(c) - (c == ']' || c == '>' || c == ')');
	}
	*rest = trim(span_skip(*rest, MIN(taken.len + 1, rest->len)));
	return trim(taken);
}

static bool is_whole(struct span text, char separator)
{
	take_until(&text, separator);
	return text.len == 0;
}

static bool is_token(struct span text)
{
	return text.len && !islower((unsigned char)text.data[0]) && !opens_group(text.data[0]);
}

/* Takes "x y [x y ...]", if that comes next. */
static bool take_repeated(struct span *rest, struct argument *argument)
{
	for (struct span after = *rest; after.len;) {
		struct span unit = take_until(&after, ' ');
		struct span once = { rest->data, unit.data + unit.len - rest->data };

		if (starts_with(after, SPAN("[")) && starts_with(span_skip(after, 1), once) &&
		    starts_with(span_skip(after, 1 + once.len), SPAN(" ...]"))) {
			take_until(&after, ' ');
			*rest = after;
			argument->text = once;
			argument->multiple = true;
			return true;
		}
	}
	return false;
}

static struct argument take_argument(struct span *rest)
{
	struct argument argument = { 0 };

	if (take_repeated(rest, &argument)) {
		argument.multiple_token = is_token(argument.text);
		return argument;
	}
	argument.text = take_until(rest, ' ');
	if (is_token(argument.text) && rest->len && !is_token(*rest) && rest->data[0] != '[') {
		argument.token = argument.text;
		if (!take_repeated(rest, &argument))
			argument.text = take_until(rest, ' ');
	}
	if (starts_with(*rest, SPAN("..."))) {
		take_until(rest, ' ');
		argument.multiple = true;
	}
	return argument;
}

/* Removes one layer that holds nothing but a single argument; false if there is none. */
static bool unwrap(struct argument *argument)
{
	struct span text = argument->text;

	if (text.len >= 2 && opens_group(text.data[0]) && is_whole(text, ' ')) {
		argument->optional |= text.data[0] == '[';
		argument->text = trim((struct span){ text.data + 1, text.len - 2 });
		return true;
	}
	if (is_whole(text, ' ') || !is_whole(text, '|'))
		return false;

	struct argument inner = take_argument(&text);

	if (text.len || (inner.token.len && argument->token.len))
		return false;
	inner.token = inner.token.len ? inner.token : argument->token;
	inner.optional |= argument->optional;
	inner.multiple |= argument->multiple;
	inner.multiple_token |= argument->multiple_token;
	*argument = inner;
	return true;
}

static size_t reply_field(struct call *call, const char *name, struct span value)
{
	if (!value.len)
		return 0;
	reply_text(call, name);
	reply_bulk(call, value);
	return 1;
}

static size_t reply_argument_flags(struct call *call, const struct argument *argument)
{
	bool token_repeats = argument->multiple_token && argument->token.len;
	size_t count = argument->optional + argument->multiple + token_repeats;

	if (!count)
		return 0;
	reply_text(call, "flags");
	reply_set(call, count);
	if (argument->optional)
		reply_status(call, "optional");
	if (argument->multiple)
		reply_status(call, "multiple");
	if (token_repeats)
		reply_status(call, "multiple_token");
	return 1;
}

static size_t reply_arguments(struct call *call, struct span text, bool alternatives);

static void reply_argument(struct call *call, struct argument argument)
{
	while (unwrap(&argument))
		;

	bool choice = !is_whole(argument.text, '|');
	bool group = choice || !is_whole(argument.text, ' ');
	bool pure_token = !group && !argument.token.len && is_token(argument.text);
	const char *type = choice	? "oneof"
			   : group	? "block"
			   : pure_token ? "pure-token"
					: "string";
	struct outbox_gap gap = reply_open(call);
	size_t fields = reply_field(call, "name", argument.text);

	fields += reply_field(call, "type", span_of(type));
	fields += reply_field(call, "token", pure_token ? argument.text : argument.token);
	fields += reply_argument_flags(call, &argument);
	if (group)
		fields += reply_arguments(call, argument.text, choice);
	reply_close_map(call, gap, fields);
}

static size_t reply_arguments(struct call *call, struct span text, bool alternatives)
{
	size_t count = 0;

	if (!text.len)
		return 0;
	reply_text(call, "arguments");

	struct outbox_gap gap = reply_open(call);

	for (; text.len; count++)
		reply_argument(call, alternatives
					     ? (struct argument){ .text = take_until(&text, '|') }
					     : take_argument(&text));
	reply_close_array(call, gap, count);
	return 1;
}

void reply_command_docs(struct call *call, const struct command *command)
{
	struct span syntax = span_of(command->syntax ? command->syntax : "");

	reply_text(call, command->name);

	struct outbox_gap gap = reply_open(call);
	size_t fields = reply_field(call, "summary", span_of(command->summary));

	fields += reply_field(call, "group", span_of(command->group));
	fields += reply_arguments(call, syntax, !is_whole(syntax, '|'));
	if (command->subcommand_count) {
		reply_text(call, "subcommands");
		reply_map(call, command->subcommand_count);
		for (uint32_t i = 0; i < command->subcommand_count; i++)
			reply_command_docs(call, &command->subcommands[i]);
		fields++;
	}
	reply_close_map(call, gap, fields);
}
