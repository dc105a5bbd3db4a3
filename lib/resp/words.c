/* Splits a line into words. One pass measures them, and a second copies them. */
#include <ctype.h>

#include "resp/resp.h"

struct splitter {
	struct span rest;
	struct span *words; /* NULL while measuring */
	char *text;
	size_t text_len;
	uint32_t count;
};

static bool is_space(char c)
{
	return c == ' ' || (c >= '\t' && c <= '\r');
}

/* A vertical tab or form feed is skipped between words, but does not end one. */
static bool ends_word(char c)
{
	return is_space(c) && c != '\v' && c != '\f';
}

static char take(struct span *rest)
{
	rest->len--;
	return *rest->data++;
}

static void emit(struct splitter *splitter, char c)
{
	if (splitter->words)
		splitter->text[splitter->text_len] = c;
	splitter->text_len++;
}

static int hex_value(char digit)
{
	return digit <= '9' ? digit - '0' : ascii_lower(digit) - 'a' + 10;
}

/* Reads what follows a backslash within double quotes. */
static char take_escape(struct span *rest)
{
	char c = take(rest);

	if (c == 'x' && rest->len >= 2 && isxdigit((uint8_t)rest->data[0]) &&
	    isxdigit((uint8_t)rest->data[1])) {
		int high = hex_value(take(rest));

		return (char)(high << 4 | hex_value(take(rest)));
	}
	switch (c) {
	case 'a':
		return '\a';
	case 'b':
		return '\b';
	case 'n':
		return '\n';
	case 'r':
		return '\r';
	case 't':
		return '\t';
	default:
		return c;
	}
}

/* Reads through the closing quote, which has to end the word. */
static bool read_quoted(struct splitter *splitter, char quote)
{
	struct span *rest = &splitter->rest;

	while (rest->len) {
		char c = take(rest);

		if (c == quote)
			return rest->len == 0 || is_space(rest->data[0]);
		if (c == '\\' && rest->len && (quote == '"' || rest->data[0] == quote))
			c = take_escape(rest);
		emit(splitter, c);
	}
	return false;
}

static bool read_word(struct splitter *splitter)
{
	while (splitter->rest.len && !ends_word(splitter->rest.data[0])) {
		char c = take(&splitter->rest);

		if (c == '"' || c == '\'')
			return read_quoted(splitter, c);
		emit(splitter, c);
	}
	return true;
}

static bool split(struct splitter *splitter)
{
	while (splitter->rest.len) {
		size_t start = splitter->text_len;

		if (is_space(splitter->rest.data[0])) {
			take(&splitter->rest);
			continue;
		}
		if (!read_word(splitter))
			return false;
		if (splitter->words)
			splitter->words[splitter->count] =
				(struct span){ splitter->text + start, splitter->text_len - start };
		splitter->count++;
		emit(splitter, '\0');
	}
	return true;
}

struct span *resp_split_line(struct span line, uint32_t *count)
{
	struct splitter measured = { .rest = line };

	if (!split(&measured))
		return NULL;

	/* Padded, so that a word may be read like any other argument. */
	struct span *words = mem_alloc(measured.count * sizeof(*words) + measured.text_len +
				       RESP_OVERREAD_BYTES);

	split(&(struct splitter){
		.rest = line, .words = words, .text = (char *)(words + measured.count) });
	*count = measured.count;
	return words;
}
