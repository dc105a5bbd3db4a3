/*
 * A script reaches commands only through the globals `redis` and `server`, and can reach a global
 * without spelling its name only through `_G` or by loading code. So it is confined if those words
 * and `KEYS` appear nowhere but in the form redis.call('name', KEYS[1], for one-key commands.
 *
 * Comments and strings are searched like code, which can only add doubt. The form has no line
 * break and no "]]", so it cannot start in a comment and end in code; if it starts in a string,
 * its own quotes leave KEYS in one too.
 */
#include "script/confine.h"

static bool skip(struct span *rest, struct span text)
{
	if (rest->len < text.len || memcmp(rest->data, text.data, text.len) != 0)
		return false;
	*rest = span_skip(*rest, text.len);
	return true;
}

static bool skip_token(struct span *rest, struct span token)
{
	while (skip(rest, SPAN(" ")))
		;
	return skip(rest, token);
}

static bool is_word_byte(char c)
{
	c = ascii_lower(c);
	return c == '_' || (c >= 'a' && c <= 'z') || (c >= '0' && c <= '9');
}

static struct span take_word(struct span *rest)
{
	struct span word = { rest->data, 0 };

	while (word.len < rest->len && is_word_byte(rest->data[word.len]))
		word.len++;
	*rest = span_skip(*rest, word.len);
	return word;
}

static bool skip_command_name(const struct command_table *commands, struct span *rest)
{
	struct span quote = skip_token(rest, SPAN("'")) ? SPAN("'") : SPAN("\"");

	if (quote.data[0] == '"' && !skip(rest, quote))
		return false;

	const struct command *command = command_named(commands, take_word(rest));

	return command && command->one_key && !(command->flags & CMD_NEEDS_TOKEN) &&
	       skip(rest, quote);
}

static bool skip_key(struct span *rest)
{
	uint64_t index;

	return skip_token(rest, SPAN("KEYS[")) && integer_parse_unsigned(take_word(rest), &index) &&
	       skip(rest, SPAN("]"));
}

/* What follows the word `redis`. */
static bool skip_confined_use(const struct command_table *commands, struct span *rest)
{
	if (skip(rest, SPAN(".error_reply(")) || skip(rest, SPAN(".status_reply(")))
		return true;
	return (skip(rest, SPAN(".call(")) || skip(rest, SPAN(".pcall("))) &&
	       skip_command_name(commands, rest) && skip_token(rest, SPAN(",")) && skip_key(rest) &&
	       (skip_token(rest, SPAN(",")) || skip(rest, SPAN(")")));
}

bool script_is_confined(const struct command_table *commands, struct span rest)
{
	while (rest.len) {
		struct span word = take_word(&rest);

		if (!word.len)
			rest = span_skip(rest, 1);
		else if (span_equal(word, SPAN("redis")) || span_equal(word, SPAN("server"))) {
			if (!skip_confined_use(commands, &rest))
				return false;
		} else if (span_equal(word, SPAN("KEYS")) || span_equal(word, SPAN("_G")) ||
			   span_equal(word, SPAN("load")) || span_equal(word, SPAN("loadstring")))
			return false;
	}
	return true;
}
