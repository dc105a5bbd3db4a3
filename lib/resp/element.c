/* Reads replies, as a client does. */
#include "resp/resp.h"

static bool read_length(struct span line, struct resp_element *element)
{
	if (!integer_parse(line, &element->number))
		return false;
	if (element->number == -1 && (element->type == '$' || element->type == '*')) {
		element->null = true;
		element->number = 0;
	}
	return element->number >= 0;
}

/* Reads the `number` bytes and the terminator that follow a header. */
static ssize_t read_body(struct span input, size_t header_len, struct resp_element *element)
{
	size_t len = element->number;

	if (input.len - header_len < len + 2)
		return 0;
	element->text = (struct span){ input.data + header_len, len };
	if (memcmp(element->text.data + len, "\r\n", 2) != 0)
		return -EPROTO;
	return (ssize_t)(header_len + len + 2);
}

ssize_t resp_read_element(struct span input, struct resp_element *element)
{
	const char *end = input.len ? memchr(input.data, '\n', input.len) : NULL;

	if (!end)
		return 0;

	ssize_t taken = end + 1 - input.data;

	if (taken < 3 || end[-1] != '\r')
		return -EPROTO;

	struct span line = { input.data + 1, taken - 3 };

	*element = (struct resp_element){ .type = input.data[0] };
	switch (element->type) {
	case '+':
	case '-':
	case ',':
	case '(':
		element->text = line;
		return taken;
	case ':':
		return integer_parse(line, &element->number) ? taken : -EPROTO;
	case '_':
		element->null = true;
		return line.len == 0 ? taken : -EPROTO;
	case '#':
		element->number = span_equal(line, SPAN("t"));
		return element->number || span_equal(line, SPAN("f")) ? taken : -EPROTO;
	case '$':
	case '!':
	case '=':
		if (!read_length(line, element))
			return -EPROTO;
		return element->null ? taken : read_body(input, taken, element);
	case '*':
	case '%':
	case '~':
	case '>':
	case '|':
		return read_length(line, element) ? taken : -EPROTO;
	default:
		return -EPROTO;
	}
}
